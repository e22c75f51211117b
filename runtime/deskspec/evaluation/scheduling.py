"""Running many attempts on a bounded number of desktops, and retrying those that a fault spoiled."""

import asyncio
import random
import shutil
from collections import deque
from collections.abc import AsyncGenerator, Awaitable, Callable, Iterable
from contextlib import AsyncExitStack
from dataclasses import dataclass, field, replace
from pathlib import Path

from deskspec._util.concurrency import TaskScope
from deskspec.contract import UsageError
from deskspec.desktop import Desktop
from deskspec.fleet import Pool, PoolError
from deskspec.fleet.pool import cores
from deskspec.fleet.task_attempts import TaskAttempt, outcome_of
from deskspec.tasks import NOOP, ORACLE, Agent, Outcome, Task, task_desktop
from deskspec.tasks.episode import HELD_UP

RETRIES = 3
FIRST_PAUSES_S = {"environment": 0.25, "model": 2.0}
"""Before the first retry, by the fault. A grader's failure isn't retried, since it would fail again."""
_PAUSE_FACTOR = 3
_LONGEST_PAUSE_S = 120


@dataclass(frozen=True)
class Job:
    """One attempt of an agent at a task."""

    task: Task
    agent: Agent
    seed: int
    attempt: int = 1


RetryListener = Callable[[Job, Outcome, float], None]
"""Is given a job, the outcome that is thrown away, and the pause in seconds before the next try."""


async def attempts(
    jobs: Iterable[Job],
    *,
    size: int,
    state: Path | str | None = None,
    video: bool = False,
    retries: int = RETRIES,
    ray: bool = False,
    on_retry: RetryListener = lambda job, outcome, pause_s: None,
) -> AsyncGenerator[tuple[Job, Outcome], None]:
    """Run the jobs on at most `size` desktops, and give each with its outcome as it ends.

    Tasks with equal computers share desktops. Episodes go to `episodes/` in `state`, and without it aren't kept. With
    `ray`, the desktops are on the cluster that Ray is connected to. To leave early, use `contextlib.aclosing`.
    """
    groups = _by_computer(jobs, state)
    count = sum(len(group.jobs) for group in groups)
    scheduler = _Scheduler(groups, size, ray, JobRunner(video=video, retries=retries, ray=ray, on_retry=on_retry))
    async with TaskScope("an evaluation's desktop") as workers:
        for _ in range(min(size, count)):
            workers.start(scheduler.work())
        for _ in range(count):
            if isinstance(ended := await scheduler.ended.get(), Exception):
                raise ended
            yield ended


async def is_grader_broken(task: Task, has_acted: bool, attempt: Callable[[Agent], Awaitable[Outcome]]) -> bool:
    """Whether a grader that failed also fails with no agent, and with the oracle. `attempt` runs those, with its seed.

    If not, it fails on what this agent did or left undone, and the agent must not escape a score that way.
    """
    for agent in [NOOP] * has_acted + [ORACLE] * bool(task.solve):
        control = await attempt(agent)
        if control.episode:
            await asyncio.to_thread(shutil.rmtree, control.episode.folder, ignore_errors=True)
        if control.fault != "grader":
            return False
    return True


@dataclass
class _Group:
    """The waiting jobs of the tasks that have one computer."""

    desktop: Desktop
    jobs: deque[Job] = field(default_factory=deque)
    desktops: int = 0
    """How many it has, with those that are `starting`."""
    starting: int = 0
    is_full: bool = False
    """A desktop didn't start, so it gets no more while it has one."""

    @property
    def needs_desktop(self) -> bool:
        return len(self.jobs) > self.starting and not (self.is_full and self.desktops)


def _by_computer(jobs: Iterable[Job], state: Path | str | None) -> list[_Group]:
    groups: list[_Group] = []
    by_task: dict[int, _Group] = {}
    for job in jobs:
        if id(job.task) not in by_task:
            desktop = task_desktop(job.task, state=state)
            desktop.keep_files = False
            group = next((group for group in groups if group.desktop == desktop), None)
            if group is None:
                groups.append(group := _Group(desktop))
            by_task[id(job.task)] = group
        by_task[id(job.task)].jobs.append(job)
    return groups


