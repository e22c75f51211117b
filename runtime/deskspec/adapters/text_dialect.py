"""What the formats of open models share: Chat Completions messages in and out, with the actions in their text."""

import math
import re
from abc import abstractmethod
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass

from deskspec._util.text import valid_text
from deskspec.adapters.actions import (
    Action,
    ButtonDown,
    ButtonUp,
    Finish,
    KeyDown,
    KeyUp,
    Place,
    Press,
    TypeText,
    Wait,
    from_thousandths,
    perform,
    places,
    to_thousandths,
)
from deskspec.adapters.combining import combined
from deskspec.adapters.dialect import DEFAULT_SIZE, Dialect
from deskspec.adapters.errors import RefusalError, refusing
from deskspec.adapters.executor import MAX_PRESSES, MAX_WAIT_S, ActionExecutor
from deskspec.adapters.plans import Plan
from deskspec.adapters.screenshots import Point, Scale, Size
from deskspec.contract import CodedError, JsonObject, UsageError

MAX_REPLY_CHARACTERS = 200_000  # About 50,000 tokens, which leaves room for long reasoning.
MAX_ACTIONS = 200

# Some chat templates open the reasoning themselves, so that the reply only closes it.
_REASONING = re.compile(r"\s*+<think>.*?</think>|.*?</think>(?=\r?\n)", re.DOTALL)
_UNTYPABLE = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\ud800-\udfff]")


