"""What the caller and its pool hold while they run, and what they have left once it is closed."""

import os
from collections import defaultdict
from contextlib import suppress
from pathlib import Path

import psutil

from bench.soak.episodes.faults import descendants, is_browser, is_guardian
from bench.soak.usage import Gauge

_SERVERS = f"deskspec-{os.getuid()}"  # Where running servers are listed. It stays, but empty.

ALLOWANCES: dict[Gauge, float | None] = {
    ("caller", "MiB"): 16,
    ("caller", "descriptors"): 2,
    ("caller", "threads"): 2,
    ("workers", "MiB"): 32,  # Two raw frames for each desktop, which the allocator keeps or returns by chance.
    ("workers", "descriptors"): 4,
    ("workers", "threads"): 8,  # A thread pool adds one when more calls overlap than ever before.
    ("guardians", "MiB"): 4,
    ("guardians", "descriptors"): 0,
    ("guardians", "threads"): 0,
    ("Chromium", "MiB"): None,
    ("Chromium", "processes"): 4,  # It starts helpers on a schedule of its own.
    ("the rest", "MiB"): 32,
    ("the rest", "processes"): 0,
    ("temporary", "files"): 0,
    ("shared", "segments"): 0,
}


class Watch:
    """Samples the pool's use of the machine. `temporary` is the only temporary folder that the pool knows of."""

    def __init__(self, temporary: Path) -> None:
        self._temporary = temporary
        self._processes: set[psutil.Process] = set()
        self._earlier_segments = _shared_memory()

    def note_processes(self) -> None:
        """Before a kill, after which orphans are no longer descendants."""
        self._processes = {*filter(_is_alive, self._processes), *descendants(lambda _: True)}

    def sample(self) -> dict[Gauge, float]:
        self.note_processes()
        usage = defaultdict[Gauge, float](float)
        for process in (psutil.Process(), *self._processes):
            with suppress(psutil.NoSuchProcess):
                owner, memory = _owner(process), process.memory_info()
                usage[owner, "processes"] += 1
                usage[owner, "MiB"] += (memory.rss - memory.shared) / 2**20
                usage[owner, "threads"] += process.num_threads()
                if (owner, "descriptors") in ALLOWANCES:
                    usage[owner, "descriptors"] += process.num_fds()
        usage["temporary", "files"] = len([*self._temporary.glob("*"), *self._temporary.glob("deskspec-pool-*/*")])
        usage["shared", "segments"] = len(_shared_memory() - self._earlier_segments)
        return {gauge: usage[gauge] for gauge in ALLOWANCES}

    def leftovers(self) -> list[str]:
        self.note_processes()
        left = {
            "processes": [str(process) for process in self._processes],
            "files": [str(path) for path in self._temporary.rglob("*") if path != self._temporary / _SERVERS],
            "shared memory": sorted(_shared_memory() - self._earlier_segments),
        }
        return [f"left behind, {kind}: {names[:5]}" for kind, names in left.items() if names]


def _owner(process: psutil.Process) -> str:
    if process == psutil.Process():
        return "caller"
    if is_guardian(process):
        return "guardians"
    if process.ppid() == psutil.Process().pid:
        return "workers"
    return "Chromium" if is_browser(process) else "the rest"


def _is_alive(process: psutil.Process) -> bool:
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


def _shared_memory() -> set[str]:
    """The machine's, since a segment that has outlived its maker names no owner."""
    segments = Path("/proc/sysvipc/shm").read_text().splitlines()[1:]
    return {*(f"System V {line.split()[1]}" for line in segments), *map(str, Path("/dev/shm").iterdir())}
