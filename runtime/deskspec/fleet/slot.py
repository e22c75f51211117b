"""One place in a pool, and the task that keeps a desktop in it."""

import asyncio
import logging
import time
from collections.abc import Callable
from typing import NoReturn

from deskspec._util.concurrency import run_shielded
from deskspec._util.supervision import Backoff, supervise
from deskspec.contract import UsageError
from deskspec.fleet.errors import PoolError
from deskspec.fleet.host import Host
from deskspec.fleet.leases import LeaseQueue, PoolLease
from deskspec.generated.launch import ServerInfo

logger = logging.getLogger(__name__)


class Slot:
    """Keeps a desktop running on one host, and offers its leases to the queue, one after another.

    `on_start` is called after each start, whether it worked or not.
    """

    def __init__(
        self, host: Host, queue: LeaseQueue, backoff: Backoff, idle_s: float | None, on_start: Callable[[], None]
    ) -> None:
        self._host, self._queue, self._backoff, self._idle_s, self._on_start = host, queue, backoff, idle_s, on_start
        self._info: ServerInfo | None = None
        self.has_started = False
        self.failed_starts = 0
        """Since the last one that worked."""
        self.start_error: Exception | None = None

    async def run(self) -> NoReturn:
        await self._start()
        await supervise(self._lend_until_lost, self._start, self._backoff)

    async def _start(self) -> bool:
        try:
            self._info = await self._host.start()
            self.has_started, self.failed_starts, self.start_error = True, 0, None
        except (PoolError, UsageError, OSError) as error:
            self.failed_starts, self.start_error = self.failed_starts + 1, error
            self._log_replacement(error)
        self._on_start()
        return self.start_error is None

    async def _lend_until_lost(self) -> None:
        try:
            while self._info:
                if self._host.loss:
                    raise self._host.loss
                lease = await self._lend_once(self._info)
                if lease.taken_at is None:  # It failed by itself, and may do so again and again.
                    await asyncio.sleep(self._backoff.take(time.monotonic()))
                self._info = await self._host.hand_over()
                if lease.taken_at is not None:
                    self._backoff.reset()
        except (PoolError, UsageError, OSError) as error:
            self._log_replacement(error)

    def _log_replacement(self, error: Exception) -> None:
        if self.has_started:
            logger.warning("a desktop of the pool is replaced in %.1f s: %s", self._backoff.next_s, error)

    async def _lend_once(self, info: ServerInfo) -> PoolLease:
        host, lease = self._host, PoolLease(self._host, info)

        def on_trouble() -> None:
            # After a mere fault a holder keeps the desktop, to end the episode and read its cause.
            if host.loss or lease.taken_at is None:
                lease.end(f"the desktop was lost, since {host.loss or 'it had a fault'}")

        host.on_trouble = on_trouble
        self._queue.offer(lease)
        try:
            await self._until_ended(lease)
        finally:
            lease.end("the pool was closed")
            self._queue.withdraw(lease)
            await run_shielded(lease.client.aclose())
        return lease

    async def _until_ended(self, lease: PoolLease) -> None:
        limit_s, idle_s = self._idle_s, 0.0
        while limit_s is None or idle_s < limit_s:
            await asyncio.wait([lease.ended], timeout=limit_s and limit_s - idle_s)
            if lease.ended.done():
                return
            quiet_s = await self._host.idle_s()  # Of any lease, since this is also how a stuck worker is found.
            if lease.taken_at is not None and lease.can_expire:
                idle_s = min(quiet_s, time.monotonic() - lease.taken_at)
        if not lease.ended.done():
            logger.warning("a lease expired: its desktop had no call for %g s", limit_s)
            lease.end(f"it expired, since the desktop had no call for {limit_s:g} s (the pool's idle_s)")
            await self._host.invalidate_episode()
