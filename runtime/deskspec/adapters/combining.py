"""Joins actions that make one gesture, such as a move and the click after it.

The gesture then costs one step, and works on a driver that can't move the pointer or hold a key by itself.
"""

from collections.abc import Iterable
from dataclasses import replace

from deskspec.adapters.actions import (
    Action,
    Click,
    Drag,
    DragTo,
    KeyDown,
    KeyUp,
    Move,
    Place,
    Press,
    Scroll,
    Wait,
    places,
    shifted,
)
from deskspec.adapters.executor import MAX_PRESSES

_HELD_IN_ONE_CALL = {"Control", "Shift", "Alt", "Meta"}


def combined(actions: Iterable[Action]) -> list[Action]:
    done: list[Action] = []
    pointer: Place | None = None
    for given in actions:
        action = _from_pointer(given, pointer) if pointer else given
        pointer = (pointer, *places(action))[-1]
        done.append(action)
        while _join_last(done):
            pass
    return done


def _from_pointer(action: Action, pointer: Place) -> Action:
    """The same action, with the points that it left to the pointer."""
    match action:
        case Click(at=None) | Scroll(at=None):
            return replace(action, at=pointer)
        case Move(is_relative=True):
            return Move(shifted(pointer, action.to))
        case DragTo():
            end = shifted(pointer, action.to) if action.is_relative else action.to
            return Drag((pointer, end), action.button, action.held)
    return action


def _join_last(done: list[Action]) -> bool:
    match done[-3:]:
        case [*_, Move(to, False), Click() | Scroll() | Drag() as action] if places(action)[:1] == (to,):
            done[-2:] = [action]
        case [*_, Wait(first), Wait(second)]:
            done[-2:] = [Wait(first + second)]
        case [*_, KeyDown(down), KeyUp(up)] if down == up:
            done[-2:] = [Press(down)]
        # With several presses it matters that the key stays down between them, as in Alt+Tab+Tab.
        case [KeyDown(down), Press(keys, 1), KeyUp(up)] if down == up and _HELD_IN_ONE_CALL.issuperset(down):
            done[-3:] = [Press(tuple(dict.fromkeys(down + keys)))]
        case [KeyDown(down), Click() | Scroll() | Drag() | DragTo() as action, KeyUp(up)] if (
            down == up and _HELD_IN_ONE_CALL.issuperset(down)
        ):
            done[-3:] = [replace(action, held=tuple(dict.fromkeys(down + action.held)))]
        case [*_, Press(keys, first), Press(again, second)] if keys == again and first + second <= MAX_PRESSES:
            done[-2:] = [Press(keys, first + second)]
        case _:
            return False
    return True
