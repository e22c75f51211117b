"""Whole episodes with their resets, beside Playwright."""

from bench.episodes.contest import CONTENDERS, cost_of_episode
from bench.report import Options, Report


async def measure(options: Options) -> Report:
    report = Report("Episodes.")
    for contender in CONTENDERS.values():
        cost = await cost_of_episode(contender, "light", options.sizes[0], options.calls or contender.episodes)
        rate, processor = f"{1 / cost.elapsed:.2f}", f"{1000 * cost.processor:.0f}"
        report.rows.append({"Contender": contender.title, "Episodes a second": rate, "CPU, ms": processor})
    return report
