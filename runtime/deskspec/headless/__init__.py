"""A computer that is only a headless browser: the screen is its active tab, and input goes over CDP."""

from deskspec.headless.driver import HeadlessDriver
from deskspec.headless.tools import BrowserTools

__all__ = ["BrowserTools", "HeadlessDriver"]
