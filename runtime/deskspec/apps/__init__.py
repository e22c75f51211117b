"""Apps on a computer: their declarations, their programs' lifecycle, and their data."""

from deskspec.apps.app import App, AppHost, Command, Installation, InstallStep, Program
from deskspec.apps.driver import AppDriver

__all__ = ["App", "AppDriver", "AppHost", "Command", "InstallStep", "Installation", "Program"]
