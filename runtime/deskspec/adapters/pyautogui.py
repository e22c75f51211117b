"""pyautogui code in fenced blocks, as OSWorld's agents write it, with the words WAIT, DONE and FAIL."""

import inspect
import re
import reprlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cache, partial
from typing import Any

from deskspec.adapters import keys
from deskspec.adapters.actions import (
    Action,
    ButtonDown,
    ButtonUp,
    Click,
    Drag,
    DragTo,
    Finish,
    KeyDown,
    Keys,
    KeyUp,
    Move,
    Place,
    Press,
    Scroll,
    TypeText,
    Wait,
)
from deskspec.adapters.errors import RefusalError
from deskspec.adapters.executor import MAX_NOTCHES, MAX_PRESSES
from deskspec.adapters.python_calls import Call, CodeReader
from deskspec.adapters.screenshots import Size
from deskspec.adapters.text_dialect import MAX_ACTIONS, TextDialect, require_few
from deskspec.contract import JsonObject
from deskspec.generated.computer import Button, Direction

_WAIT_S = 2  # WAIT names no duration.
_WORDS: dict[str, Action] = {"WAIT": Wait(_WAIT_S), "DONE": Finish(True), "FAIL": Finish(False)}

_PROMPT = """\
You work a Linux desktop to do the user's task. Each turn you see a screenshot. Say briefly what you see, and then \
give the next action as pyautogui code in one block:

```python
pyautogui.click(100, 200)
```

{points}
You can call click, doubleClick, tripleClick, rightClick, middleClick, moveTo, moveRel, dragTo, dragRel, mouseDown, \
mouseUp, scroll, hscroll, write, press, hotkey, keyDown, keyUp and hold, and time.sleep. A scroll is in notches of the \
wheel, and negative is down.
The code is read and not run, so use plain values, and no other library. It can't look at the screen, and nothing is \
kept from one turn to the next. The desktop waits for the screen after each action, so there is no need to sleep.

In place of code, reply with:
```WAIT``` to look again in a moment,
```DONE``` when the task is done, or
```FAIL``` when you are sure that it can't be done."""

_FENCE = "```"
_LANGUAGE = re.compile(r"([\w+-]*+)[ \t\r]*+\n|(python3?|py)[ \t]", re.IGNORECASE)
_LAST_ON_LINE = re.compile(r"```(?=[ \t\r]*+$)|^[ \t]*+```", re.MULTILINE)
_PYTHON = ("", "python", "python3", "py", "pyautogui")
_BARE_CODE = re.compile(r"^[ \t]*+(?:pyautogui\.\w|time\.sleep|import pyautogui|from pyautogui)", re.MULTILINE)
_BUTTONS: dict[object, Button] = {
    **dict.fromkeys(("left", "primary", 1), "left"),
    **dict.fromkeys(("middle", 2), "middle"),
    **dict.fromkeys(("right", "secondary", 3), "right"),
}
_MOST_IN_ONE_CLICK = 3


def _number(value: object) -> float:
    if isinstance(value, bool) or not isinstance(value, int | float):
        raise RefusalError(f"{reprlib.repr(value)} is not a number")
    return value


def _times(value: object) -> int:
    if not isinstance(value, int) or not 0 <= value <= MAX_PRESSES:
        raise RefusalError(f"{reprlib.repr(value)} is not a count from 0 to {MAX_PRESSES}")
    return value


def _pair(x: object, y: object) -> tuple[object, object]:
    return (x[0], x[1]) if isinstance(x, tuple) and len(x) == 2 and y is None else (x, y)


def _place(x: object, y: object) -> Place:
    if None in (pair := _pair(x, y)):
        raise RefusalError("give both x and y, as numbers")
    place = _number(pair[0]), _number(pair[1])
    if all(0 < value < 1 for value in place):
        raise RefusalError("x and y are pixels, not fractions of the screen")
    return place


def _place_if_any(x: object, y: object) -> Place | None:
    return None if x is None and y is None else _place(x, y)


def _offset(x: object, y: object) -> Place:
    x, y = _pair(x, y)
    return _number(x or 0), _number(y or 0)


def _button(name: object) -> Button:
    if not isinstance(name, str | int) or (key := name.lower() if isinstance(name, str) else name) not in _BUTTONS:
        raise RefusalError("the button must be 'left', 'middle' or 'right'")
    return _BUTTONS[key]


