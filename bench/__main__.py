"""`python -m bench`: prints Markdown tables, a row as each is measured."""

import asyncio
import math
from collections.abc import Sequence

import click
import numpy as np

from bench.recording import compare_recorders
from bench.scenarios import SCENARIOS, Scenario, measure
from bench.servers import BenchError, Sample, open_servers
from bench.stage import PAGES, open_stage
from bench.table import Table

_SIZES = {"1280x800": (1280, 800), "1920x1080": (1920, 1080)}
_COLUMNS = ("Page ", "Calls", "deskspec ms (p99)", "Reference ms (p99)", "Times as fast", "KB, ours / reference")
_CALLS, _ROW_S = 100, 8


@click.command()
@click.option("--calls", type=click.IntRange(1), help=f"Per row and server.  [default: {_CALLS}, or {_ROW_S} s a row]")
@click.option("--size", type=click.Choice(list(_SIZES)), help="[default: 1280x800, and 1920x1080 for recording]")
@click.option("--only", default="", metavar="TEXT", help="Only the calls with this in their name, or `recording`.")
def main(calls: int | None, size: str | None, only: str) -> None:
    """Time deskspec's calls beside the reference's, and its recording beside ffmpeg's, on the same screen."""
    scenarios = [scenario for scenario in SCENARIOS if only.lower() in scenario.name.lower()]
    with_recording = "recording".startswith(only.lower())
    if not scenarios and not with_recording:
        raise click.UsageError(f"No row has {only!r} in its name.")
    try:
        if scenarios:
            asyncio.run(_compare_calls(scenarios, _SIZES[size or "1280x800"], calls))
        if with_recording:
            asyncio.run(compare_recorders(_SIZES[size or "1920x1080"]))
    except BenchError as error:
        raise click.ClickException(str(error)) from error


async def _compare_calls(scenarios: Sequence[Scenario], size: tuple[int, int], calls: int | None) -> None:
    click.echo(f"{size[0]}x{size[1]}; medians; no settling, and the reference's delays at 0\n")
    async with open_stage(size) as stage, open_servers(stage.address) as servers:
        for server in servers:
            await server.call("computer_screenshot", {})  # A point needs a frame to refer to.
        table = Table("Call".ljust(max(len(scenario.name) for scenario in SCENARIOS)), *_COLUMNS)
        for scenario in scenarios:
            for page in PAGES:
                await stage.show(page)
                ours, theirs = await measure(scenario, stage, servers, calls or _CALLS, math.inf if calls else _ROW_S)
                ratio = _milliseconds(theirs, 50) / _milliseconds(ours, 50)
                sizes = f"{_kilobytes(ours):.0f} / {_kilobytes(theirs):.0f}" if ours[0].image else ""
                table.add(scenario.name, page, str(len(ours)), _timing(ours), _timing(theirs), f"{ratio:.1f}", sizes)
    click.echo()


def _milliseconds(samples: Sequence[Sample], percentile: int) -> float:
    return 1000 * float(np.percentile([sample.seconds for sample in samples], percentile))


def _kilobytes(samples: Sequence[Sample]) -> float:
    return float(np.median([len(sample.image or b"") for sample in samples])) / 1000


def _timing(samples: Sequence[Sample]) -> str:
    return f"{_milliseconds(samples, 50):.1f} ({_milliseconds(samples, 99):.1f})"


if __name__ == "__main__":
    main()
