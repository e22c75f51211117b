"""Capturing the screen, and keeping frames: the screenshots that callers were given, to which their points refer."""

import asyncio
import logging
import re
import reprlib
from collections.abc import Awaitable, Callable, Mapping
from concurrent.futures import Executor, Future
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from typing import TypeVar, TypeVarTuple

from deskspec.computer.driver import Driver
from deskspec.computer.queue import InputQueue
from deskspec.contract import CodedError, Image
from deskspec.generated.computer import KEPT_FRAMES, Display, Frame
from deskspec.generated.core import InternalError, StaleFrameError
from deskspec.imaging import Pixels
from deskspec.imaging.encoded import EncodedPixels
from deskspec.imaging.jpeg import JpegEncoder
from deskspec.imaging.pixels import Box
from deskspec.imaging.png import Png, PngEncoder

logger = logging.getLogger(__name__)

_RETAKE = "take a new screenshot with computer_screenshot"
_ID = re.compile(r"f([1-9][0-9]{0,17})")

T = TypeVar("T")
Arguments = TypeVarTuple("Arguments")
Lossless = Png | EncodedPixels


@dataclass(frozen=True)
class CaptureStamp:
    """When a capture began: by the clock, by each caller's count of inputs, and by `Frames.generation`."""

    time: datetime
    inputs: Mapping[str, int]
    generation: int


@dataclass(frozen=True)
class KeptFrame:
    """A whole capture or a part of one. `box` is where it lies in that capture."""

    id: str
    caller: str
    display: Display
    box: Box
    stamp: CaptureStamp
    picture: Future[Lossless]
    parent_id: str | None = None

    def to_wire(self) -> Frame:
        return Frame(
            frame_id=self.id,
            width=self.box.width,
            height=self.box.height,
            display=self.display,
            parent_frame_id=self.parent_id,
            captured_at=self.stamp.time.strftime("%Y-%m-%dT%H:%M:%S.%fZ"),
        )

    def __str__(self) -> str:
        return f"{self.id} ({self.box.width}x{self.box.height})"


def capture_size(display: Display) -> tuple[int, int]:
    """The width and height, in pixels, of a capture of the whole display."""
    return round(display.width * display.scale), round(display.height * display.scale)


def describe(display: Display) -> str:
    return f"{display.width}x{display.height} at scale {display.scale:g}"


def _screen_is_gone(frame_id: str) -> StaleFrameError:
    return StaleFrameError(f"frame_id: {frame_id} shows a screen that is gone", hint=_RETAKE)


class Frames:
    """The newest frames of all callers. An id is never used twice."""

    def __init__(self) -> None:
        self._kept: dict[str, KeptFrame] = {}
        self._made = self._made_before_drop = 0
        self.generation = 0

    def follow(self, earlier: "Frames") -> None:
        """Make these, of which there are none yet, the frames of the next boot. All the earlier ones are stale."""
        earlier.drop_all()
        self._made = self._made_before_drop = earlier._made

    def add(self, caller: str, display: Display, stamp: CaptureStamp, picture: Future[Lossless]) -> KeptFrame:
        whole = Box(0, 0, *capture_size(display))
        return self._keep(KeptFrame(self._next_id(), caller, display, whole, stamp, picture))

    def add_crop(self, caller: str, parent: KeptFrame, part: Box, picture: Future[Lossless]) -> KeptFrame:
        left, top = parent.box.x0, parent.box.y0
        box = Box(left + part.x0, top + part.y0, left + part.x1, top + part.y1)
        return self._keep(
            replace(parent, id=self._next_id(), caller=caller, box=box, picture=picture, parent_id=parent.id)
        )

    def latest(self, caller: str) -> KeptFrame | None:
        return next((frame for frame in reversed(self._kept.values()) if frame.caller == caller), None)

    def find(self, caller: str, frame_id: str | None) -> KeptFrame:
        """The frame of that id, whoever took it, or else the caller's latest."""
        if frame := self.latest(caller) if frame_id is None else self._kept.get(frame_id):
            return frame
        if frame_id is None:
            raise StaleFrameError("frame_id: you have no frame for points to refer to", hint=_RETAKE)
        if (ours := _ID.fullmatch(frame_id)) and int(ours[1]) <= self._made_before_drop:
            raise _screen_is_gone(frame_id)
        raise StaleFrameError(
            f"frame_id: {reprlib.repr(frame_id)} is not among the newest {KEPT_FRAMES} frames", hint=_RETAKE
        )

    def require_current(self, frame: KeptFrame, display: Display) -> None:
        """Refuse a frame whose points don't mean the same on `display`."""
        if frame.stamp.generation != self.generation:
            raise _screen_is_gone(frame.id)
        if frame.display != display:
            raise StaleFrameError(
                f"frame_id: {frame.id} shows a display of {describe(frame.display)}, which is now {describe(display)}",
                hint=_RETAKE,
            )

    def drop_all(self) -> None:
        """Make every frame stale for good, also those being taken and those of calls that wait for their turn."""
        self._kept.clear()
        self._made_before_drop = self._made
        self.generation += 1

    def _next_id(self) -> str:
        self._made += 1
        return f"f{self._made}"

    def _keep(self, frame: KeptFrame) -> KeptFrame:
        self._kept[frame.id] = frame
        if len(self._kept) > KEPT_FRAMES:
            del self._kept[next(iter(self._kept))]
        return frame


@dataclass(frozen=True)
class Capture:
    """A capture that is not a frame yet."""

    pixels: Pixels
    stamp: CaptureStamp


