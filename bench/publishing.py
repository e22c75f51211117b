"""Putting a part's report into the docs."""

import json
import os
import platform
import re
import textwrap
from collections.abc import Sequence
from dataclasses import asdict
from datetime import date
from pathlib import Path

import click

from bench.chart import draw
from bench.report import Comparison, Report

_RESULTS_VERSION = 1
_CHART = "images/performance.svg"
_PERFORMANCE = "operating/performance.md"
# The parts whose table is on another page.
_PAGES = {"pool": "agents/scaling.md"}


def conditions() -> str:
    """The day and the machine. Ask before the run, whose own work raises the load."""
    model = re.search(r"model name\s*: (.+)", Path("/proc/cpuinfo").read_text())
    processor = model[1] if model else platform.machine()
    memory_gib = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    return (
        f"Measured on {date.today()}: {len(os.sched_getaffinity(0))} cores of {processor}, "
        f"{memory_gib:.0f} GiB, Python {platform.python_version()}, load {os.getloadavg()[0]:.1f} at the start."
    )


def publish(checkout: Path, part: str, report: Report, measured_on: str) -> None:
    """Other parts' figures stay as they are."""
    docs = checkout / "docs"
    _fill(docs / _PAGES.get(part, _PERFORMANCE), part, f"{report.markdown()}\n\n{measured_on}")
    for name, table in report.derived.items():
        _fill(docs / _PAGES.get(part, _PERFORMANCE), name, table.markdown())
    _save(docs / "performance.json", part, {"conditions": measured_on, **asdict(report)})
    if report.headline:
        _fill(checkout / "README.md", part, textwrap.fill(report.headline, 120))
    if report.comparisons:
        (docs / _CHART).write_text(draw(report.comparisons), encoding="utf-8")
        _fill(docs / _PERFORMANCE, "chart", f"![The time of each call, beside the reference's](../{_CHART})")
        _fill(checkout / "README.md", "headline", _headline(report.comparisons))


def _save(path: Path, part: str, result: object) -> None:
    parts = json.loads(path.read_bytes())["parts"] if path.exists() else {}
    results = {"version": _RESULTS_VERSION, "parts": parts | {part: result}}
    path.write_text(json.dumps(results, indent=1, ensure_ascii=False) + "\n", encoding="utf-8")


def _fill(page: Path, name: str, content: str) -> None:
    opening, closing = f"<!-- bench: {name} -->", "<!-- /bench -->"
    before, _, rest = page.read_text(encoding="utf-8").partition(opening)
    _, is_marked, after = rest.partition(closing)
    if not is_marked:
        raise click.ClickException(f"{page} has no {opening} with a {closing} after it")
    page.write_text(f"{before}{opening}\n\n{content}\n\n{closing}{after}", encoding="utf-8")


def _headline(comparisons: Sequence[Comparison]) -> str:
    size = comparisons[0].size
    shown = [each for each in comparisons if each.size == size]
    pages = list(dict.fromkeys(each.page for each in shown))
    rows = [["Call", *(page.capitalize() for page in pages)], ["---"] * (1 + len(pages))]
    for call in dict.fromkeys(each.call for each in shown):
        cells = {each.page: f"{each.ours:.1f} ms, {each.ratio:.1f}x" for each in shown if each.call == call}
        rows.append([call, *(cells.get(page, "") for page in pages)])
    caption = (
        f"A call's median time at {size}, and how many times as fast that is as the reference implementation, with "
        "settling off and the reference's delays at 0 ([method and all figures](docs/operating/performance.md)):"
    )
    return "\n".join([textwrap.fill(caption, 120), "", *(f"| {' | '.join(row)} |" for row in rows)])
