"""Anthropic's computer tools: `tool_use` blocks in, `tool_result` blocks out."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Annotated

from pydantic import AliasChoices, BaseModel, Field, FiniteFloat

from deskspec.adapters import actions as neutral
from deskspec.adapters import keys
from deskspec.adapters.dialect import Dialect, Text, known_action, require_ids
from deskspec.adapters.errors import RefusalError, reading_arguments, refusing
from deskspec.adapters.executor import MAX_PRESSES, MAX_WAIT_S, ActionExecutor
from deskspec.adapters.plans import Plan
from deskspec.adapters.screenshots import ScreenshotTracker, Size
from deskspec.adapters.writing import calls_and_words, new_id, pixel, spelt_out, unwritable
from deskspec.contract import JsonObject
from deskspec.generated.computer import Button, Direction

_NAME = "computer"
_NOT_EXECUTED = "Not executed: an earlier computer action in this turn failed."  # The API's own wording.

_CLICKS: dict[str, tuple[Button, int]] = {
    "left_click": ("left", 1),
    "right_click": ("right", 1),
    "middle_click": ("middle", 1),
    "double_click": ("left", 2),
    "triple_click": ("left", 3),
}
_XDOTOOL_NAMES = {
    "Control": "ctrl",
    "Shift": "shift",
    "Alt": "alt",
    "Meta": "super",
    "Enter": "Return",
    "Backspace": "BackSpace",
    "PageUp": "Page_Up",
    "PageDown": "Page_Down",
    " ": "space",
    "+": "plus",
    **{f"Arrow{way}": way for way in ("Up", "Down", "Left", "Right")},
}
_Coordinate = tuple[FiniteFloat, FiniteFloat]
_Seconds = Annotated[FiniteFloat, Field(ge=0, le=MAX_WAIT_S)]


class _Action(BaseModel):
    """The arguments of one action. Each subclass is one of `ACTIONS`, or a base of several."""

    def perform(self, executor: ActionExecutor) -> Plan[JsonObject | None]:
        """Give the block that answers it, unless it only acts."""
        raise NotImplementedError


class _WithModifiers(_Action):
    """An action during which keys may be held."""

    text: Text | None = Field(None, validation_alias=AliasChoices("text", "key"))

    @property
    def held(self) -> list[str]:
        return keys.chord(self.text) if self.text else []


class _Click(_WithModifiers):
    """One of `_CLICKS`."""

    action: str
    coordinate: _Coordinate | None = None

    def perform(self, executor: ActionExecutor) -> Plan[None]:
        return executor.click(self.coordinate, *_CLICKS[self.action], self.held)


class _Drag(_WithModifiers):
    """A straight drag with the left button."""

    start_coordinate: _Coordinate
    coordinate: _Coordinate

    def perform(self, executor: ActionExecutor) -> Plan[None]:
        return executor.drag([self.start_coordinate, self.coordinate], self.held)


class _Scroll(_WithModifiers):
    """A turn of the wheel, in notches."""

    scroll_direction: Direction
    scroll_amount: int = Field(ge=0)
    coordinate: _Coordinate | None = None

    def perform(self, executor: ActionExecutor) -> Plan[None]:
        return executor.scroll(self.coordinate, [(self.scroll_direction, self.scroll_amount)], self.held)


class _Move(_Action):
    """A move of the pointer."""

    coordinate: _Coordinate

    def perform(self, executor: ActionExecutor) -> Plan[None]:
        return executor.move(self.coordinate)


class _MouseDown(_Action):
    """A press of the left button."""

    coordinate: _Coordinate | None = None

    def perform(self, executor: ActionExecutor) -> Plan[None]:
        return executor.press_button(self.coordinate)


class _MouseUp(_MouseDown):
    """A release of the left button."""

    def perform(self, executor: ActionExecutor) -> Plan[None]:
        return executor.release_button(self.coordinate)


class _Type(_Action):
    """Text to type."""

    text: Text

    def perform(self, executor: ActionExecutor) -> Plan[None]:
        return executor.type_text(self.text)


class _Key(_Action):
    """Chords to press, in xdotool's spelling."""

    text: Text
    repeat: int | None = Field(None, ge=1)

    def perform(self, executor: ActionExecutor) -> Plan[None]:
        chords, repeat = keys.chords(self.text), self.repeat or 1
        if len(chords) * repeat > MAX_PRESSES:
            raise RefusalError(f"that is more than {MAX_PRESSES} presses")
        return executor.press(chords, repeat)


class _HoldKey(_Action):
    """A chord to hold for a time."""

    text: Text
    duration: _Seconds

    def perform(self, executor: ActionExecutor) -> Plan[None]:
        return executor.hold(keys.chord(self.text), self.duration)


class _Wait(_Action):
    """A pause."""

    duration: _Seconds

    def perform(self, executor: ActionExecutor) -> Plan[None]:
        return executor.wait(self.duration)


class _CursorPosition(_Action):
    """A request for the pointer's position."""

    def perform(self, executor: ActionExecutor) -> Plan[JsonObject]:
        x, y = yield from executor.position()
        return _text(f"X={x},Y={y}")


class _Screenshot(_Action):
    """A request for a screenshot."""

    def perform(self, executor: ActionExecutor) -> Plan[JsonObject]:
        return _image((yield from executor.tracker.screenshot()))


class _Zoom(_Action):
    """A request for an enlarged region."""

    region: tuple[int, int, int, int]

    def perform(self, executor: ActionExecutor) -> Plan[JsonObject]:
        return _image((yield from executor.tracker.zoom(self.region)))


