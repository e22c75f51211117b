"""The `Driver` interface: capturing a screen and sending input to it, with its optional parts.

Arguments arrive validated: points are whole screen units inside the display, keys are canonical W3C key values, and
the caller holds the input turn. An action leaves no key or button of its own down, however it ends, cancellation
included. A coded error reaches the caller as it is; any other exception becomes `delivery_failed` or `internal`.
"""

import asyncio
import time
from abc import ABC, abstractmethod
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable, Collection, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import NamedTuple, TypeAlias

from deskspec.computer.element_source import ElementSource, Surface
from deskspec.computer.faults import Faults
from deskspec.generated.clipboard import Content, Selection
from deskspec.generated.computer import Button, Direction, Display, Effect, Params
from deskspec.generated.computer_ready import Check
from deskspec.generated.computer_recording import RecordingLimits
from deskspec.generated.windows import Window
from deskspec.imaging import Pixels
from deskspec.process import Child, Completed, Session


@dataclass(frozen=True)
class Pace:
    """What the focused app needs of the next keys. The default is that of an app that takes them as they come."""

    burst: int | None = None
    """The most keys to send before asking again."""
    is_polled: bool = False
    """Whether it reads the keyboard's state in a loop, and so misses a key that is down only between two readings."""


KeepUp: TypeAlias = Callable[[int], Awaitable[Pace]]
"""Waits until the focused app has reacted to this many presses and releases since the last call, Shift's aside.

An input's first call passes 0.
"""


UntilIdle: TypeAlias = Callable[[], Awaitable[None]]
"""Waits until the session's programs have done the work that an input has given them so far."""

USUAL_DRAG_MS = 500
"""For a drag that names no duration, where the app's pace can't be seen."""


async def unpaced(events: int) -> Pace:
    return Pace()


def next_burst(text: str, start: int, most: int) -> str:
    """The characters to send in one go. Enter and Tab go alone: they act on the text before them, or move the focus."""
    burst = text[start : start + most]
    end = next((index for index, character in enumerate(burst) if character in "\n\t"), len(burst))
    return burst[: max(end, 1)]


class Point(NamedTuple):
    """A place on the screen, in screen units from the top left corner."""

    x: int
    y: int


@dataclass(frozen=True)
class KeyTiming:
    """The pace of key presses that the controller asked for."""

    tap_hold_ms: int = 0
    type_delay_ms: int = 0
    keep_up: KeepUp = field(default=unpaced, compare=False, repr=False)
    """A driver may call it between keys, so as not to outrun a page."""


class Pointer(ABC):
    """Optional: a pointer that moves and presses in separate steps."""

    @abstractmethod
    async def move(self, point: Point) -> Effect | None: ...

    @abstractmethod
    async def down(self, button: Button) -> Effect | None: ...

    @abstractmethod
    async def up(self, button: Button) -> Effect | None: ...

    @abstractmethod
    async def position(self) -> Point: ...


class Keyboard(ABC):
    """Optional: keys that stay down between calls."""

    layouts: Sequence[str] = ("us",)

    @abstractmethod
    async def down(self, keys: Sequence[str]) -> Effect | None: ...

    @abstractmethod
    async def up(self, keys: Sequence[str]) -> Effect | None:
        """Release the keys in the order given, whether or not they are down."""

    async def set_layout(self, layout: str) -> None:
        """Switch to one of `layouts`. A keyboard with a single layout has nothing to do."""
        return


class DisplayModes(ABC):
    """Optional: a screen that can change its size."""

    sizes: Sequence[tuple[int, int]]

    @abstractmethod
    async def set(self, display: Display) -> None: ...


class Changes(ABC):
    """Optional: notifications that the screen has changed, which save polling it."""

    @abstractmethod
    def watch(self) -> AbstractAsyncContextManager[asyncio.Event]:
        """Give an event that is set whenever something may have been drawn. Clear it, then capture."""


