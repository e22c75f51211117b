"""Carrying out an app's install description on this machine."""

from deskspec.apps.install.actions import InstallAction, InstallError, InstallTarget
from deskspec.apps.install.plan import install

__all__ = ["InstallAction", "InstallError", "InstallTarget", "install"]
