"""One run of an agent, as its caller sees it."""

from collections import deque
from typing import Self

from deskspec.agents.events import RunState
from deskspec.agents.runner import CliProcess
from deskspec.generated.agent_runs import Event, Failure, Result


class AgentError(Exception):
    """The agent didn't do what was asked. If that was a run, `result` holds all that it had reported."""

    def __init__(self, reason: str, result: Result | None = None) -> None:
        super().__init__(reason)
        self.result = result


class Run:
    """A running agent. Iterate over it, from one task, for the events. The last is always the `Result`."""

    def __init__(self, process: CliProcess, state: RunState, timeout_s: float | None) -> None:
        self._process, self._state, self._timeout_s = process, state, timeout_s
        self._unread: deque[Event] = deque()  # Never more than the events of one chunk.
        self._result: Result | None = None

    def cancel(self) -> None:
        """End this run and no other, with the status `cancelled`. Once the CLI has exited, this does nothing."""
        self._process.cancel()

    async def result(self) -> Result:
        """Wait for the end, passing over the events that haven't been read."""
        while self._result is None:
            await anext(self)
        return self._result

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> Event:
        while not self._unread:
            if self._result:
                raise StopAsyncIteration
            chunk = await self._process.stdout.read()
            if not chunk:
                await self._process.wait()
            self._unread += self._state.feed(chunk)
            if not chunk:
                self._conclude()
        return self._unread.popleft()

    def _conclude(self) -> None:
        process, state = self._process, self._state
        reason: str | None
        if process.interruption == "cancelled":
            reason = "the run was cancelled"
        elif process.interruption == "timed_out":
            reason = f"the run timed out after {self._timeout_s:g} s"
            if not state.has_model_output:
                reason += ", before any message: check the agent's login, and that its model's endpoint is up"
        else:
            if exit_error := process.exit_error():
                self._unread += state.add(Failure(message=exit_error))
            reason = state.reason()
        status = process.interruption or ("failed" if reason else "ok")
        self._result = state.result(status, reason, process.duration_s, process.exit_code)
        self._unread.append(self._result)
