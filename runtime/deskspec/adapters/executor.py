"""The actions that the vendors have in common, from a model's points and W3C keys to calls on a desktop.

Each ends with the screen settled, so that the next of a batch meets what this one opened. The picture comes in the
same call, and serves a screenshot that follows.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import pairwise
from typing import Any, Literal, TypeVar

from deskspec.adapters.errors import CountedRefusalError, RefusalError
from deskspec.adapters.plans import Plan, call
from deskspec.adapters.screenshots import Point, ScreenshotTracker
from deskspec.contract import CodedError, Operation
from deskspec.generated import browser_tools, computer, computer_keyboard, computer_pointer
from deskspec.generated.computer import Button, Direction, InputResult

_T = TypeVar("_T")
Place = Sequence[float]
Ending = Literal["done", "failed"]

# What one call takes.
_DRAG_POINTS = 50
_NOTCHES = 100
_WAIT_MS = 60_000

# What one action may ask for. A runaway number must not hold a rollout for hours.
MAX_PATH_POINTS = 1000
MAX_NOTCHES = 1000
MAX_PRESSES = 100
MAX_WAIT_S = 300


class ActionExecutor:
    """Turns actions in a model's coordinates into plans of desktop calls. Each serves one reply."""

    def __init__(self, tracker: ScreenshotTracker) -> None:
        self.tracker = tracker
        self.has_acted = False
        self.ending: Ending | None = None
        self.answer = ""
        self.refusal: str | None = None
        """What the model is told if its reply isn't carried out to its end. The dialect sets it, for the episode."""

    def finish(self, *, succeeded: bool, answer: str = "") -> None:
        self.ending, self.answer = "done" if succeeded else "failed", answer

    def spend_step(self) -> Plan[None]:
        """Use up one of the turn's steps and do nothing, so that a model that never acts still reaches its limit."""
        yield from self._keep((yield from call(computer.WAIT, ms=0, screenshot=True)))

    def charge_for(self, refusal: RefusalError) -> Plan[None]:
        """Spend a step on a refused reply, unless it has already cost one."""
        if not self.has_acted and not isinstance(refusal, CountedRefusalError):
            yield from self.spend_step()

    def click(self, at: Place | None, button: Button, count: int, held: Sequence[str]) -> Plan[None]:
        yield from self._send(computer.CLICK, at, button=button, count=count, modifiers=held or None)

    def move(self, to: Place, held: Sequence[str] = ()) -> Plan[None]:
        if not held:
            return (yield from self._send(computer_pointer.MOVE, to))
        point = (yield from self.tracker.scale()).to_frame(to)
        yield from self._holding(held, self._move_through([point]))

    def press_button(self, at: Place | None, button: Button = "left") -> Plan[None]:
        yield from self._send(computer_pointer.DOWN, at, button=button)

    def release_button(self, at: Place | None, button: Button = "left") -> Plan[None]:
        yield from self._send(computer_pointer.UP, at, button=button)

    def press_keys(self, keys: Sequence[str]) -> Plan[None]:
        yield from self._send(computer_keyboard.DOWN, None, keys=keys)

    def release_keys(self, keys: Sequence[str]) -> Plan[None]:
        yield from self._send(computer_keyboard.UP, None, keys=keys)

    def drag(self, path: Sequence[Place], held: Sequence[str], button: Button = "left") -> Plan[None]:
        scale = yield from self.tracker.scale()
        points = [scale.to_frame(place) for place in path]
        if len(points) > _DRAG_POINTS:
            points = corners(points)
        if len(points) <= _DRAG_POINTS:
            arguments = {"path": points, "modifiers": held or None, "space": "frame", "screenshot": True}
            yield from self._keep((yield from self.tracker.call_in_frame(computer.DRAG, button=button, **arguments)))
        elif held:
            yield from self._holding(held, self._drag_by_steps(points, button, settle=False))
        else:
            yield from self._drag_by_steps(points, button, settle=True)

    def scroll(self, at: Place | None, turns: Sequence[tuple[Direction, int]], held: Sequence[str]) -> Plan[None]:
        if any(notches > MAX_NOTCHES for _, notches in turns):
            raise RefusalError(f"that is too far for one scroll, which turns the wheel at most {MAX_NOTCHES} notches")
        parts = [(direction, part) for direction, notches in turns for part in _split(notches, _NOTCHES)]
        if at and not parts:
            yield from self.move(at)
        for left, (direction, amount) in _counting_down(parts):
            arguments = {"direction": direction, "amount": amount, "modifiers": held or None}
            yield from self._send(computer.SCROLL, at, settle=not left, **arguments)

    def type_text(self, text: str) -> Plan[None]:
        if text:
            yield from self._send(computer.TYPE_TEXT, None, text=text)

    def press(self, chords: Sequence[Sequence[str]], repeat: int = 1) -> Plan[None]:
        if len(chords) > 1:
            chords, repeat = list(chords) * repeat, 1
        for left, keys in _counting_down(chords):
            yield from self._send(computer.KEY, None, settle=not left, keys=keys, repeat=repeat)

    def hold(self, keys: Sequence[str], seconds: float) -> Plan[None]:
        yield from self._send(computer_keyboard.DOWN, None, keys=keys, hold_ms=round(seconds * 1000))

    def wait(self, seconds: float) -> Plan[None]:
        for left, ms in _counting_down(_split(round(seconds * 1000), _WAIT_MS)):
            waited = yield from call(computer.WAIT, ms=ms, screenshot=not left)
            if not left:
                yield from self._keep(waited)

    def navigate(self, url: str) -> Plan[None]:
        yield from self._send(browser_tools.BROWSER_NAVIGATE, None, url=url)

    def position(self) -> Plan[Point]:
        scale = yield from self.tracker.scale()
        found = yield from self.tracker.call_in_frame(computer_pointer.POSITION)
        assert found.x is not None, "a frame was named"
        assert found.y is not None
        return scale.to_model((found.x, found.y))

    def _send(
        self, operation: Operation[Any, InputResult], at: Place | None, /, *, settle: bool = True, **arguments: object
    ) -> Plan[None]:
        if at is None:
            result = yield from call(operation, screenshot=settle, **arguments)
        else:
            x, y = (yield from self.tracker.scale()).to_frame(at)
            result = yield from self.tracker.call_in_frame(
                operation, x=x, y=y, space="frame", screenshot=settle, **arguments
            )
        self.tracker.forget_picture()
        if settle:
            yield from self._keep(result)

    def _keep(self, result: InputResult | computer.WaitResponse) -> Plan[None]:
        self.has_acted = True
        yield from self.tracker.keep(result.frame, result.image)

    def _move_through(self, points: Sequence[Point]) -> Plan[None]:
        for x, y in points:
            yield from self.tracker.call_in_frame(computer_pointer.MOVE, x=x, y=y, space="frame")

    def _drag_by_steps(self, points: Sequence[Point], button: Button, *, settle: bool) -> Plan[None]:
        try:
            x, y = points[0]
            yield from self.tracker.call_in_frame(computer_pointer.DOWN, x=x, y=y, space="frame", button=button)
            yield from self._move_through(points[1:])
            yield from self._send(computer_pointer.UP, None, settle=settle, button=button)
        except BaseException:
            yield from self._release(computer_pointer.UP, button=button)
            raise

    def _holding(self, keys: Sequence[str], plan: Plan[None]) -> Plan[None]:
        try:
            yield from call(computer_keyboard.DOWN, keys=keys)
            yield from plan
            yield from self._send(computer_keyboard.UP, None, keys=keys)
        except BaseException:
            yield from self._release(computer_keyboard.UP, keys=keys)
            raise

    def _release(self, operation: Operation[Any, InputResult], **arguments: object) -> Plan[None]:
        self.tracker.forget_picture()
        with suppress(CodedError):  # The error that brought us here is the one to report.
            yield from call(operation, **arguments)


def corners(points: Sequence[Point]) -> list[Point]:
    """The same line, without the points at which it goes straight on."""
    kept = [points[0]]
    for (x, y), (next_x, next_y) in pairwise(points[1:]):
        in_x, in_y, out_x, out_y = x - kept[-1][0], y - kept[-1][1], next_x - x, next_y - y
        if in_x * out_y != in_y * out_x or in_x * out_x + in_y * out_y < 0:
            kept.append((x, y))
    return [*kept, points[-1]]


def _split(total: int, most: int) -> list[int]:
    return [min(most, total - done) for done in range(0, total, most)]


def _counting_down(items: Sequence[_T]) -> Iterator[tuple[int, _T]]:
    """Each item, with how many come after it."""
    return zip(reversed(range(len(items))), items, strict=True)
