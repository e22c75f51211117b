"""Tool calls that succeeded, as the actions that any model's format is written from."""

from collections.abc import Iterator
from functools import cache
from typing import Any

from deskspec.adapters import actions
from deskspec.adapters.screenshots import ExactPoint, Size
from deskspec.computer.keys import canonical_keys
from deskspec.contract import Operation
from deskspec.export.errors import UnwritableError
from deskspec.generated import computer, computer_keyboard, computer_pointer, elements
from deskspec.generated.episode_format import CallEvent
from deskspec.server.coercion import Coercion

_INPUTS: dict[str, Operation[Any, Any]] = {
    operation.name: operation
    for operation in (
        *(computer.CLICK, computer.DRAG, computer.SCROLL, computer.TYPE_TEXT, computer.KEY, computer.WAIT),
        *(computer_pointer.MOVE, computer_pointer.DOWN, computer_pointer.UP),
        *(computer_keyboard.DOWN, computer_keyboard.UP, elements.CLICK),
    )
}


class CallReader:
    """Reads one episode's calls in order. It tracks held keys, since a release needn't name them."""

    def __init__(self) -> None:
        self._held: actions.Keys = ()

    def actions(self, call: CallEvent, size: Size) -> Iterator[actions.Action]:
        """With points in a picture of the whole screen that has this size."""
        if (operation := _INPUTS.get(call.name)) is None:
            raise UnwritableError(f"no model's format has an action for {call.name}")
        # The log has the arguments as they were sent, before the server put their types right.
        request = operation.request.from_wire(_coercion(operation)(call.arguments))
        points = _points(call, size)
        at = points[-1] if points else None
        held = _keys(getattr(request, "modifiers", None))
        button: computer.Button = getattr(request, "button", None) or "left"
        match operation:
            case computer.CLICK | elements.CLICK:
                yield actions.Click(at, button, request.count, held)
            case computer.DRAG:
                yield actions.Drag(points, button, held)
            case computer.SCROLL:
                yield actions.Scroll(at, request.direction, request.amount, held)
            case computer.TYPE_TEXT:
                yield actions.TypeText(request.text)
            case computer.KEY:
                yield actions.Press(_keys(request.keys), request.repeat)
            case computer.WAIT if request.ms:
                yield actions.Wait(request.ms / 1000)
            case computer_pointer.MOVE:
                yield actions.Move(points[-1])
            case computer_pointer.DOWN:
                yield actions.ButtonDown(at, button)
            case computer_pointer.UP:
                yield actions.ButtonUp(at, button)
            case computer_keyboard.DOWN if request.hold_ms is not None:
                keys = _keys(request.keys)
                yield from (actions.KeyDown(keys), actions.Wait(request.hold_ms / 1000), actions.KeyUp(keys))
            case computer_keyboard.DOWN:
                self._held += _keys(request.keys)
                yield actions.KeyDown(_keys(request.keys))
            case computer_keyboard.UP if released := _keys(request.keys) or self._held:
                self._held = tuple(key for key in self._held if key not in released)
                yield actions.KeyUp(released)


@cache
def _coercion(operation: Operation[Any, Any]) -> Coercion:
    return Coercion(operation.request_schema, "everything")


def _points(call: CallEvent, size: Size) -> tuple[ExactPoint, ...]:
    """The middle of each of the screen's pixels that it aimed at."""
    if not (screen := call.screen):
        return ()
    across, down = size[0] / screen.width, size[1] / screen.height
    return tuple(ExactPoint((point.x + 0.5) * across, (point.y + 0.5) * down) for point in call.points or ())


def _keys(names: list[str] | None) -> actions.Keys:
    return tuple(canonical_keys(names, "keys")) if names else ()