class _Scheduler:
    """Its workers each hold one desktop, and change it only once its computer has no job left."""

    def __init__(self, groups: list[_Group], size: int, ray: bool, runner: "JobRunner") -> None:
        self._groups, self._size, self._ray, self._runner = groups, size, ray, runner
        # On one machine, more starts at once would only make each slower, and some time out.
        self._starts = asyncio.Semaphore(size if ray else cores())
        self.ended: asyncio.Queue[tuple[Job, Outcome] | Exception] = asyncio.Queue()

    async def work(self) -> None:
        try:
            while needy := [group for group in self._groups if group.needs_desktop]:
                group = min(needy, key=lambda group: (group.desktops > 0, -len(group.jobs) / (group.desktops + 1)))
                group.desktops += 1
                try:
                    await self._work_on(group)
                finally:
                    group.desktops -= 1
        except Exception as error:
            self.ended.put_nowait(error)

    async def _work_on(self, group: _Group) -> None:
        async with AsyncExitStack() as stack:
            group.starting += 1
            try:
                pool = await self._start(group, stack)
            except (PoolError, UsageError, OSError) as error:
                group.is_full = True
                while group.jobs and group.desktops == 1:
                    self.ended.put_nowait((group.jobs.popleft(), lost(f"its desktop doesn't start: {error}")))
                return
            finally:
                group.starting -= 1
            while group.jobs:
                job = group.jobs.popleft()
                self.ended.put_nowait((job, await self._runner.run(pool, job)))

    async def _start(self, group: _Group, stack: AsyncExitStack) -> Pool:
        """A pool of one, which itself tries a start three times, and replaces a desktop that is lost."""
        async with self._starts:
            if not self._ray:
                return await stack.enter_async_context(Pool(group.desktop, size=1))
            from deskspec.evaluation.cluster import ray_pool

            return await stack.enter_async_context(await asyncio.to_thread(ray_pool, group.desktop, self._size))


class JobRunner:
    """Gives a job its outcome on a pool: it retries faults, and tells a broken grader from an agent's failure."""

    def __init__(self, *, video: bool, retries: int, ray: bool, on_retry: RetryListener) -> None:
        self._video, self._retries, self._ray, self._on_retry = video, retries, ray, on_retry
        self._door, self._is_idle, self._trying = asyncio.Lock(), asyncio.Event(), 0

    async def run(self, pool: Pool, job: Job) -> Outcome:
        outcome = await self._run(pool, job)
        if outcome.fault == "grader" and await self._is_grader_broken(pool, job, outcome):
            return replace(outcome, score=None, valid=False)
        return outcome

    async def _run(self, pool: Pool, job: Job) -> Outcome:
        for retry in range(self._retries):
            outcome = await self._try(pool, job)
            if outcome.fault is None or outcome.fault not in FIRST_PAUSES_S:
                return outcome
            longest_s = min(FIRST_PAUSES_S[outcome.fault] * _PAUSE_FACTOR ** min(retry, 10), _LONGEST_PAUSE_S)
            pause_s = longest_s * random.uniform(0.75, 1)  # So that the workers don't all come back at once.
            self._on_retry(job, outcome, pause_s)
            await asyncio.sleep(pause_s)
        return await self._try(pool, job)

    async def _is_grader_broken(self, pool: Pool, job: Job, outcome: Outcome) -> bool:
        def control(agent: Agent) -> Awaitable[Outcome]:
            return self._try(pool, replace(job, agent=agent), is_control=True)

        return await is_grader_broken(job.task, bool(outcome.steps), control)

    async def _try(self, pool: Pool, job: Job, *, is_control: bool = False) -> Outcome:
        """One that another attempt may have held up is run again alone, where its time is all its own."""
        async with self._door:
            self._trying += 1
            self._is_idle.clear()
        try:
            outcome = await self._try_once(pool, job)
        finally:
            self._trying -= 1
            if not self._trying:
                self._is_idle.set()
        if not (outcome.episode and outcome.episode.cause == HELD_UP):
            return outcome
        if not is_control:
            self._on_retry(job, outcome, 0)
        async with self._door:
            await self._is_idle.wait()
            return await self._try_once(pool, job)

    async def _try_once(self, pool: Pool, job: Job) -> Outcome:
        work = TaskAttempt(job.task, job.agent, job.seed, job.attempt, self._video, keeps_goal=not self._ray)
        result = await pool.run_once(work)
        outcome = outcome_of(result)
        if outcome.is_access_refused:
            raise UsageError(f"the agent can't use its model: {str(outcome.reason).removeprefix('model: ')}")
        return replace(outcome, episode=None) if result.error else outcome  # Only its score came back from the node.


def lost(reason: str) -> Outcome:
    """The outcome of a job that had no desktop."""
    return Outcome(score=None, valid=False, reason=reason, fault="environment")
