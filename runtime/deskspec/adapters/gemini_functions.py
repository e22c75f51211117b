"""The functions of Gemini's computer tool: the actions that a call stands for, and the calls that say an action."""

from collections.abc import Mapping, Sequence
from typing import Annotated, ClassVar

from pydantic import AliasChoices, BaseModel, Field, FiniteFloat

from deskspec.adapters import keys
from deskspec.adapters.actions import (
    Action,
    ButtonDown,
    ButtonUp,
    Click,
    Drag,
    KeyDown,
    KeyUp,
    Move,
    Place,
    Press,
    Scroll,
    TypeText,
    Wait,
    from_thousandths,
    to_thousandths,
)
from deskspec.adapters.dialect import Text
from deskspec.adapters.executor import MAX_PRESSES, MAX_WAIT_S
from deskspec.adapters.openai import PIXELS_PER_NOTCH, notches
from deskspec.adapters.screenshots import Scale, Size
from deskspec.adapters.writing import pixel, spelt_out, unwritable
from deskspec.contract import JsonObject
from deskspec.generated.computer import Button, Direction

Call = tuple[str, JsonObject]

_MOST = 999  # Of a coordinate, and of a scroll's magnitude.
_Distance = Annotated[FiniteFloat, Field(ge=0)]
_CLICKS: dict[str, tuple[Button, int]] = {
    "click": ("left", 1),
    "double_click": ("left", 2),
    "triple_click": ("left", 3),
    "middle_click": ("middle", 1),
    "right_click": ("right", 1),
}
_FIXED: dict[str, Action] = {
    "take_screenshot": Wait(0),
    "open_web_browser": Wait(0),  # Whatever the task needs is open already.
    "wait_5_seconds": Wait(5),
    "go_back": Press(("Alt", "ArrowLeft")),
    "go_forward": Press(("Alt", "ArrowRight")),
}


class Function(BaseModel):
    """The arguments of one call. By itself it is one of `_FIXED`, which have none."""

    name: str

    def actions(self, scale: Scale) -> Sequence[Action]:
        return [_FIXED[self.name]]


class Navigate(Function):
    """An address to load. It is no action, since desktops differ in how that is done."""

    url: Text


class _AtPoint(Function):
    """A click, a move, or a press or release of the left button."""

    x: FiniteFloat
    y: FiniteFloat

    def place(self, scale: Scale) -> Place:
        return from_thousandths((self.x, self.y), scale.shown)

    def actions(self, scale: Scale) -> Sequence[Action]:
        if self.name in _CLICKS:
            return [Click(self.place(scale), *_CLICKS[self.name])]
        if self.name in ("move", "hover_at"):
            return [Move(self.place(scale))]
        return [{"click_at": Click, "mouse_down": ButtonDown, "mouse_up": ButtonUp}[self.name](self.place(scale))]


class _Drag(Function):
    """A straight drag, whose arguments the two sets of functions name differently."""

    start_x: FiniteFloat = Field(validation_alias=AliasChoices("start_x", "x"))
    start_y: FiniteFloat = Field(validation_alias=AliasChoices("start_y", "y"))
    end_x: FiniteFloat = Field(validation_alias=AliasChoices("end_x", "destination_x"))
    end_y: FiniteFloat = Field(validation_alias=AliasChoices("end_y", "destination_y"))

    def actions(self, scale: Scale) -> Sequence[Action]:
        ends = (self.start_x, self.start_y), (self.end_x, self.end_y)
        return [Drag(tuple(from_thousandths(end, scale.shown) for end in ends))]


class _Scroll(_AtPoint):
    """A scroll by the screen's pixels, or by a `magnitude` in thousandths of it."""

    default_magnitude: ClassVar[int | None] = None
    direction: Direction
    magnitude_in_pixels: _Distance = 300
    magnitude: _Distance | None = None

    def actions(self, scale: Scale) -> Sequence[Action]:
        share = self.default_magnitude if self.magnitude is None else self.magnitude
        pixels = self.magnitude_in_pixels if share is None else share * _along(self.direction, scale.full) / 1000
        return [Scroll(self.place(scale), self.direction, notches(pixels))]


