"""What a reset takes, up to its first picture: lone and through Gymnasium, with and without time to spare."""

import asyncio
import os
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from bench.episodes.site import Pages, serving
from bench.report import BenchError, Options, Report, timing
from deskspec import Task
from deskspec.desktop import Desktop, DesktopClient
from deskspec.gym import DesktopEnv

_RESETS = 10
_FILE_BYTES = 1_000_000
_CHANGE = "echo changed > 0/0; head -c 100000 /dev/urandom > Downloads/new"
_THINKING_S = 4
_LONE, _GYM = "`Desktop`", "Gymnasium"
_WITH_PAGE = "chromium, with a start page"
# The app, the files in the seed, the caller, and the pause before each reset.
_CASES = [
    (None, 1, _LONE, 0),
    (None, 1000, _LONE, 0),
    *(
        (app, 1, caller, pause_s)
        for app in ("chromium", "libreoffice-calc")
        for caller in (_LONE, _GYM)
        for pause_s in (_THINKING_S, 0)
    ),
    (_WITH_PAGE, 1, _LONE, _THINKING_S),
]

Resettable = Iterator[tuple[DesktopClient, Callable[[], object]]]


async def measure(options: Options) -> Report:
    report = Report(
        "A reset and the first screenshot, after one file was changed and one added, in ms: median (p99). Each file has"
        " 1 MB. Gymnasium's also ends an episode, begins one and decodes the picture. A lone desktop's first reset,"
        " which has no spare, isn't counted."
    )
    resets = options.calls or _RESETS
    for app, files, caller, pause_s in _CASES:
        milliseconds = await asyncio.to_thread(_resets, app, files, caller, pause_s, resets)
        report.rows.append(
            {
                "Apps": app or "none",
                "Seed": f"{files * _FILE_BYTES // 10**6} MB",
                "Caller": caller,
                "Pause before": f"{pause_s} s",
                "Resets": str(resets),
                "Time": timing(milliseconds),
            }
        )
    return report


def _resets(app: str | None, files: int, caller: str, pause_s: float, resets: int) -> list[float]:
    milliseconds, content = [], os.urandom(_FILE_BYTES)
    with tempfile.TemporaryDirectory(prefix="deskspec-bench-") as seed, serving(Pages) as port:
        for number in range(files):
            path = Path(seed, str(number // 100), str(number))
            path.parent.mkdir(exist_ok=True)
            path.write_bytes(content)
        settings = {"chromium": {"start_urls": [f"http://127.0.0.1:{port}/light"]}} if app == _WITH_PAGE else {}
        apps = [app.partition(",")[0]] if app else []
        config = Desktop(seed=seed, apps=apps, app_settings=settings, keep_files=False)
        with _lone(config) if caller == _LONE else _gymnasium(config) as (desktop, reset):
            changed = Path(desktop.info.home or "", "0/0")
            for _ in range(resets):
                desktop.computer_exec.run(argv=["sh", "-c", _CHANGE], request_id="change")
                was_changed = changed.read_bytes() != content
                time.sleep(pause_s)
                began = time.perf_counter()
                reset()
                milliseconds.append(1000 * (time.perf_counter() - began))
                if not was_changed or changed.read_bytes() != content:
                    raise BenchError("the reset didn't undo a change to the home")
    return milliseconds


@contextmanager
def _lone(config: Desktop) -> Resettable:
    def reset() -> None:
        desktop.reset()
        desktop.computer.screenshot()

    with config as desktop:
        reset()
        yield desktop, reset


@contextmanager
def _gymnasium(config: Desktop) -> Resettable:
    def reset() -> None:
        if (info := env.reset()[1])["invalid"]:
            raise BenchError(f"the reset failed: {info['cause']}")

    with DesktopEnv(Task(prompt="Wait.", grade=lambda desktop, goal: 0, desktop=config)) as env:
        reset()
        yield env.desktop, reset
