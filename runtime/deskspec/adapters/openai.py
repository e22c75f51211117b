"""OpenAI's computer tools: `computer_call` items in, `computer_call_output` items out."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Literal

from pydantic import BaseModel, Field, FiniteFloat

from deskspec.adapters import actions as neutral
from deskspec.adapters.dialect import Dialect, Text, known_action, require_ids
from deskspec.adapters.errors import RefusalError, SafetyCheckError, reading_arguments, refusing
from deskspec.adapters.executor import MAX_NOTCHES, MAX_PATH_POINTS, MAX_PRESSES, ActionExecutor
from deskspec.adapters.keys import listed, listed_chords, short_names
from deskspec.adapters.plans import Plan
from deskspec.adapters.screenshots import Scale, ScreenshotTracker, Size
from deskspec.adapters.writing import calls_and_words, new_id, pixel, unwritable
from deskspec.contract import JsonObject
from deskspec.generated.computer import Direction

PIXELS_PER_NOTCH = 120  # What Chromium scrolls on Linux.
_WAIT_S = 1  # The action names no duration.


class _Action(BaseModel):
    """The arguments of one action. By itself it is `screenshot`."""

    def perform(self, executor: ActionExecutor) -> Plan[None]:
        """Every call ends with a screenshot, so asking for one takes nothing more."""
        yield from ()


class _Point(BaseModel):
    """A point of a drag's path."""

    x: FiniteFloat
    y: FiniteFloat


class _WithModifiers(_Action):
    """An action during which keys may be held."""

    keys: list[Text] | None = None

    @property
    def held(self) -> list[str]:
        return listed(self.keys or ())


class _AtPoint(_WithModifiers):
    """An action at a point."""

    x: FiniteFloat
    y: FiniteFloat

    @property
    def place(self) -> tuple[float, float]:
        return self.x, self.y


class _Click(_AtPoint):
    """A click of any button."""

    button: Literal["left", "right", "wheel", "middle", "back", "forward"] = "left"

    def perform(self, executor: ActionExecutor) -> Plan[None]:
        return executor.click(self.place, "middle" if self.button == "wheel" else self.button, 1, self.held)


class _DoubleClick(_AtPoint):
    """A double click."""

    def perform(self, executor: ActionExecutor) -> Plan[None]:
        return executor.click(self.place, "left", 2, self.held)


class _Move(_AtPoint):
    """A move of the pointer."""

    def perform(self, executor: ActionExecutor) -> Plan[None]:
        return executor.move(self.place, self.held)


class _Drag(_WithModifiers):
    """A drag along a path."""

    path: list[_Point] = Field(min_length=2, max_length=MAX_PATH_POINTS)

    def perform(self, executor: ActionExecutor) -> Plan[None]:
        return executor.drag([(point.x, point.y) for point in self.path], self.held)


class _Scroll(_AtPoint):
    """A scroll, in pixels."""

    scroll_x: FiniteFloat = 0
    scroll_y: FiniteFloat = 0

    def perform(self, executor: ActionExecutor) -> Plan[None]:
        scale = yield from executor.tracker.scale()
        turns: list[tuple[Direction, int]] = [
            ("down" if self.scroll_y > 0 else "up", notches(self.scroll_y * scale.full[1] / scale.shown[1])),
            ("right" if self.scroll_x > 0 else "left", notches(self.scroll_x * scale.full[0] / scale.shown[0])),
        ]
        yield from executor.scroll(self.place, turns, self.held)


class _Keypress(_Action):
    """Keys to press together."""

    keys: list[Text] = Field(min_length=1, max_length=MAX_PRESSES)

    def perform(self, executor: ActionExecutor) -> Plan[None]:
        return executor.press(listed_chords(self.keys))


class _Type(_Action):
    """Text to type."""

    text: Text

    def perform(self, executor: ActionExecutor) -> Plan[None]:
        return executor.type_text(self.text)


class _Wait(_Action):
    """A pause."""

    def perform(self, executor: ActionExecutor) -> Plan[None]:
        return executor.wait(_WAIT_S)


ACTIONS: dict[str, type[_Action]] = {
    "screenshot": _Action,
    "click": _Click,
    "double_click": _DoubleClick,
    "move": _Move,
    "drag": _Drag,
    "scroll": _Scroll,
    "keypress": _Keypress,
    "type": _Type,
    "wait": _Wait,
}


def notches(pixels: float) -> int:
    """Any distance is at least one. A huge one means "to the end", so it is cut down and not refused."""
    return max(1, math.floor(min(abs(pixels) / PIXELS_PER_NOTCH, MAX_NOTCHES) + 0.5)) if pixels else 0


