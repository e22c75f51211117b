"""Desktops for a framework that asks for its tasks one by one."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, nullcontext
from pathlib import Path

from deskspec.desktop import Desktop
from deskspec.fleet import Pool
from deskspec.fleet.pool import cores
from deskspec.tasks import Task, task_desktop


class SharedDesktops:
    """Starts desktops as they are needed, each in a pool of one, and keeps them for tasks with an equal computer.

    There are at most `size`, or without it no more than have been used at once. The one that has been idle longest
    makes way for another kind.
    """

    def __init__(self, size: int | None = None) -> None:
        self._size = size or 0
        self._places = asyncio.Semaphore(size) if size else nullcontext()
        self._starts = asyncio.Semaphore(cores())  # More at once would only make each slower, and some time out.
        self._idle: list[tuple[Desktop, Pool]] = []
        self._busy = 0

    @asynccontextmanager
    async def pool_for(self, task: Task, state: Path | None) -> AsyncIterator[Pool]:
        """A pool with the task's computer, which is the caller's alone for the length of the block."""
        config = task_desktop(task, state=state)
        config.keep_files = False
        async with self._places:
            self._busy += 1
            try:
                pool = self._take_idle(config) or await self._start(config)
                try:
                    yield pool
                finally:
                    self._idle.append((config, pool))
            finally:
                self._busy -= 1

    async def aclose(self) -> None:
        """Stop the desktops. None may be in use."""
        idle, self._idle = self._idle, []
        await asyncio.gather(*(pool.__aexit__() for _, pool in idle))

    def _take_idle(self, config: Desktop) -> Pool | None:
        return next((self._idle.pop(place)[1] for place, (other, _) in enumerate(self._idle) if other == config), None)

    async def _start(self, config: Desktop) -> Pool:
        if self._idle and self._busy + len(self._idle) > self._size:
            await self._idle.pop(0)[1].__aexit__()
        async with self._starts:
            return await Pool(config, size=1, idle_s=None).__aenter__()  # The framework sets the pace.
