"""The screenshots that a model is shown, and scaling between their pixels and the screen's."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import partial
from typing import Any, NamedTuple, Self

from deskspec.adapters.errors import CountedRefusalError, RefusalError
from deskspec.adapters.pictures import ShownPicture, render
from deskspec.adapters.plans import Plan, blocking, call
from deskspec.contract import Image, Operation
from deskspec.contract.operation import ResponseT
from deskspec.generated import computer, core

_RESIZED = "the screen has changed size since the screenshot that you acted on. Look at a new one first"

Size = tuple[int, int]
Point = tuple[int, int]
Box = tuple[int, int, int, int]


class ExactPoint(NamedTuple):
    """A place in a picture that is finer than its pixels, so that it keeps its aim on a larger screen."""

    x: float
    y: float


@dataclass(frozen=True)
class Scale:
    """The mapping between a frame's pixels and those of the picture that a model is shown."""

    full: Size
    shown: Size

    @classmethod
    def within(cls, full: Size, limit: Size) -> Self:
        """Shrink to fit the limit, keeping the shape. Nothing is enlarged."""
        return cls(full, full if full[0] <= limit[0] and full[1] <= limit[1] else fitted(full, limit))

    def to_frame(self, point: Sequence[float]) -> Point:
        """The frame's pixel under the middle of the model's."""
        (x, y), (width, height) = point, self.shown
        if not (0 <= x < width and 0 <= y < height):
            raise RefusalError(f"({x:.10g}, {y:.10g}) is outside the screen, which is {width}x{height}")
        if isinstance(point, ExactPoint):
            # The allowance keeps a place on a pixel's edge from being rounded into the pixel before it.
            across, down = int(x * self.full[0] / width + 1e-9), int(y * self.full[1] / height + 1e-9)
            return min(across, self.full[0] - 1), min(down, self.full[1] - 1)
        return _same_place((int(x), int(y)), self.shown, self.full)

    def to_model(self, point: Point) -> Point:
        return _same_place(point, self.full, self.shown)

    def to_box(self, region: Box) -> Box:
        """The frame's pixels that the model's region touches."""
        (x0, y0, x1, y1), (width, height) = region, self.shown
        if not (0 <= x0 < x1 <= width and 0 <= y0 < y1 <= height):
            raise RefusalError(f"region: it must have 0 <= x0 < x1 <= {width} and 0 <= y0 < y1 <= {height}")
        across, down = Fraction(self.full[0], width), Fraction(self.full[1], height)
        return math.floor(x0 * across), math.floor(y0 * down), math.ceil(x1 * across), math.ceil(y1 * down)


def fitted(size: Size, limit: Size) -> Size:
    """The largest size of this shape within the limit."""
    factor = min(Fraction(limit[0], size[0]), Fraction(limit[1], size[1]))
    return max(1, round(size[0] * factor)), max(1, round(size[1] * factor))


def _same_place(point: Point, source: Size, target: Size) -> Point:
    x, y = ((2 * value + 1) * new // (2 * old) for value, old, new in zip(point, source, target, strict=True))
    return x, y


@dataclass(frozen=True)
class _Frame:
    """A screenshot's id and geometry."""

    frame_id: str
    display: computer.Display
    scale: Scale


@dataclass(frozen=True)
class _Capture:
    """A screenshot with its pixels."""

    frame: _Frame
    png: bytes


class ScreenshotTracker:
    """Tracks which screenshot a model has seen, since its points refer to that one."""

    def __init__(self, shown_size: Callable[[Size], Size]) -> None:
        self._shown_size = shown_size
        self._seen: _Frame | None = None
        self._shown: _Frame | None = None
        self._current: _Capture | None = None
        self.padded_to: Size | None = None
        """The size to which each picture is filled with black, on its right and below."""
        self.pictures: list[ShownPicture] = []
        """Those that were made for the model in this turn."""

    def begin_turn(self) -> None:
        self._shown = self._current = None
        self.pictures = []

    def end_turn(self) -> None:
        """Only now does the model see the turn's pictures: all of its points were chosen before them."""
        self._seen = self._shown or self._seen
        self._current = None

    def scale(self) -> Plan[Scale]:
        return (yield from self._seen_frame()).scale

    def forget_picture(self) -> None:
        self._current = None

    def keep(self, frame: computer.Frame | None, image: Image | None) -> Plan[None]:
        """Take the picture that came with an action. If there is none, asking again shows why."""
        self._current = self._capture_of(frame, image) if frame and image else None
        yield from self._capture()

    def screenshot(self) -> Plan[str]:
        capture = yield from self._capture()
        self._shown = capture.frame
        return (yield from self._render(capture.png, capture.frame.scale.shown))

    def zoom(self, region: Box) -> Plan[str]:
        """A part of the screen as it is now, enlarged to fill a screenshot. Points still refer to the whole."""
        seen = yield from self._seen_frame()
        x0, y0, x1, y1 = box = seen.scale.to_box(region)
        capture = yield from self._capture()
        if capture.frame.display != seen.display:
            raise RefusalError(_RESIZED)
        return (yield from self._render(capture.png, fitted((x1 - x0, y1 - y0), seen.scale.shown), box))

    def call_in_frame(self, operation: Operation[Any, ResponseT], **arguments: object) -> Plan[ResponseT]:
        """Make a call in the frame that the model saw."""
        seen = yield from self._seen_frame()
        try:
            return (yield from call(operation, frame_id=seen.frame_id, **arguments))
        except core.StaleFrameError:
            self.forget_picture()
        # The server may only have dropped the frame for newer ones, and one of the same size serves as well.
        now = (yield from self._capture()).frame
        if now.display != seen.display:
            raise CountedRefusalError(_RESIZED)
        return (yield from call(operation, frame_id=now.frame_id, **arguments))

    def _render(self, png: bytes, size: Size, box: Box | None = None) -> Plan[str]:
        picture = yield from blocking(partial(render, png, size, box, self.padded_to))
        self.pictures.append(picture)
        return picture.base64

    def _seen_frame(self) -> Plan[_Frame]:
        if self._seen is None:
            self._seen = (yield from self._capture()).frame
        return self._seen

    def _capture(self) -> Plan[_Capture]:
        if self._current is None:
            shot = yield from call(computer.SCREENSHOT)
            if shot.image is None:
                raise core.InternalError("the server's screenshot has no image")
            self._current = self._capture_of(shot, shot.image)
        if self._seen is None or self._seen.display == self._current.frame.display:
            self._seen = self._current.frame
        return self._current

    def _capture_of(self, frame: computer.Frame | computer.ScreenshotResponse, image: Image) -> _Capture:
        full = frame.width, frame.height
        scale = Scale(full, self._shown_size(full))
        return _Capture(_Frame(frame.frame_id, frame.display, scale), image.data)
