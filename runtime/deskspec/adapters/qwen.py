"""Qwen-VL's `computer_use` tool, called in `<tool_call>` text or in a server's parsed `tool_calls`."""

import json
import math
import re
import reprlib
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Literal, TypeVar

from pydantic import AliasChoices, BaseModel, Field, FiniteFloat

from deskspec.adapters import keys
from deskspec.adapters.actions import (
    Action,
    Click,
    Drag,
    DragTo,
    Finish,
    Keys,
    Move,
    Place,
    Press,
    Scroll,
    TypeText,
    Wait,
)
from deskspec.adapters.dialect import Text, known_action
from deskspec.adapters.errors import RefusalError, reading_arguments
from deskspec.adapters.executor import MAX_NOTCHES, MAX_WAIT_S, corners
from deskspec.adapters.plans import Plan
from deskspec.adapters.screenshots import ScreenshotTracker, Size
from deskspec.adapters.text_dialect import MAX_REPLY_CHARACTERS, TextDialect, require_few
from deskspec.contract import JsonObject
from deskspec.generated.computer import Button, Direction

_T = TypeVar("_T")

_NAME = "computer_use"
_OPEN, _CLOSE = "<tool_call>", "</tool_call>"
_SPACE = re.compile(r"\s*")
_DECODER = json.JSONDecoder(strict=False)  # Models put real line ends in their strings.

_PIXELS_PER_NOTCH = 120  # What Chromium scrolls on Linux.
# The schema says pixels, but the makers' tool leaves the unit to whoever implements it, and both -5 and -500 are in
# use. Nobody means a scroll of 5 pixels, so a small number is taken as notches.
_LEAST_PIXELS = 50

_PROMPT = """\
You work a Linux desktop to do the user's task. Each turn you see a screenshot, and reply with the next action.

# Tools

The function that you can call is within <tools></tools> tags:
<tools>
{tool}
</tools>

Say in one sentence what you will do, and then call it with JSON within <tool_call></tool_call> tags:
<tool_call>
{{"name": <function-name>, "arguments": <args-json-object>}}
</tool_call>"""


class _Arguments(BaseModel):
    """The arguments of any action. Each action needs only some."""

    action: str
    coordinate: tuple[FiniteFloat, FiniteFloat] | None = None
    start_coordinate: tuple[FiniteFloat, FiniteFloat] | None = None
    end_coordinate: tuple[FiniteFloat, FiniteFloat] | None = Field(
        None, validation_alias=AliasChoices("end_coordinate", "coordinate2")
    )
    keys: list[Text] | Text | None = None
    text: Text | None = None
    pixels: FiniteFloat | None = None
    time: FiniteFloat = Field(1, ge=0, le=MAX_WAIT_S)
    status: Literal["success", "failure"] | None = None

    def need(self, name: str, value: _T | None) -> _T:
        if value is None:
            raise RefusalError(f"{self.action} needs `{name}`")
        return value

    @property
    def pressed(self) -> Keys:
        return keys.together([self.keys] if isinstance(self.keys, str) else self.keys) if self.keys else ()


def _click(button: Button, count: int) -> Callable[[_Arguments], list[Action]]:
    return lambda given: [Click(given.coordinate, button, count, given.pressed)]


def _scroll(positive: Direction, negative: Direction) -> Callable[[_Arguments], list[Action]]:
    def scroll(given: _Arguments) -> list[Action]:
        amount = given.need("pixels", given.pixels)
        turns = abs(amount) / (1 if abs(amount) < _LEAST_PIXELS else _PIXELS_PER_NOTCH)
        notches = max(1, math.floor(min(turns, MAX_NOTCHES) + 0.5)) if amount else 0
        return [Scroll(given.coordinate, positive if amount > 0 else negative, notches, given.pressed)]

    return scroll


def _drag(given: _Arguments) -> list[Action]:
    """The makers' tool names only the end, but models that name both ends mean both."""
    path = [place for place in (given.start_coordinate, given.coordinate, given.end_coordinate) if place]
    if len(path) > 1:
        return [Drag(tuple(path), held=given.pressed)]
    return [DragTo(given.need("coordinate", given.coordinate), held=given.pressed)]


