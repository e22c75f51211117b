"""The desktops of one Inspect run, which asks for its samples one by one."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from contextvars import Context
from dataclasses import dataclass
from pathlib import Path

from deskspec._util.concurrency import TaskScope
from deskspec.contract import UsageError
from deskspec.desktop import Desktop
from deskspec.evaluation.scheduling import RETRIES, Job, JobRunner, RetryListener, lost
from deskspec.fleet import Pool, PoolError
from deskspec.fleet.pool import cores
from deskspec.tasks import Outcome, task_desktop
from deskspec.tasks.loops import users_code_apart


class NoRetryError(Exception):
    """A `RetryListener` raises this to make the outcome that it was given the last."""

    def __init__(self, outcome: Outcome) -> None:
        self.outcome = outcome


@dataclass(frozen=True, eq=False)
class _Warm:
    """An open pool of one desktop."""

    computer: Desktop
    pool: Pool


class Desktops:
    """Keeps a desktop warm for the next job with its computer. There are never more than were used at once."""

    def __init__(self) -> None:
        self._jobs = TaskScope("a sample's attempt")
        self._open: set[_Warm] = set()
        self._idle: list[_Warm] = []
        self._starts = asyncio.Semaphore(cores())

    def start(self, job: Job, *, state: Path, video: bool, on_retry: RetryListener) -> asyncio.Task[Outcome]:
        runner = JobRunner(video=video, retries=RETRIES, ray=False, on_retry=on_retry)
        # A pool outlives the sample that opens it, and must not keep that sample's context, with its transcript.
        return self._jobs.start(self._run(job, state, runner), awaited=True, context=Context())

    async def aclose(self) -> None:
        await self._jobs.aclose()
        await asyncio.gather(*map(self._close, list(self._open)))

    async def _run(self, job: Job, state: Path, runner: JobRunner) -> Outcome:
        computer = task_desktop(job.task, state=state)
        computer.keep_files = False
        try:
            with users_code_apart():
                async with self._borrowed(computer) as pool:
                    return await runner.run(pool, job)
        except NoRetryError as last:
            return last.outcome
        except (PoolError, UsageError, OSError) as error:
            return lost(f"its desktop doesn't start: {error}")

    @asynccontextmanager
    async def _borrowed(self, computer: Desktop) -> AsyncIterator[Pool]:
        if warm := next((each for each in self._idle if each.computer == computer), None):
            self._idle.remove(warm)
        else:
            if self._idle:
                await self._close(self._idle.pop(0))
            async with self._starts:
                warm = _Warm(computer, await Pool(computer, size=1).__aenter__())
            self._open.add(warm)
        try:
            yield warm.pool
        finally:
            self._idle.append(warm)

    async def _close(self, warm: _Warm) -> None:
        self._open.discard(warm)
        await warm.pool.__aexit__()
