"""The interface through which an app tells of its own unfinished work."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

from deskspec.computer.driver import Pace
from deskspec.generated.computer import BusyKind


@dataclass(frozen=True, kw_only=True)
class WorkReport:
    """What an app is doing about an action."""

    pid: int | None = None
    """The app's program, whose timers and whose children's the report covers. None if it isn't running."""
    pending: tuple[BusyKind, ...] = ()
    """Work to wait for."""
    overdue: tuple[BusyKind, ...] = ()
    """Work that still goes on, and has been waited for long enough."""
    is_drawn: bool = True
    """Whether enough frames have passed since its last work for that to have reached the screen."""
    took_input: bool = False
    """Whether the input went to it and to nothing else, so that the report tells the whole story."""
    is_moving: bool = False
    """Whether it draws endlessly, as for a spinner or a video."""
    has_frame_loop: bool = False
    """Whether it was running a script for each frame already, which may or may not draw."""
    has_loaded: bool = False
    """Whether the action has loaded a page, whose pictures may be animated."""
    advice: str | None = None
    """A sentence for the agent, in case the work never ends."""


class WorkSource(ABC):
    """An app that knows more of its work than its threads show. `since` is when an action began, by `time.time`."""

    @abstractmethod
    async def watch(self) -> None:
        """An action is about to begin."""

    async def keep_up(self, events: int) -> Pace:
        """Between the keys of one input: wait until the app has reacted to this many more presses and releases."""
        return Pace()

    @abstractmethod
    async def take_input(self, since: float, keys: int) -> bool:
        """Wait until the app has handled an input of this many keys. False if it seems to be stuck."""

    @abstractmethod
    async def report(self, since: float, loop_limit_s: float) -> WorkReport:
        """Answer within about a frame. A loop that has repeated for `loop_limit_s` is overdue."""

    @abstractmethod
    async def stop_watching(self) -> None:
        """No action is under way any more."""