ACTIONS: dict[str, type[_Action]] = {
    "screenshot": _Screenshot,
    "zoom": _Zoom,
    "cursor_position": _CursorPosition,
    **dict.fromkeys(_CLICKS, _Click),
    "left_click_drag": _Drag,
    "mouse_move": _Move,
    "left_mouse_down": _MouseDown,
    "left_mouse_up": _MouseUp,
    "scroll": _Scroll,
    "type": _Type,
    "key": _Key,
    "hold_key": _HoldKey,
    "wait": _Wait,
}


@dataclass(frozen=True)
class Anthropic(Dialect):
    """Anthropic's dialect. A toolset has a tool for each action; a single tool gives a screenshot after each."""

    type: str
    beta: str | None = None
    is_toolset: bool = False
    has_zoom: bool = True

    def tool(self, tracker: ScreenshotTracker) -> Plan[JsonObject]:
        if self.is_toolset:
            return {"type": self.type}
        width, height = (yield from tracker.scale()).shown
        tool = {"type": self.type, "name": _NAME, "display_width_px": width, "display_height_px": height}
        return {**tool, "enable_zoom": True} if self.has_zoom else tool

    def respond(
        self, executor: ActionExecutor, items: Sequence[JsonObject], acknowledged: Collection[str]
    ) -> Plan[list[JsonObject]]:
        blocks = list(filter(self._is_ours, items))
        require_ids(blocks, "id")
        results, failed = [], False
        for block in blocks:
            result = {"type": "tool_result", "tool_use_id": block["id"]}
            if self.is_toolset:
                result["toolset_name"] = _NAME
            try:
                content = _text(_NOT_EXECUTED) if failed else (yield from self._perform(executor, block))
            except RefusalError as refusal:
                yield from executor.charge_for(refusal)
                executor.refusal = f"Error: {refusal}."
                content, failed = _text(executor.refusal), True
            results.append({**result, "content": [content], **({"is_error": True} if failed else {})})
        return results

    def picture_message(self, png: str) -> JsonObject:
        return {"role": "user", "content": [_image(png)]}

    def write(
        self, actions: Sequence[neutral.Action], size: Size, text: str = "", screen: Size | None = None
    ) -> JsonObject:
        actions, words = calls_and_words(actions, text)
        content: list[JsonObject] = [_text(words)] if words else []
        for name, arguments in (each for action in actions for each in self._written(action, size)):
            block = {"type": "tool_use", "id": new_id("toolu_")}
            if self.is_toolset:
                content.append({**block, "toolset_name": _NAME, "name": name, "input": arguments})
            else:
                content.append({**block, "name": _NAME, "input": {"action": name, **arguments}})
        return {"role": "assistant", "content": content}

    def _written(self, action: neutral.Action, size: Size) -> list[tuple[str, JsonObject]]:
        def where(place: neutral.Place | None, held: Sequence[str] = ()) -> JsonObject:
            point = {"coordinate": list(pixel(place, size))} if place else {}
            return {**point, "text": _chord(held)} if held else point

        match action:
            case neutral.Click(at, button, count, held) if (button, count) in _CLICKS.values():
                return [(name, where(at, held)) for name, click in _CLICKS.items() if click == (button, count)]
            case neutral.Move(to, False):
                return [("mouse_move", where(to))]
            case neutral.Drag((start, end), "left", held):
                return [("left_click_drag", {"start_coordinate": list(pixel(start, size)), **where(end, held)})]
            case neutral.Drag((start, *rest), "left", ()):
                moves = [("mouse_move", where(place)) for place in rest]
                return [("mouse_move", where(start)), ("left_mouse_down", {}), *moves, ("left_mouse_up", {})]
            case neutral.DragTo(to, "left", (), False):
                return [("left_mouse_down", {}), ("mouse_move", where(to)), ("left_mouse_up", {})]
            case neutral.ButtonDown(at, "left") | neutral.ButtonUp(at, "left"):
                name = "left_mouse_down" if isinstance(action, neutral.ButtonDown) else "left_mouse_up"
                return [("mouse_move", where(at)), (name, {})] if at else [(name, {})]
            case neutral.Scroll(at, direction, notches, held):
                return [("scroll", {**where(at, held), "scroll_direction": direction, "scroll_amount": notches})]
            case neutral.TypeText(text):
                return [("type", {"text": text})]
            case neutral.Press(pressed, repeat) if self.is_toolset and repeat > 1:
                return [("key", {"text": _chord(pressed), "repeat": repeat})]
            case neutral.Press(pressed, repeat):
                return [("key", {"text": _chord(pressed)})] * repeat
            case neutral.Wait(seconds):
                return [("wait", {"duration": seconds}) if seconds else ("screenshot", {})]
        raise unwritable(action)

    def _is_ours(self, block: JsonObject) -> bool:
        if block.get("type") != "tool_use":
            return False
        toolset = block.get("toolset_name")
        return toolset == _NAME if self.is_toolset else toolset is None and block.get("name") == _NAME

    def _perform(self, executor: ActionExecutor, block: JsonObject) -> Plan[JsonObject]:
        arguments = block.get("input", {})
        if not isinstance(arguments, dict):
            raise RefusalError("the input must be an object")
        offered = [name for name in ACTIONS if self.has_zoom or name != "zoom"]
        name = known_action(block.get("name") if self.is_toolset else arguments.get("action"), offered)
        with reading_arguments():
            action = ACTIONS[name].model_validate({**arguments, "action": name})
        with refusing(executor.tracker.forget_picture):
            answer = yield from action.perform(executor)
        return answer or (_text("OK") if self.is_toolset else _image((yield from executor.tracker.screenshot())))


def _chord(pressed: Sequence[str]) -> str:
    return "+".join(_XDOTOOL_NAMES.get(key, key) for key in spelt_out(pressed))


def _text(text: str) -> JsonObject:
    return {"type": "text", "text": text}


def _image(png: str) -> JsonObject:
    return {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": png}}
