"""Warm desktops on this machine."""

import asyncio
import copy
import math
import os
import pickle
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path

from deskspec.contract import UsageError
from deskspec.desktop import AsyncDesktopClient
from deskspec.desktop.config import DesktopConfig
from deskspec.fleet.base import BasePool, scratch_folder, state_folder
from deskspec.fleet.channel import Plan
from deskspec.fleet.errors import PoolError
from deskspec.fleet.leases import Lease, LeaseQueue
from deskspec.fleet.rollouts import Attempt, ItemT, RolloutResult, ValueT
from deskspec.fleet.slot import TRIES, Shared, Slot
from deskspec.fleet.workers import Worker

_DESKTOPS_PER_PROCESS = 8  # Enough to make an interpreter's memory small for each, and few enough for one core.
_NOT_FOR_POOLS = {
    "home": "each desktop has a fresh one; fill it with seed",
    "display": "each desktop has its own",
    "port": "each desktop takes a free one",
    "control_token": "each lease has new tokens, in desktop.info",
    "open": "only tokens keep one holder's agent off the next one's desktop",
}


class Pool(BasePool):
    """`size` desktops like `desktop`, kept warm for the length of an `async with` block.

    They are sandboxed unless `desktop` says `sandbox=False`. Outside `map`, a lease expires once its desktop has had no
    call for `idle_s`. The desktops are spread over `processes` workers; with 0 they run on a thread of this process.
    """

    def __init__(
        self, desktop: DesktopConfig, *, size: int, idle_s: float | None = 600, processes: int | None = None
    ) -> None:
        if not isinstance(size, int) or size < 1:
            raise UsageError(f"size is {size!r}; give the number of desktops, 1 or more")
        if idle_s is not None and not (isinstance(idle_s, int | float) and idle_s > 0):
            raise UsageError(f"idle_s is {idle_s!r}; give seconds above 0, or None for leases that never expire")
        if processes is None:
            processes = min(math.ceil(size / _DESKTOPS_PER_PROCESS), _cores())
        if not isinstance(processes, int) or processes < 0:
            raise UsageError(f"processes is {processes!r}; give a whole number, 0 or more")
        super().__init__(size)
        self._config, self._idle_s, self._processes = _for_pool(desktop), idle_s, min(processes, size)
        self._keep_files = desktop.keep_files
        self._line = LeaseQueue()
        self._slots: list[Slot] = []
        self._a_start_ended = asyncio.Event()

    @asynccontextmanager
    async def lease(self, *, timeout_s: float | None = 300) -> AsyncIterator[AsyncDesktopClient]:
        """A warm desktop for the length of the block. Callers wait in order, each for `timeout_s` at most."""
        with (await self._take(timeout_s, can_expire=True)).held() as desktop:
            yield desktop

    async def _run(self, attempt: Attempt[ItemT, ValueT]) -> RolloutResult[ItemT, ValueT]:
        with (await self._take(None, can_expire=False)).held() as desktop:
            return await attempt.run_on(desktop)

    async def _take(self, timeout_s: float | None, *, can_expire: bool) -> Lease:
        async with self._waiting(timeout_s):
            if self._is_down():
                raise self._start_failure(self._slots[0])
            lease = await self._line.take()
        lease.can_expire = can_expire
        return lease

    async def _open(self, stack: AsyncExitStack) -> None:
        scratch = scratch_folder(stack)
        # Shared, so that episodes outlive a desktop that is replaced.
        state = self._config.state or await state_folder(stack, keep_files=self._keep_files)
        shared = Shared(
            plan=_plan(self._config, state, scratch, is_in_caller=not self._processes),
            line=self._line,
            starts=asyncio.Semaphore(_cores()),  # More at once would only make each slower, and some time out.
            idle_s=self._idle_s,
            on_start=self._on_start,
        )
        workers = [Worker(scratch, is_process=self._processes > 0) for _ in range(self._processes or 1)]
        self._slots = [Slot(workers[number % len(workers)], shared) for number in range(self.size)]
        self._a_start_ended = asyncio.Event()
        # Not a task group, which would wrap the caller's own exceptions in a group.
        keepers = [asyncio.create_task(slot.keep_filled()) for slot in self._slots]

        async def stop() -> None:
            for keeper in keepers:
                keeper.cancel()
            await asyncio.wait(keepers)
            self._line.dismiss(lambda: PoolError("the pool was closed"))
            await asyncio.gather(*(worker.aclose() for worker in workers))
            await asyncio.gather(*(slot.remove_home() for slot in self._slots))
            for keeper in keepers:
                if not keeper.cancelled():
                    keeper.result()

        stack.push_async_callback(stop)
        await self._until_warm()

    async def _until_warm(self) -> None:
        while cold := [slot for slot in self._slots if not slot.has_started]:
            for slot in cold:
                failures = slot.failed_starts
                if failures and isinstance(failures[-1], UsageError) and len(cold) == self.size:
                    raise failures[-1]
                if len(failures) >= TRIES:
                    raise self._start_failure(slot)
            await self._a_start_ended.wait()
            self._a_start_ended.clear()

    def _on_start(self) -> None:
        self._a_start_ended.set()
        if self._is_down():
            self._line.dismiss(lambda: self._start_failure(self._slots[0]))

    def _is_down(self) -> bool:
        return all(len(slot.failed_starts) >= TRIES for slot in self._slots)

    @staticmethod
    def _start_failure(slot: Slot) -> PoolError:
        return PoolError(f"the pool's desktops don't start: {slot.failed_starts[-1]}")


def _for_pool(desktop: DesktopConfig) -> DesktopConfig:
    if not isinstance(desktop, DesktopConfig):
        raise UsageError(f"{desktop!r} isn't a Desktop; write Pool(Desktop(...), size=8)")
    for name, reason in _NOT_FOR_POOLS.items():
        if getattr(desktop, name):
            raise UsageError(f"a pool's desktop can't have {name}: {reason}")
    config = copy.copy(desktop)
    config.keep_files = False
    if config.sandbox is None:
        config.sandbox = True
    return config


def _plan(config: DesktopConfig, state: Path | str, scratch: Path, *, is_in_caller: bool) -> Plan:
    config = copy.copy(config)
    config.state = state
    try:
        return Plan(pickle.dumps(config), scratch, is_in_caller)
    except (pickle.PicklingError, TypeError, AttributeError) as error:
        raise UsageError(
            f"the desktop can't be copied ({error}); give its driver and handlers as module:Class"
        ) from None


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