def _type(given: _Arguments) -> list[Action]:
    typing = TypeText(given.need("text", given.text))
    return [Click(given.coordinate), typing] if given.coordinate else [typing]


_CLICKS: dict[tuple[Button, int], str] = {
    ("left", 1): "left_click",
    ("right", 1): "right_click",
    ("middle", 1): "middle_click",
    ("left", 2): "double_click",
    ("left", 3): "triple_click",
}
ACTIONS: dict[str, Callable[[_Arguments], list[Action]]] = {
    "key": lambda given: [Press(given.need("keys", given.pressed or None))],
    "type": _type,
    "mouse_move": lambda given: [Move(given.need("coordinate", given.coordinate))],
    **{name: _click(*click) for click, name in _CLICKS.items()},
    "left_click_drag": _drag,
    "scroll": _scroll("up", "down"),
    "hscroll": _scroll("right", "left"),
    "wait": lambda given: [Wait(given.time)],
    "terminate": lambda given: [Finish(given.need("status", given.status) == "success", given.text or "")],
    "answer": lambda given: [Finish(True, given.need("text", given.text))],
}
_PARAMETERS = {
    "action": {
        "type": "string",
        "enum": list(ACTIONS),
        "description": "`key` presses keys together. `left_click_drag` drags from where the pointer is, so use "
        "`mouse_move` first. `terminate` ends the task, and `answer` ends it with the answer to its question.",
    },
    "keys": {"type": "array", "items": {"type": "string"}, "description": 'For `key`, such as ["ctrl", "c"].'},
    "text": {"type": "string", "description": "For `type` and `answer`."},
    "coordinate": {"type": "array", "items": {"type": "number"}, "description": "[x, y] for the mouse's actions."},
    "pixels": {"type": "number", "description": "For `scroll` and `hscroll`. Positive is up, or right."},
    "time": {"type": "number", "description": "For `wait`, in seconds."},
    "status": {"type": "string", "enum": ["success", "failure"], "description": "For `terminate`."},
}


