"""Quotas on a session's memory, threads and new files. A program that passes one is killed.

An ordinary user is seldom given a cgroup, and resource limits count by process or by user. So a thread measures the
session ten times a second, and a program can pass a quota by what it takes in that time.
"""

import asyncio
import logging
import os
import stat
import threading
import time
from collections import Counter
from collections.abc import AsyncIterator, Callable, Collection, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from deskspec.process.procfs import Process, ProcessTree
from deskspec.process.session import Session

logger = logging.getLogger(__name__)

MIB = 1 << 20
_INTERVAL_S = 0.1
_FREEING_S = 0.5
_SAMPLE_S = 0.05  # For which a full disk's writers are compared.
_LEAST_WRITE = MIB // 4  # In one sample. A program that only saves its settings or its log writes less.
_LEAST_FILE = 4096  # An empty file takes room too.
_WALK_SHARE = 0.2  # Of the time, at most, goes to adding up files.


@dataclass(frozen=True, kw_only=True)
class Quotas:
    memory_mib: int
    files_mib: int
    threads: int


@asynccontextmanager
async def enforced(
    quotas: Quotas, session: Session, spared: Callable[[], Collection[int]], on_kill: Callable[[str], None]
) -> AsyncIterator["Enforcer | None"]:
    """`spared` gives the ids of processes that count but are never killed. `on_kill` is told why, on the event loop."""
    if not ProcessTree.is_available():
        yield None
        return
    loop = asyncio.get_running_loop()
    enforcer = Enforcer(quotas, session, spared, lambda message: loop.call_soon_threadsafe(on_kill, message))
    thread = threading.Thread(target=enforcer.run, name="deskspec-quotas", daemon=True)
    thread.start()
    try:
        yield enforcer
    finally:
        enforcer.stopping.set()
        await asyncio.to_thread(thread.join)


