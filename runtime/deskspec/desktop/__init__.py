"""One whole computer, and the Python entry point."""

from deskspec.desktop.desktop import AsyncDesktopClient, Desktop, DesktopClient

__all__ = ["AsyncDesktopClient", "Desktop", "DesktopClient"]
