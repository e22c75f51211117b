"""A2A tasks: their state, and running them one at a time in each context, each within its timeout."""

import asyncio
import logging
import uuid
from collections import OrderedDict, deque
from collections.abc import AsyncGenerator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Self

from a2a.types import a2a_pb2 as a2a
from a2a.utils.errors import InternalError, TaskNotCancelableError, TaskNotFoundError

from deskspec._util.concurrency import TaskScope
from deskspec.agents.a2a.config import AgentConfig, McpConfig, SkillConfig
from deskspec.agents.a2a.interface import AgentFunction, Answer, Assignment
from deskspec.agents.a2a.messages import agent_message, answer_artifact, answer_parts, metadata_of, parts_of, text_part
from deskspec.agents.a2a.trajectory_store import TaskLog, TrajectoryFullError, TrajectoryStore
from deskspec.generated import a2a_answers
from deskspec.generated.agent_config import Config

logger = logging.getLogger(__name__)

MAX_UNREAD_UPDATES = 256  # a client that is further behind misses the oldest progress, but never the end
MAX_PROGRESS_CHARACTERS = 16_384  # with the above, a stalled client holds a few megabytes

_Update = a2a.TaskStatusUpdateEvent | a2a.TaskArtifactUpdateEvent
MAX_UNFINISHED = 256  # each may be a process
MAX_ENDED = 4096  # four for each context whose session is kept
MAX_SESSIONS = 1024
MAX_TASK_BYTES = 256 << 20  # of the unfinished tasks' messages, and again of the ended tasks': four of the largest
_CLEAN_UP_S = 15  # how long a cancel waits for the run to stop, which may include a process's grace period


class TrackedTask:
    """An A2A task that publishes each change to its subscribers."""

    def __init__(self, message: a2a.Message) -> None:
        self.id, self.context_id = str(uuid.uuid4()), message.context_id or str(uuid.uuid4())
        self._task = a2a.Task(id=self.id, context_id=self.context_id, history=[message])
        self.message = self._task.history[0]
        self.message.task_id, self.message.context_id = self.id, self.context_id
        self.ended = asyncio.Event()
        self._subscribers: dict[asyncio.Event, deque[_Update]] = {}
        self.update(a2a.TASK_STATE_SUBMITTED)

    @property
    def status(self) -> a2a.TaskStatus:
        return self._task.status

    @property
    def size(self) -> int:
        return self._task.ByteSize()

    def snapshot(self) -> a2a.Task:
        copy = a2a.Task()
        copy.CopyFrom(self._task)
        return copy

    def progress(self, text: str) -> None:
        if text:
            self.update(a2a.TASK_STATE_WORKING, [text_part(text[:MAX_PROGRESS_CHARACTERS])])

    def update(self, state: a2a.TaskState, parts: Sequence[a2a.Part] = ()) -> None:
        """Nothing changes a task that has ended."""
        if self.ended.is_set():
            return
        status = a2a.TaskStatus(state=state, message=agent_message(self._task, parts) if parts else None)
        status.timestamp.GetCurrentTime()
        self._task.status.CopyFrom(status)
        if state not in (a2a.TASK_STATE_SUBMITTED, a2a.TASK_STATE_WORKING):
            self.ended.set()
        self._publish(a2a.TaskStatusUpdateEvent(task_id=self.id, context_id=self.context_id, status=status))

    def add_artifact(self, artifact: a2a.Artifact) -> None:
        self._task.artifacts.append(artifact)
        self._publish(
            a2a.TaskArtifactUpdateEvent(task_id=self.id, context_id=self.context_id, artifact=artifact, last_chunk=True)
        )

    def _publish(self, update: _Update) -> None:
        for has_updates, unread in self._subscribers.items():
            unread.append(update)
            has_updates.set()

    async def subscribe(self) -> AsyncGenerator[a2a.Task | _Update]:
        """The task as it is, then each update up to the last."""
        has_updates = asyncio.Event()
        unread = self._subscribers[has_updates] = deque(maxlen=MAX_UNREAD_UPDATES)
        try:
            yield self.snapshot()
            while unread or not self.ended.is_set():
                await has_updates.wait()
                has_updates.clear()
                while unread:
                    yield unread.popleft()
        finally:
            del self._subscribers[has_updates]


