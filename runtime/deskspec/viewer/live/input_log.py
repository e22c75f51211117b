"""A person's input, told as the tool calls that would have done the same."""

import secrets
import time
from collections.abc import Sequence

from deskspec.computer import Point
from deskspec.contract import CodedError, JsonObject
from deskspec.episodes.activity import Activity
from deskspec.generated import computer, core
from deskspec.generated import episode_format as events
from deskspec.generated.view import PERSON_ROLE

MAX_RUN = 200  # Characters or notches. A longer run becomes several calls.
_ADDED_UP = {computer.TYPE_TEXT.name: "text", computer.SCROLL.name: "amount"}


class InputLog:
    """A run of typing or of scrolling is one call, which stays `running` until `finish`."""

    def __init__(self, activity: Activity) -> None:
        self._activity = activity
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
        self._activity.tell(self._call)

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
            self._activity.tell(call.model_copy(update=ending))


def _joined(call: events.CallEvent, name: str, arguments: JsonObject) -> JsonObject | None:
    field = _ADDED_UP.get(name)
    if field is None or name != call.name or {**call.arguments, field: None} != {**arguments, field: None}:
        return None
    total = call.arguments[field] + arguments[field]
    return {**arguments, field: total} if (len(total) if field == "text" else total) <= MAX_RUN else None
