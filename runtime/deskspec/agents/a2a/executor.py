"""Runs the tasks: one at a time in a context, each within its timeout, and remembers a bounded number."""

import asyncio
import logging
import uuid
from collections import OrderedDict
from dataclasses import dataclass
from typing import Self

from a2a.types import a2a_pb2 as a2a
from a2a.utils.errors import InternalError, TaskNotCancelableError, TaskNotFoundError

from deskspec.agents.a2a.agent_config import AgentConfig
from deskspec.agents.a2a.interface import AgentFunction, Answer, Assignment
from deskspec.agents.a2a.mcp_config import McpConfig
from deskspec.agents.a2a.messages import answer_artifact, answer_parts, metadata_of, parts_of
from deskspec.agents.a2a.skill_config import SkillConfig
from deskspec.agents.a2a.tracked import TrackedTask
from deskspec.agents.a2a.trajectory_store import TaskLog, TrajectoryFullError, TrajectoryStore
from deskspec.generated import a2a_answers
from deskspec.generated.agent_config import Config

logger = logging.getLogger(__name__)

MAX_UNFINISHED = 256  # each may be a process
MAX_ENDED = 4096  # four for each context whose session is kept
MAX_SESSIONS = 1024
MAX_TASK_BYTES = 256 << 20  # of the unfinished tasks' messages, and again of the ended tasks': four of the largest
_CLEAN_UP_S = 15  # how long a cancel waits for the run to stop, which may include a process's grace period


@dataclass(frozen=True)
class _Run:
    task: TrackedTask
    size: int
    work: asyncio.Task[None]


@dataclass(frozen=True, kw_only=True)
class Equipment:
    """What the extensions hold for tasks."""

    config: AgentConfig
    servers: McpConfig
    skills: SkillConfig
    trajectories: TrajectoryStore