class Commands(ABC):
    """Optional: running programs on the computer."""

    @abstractmethod
    async def run(
        self, argv: Sequence[str], *, cwd: str | None, env: Mapping[str, str], timeout_s: float, output_limit: int
    ) -> Completed:
        """Run a program to its end. Raise `SpawnError` if it can't start."""


class Windows(ABC):
    """Optional: the windows of apps."""

    @abstractmethod
    async def list(self) -> Sequence[Window]:
        """In stacking order, the frontmost first."""

    @abstractmethod
    async def activate(self, window_id: int) -> Window:
        """Raise a window, minimised or not, and return it once it has the keyboard.

        Raise `TargetUnavailableError` if there is no such window, and `FocusRefusedError` if it stays without.
        """


class Menu(ABC):
    """Optional: a list from which the agent launches apps."""

    @abstractmethod
    async def set(self, entries: Sequence[tuple[str, Sequence[str]]]) -> None:
        """List these apps, each with its label and the command that asks for its launch."""


class Clipboard(ABC):
    """Optional: copied text, which must reach no log and no error's message."""

    selections: Sequence[Selection] = ("clipboard",)

    @abstractmethod
    async def read(self, selection: Selection, timeout_s: float) -> Content:
        """Raise `ClipboardTooLargeError` past `MAX_TEXT_BYTES`, and the core's `TimeoutError`. No turn is held."""

    @abstractmethod
    async def write(self, selection: Selection, text: str) -> None:
        """Return once the text can be pasted."""


@dataclass(frozen=True, kw_only=True)
class RecordHints:
    """What a recording asks of its source."""

    fps: int
    cursor: bool = True
    """Whether to draw the pointer into the picture."""
    max_edge: int | None = None
    """For a native recorder: the cap on the longer side. Frames are scaled by the runtime."""
    max_segment_s: int
    """For a native recorder: the longest file."""
    directory: Path
    """For a native recorder: where to write. It is the server's own, out of the session's reach."""


@dataclass(frozen=True)
class RecordedFrame:
    """What the screen shows from `captured_at` until the next frame. The driver must not write to the pixels again."""

    pixels: Pixels
    captured_at: float = field(default_factory=time.monotonic)
    """By `time.monotonic`, so that setting the clock doesn't bend the video."""


@dataclass(frozen=True, kw_only=True)
class RecordedSegment:
    """A finished H.264 MP4 in the hints' `directory`, which the runtime takes away. Times are by `time.monotonic`."""

    path: Path
    started_at: float
    ended_at: float
    width: int
    height: int
    frames: int


class Recorder(ABC):
    """Optional: a source of video, which saves polling the screen."""

    @abstractmethod
    def record(self, hints: RecordHints) -> AsyncGenerator[RecordedFrame | RecordedSegment, None]:
        """An async generator of frames, or of a native recorder's files. Several may run at once.

        Yield a frame at once, and then only when the picture has changed, at most `hints.fps` times a second: the
        runtime repeats the last one. A generator that raises or ends is started again a second later.

        The recording ends by cancelling the generator. A native recorder catches that `CancelledError`, yields its
        last file, and returns. One that gives frames is then started once more, for the video's last frame.
        """


