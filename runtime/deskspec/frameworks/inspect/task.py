"""`desktop_task`: a suite's samples, with the solver and the scorer that join them to their attempts."""

import os
import uuid
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

import inspect_ai
from inspect_ai.dataset import MemoryDataset, Sample
from inspect_ai.scorer import Score, Scorer, Target, mean, scorer, stderr
from inspect_ai.solver import Generate, Solver, TaskState, generate, solver, system_message
from inspect_ai.tool import Tool, ToolSource, computer
from inspect_ai.util import sandbox

from deskspec.agents.models.api import INSTRUCTIONS
from deskspec.apps.catalog import expanded
from deskspec.contract import UsageError
from deskspec.evaluation.records import result_of
from deskspec.evaluation.running import Options, SuiteSource, planned_tasks
from deskspec.frameworks.inspect.sandbox import NAME, SUITE_KEY, SUITES, DesktopSandbox, Suite

_TOOLS = ("computer", "deskspec")
_RESULT = "deskspec:result"
_KEPT_PICTURES = 3


@inspect_ai.task
def desktop_task(
    suite: SuiteSource,
    *,
    tools: Literal["computer", "deskspec"] = "computer",
    only: str | Sequence[str] = (),
    seed: int = 0,
    max_steps: int | None = None,
    timeout_s: float | None = None,
    driver: str | None = None,
    video: bool = False,
    out: str | os.PathLike[str] = "runs/inspect",
) -> inspect_ai.Task:
    """An Inspect task with a sample for each of the suite's tasks. An epoch is an attempt.

    `tools` is Inspect's `computer` tool, or `deskspec` for the desktop's MCP tools. Episodes go to `episodes/` in
    `out`. The other arguments are those of `evaluate`.
    """
    if tools not in _TOOLS:
        raise UsageError(f"tools is {tools!r:.200}; give {' or '.join(_TOOLS)}")
    options = Options(only=only, seed=seed, max_steps=max_steps, timeout_s=timeout_s, driver=driver)
    tasks = {str(task.name): task for task in planned_tasks(suite, options)}
    key = uuid.uuid4().hex
    SUITES[key] = held = Suite(tasks, seed, expanded(Path(out)).resolve(), video)
    samples = [
        Sample(
            id=name,
            input=task.prompt if isinstance(task.prompt, str) else name,
            metadata={"task": name, "tags": list(task.tags), SUITE_KEY: key},
        )
        for name, task in tasks.items()
    ]
    setup = begin_turn(tools)
    vars(setup)["suite"] = held  # It lasts for as long as any copy of the task can run.
    return inspect_ai.Task(
        dataset=MemoryDataset(samples, name=os.fspath(suite) if isinstance(suite, str | os.PathLike) else None),
        setup=setup,
        solver=[system_message(INSTRUCTIONS), generate()],
        scorer=grade(),
        sandbox=NAME,
        # A model can make a tool raise, and must not escape its grade that way. An outage is left unscored.
        score_on_error=True,
        fail_on_error=False,
    )


class _DesktopTools(ToolSource):
    """The MCP tools of whichever sample asks."""

    async def tools(self) -> list[Tool]:
        return await _sandbox().tools()


def desktop_tools() -> ToolSource:
    """The desktop's own tools, such as `computer_click`, for an agent's `tools` in a `desktop_task`."""
    return _DesktopTools()


@solver
def begin_turn(tools: str) -> Solver:
    """Gives the sample its prompt, which may depend on the seed, and its tools."""

    async def solve(state: TaskState, generate: Generate) -> TaskState:
        desktop = _sandbox()
        state.metadata["seed"] = desktop.job.seed
        if (prompt := desktop.begin_solving()) is None:
            state.completed = True
        else:
            state.user_prompt.text = prompt
            state.tools = [computer(max_screenshots=_KEPT_PICTURES)] if tools == "computer" else await desktop.tools()
        return state

    return solve


@scorer(metrics=[mean(), stderr()])
def grade() -> Scorer:
    """The task's own grade. An invalid episode is unscored, which Inspect's reducers and metrics leave out."""

    async def score(state: TaskState, target: Target) -> Score:
        if _RESULT not in state.store:  # `inspect score` finds it there, when the desktop is long gone.
            desktop = _sandbox()
            outcome = await desktop.outcome()
            state.metadata["episode"] = outcome.episode.folder if outcome.episode else None
            state.store.set(_RESULT, result_of(desktop.job, outcome).model_dump(mode="json", exclude_none=True))
        result = state.store.get(_RESULT)
        if not result["valid"]:
            return Score.unscored(explanation=result["reason"], metadata=result)
        return Score(value=result["score"], explanation=result["reason"] or None, metadata=result)

    return score


def _sandbox() -> DesktopSandbox:
    return sandbox().as_type(DesktopSandbox)
