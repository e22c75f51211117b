"""What each task did, kept in memory and read in pages. No I/O; use it from one thread.

log = store.open(task_id, context_id)
log.set_format("my-events/1")
log.append({"type": "text", "text": "hi"})
log.close("completed")
"""

import hashlib
import json
import time
from collections import OrderedDict
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from pydantic_core import from_json

from deskspec._util.text import valid_text
from deskspec.generated import core, trajectory

EndState = Literal["completed", "failed", "canceled"]

ENTRY_BYTES = 64
"""What Python needs to hold an event, besides its text. Without it, tiny events would get far past the cap."""
TASK_BYTES = 512
"""The same for a task."""
REMEMBERED_EVICTIONS = 65_536
"""Evicted contexts whose length is remembered, at about 150 bytes each."""


class TrajectoryFullError(Exception):
    """There is no room for an event, and nothing may be evicted. The event was not recorded."""


@dataclass(frozen=True)
class Retention:
    """The limits on what the store keeps, and on a page's size."""

    max_contexts: int = trajectory.KEPT_CONTEXTS
    max_bytes: int = trajectory.KEPT_BYTES
    grace_s: float = trajectory.GRACE_SECONDS
    """How long a context is safe after a task's end, for the controller to fetch its record."""
    page_bytes: int = trajectory.MAX_PAGE_BYTES


@dataclass(frozen=True)
class TrajectoryPage:
    """A slice of a task's or a context's events, with the position of the next."""

    context_id: str
    task_id: str
    state: trajectory.State
    format: str | None
    events: list[bytes]
    """Each is one JSON object."""
    next: int
    has_more: bool


@dataclass(frozen=True)
class TrajectoryRecord:
    """The whole trajectory of a task or a context."""

    format: str | None
    content: list[bytes] | bytes
    """The events, or a native payload."""

    def json(self) -> bytes:
        return self.content if isinstance(self.content, bytes) else b"[%b]" % b",".join(self.content)


@dataclass(eq=False)
class _Context:
    """The logs and events of one A2A context. It is evicted as a whole."""

    id: str
    first: int
    """The position of its first event. It is 0 unless the id is in use again after an eviction."""
    logs: list["TaskLog"] = field(default_factory=list)
    events: list[bytes] = field(default_factory=list)
    """Of all its tasks, in the order of arrival. So a position never moves, even if a cancelled task writes late."""
    size: int = 0
    unfinished: int = 0
    safe_until: float = 0

    def format(self) -> str | None:
        return next((log.format for log in reversed(self.logs) if log.format), None)


class TaskLog:
    """One task's events. A run may call `set_format`, `append` and `set_native`; its owner must call `close`."""

    def __init__(self, task_id: str, context: _Context, store: "TrajectoryStore") -> None:
        self.task_id = task_id
        self.format: str | None = None
        self._context, self._store = context, store
        self._events: list[bytes] = []
        self._native: TrajectoryRecord | None = None
        self._end: EndState | None = None

    @property
    def state(self) -> trajectory.State:
        return self._end or ("running" if self._events else "pending")

    def set_format(self, name: str) -> None:
        """Name the events' format and its version, such as `my-events/1`."""
        self._check_open()
        _check_format(name)
        if self._events and name != self.format:
            raise ValueError(f"the format is {self.format} since the first event, and can't become {name}")
        self.format = name

    def append(self, event: Mapping[str, Any]) -> None:
        """Record a copy of a JSON object, or raise `TrajectoryFullError`."""
        self._check_open()
        if self.format is None:
            raise ValueError("call set_format before the first event")
        if not isinstance(event, Mapping):
            raise TypeError(f"an event is a JSON object, not {type(event).__name__}")
        encoded = _encode(dict(event))
        self._store._reserve(self._context, len(encoded) + ENTRY_BYTES)
        self._events.append(encoded)
        self._context.events.append(encoded)

    def set_native(self, payload: object, format: str) -> None:
        """Make any JSON value the final record, in place of the events. Pages still give the events."""
        self._check_open()
        _check_format(format)
        if self._native is not None:
            raise ValueError("the task already has a native payload")
        encoded = _encode(payload)
        self._store._reserve(self._context, len(encoded))
        self._native = TrajectoryRecord(format, encoded)

    def close(self, state: EndState) -> None:
        """End the log. It never fails, and only the first call counts."""
        if self._end is None:
            self._end = state
            self._store._release(self._context)

    def _check_open(self) -> None:
        if self._end is not None:
            raise ValueError(f"the log of task {self.task_id} is closed")


