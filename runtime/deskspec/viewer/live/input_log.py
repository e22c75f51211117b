"""Logging a person's input as the tool calls that would have done the same."""

import secrets
import time
from collections.abc import Sequence

from deskspec.computer import Point
from deskspec.contract import CodedError, JsonObject
from deskspec.episodes.activity import Activity
from deskspec.generated import computer, core
from deskspec.generated import episode_format as events
from deskspec.generated.view import PERSON_ROLE
from deskspec.viewer.live.passwords import PasswordPrompts, Prompt

MAX_RUN = 200  # Characters or notches. A longer run becomes several calls.
_ADDED_UP = {computer.TYPE_TEXT.name: "text", computer.SCROLL.name: "amount"}
_MOVES_FOCUS = set("\t\r\n")


class InputLog:
    """Publishes a person's input as tool calls. A run of typing or scrolling is one call, `running` until `finish`.

    Typed text is withheld if `prompts` finds that it may be a password.
    """

    def __init__(self, activity: Activity, prompts: PasswordPrompts) -> None:
        self._activity, self._prompts = activity, prompts
        self._prompt: Prompt = "none"  # That of the current run of typing.
        self._call: events.CallEvent | None = None
        self._last_at = 0.0

    @property
    def is_running(self) -> bool:
        return self._call is not None

    def begin(
        self, name: str, arguments: JsonObject, path: Sequence[Point] = (), display: computer.Display | None = None
    ) -> None:
        if self._call and (joined := _joined(self._call, name, arguments)):
            self._call = self._call.model_copy(update={"arguments": joined})
            return
        self.finish()
        self._call = events.CallEvent(
            t=time.monotonic(),
            call=self._activity.next_call_number(),
            correlation_id=secrets.token_hex(6),
            role=PERSON_ROLE,
            kind="tool",
            name=name,
            arguments=arguments,
            outcome="running",
            points=[events.Point(x=x, y=y) for x, y in path] or None,
            screen=events.Screen(width=display.width, height=display.height) if display else None,
        )
        self._publish(self._call)

    async def begin_typing(self, text: str) -> None:
        """Add text to the run of typing, or start a run. Await it before the text is sent, which may submit a form."""
        name, arguments, call = computer.TYPE_TEXT.name, {"text": text}, self._call
        if not (call and _joined(call, name, arguments)) or _MOVES_FOCUS & set(call.arguments["text"]):
            await self.end_typing()
            self._prompt = await self._prompts.find()
        if self._prompt == "nearby" and _MOVES_FOCUS & set(text):
            self._prompt = "focused"
        self.begin(name, arguments)

    async def end_typing(self) -> None:
        """Finish the run of typing, if there is one. Await it before another input is sent."""
        if self._call and self._call.name == computer.TYPE_TEXT.name:
            # A page may have moved the focus to its password field by itself.
            if self._prompt == "nearby" and await self._prompts.find() == "nearby":
                self._prompt = "none"
            self.finish()

    def delivered(self) -> None:
        self._last_at = time.monotonic()
        if self._call and self._call.name not in _ADDED_UP:
            self.finish()

    def finish(self, error: CodedError | None = None, *, cancelled: bool = False) -> None:
        call, self._call = self._call, None
        if call:
            ending = {
                "outcome": "cancelled" if cancelled else "error" if error else "ok",
                "error": error and core.Error.from_wire(error.to_wire()),
                "duration_s": round(max(0, self._last_at - call.t), 4),
            }
            self._publish(call.model_copy(update=ending))

    def _publish(self, call: events.CallEvent) -> None:
        if call.name == computer.TYPE_TEXT.name and self._prompt != "none":
            error = call.error and core.Error(code=call.error.code, message=events.WITHHELD)  # It may quote the text.
            call = call.model_copy(update={"arguments": {"text": events.WITHHELD}, "error": error})
        self._activity.publish(call)


def _joined(call: events.CallEvent, name: str, arguments: JsonObject) -> JsonObject | None:
    field = _ADDED_UP.get(name)
    if field is None or name != call.name or {**call.arguments, field: None} != {**arguments, field: None}:
        return None
    total = call.arguments[field] + arguments[field]
    return {**arguments, field: total} if (len(total) if field == "text" else total) <= MAX_RUN else None
