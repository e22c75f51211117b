"""One task for a model, as `agent run` gives it."""

import asyncio
import time

from deskspec._util.concurrency import TaskScope
from deskspec.agents.adapter import UsageDelta
from deskspec.agents.events import Status, added
from deskspec.agents.models.endpoint import ApiError
from deskspec.agents.models.loop import ModelLoop
from deskspec.agents.models.settings import ModelSettings
from deskspec.agents.notes import SERVER_NAME
from deskspec.agents.options import check_prompt, check_timeout
from deskspec.agents.targets import RunTarget
from deskspec.agents.task import EventCallback, RecordedTask
from deskspec.client import AsyncClient
from deskspec.client.transports import AsyncHttpTransport
from deskspec.contract import CodedError, Operation
from deskspec.contract.operation import RequestT, ResponseT
from deskspec.generated import computer
from deskspec.generated.agent_runs import Event, Result, Text, Thinking, ToolCall
from deskspec.generated.core import TurnOverError
from deskspec.generated.episode_format import Summary

_REPLIES_PER_STEP = 4  # Looking is free, so the limit on steps alone wouldn't end a model that only looks.
_UNSHOWN_ARGUMENTS = ("space", "frame_id", "screenshot")


class ModelTask(RecordedTask):
    """Runs a `ModelLoop` on one prompt, within a number of steps, and records the run as an episode."""

    def __init__(
        self, settings: ModelSettings, prompt: str, *, max_steps: int, timeout_s: float | None, thinking: bool
    ) -> None:
        check_prompt(prompt)
        check_timeout(timeout_s)
        super().__init__(prompt, {"agent": settings.vendor, "model": settings.model, "tool": settings.tool_type})
        self._settings, self._max_steps, self._timeout_s, self._thinking = settings, max_steps, timeout_s, thinking
        self._usage, self._answer = UsageDelta(), list[str]()

    async def _follow(self, target: RunTarget, begun: Summary, tell: EventCallback) -> Result:
        began = time.monotonic()
        async with TaskScope("the model's loop") as tasks:
            working = tasks.start(self._work(target, tell), awaited=True)
            stopping = tasks.start(self._cancelled.wait(), awaited=True)
            await asyncio.wait([working, stopping], timeout=self._timeout_s, return_when=asyncio.FIRST_COMPLETED)
            status: Status
            if working.done():
                reason = working.result()
                status = "failed" if reason else "ok"
            elif stopping.done():
                status, reason = "cancelled", "the run was cancelled"
            else:
                status, reason = "timed_out", f"the run timed out after {self._timeout_s:g} s"
        duration_s = round(time.monotonic() - began, 3)
        result = Result(
            status=status, text="\n".join(self._answer), reason=reason, duration_s=duration_s, **vars(self._usage)
        )
        await tell(result)
        return result

    async def _work(self, target: RunTarget, tell: EventCallback) -> str | None:
        """Why the run has failed, if it has."""

        async def record(event: Event | UsageDelta) -> None:
            if isinstance(event, UsageDelta):  # Each reply begins with one.
                self._usage, self._answer = added(self._usage, event), []
            elif self._thinking or not isinstance(event, Thinking):
                if isinstance(event, Text):
                    self._answer.append(event.text)
                await tell(event)

        loop = ModelLoop(self._settings, self._prompt, record)
        try:
            turn = await target.controller.episodes.begin_turn(max_steps=self._max_steps)
            async with _ReportingClient(target.url, turn.token, tell) as desktop:
                reason = await loop.run(desktop, max_replies=_REPLIES_PER_STEP * self._max_steps)
        except TurnOverError:
            return f"the model used all its steps ({self._max_steps}); --max-steps gives it more"
        except ApiError as error:
            return str(error)
        except CodedError as error:
            return f"the desktop failed: {error.message}"
        if loop.answer:
            self._answer = [loop.answer]
        return reason


class _ReportingTransport(AsyncHttpTransport):
    """Reports each call of a tool as an event, so that every model's actions are shown alike."""

    def __init__(self, url: str, token: str, tell: EventCallback) -> None:
        super().__init__(url, token=token)
        self._tell, self._calls = tell, 0

    async def call(self, operation: Operation[RequestT, ResponseT], request: RequestT) -> ResponseT:
        arguments = {name: value for name, value in request.to_wire().items() if name not in _UNSHOWN_ARGUMENTS}
        # An adapter charges a refused reply its step with a wait of no time, which the model never asked for.
        is_charge = operation.name == computer.WAIT.name and arguments.get("ms") == 0
        if operation.kind == "tool" and not is_charge:
            self._calls += 1
            await self._tell(ToolCall(id=str(self._calls), name=f"{SERVER_NAME}.{operation.name}", arguments=arguments))
        return await super().call(operation, request)


class _ReportingClient(AsyncClient):
    """A client over a `_ReportingTransport`."""

    def __init__(self, url: str, token: str, tell: EventCallback) -> None:
        super(AsyncClient, self).__init__(_ReportingTransport(url, token, tell))
