"""Watching the screen after an action, ignoring a blinking caret and the area that was moving anyway."""

import asyncio
import time
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from deskspec.computer.screen import Capture, Screen
from deskspec.imaging import Pixels
from deskspec.imaging.difference import TILE, changed_box, changed_tiles
from deskspec.imaging.pixels import Box

# A terminal's cell at twice the usual size.
MAX_CARET_WIDTH, MAX_CARET_HEIGHT = 32, 64
# A bar this thin may fade in and out. A wider caret has two looks, which is what tells it from a spinner.
MAX_FADING_WIDTH = 4
Tiles = NDArray[np.bool_]

_FORGOTTEN_AFTER_S = 0.6  # Of stillness. What moves more slowly than this holds nothing up.
_RECENT_S = 1.0


@dataclass(frozen=True)
class _Caret:
    """A small change that may be a blinking caret: where it is, and its pixels."""

    box: Box
    look: Pixels

    def explains(self, change: Box, picture: Pixels) -> bool:
        x0, y0, x1, y1 = self.box
        if change.x0 < x0 or change.y0 < y0 or change.x1 > x1 or change.y1 > y1:
            return False
        return self.box.width <= MAX_FADING_WIDTH or changed_box(self.look, picture.crop(self.box)) is None


class StillnessDetector:
    """Tells a moving screen from one that only blinks its caret. `since` is the time of the last real change.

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


class MovingArea:
    """The tiles of the screen in which a spinner, a video or a clock was still moving when an earlier action ended."""

    def __init__(self) -> None:
        self.tiles: Tiles | None = None
        self._picture: Pixels | None = None
        self._moved_at = 0.0

    def add(self, tiles: Tiles, picture: Pixels) -> None:
        """Neighbours count too, since a few frames don't show all that a spinner sweeps."""
        padded = np.pad(tiles, 1)
        grown = np.asarray(np.lib.stride_tricks.sliding_window_view(padded, (3, 3)).any(axis=(2, 3)))
        self.tiles = grown | self.tiles if self.tiles is not None and self.tiles.shape == grown.shape else grown
        self._picture, self._moved_at = picture, time.monotonic()

    def see(self, picture: Pixels) -> None:
        """Forget the area if it has stopped."""
        if self.tiles is None or self._picture is None:
            return
        old, new, self._picture = self._picture.array, picture.array, picture
        places = (np.s_[row : row + TILE, column : column + TILE] for row, column in np.argwhere(self.tiles) * TILE)
        if old.shape == new.shape and any(not np.array_equal(old[place], new[place]) for place in places):
            self._moved_at = time.monotonic()
        elif old.shape != new.shape or time.monotonic() - self._moved_at > _FORGOTTEN_AFTER_S:
            self.tiles = self._picture = None


class ScreenWatcher:
    """Captures the screen during one wait. Changes in `ignored` tiles don't count; `drawn` saves needless captures."""

    def __init__(self, screen: Screen, ignored: Tiles | None, drawn: asyncio.Event | None) -> None:
        self.capture: Capture | None = None
        self.still_since = 0.0
        """When the last picture that was really new was taken, by `time.monotonic`."""
        self.looked_at = 0.0
        self._screen, self._ignored, self._drawn = screen, ignored, drawn
        self._stillness: StillnessDetector | None = None
        self._last_changes: NDArray[np.float64] | None = None  # For each tile, the times of its last two.

    async def look(self) -> bool:
        """Whether the screen has changed since the last look. At the first, it has."""
        now = self.looked_at = time.monotonic()
        if self._drawn:
            if self.capture and not self._drawn.is_set():
                return False
            self._drawn.clear()
        last, self.capture = self.capture, await self._screen.grab()
        if last is None:
            self.still_since = now
        elif last.pixels is not self.capture.pixels:
            await self._screen.off_loop(self._compare, last.pixels, self.capture.pixels, now)
        return self.still_since == now

    async def until_change(self, deadline: float, period_s: float) -> None:
        """Look now and then, until the screen has changed or it is `deadline`, by `time.monotonic`."""
        while deadline - time.monotonic() > period_s:
            await asyncio.sleep(period_s)
            if await self.look():
                return
        await asyncio.sleep(deadline - time.monotonic())

    async def differs_from(self, before: Pixels) -> bool:
        """Whether the last picture differs from an earlier one, outside the ignored tiles."""
        if self.capture is None:
            return False
        return self._counts(await self._screen.off_loop(changed_tiles, before, self.capture.pixels))

    def moving_tiles(self) -> Tiles | None:
        """Those that have lately changed more than once, if there are any."""
        if self._last_changes is None:
            return None
        tiles = self._last_changes[0] > self.looked_at - _RECENT_S
        return tiles if tiles.any() else None

    def _compare(self, last: Pixels, picture: Pixels, now: float) -> None:
        changed = changed_tiles(last, picture)
        if self._last_changes is None or self._last_changes.shape[1:] != changed.shape:
            self._last_changes = np.full((2, *changed.shape), -np.inf)
        self._last_changes[0, changed] = self._last_changes[1, changed]
        self._last_changes[1, changed] = now
        if self._counts(changed):
            self._stillness = self._stillness or StillnessDetector(self._blanked(last), self.still_since)
            self._stillness.see(self._blanked(picture), now)
            self.still_since = self._stillness.since

    def _counts(self, changed: Tiles) -> bool:
        if self._ignored is not None and self._ignored.shape != changed.shape:
            self._ignored = None
        return bool((changed if self._ignored is None else changed & ~self._ignored).any())

    def _blanked(self, picture: Pixels) -> Pixels:
        if self._ignored is None:
            return picture
        array = picture.array.copy()
        for row, column in np.argwhere(self._ignored) * TILE:
            array[row : row + TILE, column : column + TILE] = 0
        return Pixels(array, picture.layout)
