"""Twenty MiniWoB++ tasks, on which every contender repeats the actions of deskspec's oracles."""

import tempfile
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from http.server import SimpleHTTPRequestHandler
from typing import Any

from bench.episodes.browsergym_pool import open_browsergym
from bench.episodes.players import AT_ONCE, headless_shell, several_at_once
from bench.episodes.site import serving
from bench.report import BenchError
from deskspec.client import AsyncClient, Client
from deskspec.evaluation import async_evaluate
from deskspec.generated.elements import Element
from deskspec.suites import miniwob
from deskspec.suites.miniwob.oracles import ORACLES
from deskspec.suites.miniwob.screen import Screen, middle
from deskspec.suites.miniwob.site import SCALE, find_pages, page_of

# Their oracles only click and type, and their pages react at once, since Playwright waits for nothing.
TASKS = (
    *("click-button", "click-button-sequence", "click-checkboxes", "click-color", "click-dialog", "click-dialog-2"),
    *("click-link", "click-option", "click-tab", "click-test", "click-test-2", "enter-password", "enter-text"),
    *(
        "enter-text-2",
        "find-word",
        "focus-text-2",
        "grid-coordinate",
        "read-table",
        "simple-algebra",
        "simple-arithmetic",
    ),
)
# Added to the pages' script, so that the peers get the problem of `deskspec eval`'s first attempt.
_FIXED_SEED = b"\nMath.seedrandom = Math.seedrandom.bind(Math, 0, undefined, undefined);"
_BROWSERGYM_SCALE = 1.5  # Of its pictures of these pages, to which its points refer.
_START = "Math.seedrandom(); core.setDataMode('train'); core.startEpisodeReal()"

Action = tuple[float, float] | str
"""A point of the page to click, or a text to type."""


@dataclass(frozen=True)
class Solution:
    """What an oracle did."""

    task: str
    prompt: str
    actions: list[Action] = field(default_factory=list)


async def record_solutions(names: Sequence[str]) -> list[Solution]:
    solutions = []

    def solve(name: str, desktop: Client, goal: miniwob.Goal) -> None:
        solutions.append(solution := Solution(name, goal.prompt))
        ORACLES[name](_RecordingScreen(desktop, solution))

    by_name = {task.name: task for task in miniwob.tasks()}
    tasks = [replace(by_name[name], solve=partial(solve, name)) for name in names]
    if await _evaluate(tasks, "oracle") != len(names) or len({each.prompt for each in solutions}) != len(solutions):
        raise BenchError("the oracles didn't solve each task once, under a prompt of its own")
    return solutions


class _RecordingScreen(Screen):
    """Notes an oracle's clicks and texts."""

    def __init__(self, desktop: Client, solution: Solution) -> None:
        super().__init__(desktop, solution.prompt)
        self._actions = solution.actions
        self._page = _page(desktop.elements.agent_list().elements)

    def click(self, element: Element) -> None:
        x, y = middle(element)
        self._actions.append(((x - self._page.x) / SCALE, (y - self._page.y) / SCALE))
        super().click(element)

    def type(self, text: str) -> None:
        self._actions.append(text)
        super().type(text)


def _page(elements: Sequence[Element]) -> Element:
    return next(each for each in elements if each.role == "document")


async def _evaluate(suite: Any, agent: Any, **options: Any) -> int:
    with tempfile.TemporaryDirectory() as out:
        evaluation = await async_evaluate(suite, agent, jobs=AT_ONCE, out=f"{out}/run", progress=False, **options)
        return sum(result.score == 1 for result in evaluation.results())


async def _deskspec(driver: str | None, solutions: Sequence[Solution]) -> int:
    by_prompt = {solution.prompt: solution for solution in solutions}

    async def agent(desktop: AsyncClient, prompt: str) -> None:
        await desktop.computer.screenshot()
        page = _page((await desktop.elements.agent_list()).elements)
        for action in by_prompt[prompt].actions:
            if isinstance(action, str):
                await desktop.computer.type_text(text=action, screenshot=True)
            else:
                x, y = page.x + round(SCALE * action[0]), page.y + round(SCALE * action[1])
                await desktop.computer.click(x=x, y=y, screenshot=True)

    names = {solution.task for solution in solutions}
    return await _evaluate([task for task in miniwob.tasks() if task.name in names], agent, driver=driver)


async def _playwright(solutions: Sequence[Solution]) -> int:
    width, height = miniwob.SIZE
    with serving(_Pages) as port:
        async with headless_shell() as browser:

            async def episode(solution: Solution) -> bool:
                async with await browser.new_context(viewport={"width": width, "height": height}) as context:
                    page = await context.new_page()
                    await page.goto(f"http://127.0.0.1:{port}/{page_of(solution.task)}")
                    await page.evaluate(_START)
                    await page.screenshot()
                    for action in solution.actions:
                        await (page.keyboard.type(action) if isinstance(action, str) else page.mouse.click(*action))
                        await page.screenshot()
                    return bool(await page.evaluate("WOB_RAW_REWARD_GLOBAL === 1"))

            return sum(await several_at_once(episode, solutions))


async def _browsergym(solutions: Sequence[Solution]) -> int:
    with serving(_Pages) as port:
        # Taking the instruction off the page would move what is below it.
        options = {"task_kwargs": {"base_url": f"http://127.0.0.1:{port}/miniwob/", "remove_human_display": False}}
        async with open_browsergym() as gym:

            async def episode(solution: Solution) -> bool:
                actions = list(map(_in_browsergym, solution.actions))
                return (await gym.play(f"miniwob.{solution.task}", options, actions))[1] == 1

            return sum(await several_at_once(episode, solutions))


def _in_browsergym(action: Action) -> str:
    if isinstance(action, str):
        return f"keyboard_type({action!r})"
    return f"mouse_click({_BROWSERGYM_SCALE * action[0]}, {_BROWSERGYM_SCALE * action[1]})"


class _Pages(SimpleHTTPRequestHandler):
    """Serves the package's pages to the peers."""

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments, directory=str(find_pages()))

    def do_GET(self) -> None:
        if self.path != "/core/core.js":
            super().do_GET()
            return
        self.send_response(200)
        self.send_header("Content-Type", "text/javascript")
        self.end_headers()
        self.wfile.write((find_pages() / "core/core.js").read_bytes() + _FIXED_SEED)

    def log_message(self, format: str, *args: object) -> None:
        pass


RUNNERS: Mapping[str, Callable[[Sequence[Solution]], Awaitable[int]]] = {
    "desktop": partial(_deskspec, None),
    "headless": partial(_deskspec, "browser"),
    "playwright": _playwright,
    "browsergym": _browsergym,
}
"""By contender. Each starts, plays every solution and stops, and gives the number of tasks that it solved."""