class Driver(ABC):
    """A screen and its input. Set an optional group to have its tools and its extension served."""

    features: Params = Params()
    notes: str = ""
    """Markdown for agents, with which the computer's skill ends."""
    has_fixed_scale: bool = False
    """Whether the scale never changes. Then a capture of the last display's size needs no new call of `display`."""
    runs_in_session: bool = False
    """Whether only the session's programs draw on the screen. Then settling watches them, and not just the pixels."""
    is_users_screen: bool = False
    """Whether it drives the user's own screen, which is neither sandboxed by default nor reset."""
    has_own_sandbox: bool = False
    """Whether an agent can reach only programs that confine themselves. Then it starts even where our sandbox can't."""
    has_elements: bool = False
    """Whether `element_sources` or a browser app can tell what its screen shows. Then `elements` is served."""
    pointer: Pointer | None = None
    keyboard: Keyboard | None = None
    modes: DisplayModes | None = None
    changes: Changes | None = None
    commands: Commands | None = None
    windows: Windows | None = None
    menu: Menu | None = None
    clipboard: Clipboard | None = None
    recorder: Recorder | None = None
    recording: RecordingLimits | None = RecordingLimits.model_construct()
    """None turns recording off. Without a `recorder`, `capture` is polled."""

    def __init_subclass__(cls, **options: object) -> None:
        """A subclass of a built-in driver that has a `drag` of its own gets every drag there."""
        super().__init_subclass__(**options)
        if "drag" in vars(cls) and "drag_at_apps_pace" not in vars(cls):
            cls.drag_at_apps_pace = Driver.drag_at_apps_pace  # type: ignore[method-assign]

    @cached_property
    def faults(self) -> Faults:
        """Where the driver and the apps report what has died, and where other features listen for it."""
        return Faults()

    @asynccontextmanager
    async def running(self, session: Session) -> AsyncIterator[None]:
        """Hold whatever the driver needs while the computer is up. The groups are read once this is entered."""
        yield

    @asynccontextmanager
    async def resetting(self) -> AsyncIterator[Sequence[Child]]:
        """In this block a reset ends the session's processes, but for those yielded, and restores the home.

        Stop before the `yield`, and start afresh after it. If the block raises, the next reset enters it again.
        A driver that doesn't override this keeps the processes and runtime files that `running` made.
        """
        yield ()

    def service_pids(self) -> Collection[int]:
        """With `runs_in_session`: the processes whose timers settling ignores, such as the X server."""
        return ()

    def is_working(self) -> bool:
        """With `runs_in_session`: whether the driver itself has yet to draw or start something. It is asked often."""
        return False

    async def checks(self) -> Sequence[Check]:
        """Ready checks of the driver's own. They send no input."""
        return ()

    async def surfaces(self) -> Sequence[Surface] | None:
        """All that is stacked on the screen, the frontmost first. None if the screen has no windows."""
        return None

    def element_sources(self) -> Sequence[ElementSource]:
        """New readers of the windows' elements. It is called at most once in a boot, when the first list is due."""
        return ()

    async def capture_before_input(self) -> Pixels:
        """The picture from which `changed` is worked out. It may be the last capture, if nothing was drawn since."""
        return await self.capture()

    async def remarks(self) -> Sequence[str]:
        """Sentences on what a capture can't show. They end the summary of each input, capture and wait."""
        return ()

    @abstractmethod
    async def display(self) -> Display: ...

    @abstractmethod
    async def capture(self) -> Pixels:
        """The whole screen, without the cursor. The driver must not write to these pixels again."""

    @abstractmethod
    async def click(self, point: Point, button: Button, count: int, modifiers: Sequence[str]) -> Effect | None: ...

    @abstractmethod
    async def drag(
        self, path: Sequence[Point], button: Button, duration_ms: int, modifiers: Sequence[str]
    ) -> Effect | None: ...

    async def drag_at_apps_pace(
        self, path: Sequence[Point], button: Button, until_idle: UntilIdle, modifiers: Sequence[str]
    ) -> Effect | None:
        """Optional: a drag that names no duration, made as fast as the app follows it."""
        return await self.drag(path, button, USUAL_DRAG_MS, modifiers)

    @abstractmethod
    async def scroll(
        self, point: Point, direction: Direction, amount: int, modifiers: Sequence[str]
    ) -> Effect | None: ...

    @abstractmethod
    async def type_text(self, text: str, timing: KeyTiming) -> Effect | None:
        """Type exactly `text`, in which a newline is Enter. Refuse text that can't be typed before sending any."""

    @abstractmethod
    async def press(self, keys: Sequence[str], timing: KeyTiming) -> Effect | None:
        """One chord: down in order, up in reverse."""