def _names(value: object) -> list[str]:
    names = value if isinstance(value, tuple) else (value,)
    if len(names) > MAX_PRESSES or not all(isinstance(name, str) for name in names):
        raise RefusalError(f"give up to {MAX_PRESSES} keys by their names, such as 'enter'")
    return list(names)


def _key(name: str) -> Keys:
    """Alone, a capital adds Shift."""
    return (name,) if len(name) == 1 and name.isupper() else keys.together([name])


def _clicks(given: dict[str, Any]) -> list[Action]:
    click, count = Click(_place_if_any(given["x"], given["y"]), _button(given["button"])), _times(given["clicks"])
    return [replace(click, count=count)] if 0 < count <= _MOST_IN_ONE_CLICK else [click] * count


def _scroll(positive: Direction, negative: Direction, given: dict[str, Any]) -> list[Action]:
    amount = int(_number(given["clicks"]))
    at = _place_if_any(given["x"], given["y"])
    return [Scroll(at, positive if amount > 0 else negative, min(abs(amount), MAX_NOTCHES))]


def _press(given: dict[str, Any]) -> list[Action]:
    names, times = _names(given["keys"]), _times(given["presses"])
    if len(names) == 1 and times:
        return [Press(_key(names[0]), times)]
    return [Press(_key(name)) for name in names * times]


def _write(given: dict[str, Any]) -> list[Action]:
    if isinstance(message := given["message"], str):
        return [TypeText(message)]
    return _press({"keys": message, "presses": 1})


def _hotkey(given: dict[str, Any]) -> list[Action]:
    names = given["args"]
    return [Press(keys.together(_names(names[0] if len(names) == 1 else names)))]


def _sleep(given: dict[str, Any]) -> list[Action]:
    if (seconds := _number(given["seconds"])) < 0:
        raise RefusalError("a sleep can't be negative")
    return [Wait(seconds)]


_Reader = Callable[[dict[str, Any]], list[Action]]
_Parameters = dict[str, object]
_NEEDED = inspect.Parameter.empty
_XY: _Parameters = {"x": None, "y": None}
_OFFSETS: _Parameters = {"xOffset": None, "yOffset": None}
_PACE: _Parameters = {"duration": 0, "tween": None}
_LEFT: _Parameters = {"button": "left"}
_DRAG: _Parameters = {**_PACE, **_LEFT}
_SCROLL: _Parameters = {"clicks": _NEEDED, **_XY}
_UNUSED = ("logScreenshot", "_pause", "interval", "duration", "tween")


def _fixed_click(**fixed: object) -> tuple[_Parameters, _Reader]:
    return {**_XY, "interval": 0, **({} if "button" in fixed else _LEFT), **_PACE}, lambda given: _clicks(given | fixed)


# Each function's parameters in pyautogui's order, with their defaults, and what it does.
FUNCTIONS: dict[str, tuple[_Parameters, _Reader]] = {
    "click": ({**_XY, "clicks": 1, "interval": 0, **_LEFT, **_PACE}, _clicks),
    "leftClick": _fixed_click(button="left", clicks=1),
    "rightClick": _fixed_click(button="right", clicks=1),
    "middleClick": _fixed_click(button="middle", clicks=1),
    "doubleClick": _fixed_click(clicks=2),
    "tripleClick": _fixed_click(clicks=3),
    "moveTo": ({**_XY, **_PACE}, lambda g: [Move(_place(g["x"], g["y"]))]),
    **dict.fromkeys(
        ("moveRel", "move"), ({**_OFFSETS, **_PACE}, lambda g: [Move(_offset(g["xOffset"], g["yOffset"]), True)])
    ),
    "dragTo": ({**_XY, **_DRAG}, lambda g: [DragTo(_place(g["x"], g["y"]), _button(g["button"]))]),
    **dict.fromkeys(
        ("dragRel", "drag"),
        (
            {**_OFFSETS, **_DRAG},
            lambda g: [DragTo(_offset(g["xOffset"], g["yOffset"]), _button(g["button"]), (), True)],
        ),
    ),
    "mouseDown": (
        {**_XY, **_LEFT, **_PACE},
        lambda g: [ButtonDown(_place_if_any(g["x"], g["y"]), _button(g["button"]))],
    ),
    "mouseUp": ({**_XY, **_LEFT, **_PACE}, lambda g: [ButtonUp(_place_if_any(g["x"], g["y"]), _button(g["button"]))]),
    **dict.fromkeys(("scroll", "vscroll"), (_SCROLL, partial(_scroll, "up", "down"))),
    "hscroll": (_SCROLL, partial(_scroll, "right", "left")),
    **dict.fromkeys(("write", "typewrite"), ({"message": _NEEDED, "interval": 0}, _write)),
    "press": ({"keys": _NEEDED, "presses": 1, "interval": 0}, _press),
    **dict.fromkeys(("hotkey", "shortcut"), ({"args": _NEEDED}, _hotkey)),
    "keyDown": ({"key": _NEEDED}, lambda g: [KeyDown(keys.together(_names(g["key"])))]),
    "keyUp": ({"key": _NEEDED}, lambda g: [KeyUp(keys.together(_names(g["key"])))]),
    "hold": ({"keys": _NEEDED}, lambda g: [KeyDown(keys.together(_names(g["keys"])))]),
    "sleep": ({"seconds": _NEEDED}, _sleep),
    "screenshot": ({"imageFilename": None}, lambda g: [Wait(0)]),
}
_CLICKS = {("left", 2): "doubleClick", ("left", 3): "tripleClick", ("right", 1): "rightClick"}


