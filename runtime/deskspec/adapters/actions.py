"""What a model can do, in no model's format. Points are pixels of the picture that it is shown, and keys are W3C's."""

import math
from dataclasses import dataclass
from fractions import Fraction
from typing import TypeAlias

from deskspec.adapters.errors import RefusalError
from deskspec.adapters.executor import ActionExecutor
from deskspec.adapters.plans import Plan
from deskspec.adapters.screenshots import ExactPoint, Point, Size
from deskspec.generated.computer import Button, Direction

Place: TypeAlias = tuple[float, float]
Keys: TypeAlias = tuple[str, ...]


@dataclass(frozen=True)
class Click:
    """A click at a point, or where the pointer is."""

    at: Place | None = None
    button: Button = "left"
    count: int = 1
    held: Keys = ()


@dataclass(frozen=True)
class Move:
    """A move of the pointer. If it is relative, `to` is a distance from where the pointer is."""

    to: Place
    is_relative: bool = False


@dataclass(frozen=True)
class Drag:
    """A drag along a path of two points or more."""

    path: tuple[Place, ...]
    button: Button = "left"
    held: Keys = ()


@dataclass(frozen=True)
class DragTo:
    """A straight drag from where the pointer is. If it is relative, `to` is a distance from there."""

    to: Place
    button: Button = "left"
    held: Keys = ()
    is_relative: bool = False


@dataclass(frozen=True)
class ButtonDown:
    """A press of a mouse button, which stays down."""

    at: Place | None = None
    button: Button = "left"


@dataclass(frozen=True)
class ButtonUp:
    """A release of a mouse button."""

    at: Place | None = None
    button: Button = "left"


@dataclass(frozen=True)
class Scroll:
    """A turn of the wheel at a point, or where the pointer is."""

    at: Place | None
    direction: Direction
    notches: int
    held: Keys = ()


@dataclass(frozen=True)
class TypeText:
    """Text to type. A line end presses Enter."""

    text: str


@dataclass(frozen=True)
class Press:
    """Keys to press together."""

    keys: Keys
    repeat: int = 1


@dataclass(frozen=True)
class KeyDown:
    """A press of keys, which stay down."""

    keys: Keys


@dataclass(frozen=True)
class KeyUp:
    """A release of keys."""

    keys: Keys


@dataclass(frozen=True)
class Wait:
    """A pause. One of 0 seconds only asks for a new picture."""

    seconds: float


@dataclass(frozen=True)
class Finish:
    """The model's word that the task is done, or that it can't be."""

    succeeded: bool = True
    answer: str = ""


Action: TypeAlias = (
    Click | Move | Drag | DragTo | ButtonDown | ButtonUp | Scroll | TypeText | Press | KeyDown | KeyUp | Wait | Finish
)


def perform(action: Action, executor: ActionExecutor) -> Plan[None]:
    match action:
        case Click():
            yield from executor.click(action.at, action.button, action.count, action.held)
        case Move():
            yield from executor.move(
                shifted((yield from executor.position()), action.to) if action.is_relative else action.to
            )
        case Drag():
            yield from executor.drag(action.path, action.held, action.button)
        case DragTo():
            start = yield from executor.position()
            end = shifted(start, action.to) if action.is_relative else action.to
            yield from executor.drag([start, end], action.held, action.button)
        case ButtonDown():
            yield from executor.press_button(action.at, action.button)
        case ButtonUp():
            yield from executor.release_button(action.at, action.button)
        case Scroll():
            yield from executor.scroll(action.at, [(action.direction, action.notches)], action.held)
        case TypeText():
            yield from executor.type_text(action.text)
        case Press():
            yield from executor.press([action.keys], action.repeat)
        case KeyDown():
            yield from executor.press_keys(action.keys)
        case KeyUp():
            yield from executor.release_keys(action.keys)
        case Wait():
            yield from executor.wait(action.seconds)
        case Finish():
            executor.finish(succeeded=action.succeeded, answer=action.answer)


def places(action: Action) -> tuple[Place, ...]:
    """The points of the picture that an action names. It leaves the pointer at the last."""
    match action:
        case Click() | ButtonDown() | ButtonUp() | Scroll() if action.at:
            return (action.at,)
        case Move() | DragTo() if not action.is_relative:
            return (action.to,)
        case Drag():
            return action.path
    return ()


def shifted(place: Place, by: Place) -> Place:
    return place[0] + by[0], place[1] + by[1]


def from_thousandths(point: Place, size: Size) -> Place:
    """The place that is so many thousandths across and down a picture. 1000 is on the last pixel."""
    if not all(0 <= value <= 1000 for value in point):
        raise RefusalError(f"({point[0]:.10g}, {point[1]:.10g}) is outside the screen, where x and y go from 0 to 1000")
    x, y = (min(value, 999.999) * side / 1000 for value, side in zip(point, size, strict=True))
    return ExactPoint(x, y)


def to_thousandths(place: Place, size: Size) -> Point:
    """The point from 0 to 1000 that is nearest to the middle of a pixel."""
    half = Fraction(1, 2)
    middle = [Fraction(value) if isinstance(place, ExactPoint) else int(value) + half for value in place]
    x, y = (math.ceil(value * 1000 / side - half) for value, side in zip(middle, size, strict=True))
    return x, y