@dataclass(frozen=True)
class _Run:
    """An unfinished task, its size in bytes, and the asyncio task that runs it."""

    task: TrackedTask
    size: int
    work: asyncio.Task[None]


@dataclass(frozen=True, kw_only=True)
class ExtensionState:
    """What tasks read from the extensions, and where they record their trajectories."""

    config: AgentConfig
    servers: McpConfig
    skills: SkillConfig
    trajectories: TrajectoryStore


class TaskExecutor:
    """Runs tasks, and keeps a bounded number of ended ones. Leaving its block cancels the runs and waits for them."""

    def __init__(self, agent: AgentFunction, extensions: ExtensionState) -> None:
        self._agent, self._extensions = agent, extensions
        self._runs: dict[str, _Run] = {}
        self._ended: OrderedDict[str, tuple[TrackedTask, int]] = OrderedDict()
        self._ended_bytes = 0
        self._context_locks: dict[str, asyncio.Lock] = {}
        self._sessions: OrderedDict[str, str] = OrderedDict()
        self._is_stopping = False
        self._scope = TaskScope("an A2A task")

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        self._is_stopping = True
        unended = [run.task.id for run in self._runs.values() if not run.task.ended.is_set()]
        for task_id in unended:
            self._interrupt(task_id)
        with suppress(TimeoutError):  # An agent that ignores its cancellation must not keep the server up.
            await asyncio.wait_for(self._scope.join(), _CLEAN_UP_S)

    def submit(self, message: a2a.Message) -> TrackedTask:
        if self._is_stopping:
            raise InternalError("the agent is stopping")
        held = message.ByteSize() + sum(run.size for run in self._runs.values())
        if len(self._runs) >= MAX_UNFINISHED or (self._runs and held > MAX_TASK_BYTES):
            raise InternalError("the agent has too many unfinished tasks; send this one when another has ended")
        task = TrackedTask(message)
        log = self._extensions.trajectories.open(task.id, task.context_id)
        lock = self._context_locks.setdefault(task.context_id, asyncio.Lock())
        work = self._scope.start(self._run(task, self._extensions.config.current(), log, lock), awaited=True)
        self._runs[task.id] = _Run(task, task.size, work)
        work.add_done_callback(lambda _: self._on_run_done(task, log))  # Also if it is cancelled before its first step.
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

    async def _run(self, task: TrackedTask, config: Config, log: TaskLog, lock: asyncio.Lock) -> None:
        task.update(a2a.TASK_STATE_WORKING)
        async with lock:
            try:
                answer = await self._answer(self._assignment(task, config, log))
                parts = answer_parts(answer)
            except (Exception, asyncio.CancelledError):
                if task.ended.is_set():  # Any other CancelledError has leaked from the agent's own tasks.
                    raise
                answer = _crash_answer()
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
            mcp_servers=self._extensions.servers.current(metadata.get("role")),
            skills=self._extensions.skills.current(),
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

    def _on_run_done(self, task: TrackedTask, log: TaskLog) -> None:
        work = self._runs.pop(task.id).work
        if not work.cancelled() and (error := work.exception()):
            logger.error("task %s failed while it was being cancelled", task.id, exc_info=error)
        log.close("canceled")
        task.update(a2a.TASK_STATE_CANCELED)
        if all(run.task.context_id != task.context_id for run in self._runs.values()):
            del self._context_locks[task.context_id]
        self._ended[task.id] = (task, size := task.size)
        self._ended_bytes += size
        while len(self._ended) > MAX_ENDED or (self._ended_bytes > MAX_TASK_BYTES and len(self._ended) > 1):
            self._ended_bytes -= self._ended.popitem(last=False)[1][1]


def _crash_answer() -> Answer:
    """The exception's text may hold secrets, so it goes only to the log."""
    correlation_id = uuid.uuid4().hex
    logger.exception("%s the agent failed", correlation_id)
    message = f"the agent failed unexpectedly; the server's log has it as {correlation_id}"
    return Answer(error=message, error_code=a2a_answers.CRASHED, error_type="infra_error")