class PyAutoGui(TextDialect):
    """The dialect of pyautogui code. Points are the picture's pixels."""

    @property
    def form(self) -> str:
        return (
            "Give pyautogui calls with plain values in a block, such as\n```python\npyautogui.click(100, 200)\n```\n"
            "or else ```WAIT```, ```DONE``` or ```FAIL```."
        )

    def system_prompt(self, size: Size) -> str:
        return _PROMPT.format(points=self.about_points(size))

    def read(self, text: str, calls: Sequence[JsonObject], size: Size) -> list[Action]:
        reader = CodeReader({"pyautogui.size": size})
        actions: list[Action] = []
        if text.count(_FENCE) > 2 * MAX_ACTIONS:
            raise RefusalError(f"it has more than {MAX_ACTIONS} blocks")
        for block in _blocks(text):
            for call in reader.calls(block):
                try:
                    actions += _actions(call)
                except RefusalError as refusal:
                    raise RefusalError(f"line {call.line}: {refusal}") from refusal
                require_few(actions)
        return actions

    def words(self, text: str) -> str:
        if _FENCE in text:
            return text.partition(_FENCE)[0]
        return "" if _BARE_CODE.search(text) else text.strip().rpartition("\n")[0]

    def compose(self, actions: Sequence[Action], size: Size, text: str) -> str:
        *before, last = actions
        words, ending = [text], []
        if isinstance(last, Finish):
            words.append(last.answer)
            ending = [f"```{'DONE' if last.succeeded else 'FAIL'}```"]
        else:
            before.append(last)
        lines = [line for action in before for line in self._written(action, size)]
        code = ["```python", *lines, "```"] if lines else []
        return "\n".join([*(re.sub("`{3,}|</?think>", " ", part) for part in words if part), *code, *ending])

    def _written(self, action: Action, size: Size) -> list[str]:
        def xy(place: Place | None) -> tuple[int, ...]:
            return self.to_model(place, size) if place else ()

        def named(button: Button) -> dict[str, object]:
            return {} if button == "left" else {"button": button}

        match action:
            case Click(held=held) | Drag(held=held) | DragTo(held=held) | Scroll(held=held) if held:
                lines = self._written(replace(action, held=()), size)
                # A drag's first move comes before the keys, so that the rest reads back as one gesture.
                first, rest = (lines[:1], lines[1:]) if isinstance(action, Drag) else ([], lines)
                return [*first, f"with {_call('hold', keys.short_names(held))}:", *(f"    {line}" for line in rest)]
            case Click(at, button, count) if (button, count) in _CLICKS:
                return [_call(_CLICKS[button, count], *xy(at))]
            case Click(at, button, count):
                return [_call("click", *xy(at), **({"clicks": count} if count > 1 else {}), **named(button))]
            case Move(to, is_relative):
                return [_call("moveRel", *to) if is_relative else _call("moveTo", *xy(to))]
            case Drag((start, end), button):
                return [_call("moveTo", *xy(start)), _call("dragTo", *xy(end), **named(button))]
            case Drag(path, button):
                first, rest = [_call("moveTo", *xy(path[0]))], [_call("moveTo", *xy(place)) for place in path[1:]]
                return [*first, _call("mouseDown", **named(button)), *rest, _call("mouseUp", **named(button))]
            case DragTo(to, button, _, is_relative):
                return [
                    _call("dragRel" if is_relative else "dragTo", *(to if is_relative else xy(to)), **named(button))
                ]
            case ButtonDown(at, button) | ButtonUp(at, button):
                return [_call("mouseDown" if isinstance(action, ButtonDown) else "mouseUp", *xy(at), **named(button))]
            case Scroll(at, direction, notches):
                amount = notches if direction in ("up", "right") else -notches
                return [_call("scroll" if direction in ("up", "down") else "hscroll", amount, *xy(at))]
            case TypeText(text):
                return [_call("write", text)]
            case Press(pressed, repeat):
                if len(names := keys.short_names(pressed)) > 1:
                    return [_call("hotkey", *names)] * repeat
                return [_call("press", *names, **({"presses": repeat} if repeat > 1 else {}))]
            case KeyDown(pressed):
                return [_call("keyDown", name) for name in keys.short_names(pressed)]
            case KeyUp(pressed):
                return [_call("keyUp", name) for name in reversed(keys.short_names(pressed))]
            case Wait(seconds):
                return [f"time.sleep({seconds!r})"]
        raise RefusalError(f"pyautogui code has no way to say {action} before other actions")


