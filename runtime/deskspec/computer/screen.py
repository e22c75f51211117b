"""Capturing the screen, and turning captures into frames and images."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from concurrent.futures import Executor, Future
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import TypeVar, TypeVarTuple

from deskspec.computer.driver import Driver
from deskspec.computer.frames import Frames, KeptFrame, Moment, capture_size, describe
from deskspec.computer.queue import InputQueue
from deskspec.contract import CodedError, Image
from deskspec.generated.computer import Display
from deskspec.generated.core import InternalError
from deskspec.imaging import Pixels
from deskspec.imaging.jpeg import JpegEncoder
from deskspec.imaging.pixels import Box
from deskspec.imaging.png import Png, PngEncoder

logger = logging.getLogger(__name__)

T = TypeVar("T")
Arguments = TypeVarTuple("Arguments")


@dataclass(frozen=True)
class Shot:
    """A capture that is not a frame yet."""

    pixels: Pixels
    moment: Moment


@dataclass(frozen=True)
class _Encoders:
    png: PngEncoder = field(default_factory=PngEncoder)
    jpeg: JpegEncoder = field(default_factory=JpegEncoder)


class Screen:
    """Reads the driver's screen. `threads` must start its jobs in order."""

    def __init__(self, driver: Driver, frames: Frames, queue: InputQueue, threads: Executor) -> None:
        self._driver = driver
        self._frames = frames
        self._queue = queue
        self._threads = threads
        self._encoders = _Encoders()
        self._last_display: Display | None = None
        self._ahead: tuple[Pixels, Future[tuple[Future[Png], Image]]] | None = None

    async def display(self) -> Display:
        display = await _read(self._driver.display, Display, "display")
        if not (display.width > 0 and display.height > 0 and display.scale > 0):
            raise InternalError(f"the driver reports a display of {describe(display)}", applied="no")
        self._last_display = display
        return display

    async def grab(self) -> Shot:
        moment = Moment(datetime.now(UTC), self._queue.inputs, self._frames.era)
        return Shot(await _read(self._driver.capture, Pixels, "capture"), moment)

    async def remarked(self, summary: str) -> str:
        """The summary, and then what the driver has to say of its screen."""
        try:
            return " ".join([summary, *await self._driver.remarks()])
        except Exception:
            # The call itself has succeeded, and an error would make the caller repeat it.
            logger.exception("the driver's remarks() failed")
            return summary

    async def with_display(self, shot: Shot) -> tuple[Shot, Display]:
        """The display, and a shot that fits it: a new one if the display changed its size meanwhile."""
        if self._driver.has_fixed_scale and (last := self._last_display) and _fits(shot.pixels, last):
            return shot, last
        display = await self.display()
        if not _fits(shot.pixels, display):
            shot, display = await self.grab(), await self.display()
        if not _fits(shot.pixels, display):
            size = f"{shot.pixels.width}x{shot.pixels.height}"
            raise InternalError(f"the driver captured {size} pixels of a display of {describe(display)}", applied="no")
        return shot, display

    async def keep(self, caller: str, shot: Shot, jpeg_quality: int | None = None) -> tuple[KeptFrame, Image]:
        """Make the shot the caller's latest frame."""
        shot, display = await self.with_display(shot)
        ahead, self._ahead = self._ahead, None
        if ahead and ahead[0] is shot.pixels and jpeg_quality is None:
            picture, image = ahead[1].result() if ahead[1].done() else await asyncio.wrap_future(ahead[1])
        else:
            picture, image = await self.off_loop(self._encode, shot.pixels, self._encoders, jpeg_quality)
        return self._frames.add(caller, display, shot.moment, picture), image

    def encode_ahead(self, shot: Shot) -> None:
        """Start on the PNG of a shot that may be kept. If another is kept instead, their common bands are done."""
        if not self._ahead or (self._ahead[0] is not shot.pixels and self._ahead[1].done()):
            self._ahead = shot.pixels, self._threads.submit(self._encode, shot.pixels, self._encoders, None)

    async def crop(
        self, caller: str, parent: KeptFrame, part: Box, jpeg_quality: int | None = None
    ) -> tuple[KeptFrame, Image]:
        """Make a part of a frame the caller's latest."""

        def cut() -> tuple[Future[Png], Image]:
            # Encoders of its own, so that the screen's still have the last screenshot's bands to reuse.
            return self._encode(parent.picture.result().pixels().crop(part), _Encoders(), jpeg_quality)

        picture, image = await self.off_loop(cut)
        return self._frames.add_crop(caller, parent, part, picture), image

    async def off_loop(self, work: Callable[[*Arguments], T], *arguments: *Arguments) -> T:
        """Run work on pixels in a thread."""
        return await asyncio.get_running_loop().run_in_executor(self._threads, work, *arguments)

    def _encode(self, pixels: Pixels, encoders: _Encoders, jpeg_quality: int | None) -> tuple[Future[Png], Image]:
        if jpeg_quality is not None:
            image = Image(data=encoders.jpeg.encode(pixels, jpeg_quality, self._threads), mime_type="image/jpeg")
            # The reply doesn't wait for the lossless copy. Later jobs queue behind it, so raw pixels can't pile up.
            # It gets no helper, which leaves a core for sending the reply.
            return self._threads.submit(encoders.png.encode, pixels), image
        png = encoders.png.encode(pixels, self._threads)
        picture: Future[Png] = Future()
        picture.set_result(png)
        return picture, Image(data=png.to_bytes(), mime_type="image/png")


def _fits(pixels: Pixels, display: Display) -> bool:
    return (pixels.width, pixels.height) == capture_size(display)


async def _read(operation: Callable[[], Awaitable[object]], expected: type[T], name: str) -> T:
    # Coded here, or an input tool would report a failure to look as a failure to deliver.
    try:
        value = await operation()
    except CodedError:
        raise
    except Exception as error:
        logger.exception("the driver's %s() failed", name)
        raise InternalError(f"the driver's {name}() failed with {type(error).__name__}", applied="no") from error
    if not isinstance(value, expected):
        raise InternalError(f"the driver's {name}() gave {type(value).__name__}, not {expected.__name__}", applied="no")
    return value
