"""Telling a screen that moves from one that only blinks its caret."""

from dataclasses import dataclass

from deskspec.imaging import Pixels
from deskspec.imaging.difference import changed_box
from deskspec.imaging.pixels import Box

# A terminal's cell at twice the usual size.
MAX_CARET_WIDTH, MAX_CARET_HEIGHT = 32, 64
# A bar this thin may fade in and out. A wider caret has two looks, which is what tells it from a spinner.
MAX_FADING_WIDTH = 4


@dataclass(frozen=True)
class _Caret:
    box: Box
    look: Pixels

    def explains(self, change: Box, picture: Pixels) -> bool:
        x0, y0, x1, y1 = self.box
        if change.x0 < x0 or change.y0 < y0 or change.x1 > x1 or change.y1 > y1:
            return False
        return self.box.width <= MAX_FADING_WIDTH or changed_box(self.look, picture.crop(self.box)) is None


class Stillness:
    """Follows the pictures of a screen. `since` is the time of the last one that was really new.

    Each is compared with the last significant picture, not the one before it, so that small steps add up. A small
    change looks the same whether it is a caret or the first step of a progress bar. It therefore counts as movement
    until it goes away again, and from then on as a caret.
    """

    since: float
    _significant: Pixels
    _significant_at: float
    _caret: _Caret | None

    def __init__(self, picture: Pixels, now: float) -> None:
        self._start_over(picture, now)

    def see(self, picture: Pixels, now: float) -> None:
        """This compares pixels: call it off the event loop."""
        change = changed_box(self._significant, picture)
        if change is None:
            self.since = self._significant_at
        elif self._caret is None and change.width <= MAX_CARET_WIDTH and change.height <= MAX_CARET_HEIGHT:
            self._caret = _Caret(change, picture.crop(change))
            self.since = now
        elif self._caret is None or not self._caret.explains(change, picture):
            self._start_over(picture, now)

    def _start_over(self, picture: Pixels, now: float) -> None:
        self._significant = picture
        self._significant_at = self.since = now
        self._caret = None
