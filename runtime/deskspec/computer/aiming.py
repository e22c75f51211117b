"""Finding the frame and the space that a request's points are in."""

from dataclasses import dataclass
from typing import Protocol

from deskspec.computer.driver import Point
from deskspec.computer.frames import Frames
from deskspec.computer.queue import InputQueue
from deskspec.computer.screen import Screen
from deskspec.computer.settings import LiveSettings
from deskspec.computer.spaces import Coordinates
from deskspec.generated.core import InvalidArgumentError, StaleFrameError


class FramedRequest(Protocol):
    @property
    def frame_id(self) -> str | None: ...
    @property
    def space(self) -> str | None: ...
    @property
    def norm_scale(self) -> int | None: ...


class PointRequest(FramedRequest, Protocol):
    @property
    def x(self) -> float | None: ...
    @property
    def y(self) -> float | None: ...


@dataclass(frozen=True)
class Aim:
    """Coordinates in a frame that was current when `turns_ended` turns had ended."""

    coordinates: Coordinates
    turns_ended: int


class CoordinateResolver:
    def __init__(self, screen: Screen, frames: Frames, queue: InputQueue, settings: LiveSettings) -> None:
        self._screen = screen
        self._frames = frames
        self._queue = queue
        self._settings = settings

    async def frame(self, caller: str, request: FramedRequest) -> Aim:
        try:
            frame, turns_ended = self._frames.find(caller, request.frame_id), self._queue.turns_ended
        except StaleFrameError:
            await self._screen.display()  # If the screen is still lost, that is the error to give.
            raise
        self._frames.require_current(frame, await self._screen.display())
        settings = self._settings.current
        is_norm = (request.space or settings.default_space) == "norm"
        norm_scale = (request.norm_scale or settings.default_norm_scale) if is_norm else None
        return Aim(Coordinates(frame, norm_scale), turns_ended)

    async def point(self, caller: str, request: PointRequest) -> tuple[Aim, Point]:
        if request.x is None or request.y is None:
            raise InvalidArgumentError(f"{'x' if request.x is None else 'y'}: it is missing", hint="give both x and y")
        aim = await self.frame(caller, request)
        return aim, aim.coordinates.to_screen(request.x, request.y)

    async def confirm(self, aim: Aim) -> None:
        """With the turn held, refuse an aim that went stale during the wait for it."""
        frame = aim.coordinates.frame
        nothing_came_between = aim.turns_ended == self._queue.turns_ended
        self._frames.require_current(frame, frame.display if nothing_came_between else await self._screen.display())

    def default_space(self) -> str:
        """In words, for the descriptions of the tools that take points."""
        settings = self._settings.current
        if settings.default_space == "norm":
            return f"norm, with norm_scale {settings.default_norm_scale}"
        return "frame (pixels)"
