"""`python -m bench`: prints a Markdown table for each part, and with `--write` puts them into the docs."""

import asyncio
import re
import time
from pathlib import Path

import click

from bench.parts import ON_REQUEST, PARTS
from bench.publishing import conditions, publish
from bench.report import BenchError, Options, Size, size_name

_CHECKOUT = Path(__file__).parents[1]
_SMALLEST = (640, 480)  # The page's marker is off a screen that is narrower than Chromium's least window.


def _size(text: str) -> Size:
    match = re.fullmatch(r"(\d{3,4})x(\d{3,4})", text)
    if not match or int(match[1]) < _SMALLEST[0] or int(match[2]) < _SMALLEST[1]:
        raise click.BadParameter(f"{text!r} is not a size of {size_name(_SMALLEST)} or more.", param_hint="--size")
    return int(match[1]), int(match[2])


@click.command()
@click.option("--only", type=click.Choice(list(PARTS)), multiple=True, help="Run this part. May be repeated.")
@click.option("--calls", type=click.IntRange(1), help="For every row and server.  [default: 3 to 60, by part]")
@click.option(
    "--size",
    "sizes",
    multiple=True,
    default=("1280x800", "1920x1080"),
    show_default=True,
    metavar="WxH",
    help="The screen. May be repeated.",
)
@click.option("--write", is_flag=True, help="Save the results, and rewrite their tables, the chart and the headline.")
def main(only: tuple[str, ...], calls: int | None, sizes: tuple[str, ...], write: bool) -> None:
    """Time deskspec beside the reference, through the same client and on the same screen."""
    options = Options([_size(size) for size in sizes], calls)
    measured_on, began = conditions(), time.monotonic()
    click.echo(f"{measured_on}\n")
    for name in only or [name for name in PARTS if name not in ON_REQUEST]:
        click.echo(f"## {name}\n")
        try:
            report = asyncio.run(PARTS[name](options))
        except* BenchError as errors:
            raise click.ClickException(f"{name}: {_first(errors)}") from errors
        for table in (report, *report.derived.values()):
            click.echo(f"{table.markdown()}\n")
        if write:
            publish(_CHECKOUT, name, report, measured_on)
    click.echo(f"Took {time.monotonic() - began:.0f} s.")


def _first(error: BaseException) -> BaseException:
    """The display's task groups wrap whatever is raised within them."""
    return _first(error.exceptions[0]) if isinstance(error, BaseExceptionGroup) else error


if __name__ == "__main__":
    main()
