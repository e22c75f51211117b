"""A lease, its client, and the queue in which callers wait for one."""

import asyncio
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeVar

from deskspec.client.protocol import Exchange
from deskspec.client.transports import AsyncHttpTransport
from deskspec.desktop import AsyncDesktopClient
from deskspec.fleet.errors import LeaseEndedError, PoolError
from deskspec.fleet.host import Host
from deskspec.generated.clients import AsyncClients
from deskspec.generated.launch import ServerInfo

_T = TypeVar("_T")


class PoolLease:
    """One holder's use of one of a pool's desktops. It is made before anyone asks for it."""

    def __init__(self, host: Host, info: ServerInfo) -> None:
        self.host, self.info = host, info
        self.client = LeasedClient(info, self)
        self.taken_at: float | None = None
        self.can_expire = True
        self.ended: asyncio.Future[str] = asyncio.get_running_loop().create_future()
        """Its result is the reason."""

    def end(self, why: str) -> None:
        if not self.ended.done():
            self.ended.set_result(why)

    def require_active(self) -> None:
        if self.ended.done():
            raise lease_ended(self.ended.result())


def lease_ended(why: str) -> LeaseEndedError:
    return LeaseEndedError(f"the lease has ended: {why}; lease another desktop")


class LeasedClient(AsyncDesktopClient):
    """A client that works until its lease ends."""

    def __init__(self, info: ServerInfo, lease: PoolLease) -> None:
        AsyncClients.__init__(self, _LeasedTransport(info, lease))
        self.info = info


class _LeasedTransport(AsyncHttpTransport):
    """A transport that says why the lease is over, where the server could only refuse the token."""

    def __init__(self, info: ServerInfo, lease: PoolLease) -> None:
        super().__init__(info.url, token=info.control_token)
        self._lease = lease

    async def run(self, exchange: Exchange[_T]) -> _T:
        with self._while_leased():
            return await super().run(exchange)

    async def run_blocking(self, exchange: Exchange[_T]) -> _T:
        with self._while_leased():
            return await super().run_blocking(exchange)

    @contextmanager
    def _while_leased(self) -> Iterator[None]:
        self._lease.require_active()
        try:
            yield
        except Exception:
            self._lease.require_active()
            raise


class LeaseQueue:
    """Gives leases to callers in the order in which they asked."""

    def __init__(self) -> None:
        self._free: deque[PoolLease] = deque()
        self._waiting: deque[asyncio.Future[PoolLease | PoolError]] = deque()

    def offer(self, lease: PoolLease) -> None:
        if self._waiting:
            self._waiting.popleft().set_result(lease)
        else:
            self._free.append(lease)

    def withdraw(self, lease: PoolLease) -> None:
        if lease in self._free:
            self._free.remove(lease)

    def fail_waiters(self, error: Callable[[], PoolError]) -> None:
        while self._waiting:
            self._waiting.popleft().set_result(error())

    async def take(self) -> PoolLease:
        """A caller who is cancelled takes none."""
        enqueue = self._waiting.append
        while True:
            lease = self._free.popleft() if self._free else await self._wait(enqueue)
            if not lease.ended.done():
                lease.taken_at = time.monotonic()
                return lease
            enqueue = self._waiting.appendleft  # Its desktop failed on the way here, which costs nobody their place.

    async def _wait(self, enqueue: Callable[["asyncio.Future[PoolLease | PoolError]"], None]) -> PoolLease:
        waiter: asyncio.Future[PoolLease | PoolError] = asyncio.get_running_loop().create_future()
        enqueue(waiter)
        try:
            outcome = await asyncio.shield(waiter)
        except asyncio.CancelledError:
            if not waiter.done():
                self._waiting.remove(waiter)
            elif isinstance(unused := waiter.result(), PoolLease):
                self.offer(unused)
            raise
        if isinstance(outcome, PoolError):
            raise outcome
        return outcome
