"""Opening the test window on the computer, and reading what it has received."""

import json
import secrets
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib import resources
from typing import Any

from pydantic import BaseModel

from deskspec.client import Client
from deskspec.conformance.behaviour.expecting import poll, same
from deskspec.conformance.behaviour.pictures import (
    Colour,
    FrameArguments,
    colour_at,
    frame_arguments,
    picture_of,
    pointer_put_back,
)
from deskspec.conformance.behaviour.shell import Scratch, last_error_line, output, require, run, scratch_folder
from deskspec.conformance.check import Unverified
from deskspec.conformance.subject import Subject
from deskspec.generated import computer_exec

_START_S = 30
_LEAST_SIZE = (640, 480)
_BADGE_BITS = 24
_START = '(python3 -I "$1/window.py" "$2"; touch "$1/ended") </dev/null >"$1/log" 2>&1 &'
# Run for every look at the window, so it does without the slow imports of `socket`.
_ASK = """import os, sys, _socket
os.chdir(sys.argv[1])
connection = _socket.socket(_socket.AF_UNIX)
connection.connect("socket")
connection.sendall(sys.argv[2].encode())
while piece := connection.recv(65536): sys.stdout.buffer.write(piece)"""


class InputEvent(BaseModel):
    """An input event that the test window received."""

    kind: str
    detail: str
    """An X button's number, a key's X name, or the wheel's direction."""
    x: int
    y: int


class WindowPlacement(BaseModel):
    """Where the window is among the others."""

    area: tuple[int, int, int, int]
    on_top: bool
    focused: bool
    badge: tuple[int, int, int]
    """The corner and the cell size of a row of black and white cells, which spells this run's random bits."""


class WindowState(BaseModel):
    """What the window shows, and what it has received since its last reset."""

    boxes: dict[str, tuple[int, int, int, int]]
    markers: list[tuple[int, int, Colour]]
    events: list[InputEvent]
    text: str
    presses: int
    checked: bool
    first_row: int

    def of_kind(self, kind: str) -> list[InputEvent]:
        return [event for event in self.events if event.kind == kind]


class Window:
    """One check's use of the test window, which starts blank."""

    def __init__(self, subject: Subject) -> None:
        self._subject = subject
        self.scratch = subject.shared(_opened)
        self.blank = WindowState.model_validate(self.ask("reset"))
        self.frame = subject.client.computer.screenshot()
        self.frame_args: FrameArguments = frame_arguments(self.frame)

    def input(self) -> Client:
        """The client for the next input. If anything else could receive that, the check stops here."""
        self.require_unobstructed()
        return self._subject.client

    def require_unobstructed(self) -> None:
        if obstacle := _obstacle(
            WindowPlacement.model_validate(self.ask("placement")), (self.frame.width, self.frame.height)
        ):
            raise Unverified(f"the check stopped, since {obstacle}")

    def ask(self, request: str) -> Any:
        result = _ask(self.scratch, request)
        if result.exit_code != 0 or not result.stdout:
            raise Unverified(f"the test window doesn't answer: {last_error_line(result) or 'it has gone or is stuck'}")
        if result.truncated:
            raise Unverified("the test window's answer is longer than the computer's `max_output_bytes`")
        return json.loads(result.stdout)

    def state(self) -> WindowState:
        return WindowState.model_validate(self.ask("state"))

    def until(self, is_done: Callable[[WindowState], object]) -> WindowState:
        """The state once it is done, or else after the time that an effect may take."""
        return poll(self.state, is_done)

    def shows(self, what: str, look: Callable[[WindowState], object], expected: object) -> None:
        same(what, look(self.until(lambda state: look(state) == expected)), expected)

    def events(self, kind: str, count: int) -> list[InputEvent]:
        """The events of a kind, once there are at least so many."""
        return self.until(lambda state: len(state.of_kind(kind)) >= count).of_kind(kind)

    def centre(self, widget: str) -> tuple[int, int]:
        x, y, width, height = self.blank.boxes[widget]
        return x + width // 2, y + height // 2


@contextmanager
def _opened(subject: Subject) -> Iterator[Scratch]:
    require(subject, "python3", "touch", "tail")
    scratch = subject.shared(scratch_folder)
    badge = f"10{secrets.randbits(_BADGE_BITS):0{_BADGE_BITS}b}"
    scratch.add("window.py", resources.files(__package__).joinpath("window_app.py").read_bytes())
    try:
        output(subject, "sh", "-c", _START, "sh", scratch.folder, badge)
        _await_window(scratch, badge)
        with pointer_put_back(subject):
            yield scratch
    finally:
        _ask(scratch, "quit")


def _await_window(scratch: Scratch, badge: str) -> None:
    subject = scratch.subject

    def is_up() -> bool:
        if _ask(scratch, "state").exit_code == 0:
            return True
        log = run(subject, "sh", "-c", 'test -e "$1/ended" && tail -n 1 "$1/log"', "sh", scratch.folder)
        if log.exit_code == 0:
            raise Unverified(f"the test window needs python3 with tkinter, and X11; it said: {log.stdout.strip()}")
        return False

    def obstacle() -> str | None:
        if not (answer := _ask(scratch, "placement").stdout):
            return "the test window doesn't answer"
        placement = WindowPlacement.model_validate_json(answer)
        picture = picture_of(subject.client.computer.screenshot())
        if found := _obstacle(placement, picture.size):
            return found
        # Commands may reach another display than the tools do. Black and white survive a capture's wrong colours.
        x, y, cell = placement.badge
        cells = (colour_at(picture, x + index * cell + cell // 2, y + cell // 2) for index in range(len(badge)))
        seen = "".join("1" if sum(colour) > 384 else "0" for colour in cells)
        return None if seen == badge else "screenshots don't show the test window"

    if not poll(is_up, bool, _START_S):
        raise Unverified(f"the test window didn't open within {_START_S} s")
    if found := poll(obstacle, lambda found: found is None):
        raise Unverified(f"no input was sent, since {found}")


def _obstacle(placement: WindowPlacement, size: tuple[int, int]) -> str | None:
    if size[0] < _LEAST_SIZE[0] or size[1] < _LEAST_SIZE[1]:
        return "the test window needs a screen of at least {}x{}".format(*_LEAST_SIZE)
    if placement.area != (0, 0, *size):
        return f"the test window is at {placement.area}, and doesn't fill the frame of {size[0]}x{size[1]}"
    if not placement.on_top:
        return "another window covers the test window"
    return None if placement.focused else "the test window doesn't have the keyboard's focus"


def _ask(scratch: Scratch, request: str) -> computer_exec.RunResponse:
    return run(scratch.subject, "python3", "-I", "-S", "-c", _ASK, scratch.folder, request, timeout_s=15)
