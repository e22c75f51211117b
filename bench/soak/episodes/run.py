"""Playing the episodes in rounds, with a sample after each, and the verdict."""

import asyncio
import logging
import os
import random
import shutil
import tempfile
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import AsyncExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from unittest.mock import patch

from bench.episodes.players import AT_ONCE, several_at_once
from bench.episodes.site import Pages, serving
from bench.soak.episodes.faults import FAULTS, NONE, WORKER
from bench.soak.episodes.leftovers import ALLOWANCES, Watch
from bench.soak.episodes.trial import Trial
from bench.soak.outcome import growth, trend_table
from bench.soak.usage import Gauge
from deskspec import Desktop, Pool, Sandbox
from deskspec.generated.episode_format import Summary

FEWEST_EPISODES = 4 * AT_ONCE  # A round for each quarter of the run.
_ROUNDS = 40
_FAULTY_SHARE, _VIDEO_SHARE = 0.1, 0.25
_WORKERS = 2
_SHOWN_PROBLEMS = 20


@dataclass
class EpisodesOutcome:
    """The samples, the endings and the problems of one soak."""

    seconds: float = 0
    samples: list[dict[Gauge, float]] = field(default_factory=list)
    endings: Counter[tuple[str, str]] = field(default_factory=Counter)
    """By fault and ending."""
    problems: list[str] = field(default_factory=list)

    def failures(self) -> list[str]:
        more = len(self.problems) - _SHOWN_PROBLEMS
        rest = [f"and {more} more"] if more > 0 else []
        return [*growth(self.samples, ALLOWANCES), *self.problems[:_SHOWN_PROBLEMS], *rest]

    def table(self) -> str:
        endings = (f"{fault:<22}{ending:<26}{count:>6}" for (fault, ending), count in sorted(self.endings.items()))
        heading = f"{self.endings.total():,} episodes in {self.seconds:.0f} s"
        return "\n".join([heading, "", *trend_table(self.samples, ALLOWANCES), "", *endings])


def plan(episodes: int, seed: int) -> list[list[Trial]]:
    """The rounds. Every fault comes at least once.

    A new worker would hide its forerunner's growth, so workers are killed only in the first quarter, the warm-up.
    The other faults come after it, where no worker's death hides them.
    """
    rng, rounds = random.Random(seed), min(_ROUNDS, episodes // AT_ONCE)
    trials = [Trial(number, NONE, rng.randint(1, 4), rng.random() < _VIDEO_SHARE) for number in range(episodes)]
    planned = [trials[episodes * index // rounds : episodes * (index + 1) // rounds] for index in range(rounds)]
    for warm_up in planned[: rounds // 4]:
        rng.choice(warm_up).fault = WORKER
    others = [name for name in FAULTS if name not in (NONE, WORKER)]
    spared = [trial for later in planned[rounds // 4 :] for trial in later]
    for index, trial in enumerate(rng.sample(spared, max(len(others), round(_FAULTY_SHARE * episodes)))):
        trial.fault = others[index % len(others)]
    return planned


async def soak_episodes(episodes: int, seed: int) -> EpisodesOutcome:
    outcome, began = EpisodesOutcome(), time.monotonic()
    logging.getLogger("deskspec.fleet").setLevel(logging.CRITICAL)  # It would report each injected fault.
    with tempfile.TemporaryDirectory() as state, _own_temporary_folder() as temporary, serving(Pages) as port:
        watch = Watch(temporary)
        desktop = Desktop(apps=["chromium"], sandbox=Sandbox(ports=[port]), state=state)
        async with Pool(desktop, size=AT_ONCE, processes=_WORKERS) as pool:

            async def play(trial: Trial) -> None:
                if FAULTS[trial.fault].is_victim:
                    watch.note_processes()
                await trial.play(pool, f"http://127.0.0.1:{port}/light")

            for trials in plan(episodes, seed):
                await several_at_once(play, trials)
                async with AsyncExitStack() as leases:
                    # Once every desktop is lent and has settled, no reset is under way.
                    for held in [await leases.enter_async_context(pool.lease()) for _ in range(AT_ONCE)]:
                        await held.computer.screenshot()
                    outcome.samples.append(watch.sample())
                    await asyncio.to_thread(_account, trials, Path(state, "episodes"), outcome)
        outcome.problems += watch.leftovers()
    outcome.seconds = time.monotonic() - began
    return outcome


def _account(trials: Sequence[Trial], folder: Path, outcome: EpisodesOutcome) -> None:
    """Judges a round by its stored episodes, and removes them."""
    stored = {}
    for episode in folder.iterdir():
        stored[episode.name] = Summary.model_validate_json((episode / "summary.json").read_bytes())
        shutil.rmtree(episode)
    killed = {trial.worker for trial in trials if trial.fault == WORKER}
    for trial in trials:
        lost_worker = bool(killed) and trial.worker in {*killed, None}
        outcome.endings[
            trial.fault, trial.judge(stored.pop(trial.episode_id or "", None), lost_worker=lost_worker)
        ] += 1
        outcome.problems += [f"episode {trial.number} (fault: {trial.fault}): {each}" for each in trial.problems]
    # A worker may have died before a rollout learnt its episode's id.
    outcome.problems += [f"{name} is no rollout's episode" for name, each in stored.items() if each.valid or not killed]


@contextmanager
def _own_temporary_folder() -> Iterator[Path]:
    with (
        tempfile.TemporaryDirectory() as folder,
        patch.dict(os.environ, TMPDIR=folder),
        patch.object(tempfile, "tempdir", folder),
    ):
        Path(folder).chmod(0o1777)  # As /tmp is, for the session's user.
        yield Path(folder)
