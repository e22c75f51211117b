"""A computer that is only a headless browser: the screen is its active tab, and input goes over CDP."""

from deskspec.browser.alone.driver import BrowserDriver
from deskspec.browser.alone.tools import BrowserTools

__all__ = ["BrowserDriver", "BrowserTools"]