class Executor:
    """It owns the runs. Leaving its block cancels them, and waits."""

    def __init__(self, agent: AgentFunction, equipment: Equipment) -> None:
        self._agent, self._equipment = agent, equipment
        self._runs: dict[str, _Run] = {}
        self._ended: OrderedDict[str, tuple[TrackedTask, int]] = OrderedDict()
        self._ended_bytes = 0
        self._turns: dict[str, asyncio.Lock] = {}
        self._sessions: OrderedDict[str, str] = OrderedDict()
        self._is_stopping = False

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        self._is_stopping = True
        unended = [run.task.id for run in self._runs.values() if not run.task.ended.is_set()]
        for task_id in unended:
            self._interrupt(task_id)
        if self._runs:
            await asyncio.wait([run.work for run in self._runs.values()], timeout=_CLEAN_UP_S)

    def submit(self, message: a2a.Message) -> TrackedTask:
        if self._is_stopping:
            raise InternalError("the agent is stopping")
        held = message.ByteSize() + sum(run.size for run in self._runs.values())
        if len(self._runs) >= MAX_UNFINISHED or (self._runs and held > MAX_TASK_BYTES):
            raise InternalError("the agent has too many unfinished tasks; send this one when another has ended")
        task = TrackedTask(message)
        log = self._equipment.trajectories.open(task.id, task.context_id)
        turn = self._turns.setdefault(task.context_id, asyncio.Lock())
        work = asyncio.create_task(self._run(task, self._equipment.config.current(), log, turn))
        self._runs[task.id] = _Run(task, task.size, work)
        work.add_done_callback(lambda _: self._retire(task, log))  # Also if it is cancelled before its first step.
        return task

    def find(self, task_id: str) -> TrackedTask:
        if task_id in self._runs:
            return self._runs[task_id].task
        if task_id in self._ended:
            return self._ended[task_id][0]
        raise TaskNotFoundError("there is no such task, or it ended long ago")

    def tasks(self) -> list[TrackedTask]:
        return [*(task for task, _ in self._ended.values()), *(run.task for run in self._runs.values())]

    async def cancel(self, task_id: str) -> TrackedTask:
        """Return once the run has stopped."""
        task = self.find(task_id)
        if task.ended.is_set():
            raise TaskNotCancelableError("the task has ended")
        await asyncio.wait([self._interrupt(task_id)], timeout=_CLEAN_UP_S)
        return task

    def _interrupt(self, task_id: str) -> asyncio.Task[None]:
        run = self._runs[task_id]
        run.task.update(a2a.TASK_STATE_CANCELED)
        run.work.cancel()
        return run.work

    async def _run(self, task: TrackedTask, config: Config, log: TaskLog, turn: asyncio.Lock) -> None:
        task.update(a2a.TASK_STATE_WORKING)
        async with turn:
            try:
                answer = await self._answer(self._assignment(task, config, log))
                parts = answer_parts(answer)
            except (Exception, asyncio.CancelledError):
                if task.ended.is_set():  # Any other CancelledError has leaked from the agent's own tasks.
                    raise
                answer = _crash()
                parts = answer_parts(answer)
            self._keep_session(task.context_id, answer.session)
            if not task.ended.is_set():
                log.close("completed" if answer.error is None else "failed")
                if artifact := answer_artifact(answer, parts):
                    task.add_artifact(artifact)
                task.update(a2a.TASK_STATE_COMPLETED if answer.error is None else a2a.TASK_STATE_FAILED, parts)

    async def _answer(self, assignment: Assignment) -> Answer:
        seconds = assignment.config.timeout_seconds
        try:
            async with asyncio.timeout(seconds) as limit:
                answer = await self._agent(assignment)
        except TrajectoryFullError as error:
            return Answer(error=str(error), error_code=a2a_answers.TRAJECTORY_FULL, error_type="infra_error")
        except SystemExit as error:  # It would end the event loop, and every other task with it.
            raise RuntimeError("the agent tried to exit") from error
        except TimeoutError:
            if not limit.expired():
                raise
        if limit.expired():
            return Answer(error=f"the task was stopped after {seconds} s", error_code=a2a_answers.TIMED_OUT)
        if not isinstance(answer, Answer | str):
            raise TypeError(f"the agent returned {type(answer).__name__}, not str or Answer")
        return Answer(answer) if isinstance(answer, str) else answer

    def _assignment(self, task: TrackedTask, config: Config, log: TaskLog) -> Assignment:
        metadata = metadata_of(task.message) | ({"role": config.role} if config.role else {})
        return Assignment(
            task_id=task.id,
            context_id=task.context_id,
            parts=parts_of(task.message),
            metadata=metadata,
            config=config,
            mcp_servers=self._equipment.servers.current(metadata.get("role")),
            skills=self._equipment.skills.current(),
            session=self._sessions.get(task.context_id),
            trajectory=log,
            progress=task.progress,
        )

    def _keep_session(self, context_id: str, session: str | None) -> None:
        if kept := session or self._sessions.get(context_id):
            self._sessions[context_id] = kept
            self._sessions.move_to_end(context_id)
        if len(self._sessions) > MAX_SESSIONS:
            self._sessions.popitem(last=False)

    def _retire(self, task: TrackedTask, log: TaskLog) -> None:
        work = self._runs.pop(task.id).work
        if not work.cancelled() and (error := work.exception()):
            logger.error("task %s failed while it was being cancelled", task.id, exc_info=error)
        log.close("canceled")
        task.update(a2a.TASK_STATE_CANCELED)
        if all(run.task.context_id != task.context_id for run in self._runs.values()):
            del self._turns[task.context_id]
        self._ended[task.id] = (task, size := task.size)
        self._ended_bytes += size
        while len(self._ended) > MAX_ENDED or (self._ended_bytes > MAX_TASK_BYTES and len(self._ended) > 1):
            self._ended_bytes -= self._ended.popitem(last=False)[1][1]


def _crash() -> Answer:
    """The exception's text may hold secrets, so it goes only to the log."""
    correlation_id = uuid.uuid4().hex
    logger.exception("%s the agent failed", correlation_id)
    message = f"the agent failed unexpectedly; the server's log has it as {correlation_id}"
    return Answer(error=message, error_code=a2a_answers.CRASHED, error_type="infra_error")
