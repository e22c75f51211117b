"""One place in a pool, and the task that keeps a desktop in it."""

import asyncio
import logging
import shutil
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import NoReturn

from deskspec._util.concurrency import run_shielded
from deskspec.contract import UsageError
from deskspec.fleet.channel import Plan
from deskspec.fleet.errors import PoolError
from deskspec.fleet.leases import Lease, LeaseQueue
from deskspec.fleet.workers import Remote, Worker
from deskspec.generated.launch import ServerInfo

logger = logging.getLogger(__name__)

TRIES = 3
"""After this many failed starts in a row, callers are told the reason."""
_FIRST_PAUSE_S = 0.1
_LONGEST_PAUSE_S = 30


@dataclass(frozen=True, kw_only=True)
class Shared:
    """What the slots of a pool have in common."""

    plan: Plan
    line: LeaseQueue
    starts: asyncio.Semaphore
    idle_s: float | None
    on_start: Callable[[], None]
    """Called after each start, whether it worked or not."""


class Slot:
    def __init__(self, worker: Worker, shared: Shared) -> None:
        self._worker, self._shared = worker, shared
        self._home: str | None = None
        self._pause_s = _FIRST_PAUSE_S
        self.has_started = False
        self.failed_starts: list[Exception] = []
        """The last few, since the last one that worked."""

    async def keep_filled(self) -> NoReturn:
        while True:
            try:
                await self._lend(*await self._start())
            except (PoolError, UsageError, OSError) as error:
                if self.has_started:
                    logger.warning("a desktop of the pool is replaced in %.1f s: %s", self._pause_s, error)
            await asyncio.sleep(self._pause_s)
            self._pause_s = min(2 * self._pause_s, _LONGEST_PAUSE_S)

    async def remove_home(self) -> None:
        """A worker that was killed couldn't."""
        if self._home:
            await asyncio.to_thread(shutil.rmtree, self._home, ignore_errors=True)
            self._home = None

    async def _start(self) -> tuple[Remote, ServerInfo]:
        try:
            async with self._shared.starts:
                remote = await self._worker.reserve()
                await self.remove_home()
                info: ServerInfo = await remote.ask("start", self._shared.plan)
        except (PoolError, UsageError, OSError) as error:
            self.failed_starts = [*self.failed_starts[-TRIES:], error]
            self._shared.on_start()
            raise
        self.has_started, self.failed_starts, self._home = True, [], info.home
        self._shared.on_start()
        return remote, info

    async def _lend(self, remote: Remote, info: ServerInfo) -> NoReturn:
        while not remote.loss:
            lease = await self._lend_once(remote, info)
            if lease.taken_at is None:  # It failed by itself, and may do so again and again.
                await asyncio.sleep(self._pause_s)
            info = await remote.ask("hand_over")
            self._pause_s = min(2 * self._pause_s, _LONGEST_PAUSE_S) if lease.taken_at is None else _FIRST_PAUSE_S
        raise remote.loss

    async def _lend_once(self, remote: Remote, info: ServerInfo) -> Lease:
        lease = Lease(info)

        def on_trouble() -> None:
            # After a mere fault a holder keeps the desktop, to end the episode and read its cause.
            if remote.loss or lease.taken_at is None:
                lease.end(f"the desktop was lost, since {remote.loss or 'it had a fault'}")

        remote.on_trouble, lease.end_episode = on_trouble, partial(remote.tell, "end_episode")
        self._shared.line.offer(lease)
        try:
            await self._until_ended(lease, remote)
        finally:
            lease.end("the pool was closed")
            self._shared.line.withdraw(lease)
            await run_shielded(lease.client.aclose())
        return lease

    async def _until_ended(self, lease: Lease, remote: Remote) -> None:
        limit_s = self._shared.idle_s
        if limit_s is None:
            await lease.ended.wait()
            return
        idle_s = 0.0
        while idle_s < limit_s and lease.ending is None:
            try:
                async with asyncio.timeout(limit_s - idle_s):
                    await lease.ended.wait()
            except TimeoutError:
                quiet_s = await remote.ask("idle_s")  # Of any lease, since this is also how a stuck worker is found.
                if lease.taken_at is not None and lease.can_expire:
                    idle_s = min(quiet_s, time.monotonic() - lease.taken_at)
        if lease.ending is None:
            logger.warning("a lease expired: its desktop had no call for %g s", limit_s)
            lease.end(f"it expired, since the desktop had no call for {limit_s:g} s (the pool's idle_s)")
            remote.tell("invalidate_episode")
