"""Keeping a source going, and passing its items on."""

import asyncio
import logging
import time
from contextlib import aclosing, suppress

from deskspec.computer import RecordedFrame, RecordedSegment, Recorder, RecordHints
from deskspec.generated.computer_recording import MAX_FAILING_S
from deskspec.recording.inbox import Inbox, Outage

logger = logging.getLogger(__name__)

RESTART_S = 1
LAST_FILE_S = 10  # For a native recorder to finish its file once it is cancelled.


class Feed:
    """Runs from its making until `stop`. `task` ends early, with `fatal_error` set, if the source keeps failing."""

    def __init__(self, source: Recorder, hints: RecordHints, inbox: Inbox, heard_from: asyncio.Event) -> None:
        self._source, self._hints, self._inbox = source, hints, inbox
        self._failing_since: float | None = None
        self._stopping = False
        self._heard_from = heard_from
        self.fatal_error: Exception | None = None
        self.task = asyncio.create_task(self._run())

    async def stop(self) -> None:
        self._stopping = True
        self._heard_from.set()
        while not self.task.done():
            self.task.cancel()
            await asyncio.wait([self.task], timeout=LAST_FILE_S)
        # Until it is taken from the task, the cancellation's traceback holds the last picture in a cycle.
        with suppress(asyncio.CancelledError):
            self.task.result()

    async def _run(self) -> None:
        while True:
            try:
                await self._read()
                raise EOFError("the source ended")
            except Exception as error:
                if self._stopping:
                    return
                if self._has_failed_for_good(error):
                    self.fatal_error = error
                    return
            self._inbox.put(Outage())
            self._heard_from.set()
            await asyncio.sleep(RESTART_S)

    async def _read(self) -> None:
        # Nothing else is awaited here, so a cancellation always lands in the source, which may have a last file.
        async with aclosing(self._source.record(self._hints)) as items:
            async for item in items:
                if not isinstance(item, RecordedFrame | RecordedSegment):
                    raise TypeError(f"the recorder gave {type(item).__name__}, not a RecordedFrame or RecordedSegment")
                if self._stopping and isinstance(item, RecordedFrame):
                    return
                self._failing_since = None
                self._inbox.put(item)
                self._heard_from.set()

    def _has_failed_for_good(self, error: Exception) -> bool:
        if self._failing_since is None:
            self._failing_since = time.monotonic()
            logger.warning("a recording's source failed, and will be started again: %r", error)
        return time.monotonic() - self._failing_since > MAX_FAILING_S
