"""Whole episodes with their resets, beside Playwright and BrowserGym."""

from collections.abc import Mapping

from bench.episodes import miniwob
from bench.episodes.browsergym_pool import browsergym_python
from bench.episodes.contest import CONTENDERS, cost_of_episode
from bench.episodes.meter import Cost, metered
from bench.episodes.players import AT_ONCE
from bench.episodes.site import CLICKS
from bench.report import BenchError, Options, Report, size_name

_PEERS = ("playwright", "browsergym")


async def measure(options: Options) -> Report:
    size = options.sizes[0]
    browsergym_python()
    light = {
        name: await cost_of_episode(contender, "light", size, options.calls or contender.episodes)
        for name, contender in CONTENDERS.items()
    }
    heavy = {
        name: await cost_of_episode(contender, "heavy", size, options.calls or max(contender.episodes // 2, AT_ONCE))
        for name, contender in CONTENDERS.items()
        if not contender.has_video
    }
    tasks = await _miniwob(options.calls)

    def against(name: str, peer: str) -> str:
        return f"{light[peer].elapsed / light[name].elapsed:.1f}"

    return Report(
        f"{AT_ONCE} episodes at a time, with default settings and every reset. CPU is that of all processes, the "
        "caller's included.",
        [*_rows("Light page", light), *_rows("Heavy page", heavy), *_rows("MiniWoB++", tasks, is_evaluation=True)],
        headline=(
            f"An episode of a clean browser, one page and {len(CLICKS)} clicks with a picture each, at "
            f"{size_name(size)}, takes {light['desktop'].processor:.2f} s of CPU on the desktop and "
            f"{light['headless'].processor:.2f} s on the headless driver. With {AT_ONCE} at a time, they play "
            f"{against('desktop', 'playwright')} and {against('headless', 'playwright')} times as many a second as "
            f"Playwright with a new context for each, and {against('desktop', 'browsergym')} and "
            f"{against('headless', 'browsergym')} times as many as BrowserGym. None of those stores the episode. "
            f"`Pool.map` does, with a video, for {light['desktop-video'].processor:.2f} and "
            f"{light['headless-video'].processor:.2f} s."
        ),
    )


async def _miniwob(most: int | None) -> dict[str, Cost]:
    solutions = await miniwob.record_solutions(miniwob.TASKS[:most])
    costs = {}
    for name, run in miniwob.RUNNERS.items():
        async with metered() as cost:
            solved = await run(solutions)
        if solved != len(solutions):
            raise BenchError(f"{CONTENDERS[name].title} solved {solved} of {len(solutions)} MiniWoB++ tasks")
        costs[name] = cost.shared_by(solved)
    return costs


def _rows(workload: str, costs: Mapping[str, Cost], *, is_evaluation: bool = False) -> list[dict[str, str]]:
    def stored(name: str) -> str:
        if CONTENDERS[name].has_video:
            return "Log, pictures, video"
        return "Log, pictures" if is_evaluation and name not in _PEERS else "Nothing"

    return [
        {
            "Workload": workload,
            "Contender": CONTENDERS[name].title,
            "Stores": stored(name),
            "Episodes a second": f"{1 / cost.elapsed:.2f}",
            "CPU for each, ms": f"{1000 * cost.processor:.0f}",
            **{
                f"Times {CONTENDERS[peer].title}'s rate": f"{costs[peer].elapsed / cost.elapsed:.2f}" for peer in _PEERS
            },
        }
        for name, cost in costs.items()
    ]