def _blocks(text: str) -> Iterator[str]:
    """The code of each fenced block of Python. Without one, it is all of the text, or a last line such as DONE."""
    at, has_code = 0, False
    while (start := text.find(_FENCE, at)) >= 0:
        start += len(_FENCE)
        tag = _LANGUAGE.match(text, start)
        language = (tag[1] or "") if tag else ""
        if tag and language not in _WORDS:
            start = tag.end()
        # In a block of several lines, a fence in the middle of a line is inside a string.
        closing = _LAST_ON_LINE.search(text, start) if tag and tag[1] is not None else None
        if (end := closing.end() - len(_FENCE) if closing else text.find(_FENCE, start)) < 0:
            raise RefusalError("a block of code has no closing ```")
        code, at = text[start:end], end + len(_FENCE)
        if language.lower() in _PYTHON or code.strip() in _WORDS:
            has_code = True
            yield code
    last_line = text[at:].strip().rpartition("\n")[2].strip("*`. \t")
    if not has_code and _BARE_CODE.search(text):
        yield text
    elif last_line in _WORDS:
        yield last_line


def _actions(call: Call) -> list[Action]:
    if call.kind == "name" and call.name in _WORDS:
        return [_WORDS[call.name]]
    if call.name == "print":
        return []
    name = "sleep" if call.name == "time.sleep" else call.name.removeprefix("pyautogui.")
    if name not in FUNCTIONS or call.kind == "name":
        raise RefusalError(f"{reprlib.repr(call.name)} is not an action. pyautogui has: {', '.join(FUNCTIONS)}")
    if (name == "hold") != (call.kind != "call"):
        raise RefusalError("`with` and pyautogui.hold() only go together")
    signature = _signature(name)
    keywords = {key: value for key, value in call.keywords.items() if key in signature.parameters or key not in _UNUSED}
    try:
        bound = signature.bind(*call.positional, **keywords)
    except TypeError as error:
        raise RefusalError(f"{name}(): {str(error)[:200]}") from error
    bound.apply_defaults()
    actions = FUNCTIONS[name][1](bound.arguments)
    if call.kind == "exit":
        return [KeyUp(action.keys) for action in actions if isinstance(action, KeyDown)]
    return actions


@cache
def _signature(name: str) -> inspect.Signature:
    parameter = inspect.Parameter
    return inspect.Signature([
        parameter(key, parameter.VAR_POSITIONAL if key == "args" else parameter.POSITIONAL_OR_KEYWORD, default=default)
        for key, default in FUNCTIONS[name][0].items()
    ])  # fmt: skip


def _call(name: str, /, *positional: object, **keywords: object) -> str:
    listed = ", ".join([*map(repr, positional), *(f"{key}={value!r}" for key, value in keywords.items())])
    return f"pyautogui.{name}({listed})".replace(_FENCE, r"\x60\x60\x60")
