"""Reading a recorder, restarting it when it fails, and queueing its items for the encoder's thread."""

import asyncio
import logging
import threading
import time
from contextlib import aclosing, suppress
from dataclasses import dataclass

from deskspec._util.concurrency import TaskScope
from deskspec._util.supervision import Backoff, supervise
from deskspec.computer import RecordedFrame, RecordedSegment, Recorder, RecordHints
from deskspec.generated.computer_recording import MAX_FAILING_S

logger = logging.getLogger(__name__)

RESTART_S = 1
LAST_FILE_S = 10  # For a native recorder to finish its file once it is cancelled.
LAST_FRAME_S = 1  # A screen that has stalled must not hold up the end.

MAX_WAITING_FRAMES = 2  # Enough to ride out a keyframe. Each is a whole screen: 8 MiB at 1080p.


@dataclass(frozen=True)
class Outage:
    """Marks that the source has failed, so its last picture may be out of date."""


@dataclass(frozen=True)
class Finish:
    """Marks the end of the recording, at a time by `time.monotonic`."""

    at: float


Item = RecordedFrame | RecordedSegment | Outage | Finish


class FrameQueue:
    """The encoder's input. `put` never waits: if the encoder is behind, a frame replaces the newest waiting one."""

    def __init__(self) -> None:
        self._items: list[Item] = []
        self._changed = threading.Condition()

    def put(self, item: Item) -> None:
        with self._changed:
            frames = [index for index, waiting in enumerate(self._items) if isinstance(waiting, RecordedFrame)]
            if isinstance(item, RecordedFrame) and len(frames) >= MAX_WAITING_FRAMES:
                del self._items[frames[-1]]
            self._items.append(item)
            self._changed.notify()

    def take(self, timeout_s: float | None) -> Item | None:
        with self._changed:
            return self._items.pop(0) if self._changed.wait_for(lambda: self._items, timeout_s) else None


class Feed:
    """Reads a recorder until `stop`. `task` ends early, with `fatal_error` set, if the recorder keeps failing."""

    def __init__(
        self, tasks: TaskScope, source: Recorder, hints: RecordHints, queue: FrameQueue, responded: asyncio.Event
    ) -> None:
        self._source, self._hints, self._queue = source, hints, queue
        self._failing_since: float | None = None
        self._stopping = self._gives_frames = False
        self._responded = responded
        self.fatal_error: Exception | None = None
        self.task = tasks.start(self._run(), awaited=True)

    async def stop(self) -> None:
        self._stopping = True
        self._responded.set()
        while not self.task.done():
            self.task.cancel()
            await asyncio.wait([self.task], timeout=LAST_FILE_S)
        # Until it is taken from the task, the cancellation's traceback holds the last picture in a cycle.
        with suppress(asyncio.CancelledError):
            self.task.result()

    async def add_last_frame(self) -> None:
        """After `stop`. The screen may have changed since the last frame, and a new stream begins with it as it is."""
        if not self._gives_frames or self._failing_since is not None:
            return
        try:
            async with asyncio.timeout(LAST_FRAME_S), aclosing(self._source.record(self._hints)) as items:
                if isinstance(item := await anext(items), RecordedFrame):
                    self._queue.put(item)
        except Exception as error:
            logger.debug("a recording got no last frame: %r", error)

    async def _run(self) -> None:
        async def restart() -> bool:
            return True  # Reading starts the source.

        try:
            await supervise(self._read_until_outage, restart, Backoff(RESTART_S, RESTART_S))
        except Exception as error:
            self.fatal_error = None if self._stopping else error

    async def _read_until_outage(self) -> None:
        try:
            await self._read()
            raise EOFError("the source ended")
        except Exception as error:
            if self._stopping or self._has_failed_for_good(error):
                raise
        self._queue.put(Outage())
        self._responded.set()

    async def _read(self) -> None:
        # Nothing else is awaited here, so a cancellation always lands in the source, which may have a last file.
        async with aclosing(self._source.record(self._hints)) as items:
            async for item in items:
                if not isinstance(item, RecordedFrame | RecordedSegment):
                    raise TypeError(f"the recorder gave {type(item).__name__}, not a RecordedFrame or RecordedSegment")
                if self._stopping and isinstance(item, RecordedFrame):
                    return
                self._failing_since, self._gives_frames = None, isinstance(item, RecordedFrame)
                self._queue.put(item)
                self._responded.set()
                del item  # Or a whole screen would be kept until the next one.

    def _has_failed_for_good(self, error: Exception) -> bool:
        if self._failing_since is None:
            self._failing_since = time.monotonic()
            logger.warning("a recording's source failed, and will be started again: %r", error)
        return time.monotonic() - self._failing_since > MAX_FAILING_S