class TrajectoryStore:
    """Every task's log. To make room it evicts whole idle contexts, the least recently used first.

    No loss is silent: an event that finds no room raises, and so does a read of what was evicted.
    """

    def __init__(self, retention: Retention | None = None, clock: Callable[[], float] = time.monotonic) -> None:
        self._retention = retention or Retention()
        self._clock = clock
        self._contexts: OrderedDict[str, _Context] = OrderedDict()
        self._logs: dict[str, TaskLog] = {}
        self._evicted_lengths: OrderedDict[bytes, int] = OrderedDict()
        self._size = 0

    def open(self, task_id: str, context_id: str) -> TaskLog:
        """Start a task's log when the task is submitted, so that it reads as `pending` while it waits."""
        if task_id in self._logs:
            raise ValueError(f"task {task_id} already has a log")
        if context_id not in self._contexts:
            self._contexts[context_id] = _Context(context_id, self._evicted_lengths.pop(_digest(context_id), 0))
        context = self._context(context_id)
        log = self._logs[task_id] = TaskLog(task_id, context, self)
        context.logs.append(log)
        context.unfinished += 1
        context.size += TASK_BYTES
        self._size += TASK_BYTES
        self._evict(max(0, self._size - self._retention.max_bytes))
        return log

    def task_page(self, task_id: str, after: int, limit: int) -> TrajectoryPage:
        log = self._log(task_id)
        events, has_more = self._cut(log._events, 0, after, limit)
        return TrajectoryPage(log._context.id, task_id, log.state, log.format, events, after + len(events), has_more)

    def context_page(self, context_id: str, after: int, limit: int) -> TrajectoryPage:
        context = self._context(context_id)
        _check_kept(context, after)
        events, has_more = self._cut(context.events, context.first, after, limit)
        unfinished = [log for log in context.logs if log._end is None]
        current = unfinished[0] if unfinished else context.logs[-1]
        state = "running" if any(log.state == "running" for log in unfinished) else current.state
        return TrajectoryPage(
            context_id, current.task_id, state, context.format(), events, after + len(events), has_more
        )

    def task_record(self, task_id: str) -> TrajectoryRecord:
        log = self._log(task_id)
        if log._end is None:
            raise core.TargetUnavailableError(f"task {task_id} has not ended", hint="Send `after` for its events.")
        if log._native is None and not log._events:
            raise core.TargetUnavailableError(f"task {task_id} recorded nothing")
        return log._native or TrajectoryRecord(log.format, list(log._events))

    def context_record(self, context_id: str) -> TrajectoryRecord:
        context = self._context(context_id)
        _check_kept(context, 0)
        return TrajectoryRecord(context.format(), list(context.events))

    def _cut(self, events: list[bytes], first: int, after: int, limit: int) -> tuple[list[bytes], bool]:
        """A page ends at the first event that doesn't fit, but has one if there is one."""
        start = after - first
        if start > len(events):
            raise core.InvalidArgumentError(f"after is {after}, but there are only {first + len(events)} events")
        page: list[bytes] = []
        size = 0
        for event in events[start : start + limit]:
            size += len(event)
            if page and size > self._retention.page_bytes:
                break
            page.append(event)
        return page, start + len(page) < len(events)

    def _log(self, task_id: str) -> TaskLog:
        if (log := self._logs.get(task_id)) is None:
            raise core.TargetUnavailableError(f"task {task_id} is unknown, or its trajectory was evicted")
        self._contexts.move_to_end(log._context.id)
        return log

    def _context(self, context_id: str) -> _Context:
        if (context := self._contexts.get(context_id)) is None:
            raise core.TargetUnavailableError(f"context {context_id} is unknown, or its trajectory was evicted")
        self._contexts.move_to_end(context_id)
        return context

    def _reserve(self, context: _Context, size: int) -> None:
        excess = self._size + size - self._retention.max_bytes
        if excess > 0:
            # Checked first, so that an event which can't fit costs nobody their record.
            if sum(idle.size for idle in self._idle()) < excess:
                raise TrajectoryFullError(
                    f"{size} more bytes don't fit in the {self._retention.max_bytes} kept for trajectories, "
                    "which running or just-ended tasks' contexts hold; try later, in a new context"
                )
            self._evict(excess)
        context.size += size
        self._size += size

    def _release(self, context: _Context) -> None:
        context.unfinished -= 1
        context.safe_until = self._clock() + self._retention.grace_s
        self._contexts.move_to_end(context.id)

    def _idle(self) -> list[_Context]:
        now = self._clock()
        return [context for context in self._contexts.values() if not context.unfinished and context.safe_until <= now]

    def _evict(self, wanted_bytes: int) -> None:
        for context in self._idle():
            if wanted_bytes <= 0 and len(self._contexts) <= self._retention.max_contexts:
                return
            wanted_bytes -= context.size
            self._size -= context.size
            del self._contexts[context.id]
            for log in context.logs:
                del self._logs[log.task_id]
            context.logs.clear()  # They point back at it, and the memory is wanted now.
            # If the id comes back, its positions go on from here, so an old cursor skips nothing.
            self._evicted_lengths[_digest(context.id)] = context.first + len(context.events)
            if len(self._evicted_lengths) > REMEMBERED_EVICTIONS:
                self._evicted_lengths.popitem(last=False)


def _check_kept(context: _Context, position: int) -> None:
    if position < context.first:
        raise core.TargetUnavailableError(
            f"the first {context.first} events of context {context.id} were evicted",
            hint=f"Send after={context.first} for the rest.",
        )


def _check_format(name: str) -> None:
    if not isinstance(name, str) or not name.strip():
        raise ValueError("a format is a name with a version, such as my-events/1")


def _encode(value: object) -> bytes:
    """Whatever this lets through can be served, so no event can block a reader for good."""
    encoded = valid_text(json.dumps(value, ensure_ascii=False, allow_nan=False, separators=(",", ":"))).encode()
    from_json(encoded)  # It raises ValueError past 200 levels.
    return encoded


def _digest(context_id: str) -> bytes:
    return hashlib.blake2b(context_id.encode(errors="surrogatepass"), digest_size=16).digest()
