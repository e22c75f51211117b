"""Video from a driver that has only screenshots."""

import asyncio
import time
from collections.abc import AsyncGenerator

import numpy as np

from deskspec.computer import Driver, Point, RecordedFrame, Recorder, RecordHints
from deskspec.imaging import Pixels

CAPTURE_TIMEOUT_S = 5  # A capture that hangs is a failure, or it would pass for a still screen.

_ARROW = (
    "o",
    "oo",
    "o#o",
    "o##o",
    "o###o",
    "o####o",
    "o#####o",
    "o######o",
    "o#######o",
    "o########o",
    "o#####ooooo",
    "o##o##o",
    "o#o o##o",
    "oo  o##o",
    "o    o##o",
    "     o##o",
    "      oo",
)
_SHADES = {"o": 255, "#": 0}


class PollingRecorder(Recorder):
    """A recorder that takes screenshots at the frame rate."""

    def __init__(self, driver: Driver) -> None:
        self._driver = driver

    async def record(self, hints: RecordHints) -> AsyncGenerator[RecordedFrame, None]:
        shown: Pixels | None = None
        shown_tip: Point | None = None
        due = time.monotonic()
        while True:
            async with asyncio.timeout(CAPTURE_TIMEOUT_S):
                pixels = await self._driver.capture()
                captured_at = time.monotonic()
                tip = await self._pointer_pixel() if hints.cursor else None
            if shown is None or tip != shown_tip or not await asyncio.to_thread(_same, pixels, shown):
                shown, shown_tip = pixels, tip
                yield RecordedFrame(await asyncio.to_thread(with_arrow, pixels, tip) if tip else pixels, captured_at)
            due = max(due + 1 / hints.fps, time.monotonic())
            await asyncio.sleep(due - time.monotonic())

    async def _pointer_pixel(self) -> Point | None:
        if self._driver.pointer is None:
            return None
        x, y = await self._driver.pointer.position()
        scale = (await self._driver.display()).scale
        return Point(round(x * scale), round(y * scale))


def _same(one: Pixels, other: Pixels) -> bool:
    return one.layout == other.layout and np.array_equal(one.array, other.array)


def with_arrow(pixels: Pixels, tip: Point) -> Pixels:
    samples = pixels.array.copy()
    for y, row in enumerate(_ARROW, tip.y):
        for x, mark in enumerate(row, tip.x):
            if mark in _SHADES and 0 <= x < pixels.width and 0 <= y < pixels.height:
                samples[y, x] = _SHADES[mark]
    return Pixels(samples, pixels.layout)
