"""An episode's log as what its agent saw and said, one step after another."""

import json
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field

from deskspec.contract import JsonObject
from deskspec.export.log import Outline, logged
from deskspec.generated import browser_tools, clipboard, computer, computer_pointer, elements, windows
from deskspec.generated.episode_format import PICTURE_MARK, WITHHELD, CallEvent, Picture, Reply
from deskspec.generated.export_format import TOOLS_FORMAT
from deskspec.generated.view import PERSON_ROLE

_TOOLS = {
    operation.name: operation
    for module in (computer, computer_pointer, elements, windows, clipboard, browser_tools)
    for operation in module.EXTENSION.operations
    if operation.kind == "tool"
}
_MOST_CALLS_OF_A_REPLY = 4096


@dataclass
class Step:
    """What the agent was shown since its last step, and what it then said."""

    format: str
    prompt: str
    system: str
    tools: list[JsonObject] = field(default_factory=list)
    shown: list[JsonObject] = field(default_factory=list)
    """Messages, in which `PICTURE_MARK` and an index stand for one of `pictures`."""
    pictures: list[Picture | str] = field(default_factory=list)
    """A text is the path of a frame that was shown as it is."""
    said: list[JsonObject] = field(default_factory=list)
    error: str = ""
    ending: str | None = None
    only_looks: bool = False
    calls: list[CallEvent] = field(default_factory=list)
    """Those that acted or waited, and succeeded."""
    screen: str | None = None
    """The latest frame of the whole screen from before the step, whoever took it."""
    is_screen_current: bool = False
    """Whether no input came between that frame and the step."""


@dataclass
class _Call:
    """A tool call in its latest state, and the screen as it was known when the call arrived."""

    event: CallEvent
    screen: str | None
    is_screen_current: bool
    step: Step | None = None


def acts(call: CallEvent) -> bool:
    """Whether a turn counts it as a step. An app's tool is taken to."""
    operation = _TOOLS.get(call.name)
    return operation is None or operation.effect != "read" or operation is computer.WAIT


