"""The live view: a page that shows the screen and the actions, on which a person can take over."""

from deskspec.viewer.live.passwords import PasswordPrompts
from deskspec.viewer.live.routes import LiveView

__all__ = ["LiveView", "PasswordPrompts"]
