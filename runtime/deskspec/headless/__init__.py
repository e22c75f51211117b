"""The driver of `--driver browser`: the screen is a browser's active tab, and input goes over DevTools."""

from deskspec.headless.driver import HeadlessDriver

__all__ = ["HeadlessDriver"]
