"""The calls that a server has under way: cancelling them, and keeping new ones out during a reset."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from typing import TypeVar

from deskspec.generated.core import DeviceUnavailableError
from deskspec.server.endpoint import Endpoint

_T = TypeVar("_T")


class Interrupted(Exception):  # noqa: N818 - not a failure
    """The work was cancelled by `Interruptible.interrupt`, and has unwound."""


class Interruptible:
    """A piece of work that can be cancelled from outside, without cancelling the task that it runs in."""

    def __init__(self) -> None:
        self._scope: asyncio.Timeout | None = None

    async def run(self, work: Awaitable[_T]) -> _T:
        # A timeout is asyncio's only cancel scope. This one has no deadline until it is interrupted.
        scope = asyncio.timeout(None)
        try:
            async with scope:
                self._scope = scope
                return await work
        except TimeoutError:
            if scope.expired():
                raise Interrupted from None
            raise
        finally:
            self._scope = None

    def interrupt(self) -> None:
        if self._scope is not None and not self._scope.expired():
            self._scope.reschedule(0)


class RunningCalls:
    """The calls under way in an environment and in those nested in it.

    While it is paused, calls are refused and not held, since they were meant for the desktop that is going.
    """

    def __init__(self) -> None:
        self.pause_reason: str | None = None
        self._is_spared: Callable[[Endpoint], bool] = lambda endpoint: False
        self._calls: dict[Interruptible, Endpoint] = {}
        self._call_ended = asyncio.Event()
        self._last_ended_at = time.monotonic()

    @property
    def idle_s(self) -> float:
        """For how long no call has been under way."""
        return 0 if self._calls else time.monotonic() - self._last_ended_at

    async def run(self, endpoint: Endpoint, work: Callable[[], Awaitable[_T]]) -> _T:
        """Raise `device_unavailable` if the call is refused or interrupted."""
        if self.pause_reason and not self._is_spared(endpoint):
            raise DeviceUnavailableError(self.pause_reason)
        self._calls[call := Interruptible()] = endpoint
        try:
            return await call.run(work())
        except Interrupted:
            reason = self.pause_reason or "the server is stopping"
            raise DeviceUnavailableError(reason, applied="unknown", retryable=False) from None
        finally:
            del self._calls[call]
            self._last_ended_at = time.monotonic()
            self._call_ended.set()

    def interrupt(self) -> None:
        """Cancel them all, as the server is stopping."""
        for call in self._calls:
            call.interrupt()

    async def pause(self, reason: str, is_spared: Callable[[Endpoint], bool]) -> None:
        """Refuse new calls, cancel those under way, and wait until they have unwound."""
        self.pause_reason, self._is_spared = reason, is_spared
        while calls := [call for call, endpoint in self._calls.items() if not is_spared(endpoint)]:
            for call in calls:
                call.interrupt()
            self._call_ended.clear()
            await self._call_ended.wait()

    def resume(self) -> None:
        self.pause_reason = None
