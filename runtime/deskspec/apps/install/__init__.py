"""Carrying out an app's install description on this machine."""

from deskspec.apps.install.actions import Action, InstallError, Target
from deskspec.apps.install.plan import install

__all__ = ["Action", "InstallError", "Target", "install"]
