"""What `deskspec eval` adds to an episode, and its memory over a long run."""

import tempfile
import time
from itertools import pairwise
from pathlib import Path
from typing import Any

import psutil

from bench.blank_driver import BlankDriver
from bench.report import BenchError, Options, Report, Size, median, size_name
from deskspec.client import AsyncClient
from deskspec.desktop import Desktop
from deskspec.evaluation import async_evaluate
from deskspec.fleet import Pool
from deskspec.tasks import Task

_STEPS = 10
_TIMED_EPISODES = 10  # In each of the four turns.
_LONG_RUN, _LONG_RUN_JOBS = 2000, 8  # A blank desktop mostly waits, for its server to stop between leases.


async def measure(options: Options) -> Report:
    screen, count = options.sizes[0], options.calls or _LONG_RUN
    report = Report(
        f"An episode is a reset, {_STEPS} steps with screenshots and a grade, with no model to wait for, on the plain\n"
        f"desktop at {size_name(screen)}. The long run has a driver that does nothing. Memory is the resident size,\n"
        "after a tenth of that run and at its end."
    )
    bare: list[float] = []
    ours: list[float] = []
    timed = max(3, min(count, _TIMED_EPISODES))
    with tempfile.TemporaryDirectory() as folder:
        for turn in range(2):  # In turns, so that a change in the machine's load falls on both.
            bare += await _by_hand(screen, timed, Path(folder, f"bare-{turn}"))
            ours += await _evaluated(screen, timed, Path(folder, f"ours-{turn}"))
        early, late = await _long_run(count, Path(folder, "long"))
    added = median(ours) - median(bare)
    figures = {
        "An episode, in a loop over a `Pool` written by hand": f"{median(bare):.0f} ms",
        "An episode of `deskspec eval`": f"{median(ours):.0f} ms",
        "The runner's own cost": f"{added:.1f} ms, {added / median(ours):.1%}",
        f"The runner's memory over {count:,} episodes": f"{early[0]:.1f} to {late[0]:.1f} MiB",
        f"Its workers' memory, in all, over {count:,} episodes": f"{early[1]:.1f} to {late[1]:.1f} MiB",
    }
    report.rows += [{"Figure": name, "Value": value} for name, value in figures.items()]
    return report


async def _agent(desktop: AsyncClient, prompt: str) -> None:
    for _ in range(_STEPS):
        await desktop.computer.type_text(text="x", screenshot=True)


async def _grade(desktop: AsyncClient, goal: object) -> bool:
    await desktop.computer.screenshot()
    return True


async def _by_hand(screen: Size, count: int, state: Path) -> list[float]:
    starts = []
    async with Pool(Desktop(size=screen, state=state), size=1) as pool:
        for _ in range(count):
            async with pool.lease() as desktop:
                starts.append(time.perf_counter())
                await desktop.episodes.begin(video=False)
                await desktop.computer.screenshot()  # An attempt keeps a first and a last picture.
                async with AsyncClient(desktop.info.url, token=desktop.info.agent_token) as client:
                    await _agent(client, "")
                await desktop.computer.screenshot()
                await _grade(desktop, None)
                await desktop.episodes.end()
    return _periods_ms(starts)


async def _evaluated(screen: Size, count: int, out: Path) -> list[float]:
    starts = []

    async def setup(desktop: AsyncClient, rng: object) -> None:
        starts.append(time.perf_counter())

    await _evaluate(
        Task(prompt="Type.", setup=setup, grade=_grade, desktop=Desktop(size=screen)), _agent, count, 1, out
    )
    return _periods_ms(starts)


async def _long_run(count: int, out: Path) -> list[tuple[float, float]]:
    """The memory of this process and of its children, early and late."""
    samples: list[tuple[float, float]] = []
    graded, marks = 0, [count // 10 + 1, max(1, count - 2)]  # Before the end, at which desktops stop.

    async def grade(desktop: AsyncClient, goal: object) -> bool:
        nonlocal graded
        graded += 1
        for _ in range(marks.count(graded)):
            runner = psutil.Process()
            workers = sum(child.memory_info().rss for child in runner.children())
            samples.append((runner.memory_info().rss / 2**20, workers / 2**20))
        return True

    blank = Desktop(driver=BlankDriver(), sandbox=False, settings={"settle_quiet_ms": 0})
    task = Task(prompt="Wait.", grade=grade, desktop=blank)
    await _evaluate(task, "noop", count, _LONG_RUN_JOBS, out)
    return samples


async def _evaluate(task: Task, agent: Any, count: int, jobs: int, out: Path) -> None:
    evaluation = await async_evaluate(task, agent, attempts=count, jobs=jobs, out=out, progress=False)
    if not evaluation.is_complete or any(result.agent_error for result in evaluation.results()):
        raise BenchError(f"an attempt failed:\n{evaluation}")


def _periods_ms(starts: list[float]) -> list[float]:
    return [1000 * (later - earlier) for earlier, later in pairwise(starts)]
