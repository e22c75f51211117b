"""What a reset takes: without apps, with Chromium, and with a large seed."""

import asyncio
import os
import tempfile
import time
from pathlib import Path

from bench.report import BenchError, Options, Report, timing
from deskspec.desktop import Desktop

_RESETS = 10
_FILE_BYTES = 1_000_000
_CHANGE = "echo changed > 0/0; head -c 100000 /dev/urandom > Downloads/new"
_CASES = [((), 1), (("chromium",), 1), ((), 1000)]  # Apps, and files in the seed.


async def measure(options: Options) -> Report:
    report = Report("`data/reset` after one file was changed and one added, in ms: median (p99). Each file has 1 MB.")
    resets = options.calls or _RESETS
    for apps, files in _CASES:
        milliseconds = await asyncio.to_thread(_resets, apps, files, resets)
        report.rows.append(
            {
                "Apps": ", ".join(apps) or "none",
                "Seed": f"{files * _FILE_BYTES // 10**6} MB",
                "Resets": str(resets),
                "Time": timing(milliseconds),
            }
        )
    return report


def _resets(apps: tuple[str, ...], files: int, resets: int) -> list[float]:
    milliseconds, content = [], os.urandom(_FILE_BYTES)
    with tempfile.TemporaryDirectory(prefix="deskspec-bench-") as seed:
        for number in range(files):
            path = Path(seed, str(number // 100), str(number))
            path.parent.mkdir(exist_ok=True)
            path.write_bytes(content)
        with Desktop(seed=seed, apps=apps, keep_files=False) as desktop:
            changed = Path(desktop.info.home or "", "0/0")
            for _ in range(resets):
                desktop.computer_exec.run(argv=["sh", "-c", _CHANGE], request_id="change")
                was_changed = changed.read_bytes() != content
                began = time.perf_counter()
                desktop.core.data_reset()
                milliseconds.append(1000 * (time.perf_counter() - began))
                if not was_changed or changed.read_bytes() != content:
                    raise BenchError("the reset didn't undo a change to the home")
    return milliseconds
