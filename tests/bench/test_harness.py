"""The benchmark runs, and its figures reach the docs. What the figures are is not judged here."""

import asyncio
import json
import shutil
import subprocess
import sys
from xml.etree import ElementTree

import pytest

from bench.parts import PARTS, generating
from bench.parts.calls import SCENARIOS
from bench.publishing import publish
from bench.report import Comparison, Options, Report, timing
from tests.support.command import CHECKOUT


@pytest.fixture
def checkout(tmp_path):
    for folder in ("images", "operating", "agents"):
        (tmp_path / "docs" / folder).mkdir(parents=True)
    for page in ("README.md", "docs/operating/performance.md", "docs/agents/scaling.md"):
        shutil.copy(CHECKOUT / page, tmp_path / page)
    return tmp_path


@pytest.mark.slow
def test_a_tiny_run_gives_every_call_a_row_and_a_place_in_the_chart(checkout):
    shutil.copytree(CHECKOUT / "bench", checkout / "bench")
    (checkout / "scripts").mkdir()
    finder = checkout / "scripts/reference"
    finder.write_text(f'#!/bin/sh\nexec "{CHECKOUT}/scripts/reference"\n')
    finder.chmod(0o755)
    command = [sys.executable, "-m", "bench", "--only", "calls", "--calls", "1", "--size", "640x480", "--write"]

    run = subprocess.run(command, cwd=checkout, capture_output=True, text=True)

    assert run.returncode == 0, run.stderr
    assert "Settling is off, and the reference's delays are 0" in run.stdout
    rows = [line for line in run.stdout.splitlines() if line.startswith("| 640x480")]
    assert len(rows) == 14
    assert all(float(row.split("|")[4].split()[0]) > 0 for row in rows)
    assert "\n".join(rows) in (checkout / "docs/operating/performance.md").read_text()
    assert len(ElementTree.parse(checkout / "docs/images/performance.svg").findall("{*}text[@class='ratio']")) == 14


@pytest.mark.slow
def test_the_profile_finds_each_stage_in_the_calls_that_have_it():
    report = asyncio.run(PARTS["stages"](Options([(640, 480)], calls=1)))

    timed = {row["Stage"]: [bool(row[scenario.name]) for scenario in SCENARIOS] for row in report.rows}
    assert timed.pop("Capture") == timed.pop("Compare and encode") == [True, True, True, False]
    assert timed.pop("Check the screen's size") == timed.pop("Send the click and confirm it") == [False] * 3 + [True]
    assert all(map(all, timed.values()))


def test_each_part_replaces_its_own_figures_and_keeps_the_rest(checkout):
    for age in ("stale", "fresh"):
        for part in PARTS:
            publish(checkout, part, Report("Caption.", [{"Cell": f"{age} {part}"}]), "Measured here.")

    page = (checkout / "docs/operating/performance.md").read_text() + (checkout / "docs/agents/scaling.md").read_text()
    assert [part for part in PARTS if f"| fresh {part} |" not in page] == []
    assert "| stale" not in page
    assert "## Method" in page
    assert list(json.loads((checkout / "docs/performance.json").read_text())["parts"]) == list(PARTS)


def test_a_derived_table_goes_on_its_parts_page(checkout):
    sizing = Report("Caption.", [{"Cell": "derived"}])

    publish(checkout, "pool", Report("Caption.", [{"Cell": "x"}], derived={"sizing": sizing}), "Measured here.")

    assert "| derived |" in (checkout / "docs/agents/scaling.md").read_text()


def test_the_readme_repeats_the_calls(checkout):
    click = Comparison("Click", "text", "1280x800", ours=4, reference=10, floor=2)

    publish(checkout, "calls", Report("Caption.", [{"Cell": "x"}], [click]), "Measured here.")

    assert "| Click | 4.0 ms, 2.5x |" in (checkout / "README.md").read_text()


def test_p99_of_a_few_calls_is_the_slowest():
    assert timing([1, 2, 50]) == "2.0 (50.0)"


@pytest.mark.slow
def test_each_command_takes_the_large_spec_and_gets_a_row():
    report = asyncio.run(generating.measure(Options([], calls=1), operations=50))

    assert [row["Operations"] for row in report.rows] == ["50"] * 5 + ["500"]
    assert all(float(row["Elapsed, s"]) > 0 for row in report.rows)