@dataclass(frozen=True)
class OpenAI(Dialect):
    """OpenAI's dialect. A call holds a batch of actions, and is answered with one screenshot."""

    type: str
    states_display: bool = False
    detail: str | None = None
    """Without `original`, the API may shrink a screenshot, and the model's points would miss."""

    def tool(self, tracker: ScreenshotTracker) -> Plan[JsonObject]:
        if not self.states_display:
            return {"type": self.type}
        width, height = (yield from tracker.scale()).shown
        return {"type": self.type, "display_width": width, "display_height": height, "environment": "linux"}

    def picture_message(self, png: str) -> JsonObject:
        picture = {"type": "input_image", "image_url": f"data:image/png;base64,{png}", "detail": self.detail or "auto"}
        return {"type": "message", "role": "user", "content": [picture]}

    def write(
        self, actions: Sequence[neutral.Action], size: Size, text: str = "", screen: Size | None = None
    ) -> JsonObject:
        """A reply is several items here, so they stand under `output`, as in a response."""
        actions, words = calls_and_words(actions, text)
        written = [each for action in actions for each in _written(action, Scale(screen or size, size))]
        items: list[JsonObject] = []
        if words:
            content = [{"type": "output_text", "text": words, "annotations": []}]
            items.append({"type": "message", "id": new_id("msg_"), "role": "assistant", "content": content})
        is_batch = written and not self.states_display  # The preview has one action in a call.
        for body in [{"actions": written}] if is_batch else [{"action": each} for each in written]:
            ids = {"id": new_id("cu_"), "call_id": new_id("call_")}
            items.append({"type": "computer_call", **ids, **body, "pending_safety_checks": []})
        return {"role": "assistant", "output": [{**item, "status": "completed"} for item in items]}

    def respond(
        self, executor: ActionExecutor, items: Sequence[JsonObject], acknowledged: Collection[str]
    ) -> Plan[list[JsonObject]]:
        calls = [item for item in items if item.get("type") == "computer_call"]
        require_ids(calls, "call_id")
        if pending := [check for call in calls for check in _checks(call) if check["id"] not in acknowledged]:
            raise SafetyCheckError(pending)
        results: list[JsonObject] = []
        failure = None
        for call in calls:
            failure = failure or (yield from _perform_all(executor, call))
            png = yield from executor.tracker.screenshot()
            picture = {"type": "computer_screenshot", "image_url": f"data:image/png;base64,{png}"}
            if self.detail:
                picture["detail"] = self.detail
            result = {"type": "computer_call_output", "call_id": call["call_id"], "output": picture}
            results.append({**result, "acknowledged_safety_checks": checks} if (checks := _checks(call)) else result)
        executor.refusal = failure
        if failure:  # An output holds only a picture, so the words go in a message.
            results.append({"type": "message", "role": "user", "content": [{"type": "input_text", "text": failure}]})
        return results


def _checks(call: JsonObject) -> list[JsonObject]:
    return list(call.get("pending_safety_checks") or ())


def _perform_all(executor: ActionExecutor, call: JsonObject) -> Plan[str | None]:
    """Stop at the first refusal, and give it in words."""
    actions = call.get("actions") or ([call["action"]] if call.get("action") else [])
    for number, arguments in enumerate(actions, 1):
        try:
            name = known_action(arguments.get("type") if isinstance(arguments, dict) else arguments, ACTIONS)
            with reading_arguments():
                action = ACTIONS[name].model_validate(arguments)
            with refusing(executor.tracker.forget_picture):
                yield from action.perform(executor)
        except RefusalError as refusal:
            yield from executor.charge_for(refusal)
            which = f"Action {number} of {len(actions)} in computer call {call['call_id']}"
            return f"{which} failed: {refusal}. No action after it was executed."
    return None


def _written(action: neutral.Action, scale: Scale) -> list[JsonObject]:
    def point(place: neutral.Place) -> JsonObject:
        return dict(zip("xy", pixel(place, scale.shown), strict=True))

    def holding(held: Sequence[str]) -> JsonObject:
        return {"keys": [name.upper() if name.isascii() else name for name in short_names(held)]} if held else {}

    match action:
        case neutral.Click(at, button, 1, held) if at:
            return [
                {"type": "click", "button": "wheel" if button == "middle" else button, **point(at), **holding(held)}
            ]
        case neutral.Click(at, "left", 2, held) if at:
            return [{"type": "double_click", **point(at), "keys": None, **holding(held)}]
        case neutral.Move(to, False):
            return [{"type": "move", **point(to)}]
        case neutral.Drag(path, "left", held):
            return [{"type": "drag", "path": [point(place) for place in path], **holding(held)}]
        case neutral.Scroll(at, direction, turns, held) if at:
            axis, distances = int(direction in ("up", "down")), [0, 0]
            distance = round(turns * PIXELS_PER_NOTCH * scale.shown[axis] / scale.full[axis])
            distances[axis] = -distance if direction in ("up", "left") else distance
            return [
                {"type": "scroll", **point(at), "scroll_x": distances[0], "scroll_y": distances[1], **holding(held)}
            ]
        case neutral.TypeText(text):
            return [{"type": "type", "text": text}]
        case neutral.Press(keys, repeat):
            return [{"type": "keypress", **holding(keys)}] * repeat
        case neutral.Wait(seconds):
            return [{"type": "wait"}] * max(1, round(seconds / _WAIT_S)) if seconds else [{"type": "screenshot"}]
    raise unwritable(action)
