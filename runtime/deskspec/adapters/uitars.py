"""UI-TARS's format: `Thought: ...`, and then `Action: click(start_box='(1,2)')`."""

import re
import reprlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import cast, get_args

from deskspec.adapters import keys
from deskspec.adapters.actions import (
    Action,
    ButtonDown,
    ButtonUp,
    Click,
    Drag,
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
from deskspec.adapters.dialect import known_action
from deskspec.adapters.errors import RefusalError
from deskspec.adapters.executor import corners
from deskspec.adapters.screenshots import Size
from deskspec.adapters.text_dialect import TextDialect, require_few
from deskspec.contract import JsonObject
from deskspec.generated.computer import Direction

# The actions name no amounts. These are the ones of the makers' package.
_NOTCHES = 5
_WAIT_S = 5

_PROMPT = """\
You work a Linux desktop to do the user's task. Each turn you see a screenshot, and reply with the next action.

## Output Format
```
Thought: ...
Action: ...
```

## Action Space

click(start_box='<|box_start|>(x1,y1)<|box_end|>')
left_double(start_box='<|box_start|>(x1,y1)<|box_end|>')
right_single(start_box='<|box_start|>(x1,y1)<|box_end|>')
drag(start_box='<|box_start|>(x1,y1)<|box_end|>', end_box='<|box_start|>(x2,y2)<|box_end|>')
hotkey(key='ctrl c') # Keys to press together, in lower case, with spaces between them.
type(content='xxx') # Escape as in a Python string. A final \\n presses Enter.
scroll(start_box='<|box_start|>(x1,y1)<|box_end|>', direction='down or up or right or left')
wait() # Look again in 5 seconds.
finished(content='xxx') # The task is done. Give the answer, if it asked for one.
call_user() # The task can't be done.

## Note
- {points}
- In `Thought`, say briefly what you see and what you will do next."""

_ACTION_LINE = re.compile(r"^[ \t]*+Action:", re.MULTILINE)
_NAME = re.compile(r"[\s;]*+(\w++)\(\s*+")
_CLOSE = r"\)(?=\s*+\Z|[ \t\r]*+\n\s*+\w++\(|[\s;]*+\w++\((?:\w++=|\)))"
_END = re.compile(rf",?\s*+{_CLOSE}")
_KEYWORD = re.compile(r",?\s*+(\w++)\s*+=\s*+")
# Models often leave a quote unescaped in their text, so text ends only at the quote that also ends the call.
_CONTENT = re.compile(rf"""(['"])((?:\\.|[^\\])*?)\1\s*+(?={_CLOSE}|,\s*+(?:start_box|point)=)""", re.DOTALL)
_VALUE = re.compile(r"""(['"])((?:\\.|[^\\])*?)\1\s*+|()([(\[][^)\]]*+[)\]])\s*+""", re.DOTALL)
_ESCAPE = re.compile(r"""\\(x[0-9a-fA-F]{2}|u[0-9a-fA-F]{4}|[ntr\\'"])""")
_ESCAPED = {"n": "\n", "t": "\t", "r": "\r", "\\": "\\", "'": "'", '"': '"'}
_ESCAPES = str.maketrans({character: f"\\{letter}" for letter, character in _ESCAPED.items() if letter != '"'})
_AROUND_NUMBERS = re.compile(r"<\|box_(?:start|end)\|>|</?(?:point|start_point|end_point|bbox)>|[()\[\],]")
_NUMBER = re.compile(r"-?[0-9]{1,9}(?:\.[0-9]{1,20})?")
_TWO_WORD_KEY = re.compile(r"\b(page|arrow|caps|print) (?=up|down|left|right|lock|screen)", re.IGNORECASE)
_SYNONYMS = {
    "point": "start_box",
    "start_point": "start_box",
    "end_point": "end_box",
    "hotkey": "key",
    "press": "key",
}


@dataclass(frozen=True)
class _Call:
    """One call of a reply, whose arguments are read as they are needed."""

    name: str
    arguments: dict[str, str]
    to_picture: Callable[[Place], Place]

    def text(self, name: str) -> str:
        if name not in self.arguments:
            raise RefusalError(f"{self.name}() needs {name}='...'")
        return self.arguments[name]

    def place(self, name: str = "start_box") -> Place:
        """A point, or the middle of a box."""
        words = _AROUND_NUMBERS.sub(" ", self.text(name)).split()
        if len(words) not in (2, 4) or not all(map(_NUMBER.fullmatch, words)):
            raise RefusalError(f"{reprlib.repr(self.text(name))} is not a point")
        numbers = [float(word) for word in words]
        return self.to_picture(((numbers[0] + numbers[-2]) / 2, (numbers[1] + numbers[-1]) / 2))

    def place_if_any(self) -> Place | None:
        return self.place() if self.arguments.get("start_box") else None

    def keys(self) -> Keys:
        text = re.sub(r" \+ (?=\S)", " ", _TWO_WORD_KEY.sub(r"\1", self.text("key")))
        return keys.together(text.split() or [text])

    def direction(self) -> Direction:
        if (direction := self.text("direction").strip().lower()) not in get_args(Direction):
            raise RefusalError("the direction must be down, up, right or left")
        return cast(Direction, direction)


def _press(call: _Call) -> Action:
    """The makers hold any key until `release`, but one that isn't a modifier would repeat all that time."""
    pressed = call.keys()
    return KeyDown(pressed) if set(pressed) <= set(keys.MODIFIERS) else Press(pressed)


ACTIONS: dict[str, Callable[[_Call], Action]] = {
    "click": lambda call: Click(call.place()),
    "left_single": lambda call: Click(call.place()),
    "left_double": lambda call: Click(call.place(), count=2),
    "right_single": lambda call: Click(call.place(), "right"),
    "hover": lambda call: Move(call.place()),
    "move_to": lambda call: Move(call.place()),
    "drag": lambda call: Drag((call.place(), call.place("end_box"))),
    "select": lambda call: Drag((call.place(), call.place("end_box"))),
    "mouse_down": lambda call: ButtonDown(call.place_if_any()),
    "mouse_up": lambda call: ButtonUp(call.place_if_any()),
    "scroll": lambda call: Scroll(call.place_if_any(), call.direction(), _NOTCHES),
    "type": lambda call: TypeText(call.text("content")),
    "hotkey": lambda call: Press(call.keys()),
    "press": _press,
    "keydown": lambda call: KeyDown(call.keys()),
    "release": lambda call: KeyUp(call.keys()),
    "keyup": lambda call: KeyUp(call.keys()),
    "wait": lambda call: Wait(_WAIT_S),
    "finished": lambda call: Finish(True, call.arguments.get("content", "")),
    "call_user": lambda call: Finish(False, call.arguments.get("content", "")),
}
_CLICKS = {("left", 1): "click", ("left", 2): "left_double", ("right", 1): "right_single"}


class UiTars(TextDialect):
    """UI-TARS's dialect. Version 1.0 gives points from 0 to 1000, and 1.5 in the picture's pixels."""

    @property
    def form(self) -> str:
        return "Write `Thought: ...`, and then a line such as `Action: click(start_box='(100,200)')`."

    def system_prompt(self, size: Size) -> str:
        return _PROMPT.format(points=self.about_points(size))

    def read(self, text: str, calls: Sequence[JsonObject], size: Size) -> list[Action]:
        text = text.strip().removesuffix("[EOS]").removesuffix("<|im_end|>").rstrip().removesuffix("```")
        # As in the makers' parser, the last one counts: those before it are a part of the thought.
        if lines := list(_ACTION_LINE.finditer(text)):
            text = text[lines[-1].end() :]
        elif not _NAME.match(text):
            text = text.partition("Action:")[2]
        actions: list[Action] = []
        for name, arguments in _calls(text.rstrip()):
            call = _Call(name, arguments, lambda point: self.to_picture(point, size))
            if name == "type" and (field := call.place_if_any()):
                actions.append(Click(field))
            actions.append(ACTIONS[name](call))
            require_few(actions)
        return actions

    def words(self, text: str) -> str:
        if lines := list(_ACTION_LINE.finditer(text)):
            text = text[: lines[-1].start()]
        else:
            text = "" if _NAME.match(text) else text.partition("Action:")[0]
        return text.strip().removeprefix("Thought:")

    def compose(self, actions: Sequence[Action], size: Size, text: str) -> str:
        calls = "\n\n".join(call for action in actions for call in self._written(action, size))
        return f"Thought: {text}\nAction: {calls}" if text else f"Action: {calls}"

    def _written(self, action: Action, size: Size) -> list[str]:
        def box(place: Place | None, name: str = "start_box") -> dict[str, str]:
            return {name: "<|box_start|>({},{})<|box_end|>".format(*self.to_model(place, size))} if place else {}

        match action:
            case Click(held=held) | Drag(held=held) | Scroll(held=held) if held:
                parts = (KeyDown(held), replace(action, held=()), KeyUp(held))
                return [call for part in parts for call in self._written(part, size)]
            case Click(at, button, count) if at and (button, count) in _CLICKS:
                return [_call(_CLICKS[button, count], **box(at))]
            case Move(to, False):
                return [_call("hover", **box(to))]
            case Drag(path, "left") if len(corners([(int(x), int(y)) for x, y in path])) == 2:
                return [_call("drag", **box(path[0]), **box(path[-1], "end_box"))]
            case ButtonDown(at, "left") | ButtonUp(at, "left"):
                return [_call("mouse_down" if isinstance(action, ButtonDown) else "mouse_up", **box(at))]
            case Scroll(at, direction, notches):
                return [_call("scroll", **box(at), direction=direction)] * max(1, round(notches / _NOTCHES))
            case TypeText(text):
                return [_call("type", content=text)]
            case Press(pressed, repeat):
                return [_call("hotkey", key=" ".join(keys.short_names(pressed)))] * repeat
            case KeyDown(pressed) | KeyUp(pressed):
                name = "keydown" if isinstance(action, KeyDown) else "keyup"
                return [_call(name, key=" ".join(keys.short_names(pressed)))]
            case Wait(seconds):
                return [_call("wait")] * max(1, round(seconds / _WAIT_S))
            case Finish(succeeded, answer):
                return [_call("finished" if succeeded else "call_user", **({"content": answer} if answer else {}))]
        raise RefusalError(f"UI-TARS has no way to say {action}")


def _calls(text: str) -> Iterator[tuple[str, dict[str, str]]]:
    """Each call's name and arguments. They look like Python, but often aren't valid as that."""
    at = 0
    while at < len(text):
        if not (opening := _NAME.match(text, at)):
            raise RefusalError(f"{reprlib.repr(text[at:].strip())} is not an action")
        name, at = known_action(opening[1], ACTIONS), opening.end()
        arguments: dict[str, str] = {}
        while not (end := _END.match(text, at)):
            keyword = _KEYWORD.match(text, at)
            value = keyword and (_CONTENT if keyword[1] == "content" else _VALUE).match(text, keyword.end())
            if not keyword or not value:
                raise RefusalError(f"{name}() must have arguments such as name='value', a `)`, and no words after it")
            written = value[value.lastindex or 0]
            arguments[_SYNONYMS.get(keyword[1], keyword[1])] = _ESCAPE.sub(_unescaped, written)
            at = value.end()
        yield name, arguments
        at = end.end()


def _unescaped(escape: re.Match[str]) -> str:
    return _ESCAPED.get(escape[1]) or chr(int(escape[1][1:], 16))


def _call(name: str, /, **arguments: str) -> str:
    listed = ", ".join(f"{keyword}='{value.translate(_ESCAPES)}'" for keyword, value in arguments.items())
    return f"{name}({listed})"