class Enforcer:
    """Measures one session, on a thread of its own."""

    def __init__(
        self, quotas: Quotas, session: Session, spared: Callable[[], Collection[int]], on_kill: Callable[[str], object]
    ) -> None:
        self.stopping = threading.Event()
        self._quotas, self._session, self._spared, self._on_kill = quotas, session, spared, on_kill
        self._tree = ProcessTree(session.guardian.pid)
        self._usage: dict[Process, tuple[int, Mapping[bytes, int]]] = {}
        enclosure = session.enclosure
        self._in_memory = [enclosure.reach(folder) for folder in enclosure.scratch] if enclosure else []
        self.count_files_from_now()

    def count_files_from_now(self) -> None:
        """What the home has now is not new."""
        self._files = _NewFiles([self._session.home, self._session.runtime_dir], self.stopping)

    def run(self) -> None:
        while not self.stopping.wait(_INTERVAL_S):
            try:
                self._check()
            except Exception:
                logger.exception("the quotas couldn't be checked")

    def _check(self) -> None:
        last, quotas = self._usage, self._quotas
        clocks = {process: cpu_ns for process in self._tree.processes() if (cpu_ns := process.cpu_ns())}
        self._usage = {
            process: last[process]
            if process in last and last[process][0] == cpu_ns
            else (cpu_ns, process.numbers("status"))
            for process, cpu_ns in clocks.items()
        }
        if self._usage == last:  # Nothing has run.
            return
        self._check_threads()
        self._check_memory({p: cpu_ns - last.get(p, (0,))[0] for p, cpu_ns in clocks.items()})
        if self._files.exceed(quotas.files_mib * MIB, clocks):
            self._stop_writer(self._files.folders, f"{quotas.files_mib:,} MiB of new files")
        if _used(self._in_memory) > quotas.memory_mib * MIB // 2:
            self._stop_writer(self._in_memory, f"{quotas.memory_mib // 2:,} MiB in /tmp and /dev/shm")

    def _check_threads(self) -> None:
        threads = {process: status.get(b"Threads", 0) for process, (_, status) in self._usage.items()}
        if sum(threads.values()) > self._quotas.threads:
            groups = {process: process.group() for process in self._killable()}
            sizes: Counter[int] = Counter()
            for process, group in groups.items():
                sizes[group] += threads[process]
            if largest := [process for process, group in groups.items() if group == sizes.most_common(1)[0][0]]:
                self._kill(largest[0], f"{self._quotas.threads:,} threads", with_group=True)

    def _check_memory(self, ran_ns: Mapping[Process, int]) -> None:
        """`ran_ns` is each process's processor time since the last check."""
        limit_kib = self._quotas.memory_mib * 1024
        rough = {p: _sum(status, b"RssAnon", b"RssShmem", b"VmSwap") for p, (_, status) in self._usage.items()}
        if sum(rough.values()) <= limit_kib:
            return
        # That counts a shared page for each process that has it. Fair shares are slower to read.
        fair = {p: _sum(p.numbers("smaps_rollup"), b"Pss_Anon", b"Pss_Shmem", b"SwapPss") or rough[p] for p in rough}
        excess = sum(fair.values()) - limit_kib
        killable, quota = self._killable(), f"{self._quotas.memory_mib:,} MiB of memory"
        if excess > 0 and killable and max(fair, key=fair.__getitem__) not in killable:
            # The X server holds it for a client, most likely the newest that has just run, and frees it when that ends.
            self._kill(max(killable, key=lambda process: (ran_ns[process] > 0, process.pid)), quota)
            self.stopping.wait(_FREEING_S)
            return
        for process in sorted(killable, key=fair.__getitem__, reverse=True):
            if excess <= 0:
                return
            self._kill(process, quota)
            excess -= fair[process]

    def _stop_writer(self, folders: Sequence[Path], quota: str) -> None:
        """Kill whoever goes on filling the folders. A shell counts what its finished commands wrote."""

        def sample() -> dict[Process, tuple[int, int, int]]:
            written = {process: process.numbers("io") for process in self._killable()}
            return {p: (io.get(b"write_bytes", 0), io.get(b"wchar", 0), p.cpu_ns()) for p, io in written.items()}

        used, before = _used(folders), sample()
        self.stopping.wait(_SAMPLE_S)
        if _used(folders) - used < _LEAST_WRITE:
            return
        after = sample()
        rates = {p: [new - old for new, old in zip(after[p], before[p], strict=True)] for p in after.keys() & before}
        # Space can be taken without a write, and then only the processor time tells by whom.
        ranks = {p: (disk // _LEAST_WRITE, anywhere // _LEAST_WRITE, cpu) for p, (disk, anywhere, cpu) in rates.items()}
        if (writer := max(ranks, key=ranks.__getitem__, default=None)) and (
            any(ranks[writer][:2]) or (folders is self._files.folders and self._files.have_grown(self._usage))
        ):
            self._kill(writer, quota)

    def _killable(self) -> list[Process]:
        enclosure = self._session.enclosure
        init = next((process for process in self._usage if enclosure and process.pid == enclosure.init), None)
        spared = {*self._spared(), *(process.pid for process in (init.lineage() if init else ()))}
        return [process for process in self._usage if process.pid not in spared]

    def _kill(self, process: Process, quota: str, *, with_group: bool = False) -> None:
        name = process.name()
        if process.kill(with_group=with_group):
            self._on_kill(f"{name} was killed, since the desktop passed its quota of {quota}")


class _NewFiles:
    """The room that files made or changed from now on take. They are added up only if the disk has filled enough."""

    def __init__(self, folders: Sequence[Path], stopping: threading.Event) -> None:
        self.folders, self._stopping = folders, stopping
        self._since_ns = time.time_ns()
        self._used = _used(folders)
        self._counted = self._growth = 0
        self._next_walk = 0.0

    def exceed(self, limit: int, processes: Collection[Process]) -> bool:
        last, self._used = self._used, _used(self.folders)
        self._growth += max(self._used - last, 0)  # Others share the disk, so this is only an upper bound.
        if self._used < last and self._counted > limit:
            self._growth += 1
        if self._growth and self._counted + self._growth > limit and time.monotonic() >= self._next_walk:
            self._count(processes)
        return self._counted > limit

    def have_grown(self, processes: Collection[Process]) -> bool:
        last = self._counted
        self._count(processes)
        return self._counted - last >= _LEAST_WRITE

    def _count(self, processes: Collection[Process]) -> None:
        began, sizes = time.monotonic(), {}
        devices = set()
        for top in self.folders:
            for _, folders, files, folder in os.fwalk(top):
                if self._stopping.is_set():
                    return
                for name in (".", *folders, *files):
                    with suppress(OSError):
                        status = os.stat(name, dir_fd=folder, follow_symlinks=False)
                        devices.add(status.st_dev)
                        if status.st_ctime_ns >= self._since_ns:
                            sizes[status.st_dev, status.st_ino] = max(status.st_blocks * 512, _LEAST_FILE)
        for status in (status for process in processes for status in process.open_files()):
            if stat.S_ISREG(status.st_mode) and not status.st_nlink and status.st_dev in devices:  # Deleted, but open.
                sizes[status.st_dev, status.st_ino] = status.st_blocks * 512
        self._counted, self._growth = sum(sizes.values()), 0
        self._next_walk = began + (time.monotonic() - began) / _WALK_SHARE


def _sum(numbers: Mapping[bytes, int], *names: bytes) -> int:
    return sum(numbers.get(name, 0) for name in names)


def _used(folders: Sequence[Path]) -> int:
    """The bytes in use on the file systems that hold these folders."""
    used = {}
    for folder in folders:
        with suppress(OSError):
            disk = os.statvfs(folder)
            inodes = (disk.f_files - disk.f_ffree) * _LEAST_FILE
            used[folder.stat().st_dev] = (disk.f_blocks - disk.f_bfree) * disk.f_frsize + inodes
    return sum(used.values())