@dataclass(frozen=True)
class _Encoders:
    """An encoder for each format, which reuses the unchanged parts of its last picture."""

    png: PngEncoder = field(default_factory=PngEncoder)
    jpeg: JpegEncoder = field(default_factory=JpegEncoder)


class Screen:
    """Captures the driver's screen, and encodes captures as frames. `threads` must start its jobs in order."""

    def __init__(self, driver: Driver, frames: Frames, queue: InputQueue, threads: Executor) -> None:
        self._driver = driver
        self._frames = frames
        self._queue = queue
        self._threads = threads
        self._encoders = _Encoders()
        self._last_display: Display | None = None
        self._ahead: tuple[Pixels, Future[tuple[Future[Lossless], Image]]] | None = None

    def drop_pictures(self) -> None:
        """Forget those that were kept to speed up the next encoding."""
        self._encoders, self._ahead = _Encoders(), None

    async def display(self) -> Display:
        display = await _read(self._driver.display, Display, "display")
        if not (display.width > 0 and display.height > 0 and display.scale > 0):
            raise InternalError(f"the driver reports a display of {describe(display)}", applied="no")
        self._last_display = display
        return display

    async def grab(self) -> Capture:
        stamp = CaptureStamp(datetime.now(UTC), self._queue.inputs, self._frames.generation)
        return Capture(await _read(self._driver.capture, Pixels, "capture"), stamp)

    async def before_input(self) -> Pixels:
        """The screen as it is, which is only compared with a later capture."""
        return await _read(self._driver.capture_before_input, Pixels, "capture")

    async def remarked(self, summary: str) -> str:
        """The summary, and then what the driver has to say of its screen."""
        try:
            return " ".join([summary, *await self._driver.remarks()])
        except Exception:
            # The call itself has succeeded, and an error would make the caller repeat it.
            logger.exception("the driver's remarks() failed")
            return summary

    async def with_display(self, capture: Capture) -> tuple[Capture, Display]:
        """The display, and a capture that fits it: a new one if the display changed its size meanwhile."""
        if self._driver.has_fixed_scale and (last := self._last_display) and _fits(capture.pixels, last):
            return capture, last
        display = await self.display()
        if not _fits(capture.pixels, display):
            capture, display = await self.grab(), await self.display()
        if not _fits(capture.pixels, display):
            size = f"{capture.pixels.width}x{capture.pixels.height}"
            raise InternalError(f"the driver captured {size} pixels of a display of {describe(display)}", applied="no")
        return capture, display

    async def keep(self, caller: str, capture: Capture, jpeg_quality: int | None = None) -> tuple[KeptFrame, Image]:
        """Make the capture the caller's latest frame."""
        capture, display = await self.with_display(capture)
        ahead, self._ahead = self._ahead, None
        if isinstance(capture.pixels, EncodedPixels) and jpeg_quality is None:
            picture, image = _as_given(capture.pixels)
        elif ahead and ahead[0] is capture.pixels and jpeg_quality is None:
            picture, image = ahead[1].result() if ahead[1].done() else await asyncio.wrap_future(ahead[1])
        else:
            picture, image = await self.off_loop(self._encode, capture.pixels, self._encoders, jpeg_quality)
        return self._frames.add(caller, display, capture.stamp, picture), image

    async def ensure_frame(self, caller: str) -> None:
        """Give a caller that has no frame one of the whole screen, so that its points have something to refer to."""
        if self._frames.latest(caller) is None:
            await self.keep(caller, await self.grab())

    def encode_ahead(self, capture: Capture) -> None:
        """Start on the PNG of a capture that may be kept. If another is kept instead, their common bands are done."""
        if isinstance(capture.pixels, EncodedPixels):
            return
        if not self._ahead or (self._ahead[0] is not capture.pixels and self._ahead[1].done()):
            self._ahead = capture.pixels, self._threads.submit(self._encode, capture.pixels, self._encoders, None)

    async def crop(
        self, caller: str, parent: KeptFrame, part: Box, jpeg_quality: int | None = None
    ) -> tuple[KeptFrame, Image]:
        """Make a part of a frame the caller's latest."""

        def cut() -> tuple[Future[Lossless], Image]:
            # Encoders of its own, so that the screen's still have the last screenshot's bands to reuse.
            return self._encode(parent.picture.result().pixels().crop(part), _Encoders(), jpeg_quality)

        picture, image = await self.off_loop(cut)
        return self._frames.add_crop(caller, parent, part, picture), image

    async def off_loop(self, work: Callable[[*Arguments], T], *arguments: *Arguments) -> T:
        """Run work on pixels in a thread."""
        return await asyncio.get_running_loop().run_in_executor(self._threads, work, *arguments)

    def _encode(self, pixels: Pixels, encoders: _Encoders, jpeg_quality: int | None) -> tuple[Future[Lossless], Image]:
        if jpeg_quality is not None:
            image = Image(data=encoders.jpeg.encode(pixels, jpeg_quality, self._threads), mime_type="image/jpeg")
            # The reply doesn't wait for the lossless copy. Later jobs queue behind it, so raw pixels can't pile up.
            # It gets no helper, which leaves a core for sending the reply.
            return self._threads.submit(encoders.png.encode, pixels), image
        png = encoders.png.encode(pixels, self._threads)
        picture: Future[Lossless] = Future()
        picture.set_result(png)
        return picture, Image(data=png.to_bytes(), mime_type="image/png")


def _as_given(pixels: EncodedPixels) -> tuple[Future[Lossless], Image]:
    picture: Future[Lossless] = Future()
    picture.set_result(EncodedPixels(pixels.png))  # A copy, since the first may come to hold its raw pixels too.
    return picture, Image(data=pixels.png, mime_type="image/png")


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
