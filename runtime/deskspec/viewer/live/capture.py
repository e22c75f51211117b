"""One capture of the screen for all viewers, sent as the tiles that changed, and only when a viewer is ready."""

import asyncio
import logging
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext, suppress
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from deskspec._util.concurrency import TaskScope
from deskspec.computer.computer import Computer
from deskspec.computer.screen import Frames
from deskspec.contract import CodedError
from deskspec.generated.view_messages import NoPicture, Picture, Place
from deskspec.imaging import Pixels
from deskspec.imaging.difference import TILE, changed_tiles
from deskspec.imaging.pixels import Box
from deskspec.imaging.png import PngEncoder

logger = logging.getLogger(__name__)

INTERVAL_S = 0.04  # Between captures, so that a busy screen leaves the cores to its apps.
POLL_S = 0.1
RETRY_S = 0.25
CAPTURE_TIMEOUT_S = 5  # A capture that hangs would pass for a still screen.

MAX_BOXES = 48  # Each is a message and a PNG to decode. Beyond this, one box around them all is quicker.


@dataclass(frozen=True, eq=False)
class Tiles:
    """A picture, and for each of its tiles the serial number of the picture in which that last changed."""

    pixels: Pixels
    changed_in: NDArray[np.int64]

    def boxes_since(self, serial: int) -> list[Box]:
        """Boxes that don't overlap, and cover all that is newer than picture `serial`."""
        boxes: list[Box] = []
        for row, changed in enumerate(self.changed_in > serial):
            edges = np.flatnonzero(np.diff(changed, prepend=False, append=False)) * TILE
            for left, right in edges.reshape(-1, 2).tolist():
                _add(boxes, Box(left, row * TILE, right, (row + 1) * TILE))
        if len(boxes) > MAX_BOXES:
            lefts, tops, rights, bottoms = zip(*boxes, strict=True)
            boxes = [Box(min(lefts), min(tops), max(rights), max(bottoms))]
        return [box._replace(x1=min(box.x1, self.pixels.width), y1=min(box.y1, self.pixels.height)) for box in boxes]


def advance(before: Tiles | None, pixels: Pixels, serial: int) -> Tiles:
    """The tiles of picture `serial`: `before` itself if nothing has changed."""
    changed = changed_tiles(before.pixels if before else None, pixels)
    if before is None or changed.all():
        return Tiles(pixels, np.full(changed.shape, serial, np.int64))
    return Tiles(pixels, np.where(changed, serial, before.changed_in)) if changed.any() else before


def _add(boxes: list[Box], box: Box) -> None:
    """Lengthen the box just above if it is as wide."""
    for index in reversed(range(max(0, len(boxes) - MAX_BOXES), len(boxes))):
        above = boxes[index]
        if (above.x0, above.x1, above.y1) == (box.x0, box.x1, box.y0):
            boxes[index] = above._replace(y1=box.y1)
            return
    boxes.append(box)


@dataclass(frozen=True)
class Update:
    """The changes that a viewer needs in order to show picture `serial`."""

    serial: int
    message: Picture | NoPicture
    pngs: Sequence[bytes] = ()


class SharedCapture:
    """Captures the screen for all viewers, until `close`. It has its own thread, so no agent's picture waits for it."""

    def __init__(self, computer: Computer) -> None:
        self._computer = computer
        self._thread = ThreadPoolExecutor(1, thread_name_prefix="deskspec-view")
        self._serial = 0
        self._tiles: Tiles | None = None
        self._pointer: Place | None = None
        self._problem = ""
        self._updates: dict[int, asyncio.Future[Update]] = {}
        self._wanted = asyncio.Event()
        self._published = asyncio.Event()
        self._tasks = TaskScope("capturing for the live view")
        self._tasks.start(self._run())

    async def update_since(self, serial: int) -> Update:
        """Wait for a newer picture than `serial`, which is 0 at first. Viewers in step share the encoding."""
        while self._serial <= serial:
            self._wanted.set()
            await self._published.wait()
        if self._tiles is None:
            return Update(self._serial, NoPicture(reason=self._problem))
        if serial not in self._updates:
            self._updates[serial] = asyncio.get_running_loop().run_in_executor(
                self._thread, _encode, self._tiles, self._pointer, serial, self._serial
            )
        return await asyncio.shield(self._updates[serial])

    async def close(self) -> None:
        await self._tasks.aclose()
        await asyncio.to_thread(self._thread.shutdown, cancel_futures=True)

    async def _run(self) -> None:
        while True:
            changes, frames = self._computer.driver.changes, self._computer.context.frames
            try:
                async with changes.watch() if changes else nullcontext() as drawn:
                    await self._follow(drawn, frames)
            except Exception as error:
                self._report(error)
                await asyncio.sleep(RETRY_S)
                await self._wanted.wait()

    async def _follow(self, drawn: asyncio.Event | None, frames: Frames) -> None:
        """Return when the screen has been replaced, since the new one needs a new watch."""
        queue = self._computer.queue
        generation, is_first = frames.generation, True
        while frames.generation == generation and frames is self._computer.context.frames:
            await self._wanted.wait()
            turns, recapture = queue.turns_ended, is_first or drawn is None or drawn.is_set()
            is_first = False
            if drawn:
                drawn.clear()
            async with asyncio.timeout(CAPTURE_TIMEOUT_S):
                await self._capture_once(recapture)
            await asyncio.sleep(INTERVAL_S if drawn else POLL_S)
            # Moving the pointer draws nothing, but takes a turn.
            while drawn and not drawn.is_set() and (frames.generation, queue.turns_ended) == (generation, turns):
                with suppress(TimeoutError):
                    async with asyncio.timeout(POLL_S):
                        await drawn.wait()

    async def _capture_once(self, recapture: bool) -> None:
        driver, tiles, pointer = self._computer.driver, self._tiles, None
        if recapture:
            pixels = await driver.capture()
            loop = asyncio.get_running_loop()
            tiles = await loop.run_in_executor(self._thread, advance, tiles, pixels, self._serial + 1)
        if driver.pointer:
            (x, y), scale = await driver.pointer.position(), (await driver.display()).scale
            pointer = Place(x=round(x * scale), y=round(y * scale))
        if tiles is not self._tiles or pointer != self._pointer:
            self._tiles, self._pointer, self._problem = tiles, pointer, ""
            self._publish()

    def _report(self, error: Exception) -> None:
        problem = error.message if isinstance(error, CodedError) else f"capturing failed with {type(error).__name__}"
        if problem != self._problem:
            if not isinstance(error, CodedError):
                logger.warning("the live view has no picture", exc_info=error)
            self._tiles, self._problem = None, problem
            self._publish()

    def _publish(self) -> None:
        self._serial += 1
        self._updates.clear()
        self._wanted.clear()
        self._published.set()
        self._published = asyncio.Event()


def _encode(tiles: Tiles, pointer: Place | None, since: int, serial: int) -> Update:
    pixels, boxes = tiles.pixels, tiles.boxes_since(since)
    patches = [Place(x=box.x0, y=box.y0) for box in boxes]
    picture = Picture(width=pixels.width, height=pixels.height, patches=patches, pointer=pointer)
    return Update(serial, picture, [PngEncoder().encode(pixels.crop(box)).to_bytes() for box in boxes])