class Qwen(TextDialect):
    """Qwen-VL's dialect. Qwen3-VL gives points from 0 to 1000, and Qwen2.5-VL in the picture's pixels."""

    @property
    def form(self) -> str:
        return f"A call looks like this:\n{_tagged({'action': 'left_click', 'coordinate': [100, 200]})}"

    def tool(self, tracker: ScreenshotTracker) -> Plan[JsonObject]:
        return self.definition((yield from tracker.scale()).shown)

    def definition(self, size: Size) -> JsonObject:
        """The entry for `tools`, for pictures of that size."""
        width, height = (1000, 1000) if self.in_thousandths else size
        description = f"Work a desktop's mouse and keyboard. The screen's resolution is {width}x{height}."
        parameters = {"type": "object", "properties": json.loads(json.dumps(_PARAMETERS)), "required": ["action"]}
        return {"type": "function", "function": {"name": _NAME, "description": description, "parameters": parameters}}

    def system_prompt(self, size: Size) -> str:
        return _PROMPT.format(tool=json.dumps(self.definition(size)))

    def is_ours(self, call: JsonObject) -> bool:
        return isinstance(function := call.get("function"), dict) and function.get("name") == _NAME

    def read(self, text: str, calls: Sequence[JsonObject], size: Size) -> list[Action]:
        # A server that parsed the calls may have left them in the text too.
        functions = (call["function"] for call in calls) if calls else _functions(text)
        actions: list[Action] = []
        for function in functions:
            actions += self._actions(function, size)
            require_few(actions)
        return actions

    def words(self, text: str) -> str:
        return text.partition(_OPEN)[0]

    def compose(self, actions: Sequence[Action], size: Size, text: str) -> str:
        calls = [_tagged(arguments) for action in actions for arguments in self._written(action, size)]
        return "\n".join([re.sub("<+(/?tool_call)>+", r"\1", text), *calls]).lstrip()

    def _actions(self, function: object, size: Size) -> list[Action]:
        if not isinstance(function, dict):
            raise RefusalError("a call must be a JSON object with `name` and `arguments`")
        if (name := function.get("name")) != _NAME:
            raise RefusalError(f"{reprlib.repr(name)} is not a function. There is only {_NAME}")
        arguments = function.get("arguments")
        if isinstance(arguments, str):
            if len(arguments) > MAX_REPLY_CHARACTERS:
                raise RefusalError(f"it is longer than {MAX_REPLY_CHARACTERS} characters")
            written, (arguments, end) = arguments, _json_at(arguments, 0)
            if end < len(written):
                raise RefusalError("`arguments` must be one JSON object")
        if not isinstance(arguments, dict):
            raise RefusalError("`arguments` must be a JSON object")
        action = known_action(arguments.get("action"), ACTIONS)
        with reading_arguments():
            given = _Arguments.model_validate({key: value for key, value in arguments.items() if value is not None})
        for field in ("coordinate", "start_coordinate", "end_coordinate"):
            if point := getattr(given, field):
                setattr(given, field, self.to_picture(point, size))
        return ACTIONS[action](given)

    def _written(self, action: Action, size: Size) -> list[JsonObject]:
        def call(name: str, at: Place | None = None, **arguments: object) -> JsonObject:
            return {"action": name, **({"coordinate": list(self.to_model(at, size))} if at else {}), **arguments}

        match action:
            case Click(at, button, count, ()) if (button, count) in _CLICKS:
                return [call(_CLICKS[button, count], at)]
            case Move(to, False):
                return [call("mouse_move", to)]
            case Drag(path, "left", ()) if len(corners([(int(x), int(y)) for x, y in path])) == 2:
                return [call("mouse_move", path[0]), call("left_click_drag", path[-1])]
            case DragTo(to, "left", (), False):
                return [call("left_click_drag", to)]
            case Scroll(at, direction, notches, ()):
                pixels = notches * _PIXELS_PER_NOTCH * (1 if direction in ("up", "right") else -1)
                return [call("scroll" if direction in ("up", "down") else "hscroll", at, pixels=pixels)]
            case TypeText(text):
                return [call("type", text=text)]
            case Press(pressed, repeat):
                return [call("key", keys=keys.short_names(pressed))] * repeat
            case Wait(seconds):
                return [call("wait", time=seconds)]
            case Finish(True, answer) if answer:
                return [call("answer", text=answer)]
            case Finish(succeeded):
                return [call("terminate", status="success" if succeeded else "failure")]
        raise RefusalError(f"Qwen's {_NAME} has no way to say {action}")


def _functions(text: str) -> Iterator[object]:
    """The JSON of each `<tool_call>`. Its own end is what ends it, since its strings may hold the tags."""
    at = 0
    while (start := text.find(_OPEN, at)) >= 0:
        function, at = _json_at(text, start + len(_OPEN))
        # The closing tag is a common stop sequence, which servers leave out.
        if at < len(text) and not text.startswith(_CLOSE, at):
            raise RefusalError(f"a {_OPEN} must hold one JSON object, and end with {_CLOSE}")
        yield function


def _json_at(text: str, at: int) -> tuple[Any, int]:
    """The value, and where the text goes on after it."""
    try:
        value, end = _DECODER.raw_decode(text, _after_space(text, at))
    except json.JSONDecodeError as error:
        raise RefusalError(f"a call is not valid JSON ({error.msg.removesuffix(' at')})") from error
    except (RecursionError, ValueError) as error:
        raise RefusalError("a call's JSON is nested too deeply, or has too long a number") from error
    return value, _after_space(text, end)


def _after_space(text: str, at: int) -> int:
    return space.end() if (space := _SPACE.match(text, at)) else at


def _tagged(arguments: JsonObject) -> str:
    call = json.dumps({"name": _NAME, "arguments": arguments}, ensure_ascii=False)
    call = call.replace("tool_call>", "tool_call\\u003e")  # Servers look for the tags before they read the JSON.
    return f"{_OPEN}\n{call}\n{_CLOSE}"
