"""Keeping calls out while an environment is rebuilt."""

import asyncio
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from deskspec.generated.core import DeviceUnavailableError
from deskspec.server.endpoint import Endpoint
from deskspec.server.interruption import Interrupted, Interruptible


class Pause:
    """Shared by an environment and those nested in it. No call is held: it was meant for the old one."""

    def __init__(self) -> None:
        self.reason: str | None = None
        self.on_begin: list[Callable[[], None]] = []
        """Each is called once the calls under way have unwound."""
        self._spares: Callable[[Endpoint], bool] = lambda endpoint: False
        self._calls: dict[Interruptible, Endpoint] = {}
        self._call_ended = asyncio.Event()

    async def begin(self, reason: str, spares: Callable[[Endpoint], bool]) -> None:
        """Refuse new calls, cancel those under way, and wait until they have unwound."""
        self.reason, self._spares = reason, spares
        while calls := [call for call, endpoint in self._calls.items() if not spares(endpoint)]:
            for call in calls:
                call.interrupt()
            self._call_ended.clear()
            await self._call_ended.wait()
        for callback in self.on_begin:
            callback()

    def end(self) -> None:
        self.reason = None

    @contextmanager
    def admitting(self, endpoint: Endpoint, call: Interruptible) -> Iterator[None]:
        if self.reason and not self._spares(endpoint):
            raise DeviceUnavailableError(self.reason)
        self._calls[call] = endpoint
        try:
            yield
        except Interrupted:
            if self.reason is None:
                raise
            raise DeviceUnavailableError(self.reason, applied="unknown", retryable=False) from None
        finally:
            del self._calls[call]
            self._call_ended.set()
