"""Writing what any agent did as the chat that a model of a chosen format would have had."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace

from deskspec.adapters.actions import Action, Finish
from deskspec.adapters.adapter import DIALECTS
from deskspec.adapters.dialect import DEFAULT_SIZE
from deskspec.adapters.errors import RefusalError
from deskspec.adapters.plans import Plan
from deskspec.adapters.screenshots import Scale, ScreenshotTracker, Size
from deskspec.adapters.text_dialect import TextDialect
from deskspec.client import generators
from deskspec.contract import JsonObject, UsageError
from deskspec.export.calls import CallReader
from deskspec.export.errors import UnwritableError
from deskspec.export.log import Outline
from deskspec.export.messages import assistant_message, image_part, text_of
from deskspec.export.pictures import PictureStore
from deskspec.export.rows import Exchange
from deskspec.export.steps import Step, StepReader
from deskspec.generated.export_format import RECORDED_FORMAT, TOOLS_FORMAT, ChatMessage

_HAVE_PLAIN_WORDS = {TOOLS_FORMAT, *(name for name, each in DIALECTS.items() if not isinstance(each, TextDialect))}
_TEXT_DIALECTS: dict[str, TextDialect] = {
    name: each for name, each in DIALECTS.items() if isinstance(each, TextDialect)
}
_ANY_SIZE = (2**16, 2**16)  # Holds every point, for reading a reply whose points aren't needed.


@dataclass
class _Reply:
    """The actions that were taken on one picture."""

    screen: str
    scale: Scale
    prompt: str
    words: str = ""
    actions: list[Action] = field(default_factory=list)

    def add_words(self, words: str) -> None:
        self.words = "\n".join(filter(None, (self.words, words)))


class _FixedScreen(ScreenshotTracker):
    """Tells a dialect the screen's size, without a desktop."""

    def __init__(self, scale: Scale) -> None:
        super().__init__(lambda full: scale.shown)
        self._scale = scale

    def scale(self) -> Plan[Scale]:
        yield from ()
        return self._scale


class Converter:
    """Writes chats in one adapter's format, from the calls that succeeded and the frames before them."""

    def __init__(self, format: str, size: Size | None, system: str | None) -> None:
        dialect = next((dialect for name, dialect in DIALECTS.items() if name == format), None)
        if dialect is None:
            raise UsageError(f"{format!r} is not a format; choose one of {', '.join([RECORDED_FORMAT, *DIALECTS])}")
        if size is not None and (len(size) != 2 or not all(isinstance(side, int) and side > 0 for side in size)):
            raise UsageError(f"size can't be {size!r}; give a width and a height in pixels, such as {DEFAULT_SIZE}")
        self._format, self._dialect, self._size, self._system = format, dialect, size, system

    def is_own(self, outline: Outline) -> bool:
        """Whether the episode is in this format already, and nothing else about it is to change."""
        return outline.formats == {self._format} and self._size is None and self._system is None

    def exchanges(self, outline: Outline, store: PictureStore) -> Iterator[Exchange]:
        unanswered: list[str] = []
        for number, reply in enumerate(self._replies(outline, store)):
            size = reply.scale.shown
            try:
                message = assistant_message([self._dialect.write(reply.actions, size, reply.words, reply.scale.full)])
            except RefusalError as refusal:
                raise UnwritableError(f"{self._format} can't say reply {number}: {refusal}") from None
            shown = [ChatMessage(role="tool", content=[], tool_call_id=call_id) for call_id in unanswered]
            shown = shown or [ChatMessage(role="user", content=[])]
            shown[-1].content.append(image_part())
            for index, call in enumerate(message.tool_calls or ()):
                call.id = f"call_{number}_{index}"  # The same episode gives the same file.
            unanswered = [call.id for call in message.tool_calls or ()]
            system = self._dialect.system_prompt(size) if self._system is None else self._system
            step = Step(self._format, reply.prompt, system, self._tools(reply.scale))
            yield Exchange(step, shown, [store.at_size(outline.folder, reply.screen, size)], message)

    def _tools(self, scale: Scale) -> list[JsonObject]:
        if isinstance(self._dialect, TextDialect):  # Its system prompt has them.
            return []
        tool = generators.run(self._dialect.tool(_FixedScreen(scale)), lambda step: None)
        return [tool] if tool else []

    def _replies(self, outline: Outline, store: PictureStore) -> Iterator[_Reply]:
        """An action with no new picture before it joins the reply before, so that it never gets a later picture."""
        calls, reply = CallReader(), None
        for step in _with_ending(outline):
            if not step.calls and not step.ending:
                continue
            thought, answer = _thought_and_answer(step)
            if step.screen and step.is_screen_current:
                if reply and reply.actions:
                    yield reply
                full = store.frame_size(outline.folder, step.screen)
                scale = Scale(full, self._dialect.shown_size(full, self._size or DEFAULT_SIZE))
                reply = _Reply(step.screen, scale, step.prompt)
            if reply is None:
                raise UnwritableError("no picture was taken before its first action")
            reply.add_words(thought)
            reply.actions += [action for call in step.calls for action in calls.actions(call, reply.scale.shown)]
            # A vendor's model ends by calling nothing, so it can't in a reply that acts.
            if step.ending and (isinstance(self._dialect, TextDialect) or not reply.actions):
                reply.actions.append(Finish(step.ending == "done", answer))
            else:
                reply.add_words(answer)
        if reply and reply.actions:
            yield reply


def _thought_and_answer(step: Step) -> tuple[str, str]:
    """A step's words without its actions, and the answer with which it ended the task."""
    message = assistant_message(step.said)
    words = text_of([message])
    if step.format in _HAVE_PLAIN_WORDS:
        return (words, "") if step.calls else ("", words)
    if (dialect := _TEXT_DIALECTS.get(step.format)) is None or not step.said:
        return "", ""
    answer = ""
    if step.ending:
        with suppress(RefusalError):
            actions = dialect.parse(step.said[0], _ANY_SIZE)
            answer = next((action.answer for action in actions if isinstance(action, Finish)), "")
    return dialect.thought(words) or message.reasoning_content or "", answer


def _with_ending(outline: Outline) -> Iterator[Step]:
    """The steps, with an ending for an agent that has none but to stop calling tools."""
    reader, last = StepReader(outline), None
    for step in reader:
        if last:
            yield last
        last = step
    if last is None:
        return
    has_stopped = not (last.calls or last.error or last.ending or assistant_message(last.said).tool_calls)
    yield replace(last, ending="done") if has_stopped and last.format in _HAVE_PLAIN_WORDS else last
    turn = outline.summary.turn
    has_returned = turn and turn.ended_by == "controller" and not outline.has_crashed
    if last.format == TOOLS_FORMAT and has_returned and reader.last_screen:
        yield Step(TOOLS_FORMAT, last.prompt, "", ending="done", screen=reader.last_screen, is_screen_current=True)
