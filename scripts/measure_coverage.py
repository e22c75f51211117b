"""Starts coverage.py in each Python process of the venv that `scripts/coverage` makes."""

import subprocess
import sys
from pathlib import Path
from typing import Any

import coverage

_ROOT = Path(__file__).resolve().parents[1]


def start() -> None:
    if coverage.Coverage.current():  # Python may read a .pth file twice.
        return
    measuring = coverage.Coverage(
        config_file=_ROOT / "pyproject.toml",
        data_file=_ROOT / ".cache/coverage/data/.coverage",
        include=[f"{_ROOT}/runtime/*", f"{_ROOT}/codegen/*"],
        auto_data=True,
    )
    measuring.start()
    subprocess.Popen.__init__ = _start_process


def _start_process(self: subprocess.Popen, args: Any, *rest: Any, **options: Any) -> None:
    """The guardian runs with `-I -S`, which skips .pth files, so its `-c` program gets a prefix that calls `start`."""
    if isinstance(args, list) and args[:4] == [sys.executable, "-I", "-S", "-c"]:
        folder = str(Path(__file__).parent)
        prefix = f"import sys; sys.path.append({folder!r}); import {__name__}; {__name__}.start(); "
        args = [*args[:4], prefix + args[4], *args[5:]]
    _popen_init(self, args, *rest, **options)


_popen_init = subprocess.Popen.__init__
