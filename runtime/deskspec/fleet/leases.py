"""A lease, its client, and the line in which callers wait for one."""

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
from deskspec.generated.clients import AsyncClients
from deskspec.generated.launch import ServerInfo

_T = TypeVar("_T")


class Lease:
    """One holder's turn at a desktop. It is made before anyone asks for it."""

    def __init__(self, info: ServerInfo) -> None:
        self.client: AsyncDesktopClient = _LeasedClient(info, self)
        self.taken_at: float | None = None
        self.can_expire = True
        self.ending: str | None = None
        self.ended = asyncio.Event()
        self.end_episode: Callable[[], None] = lambda: None
        """Ends an open episode as the holder would have, without waiting for that."""

    def end(self, why: str) -> None:
        self.ending = self.ending or why
        self.ended.set()

    @contextmanager
    def held(self) -> Iterator[AsyncDesktopClient]:
        """The holder's block."""
        is_cut_off = False
        try:
            yield self.client
        except BaseException as error:
            is_cut_off = not isinstance(error, Exception)  # A cancellation or an interrupt.
            raise
        finally:
            if self.ending is None and not is_cut_off:
                self.end_episode()
            self.end("its block was left")


class _LeasedClient(AsyncDesktopClient):
    def __init__(self, info: ServerInfo, lease: Lease) -> None:
        AsyncClients.__init__(self, _LeasedTransport(info, lease))
        self.info = info


class _LeasedTransport(AsyncHttpTransport):
    """Says why the lease is over, where the server could only refuse the token."""

    def __init__(self, info: ServerInfo, lease: Lease) -> None:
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
        self._check()
        try:
            yield
        except Exception:
            self._check()
            raise

    def _check(self) -> None:
        if why := self._lease.ending:
            raise LeaseEndedError(f"the lease has ended: {why}; lease another desktop")


class LeaseQueue:
    """Gives leases to callers in the order in which they asked."""

    def __init__(self) -> None:
        self._free: deque[Lease] = deque()
        self._waiting: deque[asyncio.Future[Lease | PoolError]] = deque()

    def offer(self, lease: Lease) -> None:
        if self._waiting:
            self._waiting.popleft().set_result(lease)
        else:
            self._free.append(lease)

    def withdraw(self, lease: Lease) -> None:
        if lease in self._free:
            self._free.remove(lease)

    def dismiss(self, error: Callable[[], PoolError]) -> None:
        while self._waiting:
            self._waiting.popleft().set_result(error())

    async def take(self) -> Lease:
        """A caller who is cancelled takes none."""
        place = self._waiting.append
        while True:
            lease = self._free.popleft() if self._free else await self._wait(place)
            if lease.ending is None:
                lease.taken_at = time.monotonic()
                return lease
            place = self._waiting.appendleft  # Its desktop failed on the way here, which costs nobody their turn.

    async def _wait(self, place: Callable[["asyncio.Future[Lease | PoolError]"], None]) -> Lease:
        turn: asyncio.Future[Lease | PoolError] = asyncio.get_running_loop().create_future()
        place(turn)
        try:
            outcome = await asyncio.shield(turn)
        except asyncio.CancelledError:
            if not turn.done():
                self._waiting.remove(turn)
            elif isinstance(unused := turn.result(), Lease):
                self.offer(unused)
            raise
        if isinstance(outcome, PoolError):
            raise outcome
        return outcome