class _ScrollAt(_Scroll):
    """The older scroll, which knows only `magnitude`."""

    default_magnitude = 800


class _ScrollDocument(Function):
    """A scroll of the whole page. Keys do that best, since the wheel turns whichever part lies under the pointer."""

    direction: Direction

    def actions(self, scale: Scale) -> Sequence[Action]:
        if self.direction in ("up", "down"):
            return [Press((f"Page{self.direction.title()}",))]
        return [Scroll(from_thousandths((500, 500), scale.shown), self.direction, notches(scale.full[0] / 2))]


class _Type(Function):
    """Text to type where the focus is."""

    text: Text
    press_enter: bool = False

    def actions(self, scale: Scale) -> Sequence[Action]:
        return [TypeText(self.text + "\n" * self.press_enter)]


class _TypeAt(_AtPoint):
    """Text for the field at a point."""

    text: Text
    press_enter: bool = True
    clear_before_typing: bool = True

    def actions(self, scale: Scale) -> Sequence[Action]:
        actions: list[Action] = [Click(self.place(scale))]
        if self.clear_before_typing:
            actions.append(Press(("Control", "a")))
            if not self.text[:1].strip():  # Any other text replaces the selection, which saves a step.
                actions.append(Press(("Delete",)))
        return [*actions, TypeText(self.text + "\n" * self.press_enter)]


class _Key(Function):
    """A key or a chord to press, hold or release."""

    key: Text = Field(validation_alias=AliasChoices("key", "keys"))

    def actions(self, scale: Scale) -> Sequence[Action]:
        chord = tuple(keys.chord(self.key))
        held: dict[str, Action] = {"key_down": KeyDown(chord), "key_up": KeyUp(chord)}
        return [held.get(self.name, Press(chord))]


class _Hotkey(Function):
    """Keys to press together."""

    keys: list[Text] = Field(min_length=1, max_length=MAX_PRESSES)

    def actions(self, scale: Scale) -> Sequence[Action]:
        return [Press(tuple(chord)) for chord in keys.listed_chords(self.keys)]


class _Wait(Function):
    """A pause."""

    seconds: _Distance = Field(1, le=MAX_WAIT_S)

    def actions(self, scale: Scale) -> Sequence[Action]:
        return [Wait(self.seconds)]


DESKTOP: Mapping[str, type[Function]] = {
    **dict.fromkeys([*_CLICKS, "move", "mouse_down", "mouse_up"], _AtPoint),
    **dict.fromkeys(["press_key", "key_down", "key_up"], _Key),
    "hotkey": _Hotkey,
    "type": _Type,
    "drag_and_drop": _Drag,
    "scroll": _Scroll,
    "wait": _Wait,
    "take_screenshot": Function,
}
BROWSER: Mapping[str, type[Function]] = {**DESKTOP, "navigate": Navigate, "go_back": Function, "go_forward": Function}
OLDER: Mapping[str, type[Function]] = {
    **dict.fromkeys(["open_web_browser", "wait_5_seconds", "go_back", "go_forward"], Function),
    **dict.fromkeys(["click_at", "hover_at"], _AtPoint),
    "navigate": Navigate,
    "type_text_at": _TypeAt,
    "key_combination": _Key,
    "scroll_document": _ScrollDocument,
    "scroll_at": _ScrollAt,
    "drag_and_drop": _Drag,
}


def calls_for(actions: Sequence[Action], scale: Scale) -> list[Call]:
    """The calls of `DESKTOP` that say these actions."""
    return [call for action in actions for call in _calls(action, scale.shown)]


def older_calls_for(actions: Sequence[Action], scale: Scale) -> list[Call]:
    """The calls of `OLDER` that say these actions. It can type only into a field that the same call clicks."""
    calls: list[Call] = []
    for action in actions:
        if isinstance(action, TypeText) and calls and calls[-1][0] == "click_at":
            calls[-1] = "type_text_at", {**calls[-1][1], **_typing(action), "clear_before_typing": False}
        else:
            calls += _older_calls(action, scale)
    return calls


