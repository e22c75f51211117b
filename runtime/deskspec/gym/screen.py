"""Observations of a fixed size, and actions whose points are in their pixels."""

import math
import re
from collections.abc import Mapping, Sequence
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from deskspec.adapters.pictures import ShownPicture, checksum, resized
from deskspec.client import Client
from deskspec.contract import Image
from deskspec.generated.computer import Frame, InputResult, ScreenshotResponse, WaitResponse
from deskspec.generated.core import InternalError, OutOfBoundsError
from deskspec.gym.actions import BUTTONS, DIRECTIONS, KINDS, MODIFIERS, Action

Pixels = NDArray[np.uint8]

_T = TypeVar("_T")
# A key may be a plus, as in `Control++`. One that joins nothing stays in the name, so `Control+` is refused.
_KEY_OF_CHORD = re.compile(r"(.[^+]*(?:\+\Z)?)\+?", re.DOTALL)
_NEEDED_FIELDS = {
    "click": ("point", "button", "count", "modifiers"),
    "move": ("point",),
    "drag": ("point", "end", "button", "modifiers"),
    "scroll": ("point", "direction", "amount", "modifiers"),
    "type": ("text",),
    "key": ("keys",),
    "wait": ("ms",),
    "done": (),
}


class ScaledScreen:
    """Turns actions into calls, and screenshots into observations. Call `observe` before the first `act`."""

    _frame: Frame | ScreenshotResponse

    def __init__(self, desktop: Client, size: tuple[int, int]) -> None:
        self._desktop, self._size = desktop, size
        self.shown: list[ShownPicture] = []
        """The latest observation, once there is one."""

    def observe(self) -> Pixels:
        shot = self._desktop.computer.screenshot()
        return self._to_pixels(shot, shot.image)

    def act(self, action: Action) -> Pixels:
        """The screen after the action. A refusal is raised as its coded error."""
        result = self._send(action)
        return self._to_pixels(result.frame, result.image) if result and result.frame else self.observe()

    def elements(self) -> list[dict[str, Any]]:
        """What is on the screen, with boxes in the observation's pixels."""
        display, (width, height) = self._frame.display, self._size
        scaled = []
        for each in self._desktop.elements.list().elements:
            left, top = each.x * width // display.width, each.y * height // display.height
            right = math.ceil((each.x + each.width) * width / display.width)
            bottom = math.ceil((each.y + each.height) * height / display.height)
            scaled.append(each.to_wire() | {"x": left, "y": top, "width": right - left, "height": bottom - top})
        return scaled

    def _send(self, action: Action) -> InputResult | WaitResponse | None:
        computer = self._desktop.computer
        common: dict[str, Any] = {"frame_id": self._frame.frame_id, "space": "frame", "screenshot": True}
        match kind_of(action):
            case "click":
                x, y = self._on_screen(action["point"])
                button = _chosen(action, "button", BUTTONS)
                return computer.click(
                    x=x, y=y, button=button, count=action["count"], modifiers=_modifiers(action), **common
                )
            case "move":
                x, y = self._on_screen(action["point"])
                return self._desktop.computer_pointer.move(x=x, y=y, **common)
            case "drag":
                path = [self._on_screen(action["point"]), self._on_screen(action["end"])]
                button = _chosen(action, "button", BUTTONS)
                return computer.drag(path=path, button=button, modifiers=_modifiers(action), **common)
            case "scroll":
                x, y = self._on_screen(action["point"])
                direction, amount = _chosen(action, "direction", DIRECTIONS), action["amount"]
                return computer.scroll(
                    x=x, y=y, direction=direction, amount=amount, modifiers=_modifiers(action), **common
                )
            case "type":
                return computer.type_text(text=action["text"], screenshot=True)
            case "key":
                return computer.key(keys=_KEY_OF_CHORD.findall(action["keys"]), screenshot=True)
            case "wait":
                return computer.wait(ms=action["ms"], screenshot=True)
            case _:
                return None

    def _on_screen(self, point: Sequence[float]) -> list[float]:
        """The middle of what an observation's pixel covers."""
        (x, y), (width, height) = point, self._size
        if not (0 <= x < width and 0 <= y < height):  # The desktop would say so in pixels that the agent never saw.
            raise OutOfBoundsError(f"({x}, {y}) is outside the observation, which is {width}x{height}")
        return [int((int(x) + 0.5) * self._frame.width / width), int((int(y) + 0.5) * self._frame.height / height)]

    def _to_pixels(self, frame: Frame | ScreenshotResponse, image: Image | None) -> Pixels:
        if image is None:
            raise InternalError("a screenshot came without its picture")
        self._frame = frame
        pixels = np.array(resized(image.data, self._size, None, "box"))
        if (frame.width, frame.height) == self._size:
            self.shown = [ShownPicture(image.data, self._size)]
        else:
            self.shown = [ShownPicture(image.data, self._size, None, "box", checksum(pixels.data))]
        return pixels


def kind_of(action: Action) -> str:
    if not isinstance(action, Mapping) or "kind" not in action:
        raise ValueError(f"{action!r:.200} isn't an action; sample one, or write one with deskspec.gym.actions")
    kind = _chosen(action, "kind", KINDS)
    if missing := [field for field in _NEEDED_FIELDS[kind] if field not in action]:
        raise ValueError(f"an action of the kind {kind} needs {', '.join(missing)}; write it with deskspec.gym.actions")
    return kind


def described(action: Action) -> dict[str, Any]:
    """The fields of an action that count, as JSON, with names in place of indices."""
    kind = kind_of(action)
    fields = {"kind": kind} | {field: np.asarray(action[field], object).tolist() for field in _NEEDED_FIELDS[kind]}
    for field, choices in (("button", BUTTONS), ("direction", DIRECTIONS)):
        if field in fields:
            fields[field] = _chosen(action, field, choices)
    return fields | ({"modifiers": _modifiers(action)} if "modifiers" in fields else {})


def _chosen(action: Action, field: str, choices: Sequence[_T]) -> _T:
    if action[field] not in range(len(choices)):
        raise ValueError(f"an action's {field} is an index into {choices}, not {action[field]!r}")
    return choices[int(action[field])]


def _modifiers(action: Action) -> list[str]:
    return [name for name, is_held in zip(MODIFIERS, action["modifiers"], strict=True) if is_held]
