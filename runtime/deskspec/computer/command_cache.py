"""Running each command once for its request id, however often the request is sent."""

import asyncio
import logging
from collections.abc import Callable, Coroutine

from deskspec._util.concurrency import TaskScope
from deskspec.generated.computer_exec import MAX_RUNNING, REMEMBERED_BYTES, REMEMBERED_RESULTS
from deskspec.generated.core import DeviceUnavailableError, LimitExceededError
from deskspec.process import Completed

logger = logging.getLogger(__name__)

_Run = Callable[[], Coroutine[None, None, Completed]]


class CommandCache:
    """The running commands and recent results, by request id. Cancelling a caller doesn't cancel its command."""

    def __init__(self) -> None:
        self._tasks = TaskScope("a command")
        self._running: dict[str, asyncio.Task[Completed]] = {}
        self._finished: dict[str, Completed] = {}
        self._finished_bytes = 0

    async def once(self, request_id: str, run: _Run) -> Completed:
        if request_id in self._finished:
            return self._finished[request_id]
        task = self._running.get(request_id) or self._start(request_id, run)
        await asyncio.wait([task])
        if task.cancelled():
            raise DeviceUnavailableError("the computer stopped the command", applied="unknown", retryable=False)
        return task.result()

    async def aclose(self) -> None:
        """Stop the running commands."""
        await self._tasks.aclose()

    def _start(self, request_id: str, run: _Run) -> asyncio.Task[Completed]:
        if len(self._running) >= MAX_RUNNING:
            raise LimitExceededError(f"{MAX_RUNNING} commands are already running", hint="wait for one to end")
        task = self._running[request_id] = self._tasks.start(run(), awaited=True)
        task.add_done_callback(lambda _: self._finish(request_id))
        return task

    def _finish(self, request_id: str) -> None:
        task = self._running.pop(request_id)
        if task.cancelled():
            return
        if error := task.exception():
            # Its callers get the exception, but there may be none left.
            logger.debug("a command failed with %s", type(error).__name__)
            return
        self._finished[request_id] = task.result()
        self._finished_bytes += _size(task.result())
        while len(self._finished) > REMEMBERED_RESULTS or (
            self._finished_bytes > REMEMBERED_BYTES and len(self._finished) > 1
        ):
            self._finished_bytes -= _size(self._finished.pop(next(iter(self._finished))))


def _size(result: Completed) -> int:
    return len(result.stdout) + len(result.stderr)
