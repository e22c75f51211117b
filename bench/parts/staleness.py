"""How many frames are stale among mixed steps, on an idle machine and on a busy one."""

import asyncio
import random
import subprocess
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial

from bench.reactions import native_app
from bench.reactions.site import MOTIONS, REACTIONS, Site, open_site
from bench.reactions.steps import TOOLKITS, Step, in_toolkit, on_page
from bench.report import Options, Report, Size, timing

_STEPS = 1000
_BUSY_LOOPS = 8
_SHARES = {"desktop": 0.55, "headless": 0.15, **dict.fromkeys(TOOLKITS, 0.1)}
_STEPS_PER_PAGE = 25
_LATE_SHARE, _APART_SHARE = 0.5, 0.25


async def measure(options: Options) -> Report:
    return await asyncio.to_thread(_measure, options.sizes[0], options.calls or _STEPS)


def _measure(size: Size, count: int) -> Report:
    report = Report("Seeded steps with default settings. Times are in ms: median (p99).")
    for loops in (0, _BUSY_LOOPS):
        with open_site() as site, _busy_loops(loops):
            steps = [
                step for subject, share in _SHARES.items() for step in _take(subject, site, size, round(count * share))
            ]
        report.rows.append(
            {
                "Busy loops": str(loops),
                "Steps": str(len(steps)),
                "Stale frames": _counted([name for name, step in steps if step.is_stale]),
                "Not settled": _counted([name for name, step in steps if step.result.settled is False]),
                "Time of a step": timing([step.milliseconds for _, step in steps]),
            }
        )
    return report


def _counted(names: list[str]) -> str:
    return f"{len(names)} (first: {names[0]})" if names else "0"


def _take(subject: str, site: Site, size: Size, count: int) -> Iterator[tuple[str, Step]]:
    """Each step, with words for what it was."""
    choices = random.Random(subject)
    is_native, motions = subject in TOOLKITS, []
    opening = partial(in_toolkit, subject) if is_native else partial(on_page, site)
    with opening(size=size, **({"driver": "browser"} if subject == "headless" else {})) as stepper:
        for number in range(count):
            if not is_native and number % _STEPS_PER_PAGE == 0:
                motions = [choices.choice(MOTIONS)] if number // _STEPS_PER_PAGE % 2 else []
                stepper.load(site, motions)
            is_late, apart = choices.random() < _LATE_SHARE, choices.random() < _APART_SHARE
            reaction = choices.choice(list(native_app.KEYS) if is_native else REACTIONS) if is_late else "at once"
            act = stepper.press if is_late and is_native else stepper.click
            yield ", ".join([subject, reaction, *motions]), act(reaction, apart=apart)


@contextmanager
def _busy_loops(count: int) -> Iterator[None]:
    with ExitStack() as stack:
        for _ in range(count):
            loop = stack.enter_context(subprocess.Popen(["sh", "-c", "while :; do :; done"]))
            stack.callback(loop.kill)
        yield
