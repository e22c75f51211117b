"""What a model has seen of the screen, which gives its points their meaning."""

from dataclasses import dataclass
from functools import partial
from typing import Any

from deskspec.adapters.errors import RefusalError
from deskspec.adapters.plans import Plan, blocking, call
from deskspec.adapters.scaling import Box, Scale, Size, fitted, render
from deskspec.contract import Image, Operation
from deskspec.contract.operation import ResponseT
from deskspec.generated import computer, core

_RESIZED = "the screen has changed size since the screenshot that you acted on. Look at a new one first"


@dataclass(frozen=True)
class _View:
    frame_id: str
    display: computer.Display
    scale: Scale


@dataclass(frozen=True)
class _Capture:
    view: _View
    png: bytes


class ScreenshotTracker:
    def __init__(self, limit: Size) -> None:
        self._limit = limit
        self._seen: _View | None = None
        self._shown: _View | None = None
        self._current: _Capture | None = None

    def begin_turn(self) -> None:
        self._shown = self._current = None

    def end_turn(self) -> None:
        """Only now does the model see the turn's pictures: all of its points were chosen before them."""
        self._seen = self._shown or self._seen
        self._current = None

    def scale(self) -> Plan[Scale]:
        return (yield from self._view()).scale

    def forget_picture(self) -> None:
        self._current = None

    def keep(self, frame: computer.Frame | None, image: Image | None) -> Plan[None]:
        """Take the picture that came with an action. If there is none, asking again shows why."""
        self._current = self._capture_of(frame, image) if frame and image else None
        yield from self._look()

    def screenshot(self) -> Plan[str]:
        capture = yield from self._look()
        self._shown = capture.view
        return (yield from blocking(partial(render, capture.png, capture.view.scale.shown)))

    def zoom(self, region: Box) -> Plan[str]:
        """A part of the screen as it is now, enlarged to fill a screenshot. Points still refer to the whole."""
        seen = yield from self._view()
        x0, y0, x1, y1 = box = seen.scale.to_box(region)
        capture = yield from self._look()
        if capture.view.display != seen.display:
            raise RefusalError(_RESIZED)
        return (yield from blocking(partial(render, capture.png, fitted((x1 - x0, y1 - y0), seen.scale.shown), box)))

    def aimed(self, operation: Operation[Any, ResponseT], **arguments: object) -> Plan[ResponseT]:
        """Make a call in the frame that the model saw."""
        seen = yield from self._view()
        try:
            return (yield from call(operation, frame_id=seen.frame_id, **arguments))
        except core.StaleFrameError:
            self.forget_picture()
        # The server may only have dropped the frame for newer ones, and one of the same size serves as well.
        now = (yield from self._look()).view
        if now.display != seen.display:
            raise RefusalError(_RESIZED)
        return (yield from call(operation, frame_id=now.frame_id, **arguments))

    def _view(self) -> Plan[_View]:
        if self._seen is None:
            self._seen = (yield from self._look()).view
        return self._seen

    def _look(self) -> Plan[_Capture]:
        if self._current is None:
            shot = yield from call(computer.SCREENSHOT)
            if shot.image is None:
                raise core.InternalError("the server's screenshot has no image")
            self._current = self._capture_of(shot, shot.image)
        if self._seen is None or self._seen.display == self._current.view.display:
            self._seen = self._current.view
        return self._current

    def _capture_of(self, frame: computer.Frame | computer.ScreenshotResponse, image: Image) -> _Capture:
        scale = Scale.within((frame.width, frame.height), self._limit)
        return _Capture(_View(frame.frame_id, frame.display, scale), image.data)
