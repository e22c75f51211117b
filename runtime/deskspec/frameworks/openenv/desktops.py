"""The desktops that sessions share."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

from deskspec.desktop import Desktop
from deskspec.fleet import Pool
from deskspec.fleet.pool import cores
from deskspec.tasks import Task, task_desktop


class SharedDesktops:
    """At most `size` desktops, each in a pool of one. Tasks with equal computers reuse them.

    A desktop starts when it is first needed. At the limit, the one that has been idle longest makes way for it.
    """

    def __init__(self, size: int, state: Path | None) -> None:
        self.size, self.state = size, state
        self._places = asyncio.Semaphore(size)
        self._starts = asyncio.Semaphore(cores())  # More at once would only make each slower, and some time out.
        self._idle: list[tuple[Desktop, Pool]] = []
        self._busy = 0

    @asynccontextmanager
    async def pool_for(self, task: Task) -> AsyncIterator[Pool]:
        """A pool with the task's computer, which is the caller's alone for the length of the block."""
        config = task_desktop(task, state=self.state)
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
        """Stop the desktops, once none is in use."""
        idle, self._idle = self._idle, []
        await asyncio.gather(*(pool.__aexit__() for _, pool in idle))

    def _take_idle(self, config: Desktop) -> Pool | None:
        return next((self._idle.pop(place)[1] for place, (other, _) in enumerate(self._idle) if other == config), None)

    async def _start(self, config: Desktop) -> Pool:
        if self._busy + len(self._idle) > self.size:
            await self._idle.pop(0)[1].__aexit__()
        async with self._starts:
            return await Pool(config, size=1, idle_s=None).__aenter__()  # The trainer sets the pace.
