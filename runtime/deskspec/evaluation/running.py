"""`evaluate`: from a suite and an agent to a run's folder and its statistics."""

import asyncio
import importlib.metadata
import math
import os
import platform
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AsyncExitStack, aclosing
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import TypeAlias, TypedDict, Unpack

from deskspec._util.concurrency import entered_in_thread
from deskspec.agents.model_turns import ModelAgent
from deskspec.apps.catalog import expanded
from deskspec.contract import UsageError
from deskspec.desktop.drivers import HEADLESS
from deskspec.evaluation import scheduling
from deskspec.evaluation.agent_names import AgentOptions, ChosenAgent, choose_agent, kept_from
from deskspec.evaluation.digests import task_digests
from deskspec.evaluation.folder import RunFolder, default_folder, open_run
from deskspec.evaluation.progress import Progress, shown_progress
from deskspec.evaluation.records import after, result_of
from deskspec.evaluation.scheduling import Job
from deskspec.evaluation.selection import X11, adjusted, named, select, why_left_out
from deskspec.evaluation.table import describe
from deskspec.fleet.pool import cores
from deskspec.results import Result, Run, RunTask, Statistics, read_results, summarize
from deskspec.results.reading import is_run
from deskspec.tasks import NOOP, Agent, Outcome, Task, load_suite
from deskspec.tasks.loops import users_code_apart
from deskspec.tasks.suites import suite_names

MOST_OUTAGES = 5
"""After this many attempts in a row are lost to the model's API, with all their retries, a run stops."""
_LARGEST_SEED = 2**32 - 1
_BUILT_IN_PYTHON = "tasks"

SuiteSource: TypeAlias = str | os.PathLike[str] | Task | Iterable[Task]
AgentSource: TypeAlias = str | Agent | Callable[..., object]


class Options(TypedDict, total=False):
    """The options of `evaluate`, which are those of `deskspec eval`."""

    out: str | os.PathLike[str] | None
    attempts: int
    jobs: int | None
    seed: int
    only: str | Sequence[str]
    max_steps: int | None
    timeout_s: float | None
    driver: str | None
    video: bool
    retries: int
    ray: bool | str | None
    agent_options: AgentOptions | None
    progress: bool


@dataclass(frozen=True)
class Evaluation:
    """A run as a command left it, with what earlier commands did in its folder. `str` gives its table."""

    folder: Path
    run: Run
    statistics: Statistics
    is_complete: bool
    """Whether every attempt that this command asked for has a score."""
    stopped: str | None = None
    """Why the command stopped early, if it did."""

    def results(self) -> Iterator[Result]:
        return read_results(self.folder)

    def __str__(self) -> str:
        return describe(self.run, self.statistics, self.results())


def evaluate(suite: SuiteSource, agent: AgentSource, **options: Unpack[Options]) -> Evaluation:
    """Run an agent on a suite's tasks, or resume that run, as `deskspec eval` does.

    `suite` is a name, a folder, a `Task` or a list of them. `agent` is a name as `--agent` takes it, or a function of
    (desktop, prompt).
    """
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        pass
    else:
        raise UsageError("evaluate can't be called while an event loop runs; write `await async_evaluate(...)`")
    with users_code_apart():
        return asyncio.run(async_evaluate(suite, agent, **options))


async def async_evaluate(suite: SuiteSource, agent: AgentSource, **options: Unpack[Options]) -> Evaluation:
    """`evaluate` for asyncio."""
    _check(options)
    plan = _plan(suite, agent, options)
    async with AsyncExitStack() as stack:
        size = cores()
        if address := options.get("ray"):
            from deskspec.evaluation.cluster import connected

            size = stack.enter_context(connected("auto" if address is True else address))
        out = options.get("out")
        path, why_new = (Path(out), None) if out is not None else default_folder(plan.run, plan.digests)
        if is_new := not is_run(path):  # A folder that kept a mistyped address would refuse the right one.
            await _require_server(plan.agent.agent, options)
        folder = await stack.enter_async_context(entered_in_thread(open_run(path, plan.run, plan.digests)))
        count = options.get("attempts", 1)
        confined = kept_from(plan.agent.agent, plan.tasks, path)
        jobs = [
            Job(task, confined, plan.run.seed + attempt - 1, attempt)
            for attempt in range(1, count + 1)  # In rounds, so that a run that is cut short has seen most tasks.
            for task in plan.tasks
            if (task.name, attempt) not in folder.scored
        ]
        if jobs and not is_new:
            await _require_server(plan.agent.agent, options)
        total = count * len(plan.tasks)
        progress = stack.enter_context(
            shown_progress(total, total - len(jobs), is_wanted=options.get("progress", True))
        )
        progress.begin(plan.run, path, why_new)
        scored, stopped = await _run(jobs, folder, progress, options.get("jobs") or size, options)
    statistics = summarize(read_results(path), folder.run.tasks)
    return Evaluation(path, folder.run, statistics, scored == len(jobs), stopped)


