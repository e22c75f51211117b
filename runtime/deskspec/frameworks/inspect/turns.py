"""The agent that stands for an Inspect solver in an attempt."""

import asyncio
import re
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime

from inspect_ai.event import ErrorEvent, ModelEvent
from inspect_ai.log import Transcript

from deskspec.evaluation.scheduling import Job
from deskspec.frameworks.inspect.desktops import NoRetryError
from deskspec.tasks import ModelOutageError, Outcome, Turn, Usage

TURN_OVER = "the agent's turn is over: its steps or time ran out, or its desktop was lost"

_CANCELLED = re.compile(r"^Cancelled by |model call cancelled")  # How Inspect marks a request that it cut off.


class SolverError(Exception):
    """A solver or a tool raised, and Inspect has logged it."""


class SolverAgent:
    """Hands its turn to the sample's solver, and waits until it is told that the solver has ended."""

    def __init__(self, model: str, transcript: Transcript) -> None:
        self.name = f"inspect:{model}"
        self.turn: asyncio.Future[Turn] = asyncio.get_running_loop().create_future()
        self.is_over = False
        self.stop_solver: Callable[[str], None] = lambda why: None
        self._transcript = transcript
        self._ended = asyncio.Event()
        self._error: Exception | None = None
        self._noted = 0
        self._began = datetime.now(UTC)

    async def __call__(self, turn: Turn) -> Usage:
        self._began = datetime.now(UTC)
        self.turn.set_result(turn)
        try:
            await self._ended.wait()
        except asyncio.CancelledError:
            self._raise_outage()
            raise
        finally:
            self.end(TURN_OVER)
            turn.usage = self._usage()
        await self.note_messages()
        self._raise_outage()
        if self._error:
            raise self._error
        for event in self._transcript.events:
            if isinstance(event, ErrorEvent):
                raise SolverError(event.error.message)
        return turn.usage

    def end(self, why: str | None = None, error: Exception | None = None) -> None:
        """End the turn. With `why`, the solver still runs, and is stopped."""
        if not self.is_over:
            self.is_over, self._error = True, error
            self._ended.set()
            if why:
                self.stop_solver(why)

    def on_retry(self, job: Job, outcome: Outcome, pause_s: float) -> None:
        """A solver runs once, so only a fault that comes before its turn is retried."""
        if self.turn.done():
            raise NoRetryError(outcome)

    async def note_messages(self) -> None:
        """Add to the episode what the model has said since the last call."""
        answers = self._answers()
        new, self._noted = answers[self._noted :], len(answers)
        for answer in new:
            with suppress(IndexError):  # An answer may have no choice.
                if text := answer.output.choices[0].message.text:
                    await self.turn.result().note("message", text)

    def _requests(self) -> list[ModelEvent]:
        return [event for event in self._transcript.events if isinstance(event, ModelEvent)]

    def _answers(self) -> list[ModelEvent]:
        return [event for event in self._requests() if not (event.pending or event.error)]

    def _raise_outage(self) -> None:
        """If the model's API, and not the model, ended the turn or took its time."""
        requests = self._requests()
        ended = [event for event in requests if not (event.pending or _was_cancelled(event))]
        if ended and ended[-1].error:
            raise ModelOutageError(ended[-1].error)
        if requests and not ended:
            raise ModelOutageError("the time ran out before the model's first answer")
        if requests and (requests[-1].pending or _was_cancelled(requests[-1])):
            asked = requests[-1].timestamp
            if datetime.now(UTC) - asked > asked - self._began:
                raise ModelOutageError("the time ran out during a request that took over half of it")

    def _usage(self) -> Usage:
        used = [answer.output.usage for answer in self._answers() if answer.output.usage]
        if not used:
            return Usage()
        costs = [each.total_cost for each in used if each.total_cost is not None]
        cached = sum((each.input_tokens_cache_read or 0) + (each.input_tokens_cache_write or 0) for each in used)
        return Usage(
            input_tokens=cached + sum(each.input_tokens for each in used),
            output_tokens=sum(each.output_tokens for each in used),
            cost_usd=sum(costs) if costs else None,
        )


def _was_cancelled(request: ModelEvent) -> bool:
    return bool(request.error and _CANCELLED.search(request.error))
