"""One task's state, and the clients that follow it."""

import asyncio
import uuid
from collections import deque
from collections.abc import AsyncGenerator, Sequence

from a2a.types import a2a_pb2 as a2a

from deskspec.agents.a2a.messages import agent_message, text_part

MAX_UNREAD_UPDATES = 256  # a client that is further behind misses the oldest progress, but never the end
MAX_PROGRESS_CHARACTERS = 16_384  # with the above, a stalled client holds a few megabytes

_Update = a2a.TaskStatusUpdateEvent | a2a.TaskArtifactUpdateEvent


class TrackedTask:
    """An A2A task that tells its followers of each change."""

    def __init__(self, message: a2a.Message) -> None:
        self.id, self.context_id = str(uuid.uuid4()), message.context_id or str(uuid.uuid4())
        self._task = a2a.Task(id=self.id, context_id=self.context_id, history=[message])
        self.message = self._task.history[0]
        self.message.task_id, self.message.context_id = self.id, self.context_id
        self.ended = asyncio.Event()
        self._followers: dict[asyncio.Event, deque[_Update]] = {}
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
        self._tell(a2a.TaskStatusUpdateEvent(task_id=self.id, context_id=self.context_id, status=status))

    def add_artifact(self, artifact: a2a.Artifact) -> None:
        self._task.artifacts.append(artifact)
        self._tell(
            a2a.TaskArtifactUpdateEvent(task_id=self.id, context_id=self.context_id, artifact=artifact, last_chunk=True)
        )

    def _tell(self, update: _Update) -> None:
        for has_news, unread in self._followers.items():
            unread.append(update)
            has_news.set()

    async def follow(self) -> AsyncGenerator[a2a.Task | _Update]:
        """The task as it is, then each update up to the last."""
        has_news = asyncio.Event()
        unread = self._followers[has_news] = deque(maxlen=MAX_UNREAD_UPDATES)
        try:
            yield self.snapshot()
            while unread or not self.ended.is_set():
                await has_news.wait()
                has_news.clear()
                while unread:
                    yield unread.popleft()
        finally:
            del self._followers[has_news]
