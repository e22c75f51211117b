"""The desktops of one Inspect run, which asks for its samples one by one."""

import asyncio
from contextvars import Context
from pathlib import Path

from deskspec._util.concurrency import TaskScope
from deskspec.contract import UsageError
from deskspec.evaluation.scheduling import RETRIES, Job, JobRunner, RetryListener, lost
from deskspec.fleet import PoolError
from deskspec.frameworks.desktops import SharedDesktops
from deskspec.tasks import Outcome
from deskspec.tasks.loops import users_code_apart


class NoRetryError(Exception):
    """A `RetryListener` raises this to make the outcome that it was given the last."""

    def __init__(self, outcome: Outcome) -> None:
        self.outcome = outcome


class Desktops:
    """Keeps a desktop warm for the next job with its computer. There are never more than were used at once."""

    def __init__(self) -> None:
        self._jobs = TaskScope("a sample's attempt")
        self._shared = SharedDesktops()

    def start(self, job: Job, *, state: Path, video: bool, on_retry: RetryListener) -> asyncio.Task[Outcome]:
        runner = JobRunner(video=video, retries=RETRIES, ray=False, on_retry=on_retry)
        # A pool outlives the sample that opens it, and must not keep that sample's context, with its transcript.
        return self._jobs.start(self._run(job, state, runner), awaited=True, context=Context())

    async def aclose(self) -> None:
        await self._jobs.aclose()
        await self._shared.aclose()

    async def _run(self, job: Job, state: Path, runner: JobRunner) -> Outcome:
        try:
            with users_code_apart():
                async with self._shared.pool_for(job.task, state) as pool:
                    return await runner.run(pool, job)
        except NoRetryError as last:
            return last.outcome
        except (PoolError, UsageError, OSError) as error:
            return lost(f"its desktop doesn't start: {error}")