def _calls(action: Action, size: Size) -> list[Call]:
    match action:
        case Click(at, button, count, ()) if at and (button, count) in _CLICKS.values():
            return [(name, _point(at, size)) for name, click in _CLICKS.items() if click == (button, count)]
        case Click(held=held) | Drag(held=held) | Scroll(held=held) if held:
            bare = _calls(type(action)(**{**vars(action), "held": ()}), size)
            return [*_calls(KeyDown(held), size), *bare, *_calls(KeyUp(held), size)]
        case Move(to, False):
            return [("move", _point(to, size))]
        case Drag((start, end), "left"):
            return [("drag_and_drop", {**_point(start, size, "start_"), **_point(end, size, "end_")})]
        case Drag((start, *between, end), "left"):
            steps: list[Action] = [ButtonDown(start), *map(Move, between), ButtonUp(end)]
            return [call for step in steps for call in _calls(step, size)]
        case ButtonDown(at, "left") | ButtonUp(at, "left") if at:
            return [("mouse_down" if isinstance(action, ButtonDown) else "mouse_up", _point(at, size))]
        case Scroll(at, direction, turns) if at:
            parts = _parts(turns, _MOST // PIXELS_PER_NOTCH)
            where = {**_point(at, size), "direction": direction}
            return [("scroll", {**where, "magnitude_in_pixels": part * PIXELS_PER_NOTCH}) for part in parts]
        case TypeText():
            return [("type", _typing(action))]
        case Press(pressed, repeat):
            names = _names(pressed)
            return [("press_key", {"key": names[0]}) if len(names) == 1 else ("hotkey", {"keys": names})] * repeat
        case KeyDown(pressed):
            return [("key_down", {"key": name}) for name in _names(pressed)]
        case KeyUp(pressed):
            return [("key_up", {"key": name}) for name in reversed(_names(pressed))]
        case Wait(seconds):
            return [("wait", {"seconds": max(1, round(seconds))}) if seconds else ("take_screenshot", {})]
    raise unwritable(action)


def _older_calls(action: Action, scale: Scale) -> list[Call]:
    match action:
        case Click(at, "left", 1, ()) if at:
            return [("click_at", _point(at, scale.shown))]
        case Move(to, False):
            return [("hover_at", _point(to, scale.shown))]
        case Drag((start, end), "left", ()):
            return [("drag_and_drop", {**_point(start, scale.shown), **_point(end, scale.shown, "destination_")})]
        case Scroll(at, direction, turns, ()) if at:
            notch = PIXELS_PER_NOTCH * 1000 / _along(direction, scale.full)
            where = {**_point(at, scale.shown), "direction": direction}
            parts = _parts(turns, max(1, int(_MOST / notch)))
            return [("scroll_at", {**where, "magnitude": round(part * notch)}) for part in parts]
        case Press(pressed, repeat):
            return [("key_combination", {"keys": "+".join(_names(pressed))})] * repeat
        case Wait(seconds):
            return [("wait_5_seconds", {})] * max(1, round(seconds / 5))
    raise unwritable(action)


def _point(place: Place, size: Size, prefix: str = "") -> JsonObject:
    pixel(place, size)
    return {prefix + axis: min(value, _MOST) for axis, value in zip("xy", to_thousandths(place, size), strict=True)}


def _typing(action: TypeText) -> JsonObject:
    return {"text": action.text.removesuffix("\n"), "press_enter": action.text.endswith("\n")}


def _names(pressed: Sequence[str]) -> list[str]:
    return ["Space" if key == " " else key for key in spelt_out(pressed)]


def _parts(total: int, most: int) -> list[int]:
    return [min(most, total - done) for done in range(0, total, most)] or [0]


def _along(direction: Direction, size: Size) -> int:
    return size[direction in ("up", "down")]
