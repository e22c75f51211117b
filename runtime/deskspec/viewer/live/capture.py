"""One capture of the screen for all viewers, taken only when one of them is ready for it."""

import asyncio
import logging
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext, suppress
from dataclasses import dataclass

from deskspec.computer.computer import Computer
from deskspec.contract import CodedError
from deskspec.generated.view_messages import NoPicture, Picture, Place
from deskspec.imaging.png import PngEncoder
from deskspec.viewer.live.tiles import Tiles, advance

logger = logging.getLogger(__name__)

REST_S = 0.04  # Between captures, so that a busy screen leaves the cores to its apps.
POLL_S = 0.1
RETRY_S = 0.25
CAPTURE_TIMEOUT_S = 5  # A capture that hangs would pass for a still screen.


@dataclass(frozen=True)
class Update:
    """What brings a viewer up to picture `serial`."""

    serial: int
    message: Picture | NoPicture
    pngs: Sequence[bytes] = ()


class SharedCapture:
    """Runs from when it is made until `close`. It has a thread of its own, so no agent's picture waits for it."""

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
        self._task = asyncio.create_task(self._run())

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
        self._task.cancel()
        await asyncio.wait([self._task])
        await asyncio.to_thread(self._thread.shutdown, cancel_futures=True)

    async def _run(self) -> None:
        changes = self._computer.driver.changes
        while True:
            try:
                async with changes.watch() if changes else nullcontext() as drawn:
                    await self._follow(drawn)
            except Exception as error:
                self._report(error)
                await asyncio.sleep(RETRY_S)
                await self._wanted.wait()

    async def _follow(self, drawn: asyncio.Event | None) -> None:
        """Return when the screen has been replaced, since the new one needs a new watch."""
        frames, queue = self._computer.context.frames, self._computer.queue
        generation, is_first = frames.generation, True
        while frames.generation == generation:
            await self._wanted.wait()
            turns, recapture = queue.turns_ended, is_first or drawn is None or drawn.is_set()
            is_first = False
            if drawn:
                drawn.clear()
            async with asyncio.timeout(CAPTURE_TIMEOUT_S):
                await self._look(recapture)
            await asyncio.sleep(REST_S if drawn else POLL_S)
            # Moving the pointer draws nothing, but takes a turn.
            while drawn and not drawn.is_set() and (frames.generation, queue.turns_ended) == (generation, turns):
                with suppress(TimeoutError):
                    async with asyncio.timeout(POLL_S):
                        await drawn.wait()

    async def _look(self, recapture: bool) -> None:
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
