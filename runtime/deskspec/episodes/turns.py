"""An agent's turn: the steps and the time within which its token works."""

import asyncio
import secrets
import time
from collections.abc import Awaitable, Callable
from typing import Literal

from deskspec.contract import Context, Model
from deskspec.generated import computer, episodes
from deskspec.generated.core import TurnOverError
from deskspec.generated.episode_format import TurnRecord
from deskspec.server.calls import Interrupted, Interruptible
from deskspec.server.endpoint import Endpoint

_Ending = Literal["controller", "steps", "time"]
_STOP = "stop now; the task is graded as it stands"


class Turn:
    """Counts an agent's steps, and refuses its calls once the turn is over. Use it on the event loop."""

    def __init__(self, max_steps: int | None, timeout_s: float | None) -> None:
        self.id = secrets.token_hex(8)
        self._max_steps, self._timeout_s = max_steps, timeout_s
        self._steps, self._began_at = 0, time.monotonic()
        self._final: TurnRecord | None = None
        self._calls: set[Interruptible] = set()
        self._stopped = asyncio.Event()
        self._timer = asyncio.get_running_loop().call_later(timeout_s, self._cut_off, "time") if timeout_s else None

    def record(self) -> TurnRecord:
        """It has `ended_by` only once the last call has unwound."""
        return self._final if self._final and not self._calls else self._so_far()

    async def run(self, work: Callable[[], Awaitable[Model]], *, is_step: bool) -> Model:
        # Nothing is awaited between the check and the count, so calls that come together can't share the last step.
        if is_step and self._steps == self._max_steps:
            self._close("steps")  # The steps that are under way were within the limit, so they may finish.
        if self._final:
            raise TurnOverError(self._why(), hint=_STOP)
        self._steps += is_step
        self._calls.add(call := Interruptible())
        try:
            return await call.run(work())
        except Interrupted:
            raise TurnOverError(self._why(), hint=_STOP, applied="unknown") from None
        finally:
            self._calls.remove(call)
            self._check_stopped()

    async def wait(self) -> TurnRecord:
        """Until it is over, and its calls have unwound."""
        await self._stopped.wait()
        return self.record()

    async def end(self) -> TurnRecord:
        self._cut_off("controller")
        return await self.wait()

    def _so_far(self) -> TurnRecord:
        return TurnRecord(steps=self._steps, seconds=round(time.monotonic() - self._began_at, 3))

    def _cut_off(self, ending: _Ending) -> None:
        self._close(ending)
        for call in self._calls:
            call.interrupt()

    def _close(self, ending: _Ending) -> None:
        self._final = self._final or self._so_far().model_copy(update={"ended_by": ending})
        self._check_stopped()

    def _check_stopped(self) -> None:
        if self._final and not self._calls:
            self._stopped.set()
            if self._timer:
                self._timer.cancel()

    def _why(self) -> str:
        match self._final and self._final.ended_by:
            case "steps":
                return f"your turn is over: you have used all your steps ({self._max_steps})"
            case "time":
                return f"your turn is over: you have used all your time ({self._timeout_s:g} s)"
        return "your turn is over"


class Turns:
    """Begins a desktop's turns, and passes each call with a turn's token through that turn."""

    def __init__(self, make_token: Callable[[str, str], str]) -> None:
        self._make_token = make_token
        self._latest: Turn | None = None

    def begin(self, role: str, max_steps: int | None, timeout_s: float | None) -> tuple[Turn, str]:
        """The turn and its token. The one before it must have ended."""
        self._latest = Turn(max_steps, timeout_s)
        return self._latest, self._make_token(role, self._latest.id)

    async def gate(self, endpoint: Endpoint, context: Context, work: Callable[[], Awaitable[Model]]) -> Model:
        """A dispatcher's gate."""
        # The reply that a limit cut short is recorded too. The handler checks whose turn the token is of.
        if context.turn is None or endpoint.operation is episodes.RECORD_REPLY:
            return await work()
        if self._latest is None or self._latest.id != context.turn:
            raise TurnOverError("your turn is over", hint=_STOP)
        operation = endpoint.operation
        return await self._latest.run(work, is_step=operation.effect != "read" or operation is computer.WAIT)