async def _require_server(agent: Agent, options: Options) -> None:
    """A cluster's nodes may reach a model's server that this machine can't."""
    if isinstance(agent, ModelAgent) and not options.get("ray"):
        await asyncio.to_thread(agent.settings.require_listener)


def planned_tasks(suite: SuiteSource, options: Options) -> list[Task]:
    """The tasks that `evaluate` would run with these options, with its limits and driver."""
    _check(options)
    return _plan(suite, NOOP, options).tasks


@dataclass(frozen=True)
class _Plan:
    """What a command asks for."""

    run: Run
    agent: ChosenAgent
    tasks: list[Task]
    """Those to run, with the command's limits and driver."""
    digests: dict[str, str]


def _plan(suite: SuiteSource, agent: AgentSource, options: Options) -> _Plan:
    if isinstance(suite, str | os.PathLike):
        source = suite if isinstance(suite, str) else Path(suite)
        tasks = load_suite(source)
        name = str(source) if source in suite_names() else str(expanded(source).resolve())
    else:
        tasks, name = named([suite] if isinstance(suite, Task) else suite), _BUILT_IN_PYTHON
    chosen = choose_agent(agent, options.get("agent_options"))
    only, driver = options.get("only", ()), options.get("driver")
    max_steps, timeout_s = options.get("max_steps"), options.get("timeout_s")
    selected = select(tasks, [only] if isinstance(only, str) else only)
    left_out = {task.name: why for task in selected if (why := why_left_out(task, chosen.agent, driver))}
    if len(left_out) == len(selected):
        first, why = next(iter(left_out.items()))
        raise UsageError(f"every task is left out, such as {first}: {why}; choose other tasks or options")
    digests = task_digests(tasks)
    run = Run(
        suite=name,
        agent=chosen.agent.name,
        agent_settings=chosen.settings or None,
        seed=options.get("seed", 0),
        max_steps=max_steps,
        timeout_s=timeout_s,
        driver=driver,
        started_at=datetime.now(UTC).isoformat(timespec="seconds").replace("+00:00", "Z"),
        versions={"deskspec": importlib.metadata.version("deskspec"), "python": platform.python_version()},
        tasks=[
            RunTask(
                id=str(task.name),
                tags=list(task.tags),
                attempts=0 if task.name in left_out else options.get("attempts", 1),
                digest=digests[str(task.name)],
                left_out=left_out.get(task.name),
            )
            for task in selected
        ],
    )
    kept = [task for task in selected if task.name not in left_out]
    return _Plan(
        run, chosen, [adjusted(task, max_steps=max_steps, timeout_s=timeout_s, driver=driver) for task in kept], digests
    )


async def _run(
    jobs: list[Job], folder: RunFolder, progress: Progress, size: int, options: Options
) -> tuple[int, str | None]:
    """It gives how many jobs got a score, and why it stopped early."""
    spoiled = dict(folder.unscored)  # An attempt's earlier tries, whose cost is added to its own.
    scored = outages = 0

    def on_retry(job: Job, outcome: Outcome, pause_s: float) -> None:
        key = str(job.task.name), job.attempt
        spoiled[key] = after(spoiled.get(key), result_of(job, outcome))
        progress.retrying(spoiled[key], pause_s)

    outcomes = scheduling.attempts(
        jobs,
        size=size,
        state=folder.path.resolve(),
        video=options.get("video", False),
        retries=options.get("retries", scheduling.RETRIES),
        ray=bool(options.get("ray")),
        on_retry=on_retry,
    )
    async with aclosing(outcomes):
        async for job, outcome in outcomes:
            result = after(spoiled.pop((str(job.task.name), job.attempt), None), result_of(job, outcome))
            folder.add(result)
            progress.ended(result)
            scored += result.valid
            outages = 0 if result.valid else outages + (result.fault == "model")
            if outages == MOST_OUTAGES:
                return scored, f"the model's API failed in {outages} attempts in a row: {result.reason}"
    return scored, None


def _check(options: Options) -> None:
    for name in options.keys() - Options.__annotations__.keys():
        raise UsageError(f"there is no option {name}; the options are {', '.join(Options.__annotations__)}")
    for name, least in {"attempts": 1, "jobs": 1, "seed": 0, "max_steps": 1, "retries": 0}.items():
        value = options.get(name, least)
        if not (type(value) is int and value >= least) and not (value is None and name in ("jobs", "max_steps")):
            raise UsageError(f"{name} is {value!r}; give a whole number, {least} or more")
    if options.get("seed", 0) > _LARGEST_SEED:
        raise UsageError(f"seed is {options['seed']}; give at most {_LARGEST_SEED}")
    timeout_s = options.get("timeout_s")
    if timeout_s is not None and not (isinstance(timeout_s, int | float) and 0 < timeout_s < math.inf):
        raise UsageError(f"the timeout is {timeout_s!r}; give seconds above 0")
    driver = options.get("driver")
    if driver not in (None, X11, HEADLESS) and not (isinstance(driver, str) and ":" in driver):
        raise UsageError(f"there is no driver {driver!r}; give {X11}, {HEADLESS} or module:Class")