class StepReader:
    """Reads one episode's steps. The log's order decides what came before a call: only what had ended when it arrived.

    If the episode has replies, those are its steps. Otherwise its agent's tool calls are.
    """

    def __init__(self, outline: Outline) -> None:
        self._outline = outline
        self._prompt, self._system = outline.prompt or "", outline.skill
        self._tools: list[JsonObject] = []
        self._screen: str | None = None
        self._is_screen_current = False
        self._running: dict[int, _Call] = {}
        self._calls: deque[_Call] = deque(maxlen=_MOST_CALLS_OF_A_REPLY if outline.formats else None)
        self._results: list[CallEvent] = []
        self._words: list[str] = []
        self._is_set_up, self._is_grading, self._may_look = outline.prompt is None, False, True
        self._steps = 0
        self.last_screen: str | None = None
        """Once the steps have been read: the first frame of the whole screen from after the last one."""

    def __iter__(self) -> Iterator[Step]:
        for event in logged(self._outline.folder):
            match event:
                case {"type": "call", "kind": "tool"}:
                    self._on_call(CallEvent.from_wire(event))
                case {"type": "reply"}:
                    yield self._reply(event["role"], event.get("in_turn"), Reply.from_wire(event["reply"]))
                case {"type": "note", "kind": kind}:
                    self._is_set_up |= kind == "prompt"
                    self._may_look |= kind == "refusal"
                    self._words += [event.get("text", "")] if kind == "message" and not self._outline.formats else []
            while not self._outline.formats and self._calls and self._calls[0].event.outcome != "running":
                if _is_step(call := self._calls.popleft()):
                    yield _finished(call)
        yield from map(_finished, filter(_is_step, self._calls))

    def _on_call(self, event: CallEvent) -> None:
        if (call := self._running.get(event.call)) is None:
            call = self._running[event.call] = _Call(event, self._screen, self._is_screen_current)
            self._begin(call)
        call.event = event
        if event.outcome == "running":
            return
        del self._running[event.call]
        if call.step and event.role != PERSON_ROLE:
            self._results.append(event)
        if acts(event) and (event.error is None or event.error.applied != "no"):
            self._is_screen_current = False
            self.last_screen = None if call.step else self.last_screen
        if event.frame and event.name.startswith("computer_") and _shows_whole_screen(event):
            self._screen, self._is_screen_current = event.frame, True
            self.last_screen = self.last_screen or event.frame

    def _begin(self, call: _Call) -> None:
        if self._outline.formats:
            self._calls.append(call)
        elif self._is_agents(call.event):
            self._steps += acts(call.event)
            call.step = step = Step(TOOLS_FORMAT, self._prompt, self._system, only_looks=not acts(call.event))
            step.shown = [_result_message(result, step.pictures) for result in self._results]
            step.said = [{"role": "assistant", "content": "\n".join(self._words)}]
            if call.event.role == PERSON_ROLE and call.is_screen_current and call.screen:  # They watch the live view.
                step.shown, step.pictures = [], [call.screen]
            self._results, self._words = [], []
            self._calls.append(call)

    def _is_agents(self, call: CallEvent) -> bool:
        """The controller's role may be the agent's too, so that can't tell the set-up's and the grader's calls."""
        outline = self._outline
        if call.role == PERSON_ROLE:
            return True
        if outline.marks_turns:
            return bool(call.in_turn)
        if not self._is_set_up:
            return False
        if outline.summary.turn:
            return self._steps < outline.summary.turn.steps
        if outline.is_unmarked_gymnasium:
            # Each action asks for a picture. A plain screenshot comes first, after a refusal, and for `done`.
            is_policys = call.arguments.get("screenshot") if acts(call) else self._may_look
            self._is_grading, self._may_look = self._is_grading or not is_policys, False
            return not self._is_grading
        return True

    def _reply(self, role: str, in_turn: bool | None, reply: Reply) -> Step:
        own = [call for call in self._calls if (call.event.role, call.event.in_turn) == (role, in_turn)]
        acting = [call for call in own[max(0, len(own) - reply.calls) :] if acts(call.event)]
        self._calls.clear()
        self._prompt, self._system = reply.prompt or self._prompt, reply.system or self._system
        self._tools = reply.tools or self._tools
        errors = (call.event.error.message for call in acting[-1:] if call.event.error)
        return Step(
            reply.format,
            self._prompt,
            self._system,
            self._tools,
            shown=reply.shown or [],
            pictures=list(reply.pictures),
            said=reply.said,
            error=reply.refusal or next(errors, ""),
            ending=reply.ending,
            calls=[call.event for call in acting if call.event.outcome == "ok"],
            screen=acting[0].screen if acting else self._screen,
            is_screen_current=acting[0].is_screen_current if acting else self._is_screen_current,
        )


def _is_step(call: _Call) -> bool:
    """Whether to export the call. Not a person's withheld typing, or a model would learn to type the placeholder."""
    return call.step is not None and (call.event.role, call.event.arguments.get("text")) != (PERSON_ROLE, WITHHELD)


def _finished(call: _Call) -> Step:
    step, event = call.step, call.event
    assert step
    function = {"name": event.name, "arguments": json.dumps(event.arguments, ensure_ascii=False)}
    step.said[0]["tool_calls"] = [{"id": _call_id(event), "type": "function", "function": function}]
    step.error = "" if event.outcome == "ok" else _result_text(event)
    step.calls = [event] if event.outcome == "ok" and acts(event) else []
    step.screen, step.is_screen_current = call.screen, call.is_screen_current
    return step


def _shows_whole_screen(call: CallEvent) -> bool:
    """Not a cut of an earlier frame, and not a picture with elements' marks drawn on it."""
    return "parent_frame_id" not in (call.result or {}) and not call.arguments.get("marks")


def _result_message(call: CallEvent, pictures: list[Picture | str]) -> JsonObject:
    content = [{"type": "text", "text": _result_text(call)}]
    if call.frame:
        content.append({"type": "image", "image": f"{PICTURE_MARK}{len(pictures)}"})
        pictures.append(call.frame)
    return {"role": "tool", "tool_call_id": _call_id(call), "content": content}


def _result_text(call: CallEvent) -> str:
    if call.result is None:
        return call.error.message if call.error else "the call was cut off"
    text = call.result.get(_TOOLS[call.name].response_schema.get("x-text", "")) if call.name in _TOOLS else None
    return text if isinstance(text, str) else json.dumps(call.result, ensure_ascii=False)


def _call_id(call: CallEvent) -> str:
    return f"call_{call.call}"
