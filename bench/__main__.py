"""`python -m bench`: prints a Markdown table, a row as each is measured."""

import asyncio
from collections.abc import Sequence

import click
import numpy as np

from bench.scenarios import SCENARIOS, Scenario, measure
from bench.servers import BenchError, Sample, open_servers
from bench.stage import PAGES, open_stage

_SIZES = {"1280x800": (1280, 800), "1920x1080": (1920, 1080)}
_COLUMNS = ("Call", "Page", "deskspec ms (p99)", "Reference ms (p99)", "Times as fast", "KB, ours / reference")


@click.command()
@click.option("--calls", type=click.IntRange(1), default=100, show_default=True, help="Per row and server.")
@click.option("--size", type=click.Choice(list(_SIZES)), default="1280x800", show_default=True)
@click.option("--only", default="", metavar="TEXT", help="Only the rows whose call has this in its name.")
def main(calls: int, size: str, only: str) -> None:
    """Time deskspec and the reference in turn, on the same screen, through the same client."""
    scenarios = [scenario for scenario in SCENARIOS if only.lower() in scenario.name.lower()]
    if not scenarios:
        raise click.UsageError(f"No row has {only!r} in its name.")
    click.echo(f"{size}; medians of {calls} calls; no settling, and the reference's delays at 0\n")
    try:
        asyncio.run(_run(scenarios, _SIZES[size], calls))
    except BenchError as error:
        raise click.ClickException(str(error)) from error


async def _run(scenarios: Sequence[Scenario], size: tuple[int, int], calls: int) -> None:
    async with open_stage(size) as stage, open_servers(stage.address) as servers:
        for server in servers:
            await server.call("computer_screenshot", {})  # A point needs a frame to refer to.
        _print_row(*_COLUMNS)
        _print_row(*["---"] * len(_COLUMNS))
        for scenario in scenarios:
            for page in PAGES:
                await stage.show(page)
                ours, theirs = await measure(scenario, stage, servers, calls)
                ratio = _milliseconds(theirs, 50) / _milliseconds(ours, 50)
                sizes = f"{_kilobytes(ours):.0f} / {_kilobytes(theirs):.0f}" if ours[0].image else ""
                _print_row(scenario.name, page, _timing(ours), _timing(theirs), f"{ratio:.1f}", sizes)


def _milliseconds(samples: Sequence[Sample], percentile: int) -> float:
    return 1000 * float(np.percentile([sample.seconds for sample in samples], percentile))


def _kilobytes(samples: Sequence[Sample]) -> float:
    return float(np.median([len(sample.image or b"") for sample in samples])) / 1000


def _timing(samples: Sequence[Sample]) -> str:
    return f"{_milliseconds(samples, 50):.1f} ({_milliseconds(samples, 99):.1f})"


def _print_row(*cells: str) -> None:
    widths = (max(len(scenario.name) for scenario in SCENARIOS), max(map(len, PAGES)), *map(len, _COLUMNS[2:]))
    click.echo(f"| {' | '.join(cell.ljust(width) for cell, width in zip(cells, widths, strict=True))} |")


if __name__ == "__main__":
    main()
