"""The pictures that callers have been shown, which give their points a meaning."""

import re
import reprlib
from collections.abc import Mapping
from concurrent.futures import Future
from dataclasses import dataclass, replace
from datetime import datetime

from deskspec.generated.computer import KEPT_FRAMES, Display, Frame
from deskspec.generated.core import StaleFrameError
from deskspec.imaging.pixels import Box
from deskspec.imaging.png import Png

_RETAKE = "take a new screenshot with computer_screenshot"
_ID = re.compile(r"f([1-9][0-9]{0,17})")


@dataclass(frozen=True)
class Moment:
    """When a capture began: by the clock, by the inputs that each caller had delivered, and by `Frames.era`."""

    time: datetime
    inputs: Mapping[str, int]
    era: int


@dataclass(frozen=True)
class KeptFrame:
    """A whole capture or a part of one. `box` is where it lies in that capture."""

    id: str
    caller: str
    display: Display
    box: Box
    moment: Moment
    picture: Future[Png]
    parent_id: str | None = None

    def to_wire(self) -> Frame:
        return Frame(
            frame_id=self.id,
            width=self.box.width,
            height=self.box.height,
            display=self.display,
            parent_frame_id=self.parent_id,
            captured_at=self.moment.time.strftime("%Y-%m-%dT%H:%M:%S.%fZ"),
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

    def __init__(self, made: int = 0) -> None:
        self._kept: dict[str, KeptFrame] = {}
        self._made = self._made_before_drop = made
        self.era = 0

    def successor(self) -> "Frames":
        """Those of the next boot, to which all of these are stale."""
        self.drop_all()
        return Frames(self._made)

    def add(self, caller: str, display: Display, moment: Moment, picture: Future[Png]) -> KeptFrame:
        whole = Box(0, 0, *capture_size(display))
        return self._keep(KeptFrame(self._next_id(), caller, display, whole, moment, picture))

    def add_crop(self, caller: str, parent: KeptFrame, part: Box, picture: Future[Png]) -> KeptFrame:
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
        if frame.moment.era != self.era:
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
        self.era += 1

    def _next_id(self) -> str:
        self._made += 1
        return f"f{self._made}"

    def _keep(self, frame: KeptFrame) -> KeptFrame:
        self._kept[frame.id] = frame
        if len(self._kept) > KEPT_FRAMES:
            del self._kept[next(iter(self._kept))]
        return frame
