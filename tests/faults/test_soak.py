"""A short soak runs, and each of its judgements can fail."""

import re
import subprocess
import sys

import pytest

from bench.soak.episodes.faults import FAULTS
from bench.soak.episodes.run import plan
from bench.soak.outcome import Outcome, Trend, first_discrepancy
from bench.soak.usage import ALLOWANCES
from tests.support.command import CHECKOUT

CLICK, WORD, KEY = ("down left 40,300", "up left 40,300"), ("text 1", "text é", "text 字"), ("key Home",)
SENT = [[CLICK, KEY], [WORD]]


@pytest.mark.parametrize(
    ("samples", "flat"),
    [
        pytest.param([10 * n for n in range(10)] + [100] * 30, True, id="warm-up"),
        pytest.param([100] * 38 + [300, 100], True, id="spike"),
        pytest.param([100 + 3 * (n % 5) for n in range(40)], True, id="sawtooth"),
        pytest.param([200 - n for n in range(40)], True, id="shrinking"),
        pytest.param([100 + n / 2 for n in range(40)], False, id="leak"),
        pytest.param([100] * 33 + [120] * 7, False, id="late step"),
    ],
)
def test_only_lasting_growth_after_the_warm_up_counts(samples, flat):
    assert Trend.of(samples).is_flat(allowance=8) == flat


@pytest.mark.parametrize("got", [CLICK + KEY + WORD, CLICK + WORD + KEY, WORD + CLICK + KEY])
def test_clients_may_take_turns_in_any_order(got):
    assert first_discrepancy(SENT, got) is None


@pytest.mark.parametrize(
    ("got", "said"),
    [
        pytest.param(CLICK + KEY, "never got ['text 1', 'text é', 'text 字'] of client 1", id="lost call"),
        pytest.param(CLICK + KEY + WORD[:2], "sent ['text 字'], not []", id="lost character"),
        pytest.param((*CLICK, *KEY, "text 1", "text e", "text 字"), "not ['text e'", id="wrong character"),
        pytest.param(CLICK + CLICK + KEY + WORD, "event 2 begins no", id="doubled click"),
        pytest.param(KEY + CLICK + WORD, "event 0 begins no", id="reordered"),
        pytest.param(WORD[:1] + CLICK + WORD[1:] + KEY, "at event 1 client 1", id="broken into"),
    ],
)
def test_any_other_difference_is_named(got, said):
    assert said in first_discrepancy(SENT, got)


@pytest.mark.parametrize("episodes", [16, 30, 2000])
def test_a_soak_of_episodes_plans_each_once_and_every_fault(episodes):
    trials = [trial for planned in plan(episodes, seed=0) for trial in planned]
    assert [trial.number for trial in trials] == list(range(episodes))
    assert {trial.fault for trial in trials} == set(FAULTS)


def test_the_verdict_lists_every_failure():
    steady = dict.fromkeys(ALLOWANCES, 5)
    assert Outcome(samples=[steady] * 40, sent=SENT, got=[*CLICK, *KEY, *WORD]).failures() == []
    growing = [{**steady, ("guardian", "descriptors"): 5 + n // 30, ("Chromium", "MiB"): n} for n in range(40)]
    outcome = Outcome(seconds=60, video_s=30, samples=growing, sent=[[KEY]], notches_sent=3, problems=["it logged"])
    assert outcome.failures() == [
        "it logged",
        "guardian grew from 5.0 to 6.0 descriptors",
        "the page never got ['key Home'] of client 0",
        "the page got 0 of 3 notches",
        "the recording has 30 of 60 s",
    ]


@pytest.mark.slow
def test_a_short_soak_loses_no_input_and_leaks_no_descriptor_or_process():
    argv = [sys.executable, "-m", "bench.soak", "--calls", "800"]
    soak = subprocess.run(argv, cwd=CHECKOUT, capture_output=True, text=True)
    assert soak.stdout.startswith("800 calls"), soak.stderr
    assert re.search(r"^characters +([1-9]\d+) +\1$", soak.stdout, re.MULTILINE)
    failures = re.findall(r"^FAILED: (.*)", soak.stdout, re.MULTILINE)
    assert soak.returncode == (1 if failures else 0)
    # So short a run is all warm-up for the server's kept frames and its pools.
    assert [failure for failure in failures if not re.fullmatch("server grew .* (MiB|threads)", failure)] == []