@dataclass(frozen=True)
class Patches:
    """The sizes of picture that a model's server leaves as they are: multiples of `side`, with an area in a range."""

    side: int
    least_pixels: int
    most_pixels: int

    def fit(self, size: Size) -> Size:
        """The largest such size within this one. A picture is enlarged only if it is under the least area."""
        area = size[0] * size[1]
        shrink = min(1, math.sqrt(self.most_pixels / area))
        width, height = (max(1, int(length * shrink) // self.side) * self.side for length in size)
        if width * height < self.least_pixels:
            grow = max(1, math.sqrt(self.least_pixels / area))
            width, height = (math.ceil(length * grow / self.side) * self.side for length in size)
        return width, height


@dataclass(frozen=True)
class TextDialect(Dialect):
    """A format whose model is told its actions in a prompt. A reply is parsed whole, and answered with one picture."""

    patches: Patches | None = None
    in_thousandths: bool = False
    """Whether the model's points go from 0 to 1000, and aren't the picture's pixels."""

    @property
    @abstractmethod
    def form(self) -> str:
        """Tells a model that got it wrong how a reply looks."""

    @abstractmethod
    def read(self, text: str, calls: Sequence[JsonObject], size: Size) -> list[Action]:
        """The actions as they are written, or none if nothing looks like one. `calls` are those that `is_ours`."""

    @abstractmethod
    def compose(self, actions: Sequence[Action], size: Size, text: str) -> str:
        """The text of a reply."""

    @abstractmethod
    def words(self, text: str) -> str:
        """What a reply says before its actions."""

    def thought(self, text: str) -> str:
        """A reply's reasoning and its words, without the format's marks."""
        reasoning = found[0] if (found := _REASONING.match(text)) else ""
        parts = re.sub("</?think>", "", reasoning), self.words(text[len(reasoning) :])
        return "\n".join(filter(None, map(str.strip, parts))).removeprefix("Thought:").strip()

    def is_ours(self, call: JsonObject) -> bool:
        """Whether an entry of `tool_calls` is this format's to answer."""
        return False

    def shown_size(self, screen_size: Size, limit: Size = DEFAULT_SIZE) -> Size:
        size = super().shown_size(screen_size, limit)
        return self.patches.fit(size) if self.patches else size

    def items(self, reply: Iterable[object]) -> Iterable[object]:
        alone = isinstance(reply, str | Mapping) or hasattr(reply, "model_dump")
        listed: Iterable[object] = [reply] if alone else reply
        return [{"role": "assistant", "content": item} if isinstance(item, str) else item for item in listed]

    def picture_message(self, png: str) -> JsonObject:
        return {
            "role": "user",
            "content": [{"type": "image_url", "image_url": {"url": f"data:image/png;base64,{png}"}}],
        }

    def parse(self, message: JsonObject | str, size: Size) -> list[Action]:
        """The actions of a reply to a picture of that size. Raises `RefusalError` if any of it is wrong."""
        if isinstance(message, str):
            message = {"content": message}
        text, calls = _text_of(message), [call for call in _calls_of(message) if self.is_ours(call)]
        if message.get("finish_reason") == "length":  # What is left may parse, and yet be only half of a plan.
            raise RefusalError("it was cut off at the limit on its length, so say less")
        if len(text) > MAX_REPLY_CHARACTERS:
            raise RefusalError(f"it is longer than {MAX_REPLY_CHARACTERS} characters")
        if reasoning := _REASONING.match(text):
            text = text[reasoning.end() :]
        elif text.lstrip().startswith("<think>") and not calls:
            raise RefusalError("it ends before </think>")
        actions = self.read(text, calls, size)
        require_few(actions)
        actions = combined(actions)
        _check(actions, size)
        return actions

    def write(self, actions: Sequence[Action], size: Size, text: str = "", screen: Size | None = None) -> JsonObject:
        if not actions:
            raise RefusalError("a reply in this format needs an action")
        content = self.compose(actions, size, re.sub("</?think>", " ", text).strip())
        self.parse(content, size)  # What the adapter would refuse is no example to learn from.
        return {"role": "assistant", "content": content}

    def respond(
        self, executor: ActionExecutor, items: Sequence[JsonObject], acknowledged: Collection[str]
    ) -> Plan[list[JsonObject]]:
        if len(items) != 1 or not {"role", "content", "tool_calls"} & items[0].keys():
            raise UsageError("give the assistant's one message, `completion.choices[0].message`, or its text")
        calls = _calls_of(items[0])
        ours = [call for call in calls if self.is_ours(call)]
        if not all("id" in call for call in ours):
            raise UsageError("a tool call has no 'id', which its result must name; pass it as the model gave it")
        size = (yield from executor.tracker.scale()).shown
        failure: str | None
        try:
            if not (actions := self.parse(items[0], size)):
                if calls:
                    yield from executor.spend_step()
                    return []
                raise RefusalError("it has no action")
        except RefusalError as refusal:
            failure = f"Your reply was not carried out: {refusal}. {self.form}"
            yield from executor.spend_step()
        else:
            failure = yield from _perform_all(executor, actions)
        failure = failure and valid_text(failure)
        executor.refusal = failure
        answers: list[JsonObject] = [
            {"role": "tool", "tool_call_id": call["id"], "content": failure or "OK"} for call in ours
        ]
        if executor.ending:
            return answers
        message = self.picture_message((yield from executor.tracker.screenshot()))
        if failure and not answers:
            message["content"].insert(0, {"type": "text", "text": failure})
        return [*answers, message]

    def to_picture(self, point: Place, size: Size) -> Place:
        return from_thousandths(point, size) if self.in_thousandths else point

    def to_model(self, place: Place, size: Size) -> Point:
        Scale(size, size).to_frame(place)
        return to_thousandths(place, size) if self.in_thousandths else (int(place[0]), int(place[1]))

    def about_points(self, size: Size) -> str:
        """A prompt's sentence on coordinates."""
        if self.in_thousandths:
            return "x and y go from 0, at the screenshot's left and top, to 1000, at its right and bottom."
        return f"x and y are pixels from the top left of the screenshot, which is {size[0]}x{size[1]}."


def require_few(actions: Collection[object]) -> None:
    if len(actions) > MAX_ACTIONS:
        raise RefusalError(f"it has more than {MAX_ACTIONS} actions")


def _text_of(message: JsonObject) -> str:
    content = message.get("content") or ""
    if isinstance(content, list):
        texts = (part.get("text") for part in content if isinstance(part, dict))
        return "".join(text for text in texts if isinstance(text, str))
    return content if isinstance(content, str) else ""


def _calls_of(message: JsonObject) -> list[JsonObject]:
    calls = message.get("tool_calls")
    return [call for call in calls if isinstance(call, dict)] if isinstance(calls, list) else []


def _check(actions: Sequence[Action], size: Size) -> None:
    """Refuse now what would otherwise be refused with half of the reply done."""
    if any(isinstance(action, Finish) for action in actions[:-1]):
        raise RefusalError("it goes on after ending the task")
    if sum(action.seconds for action in actions if isinstance(action, Wait)) > MAX_WAIT_S:
        raise RefusalError(f"it waits for more than {MAX_WAIT_S} seconds")
    for action in actions:
        for place in places(action):
            Scale(size, size).to_frame(place)
        if isinstance(action, TypeText) and (found := _UNTYPABLE.search(action.text)):
            raise RefusalError(f"the character {found[0]!r} can't be typed")
        if isinstance(action, Press) and action.repeat > MAX_PRESSES:
            raise RefusalError(f"that is more than {MAX_PRESSES} presses")


def _perform_all(executor: ActionExecutor, actions: Sequence[Action]) -> Plan[str | None]:
    """Stop at the first refusal, and give it in words."""
    releases: list[Action] = []
    for number, action in enumerate(actions, 1):
        try:
            with refusing(executor.tracker.forget_picture):
                yield from perform(action, executor)
        except RefusalError as refusal:
            for release in reversed(releases):  # The rest of the reply would have let go.
                with suppress(RefusalError, CodedError):
                    yield from perform(release, executor)
            yield from executor.charge_for(refusal)
            return f"Action {number} of {len(actions)} failed: {refusal}. No action after it was executed."
        match action:
            case KeyDown():
                releases.append(KeyUp(action.keys))
            case ButtonDown():
                releases.append(ButtonUp(None, action.button))
            case KeyUp():
                releases = [release for release in releases if release != action]
            case ButtonUp():
                releases = [release for release in releases if release != ButtonUp(None, action.button)]
    if not executor.has_acted and not executor.ending:
        yield from executor.spend_step()
    return None
