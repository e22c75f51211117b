"""Quotas on a session's memory, threads and new files. A program that passes one is killed.

An ordinary user is seldom given a cgroup, and resource limits count by process or by user. So a thread measures the
session ten times a second, and a program can pass a quota by what it takes in that time.
"""

import asyncio
import logging
import os
import resource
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
_LEAST_FILE = 4096  # An empty file takes space too.
_WRITTEN = (b"write_bytes", b"wchar")
_SHELLS = ("bash", "dash", "sh", "zsh")
_WALK_SHARE = 0.2  # Of the time, at most, goes to adding up files.


@dataclass(frozen=True, kw_only=True)
class Quotas:
    """The most that a session's programs may use together."""

    memory_mib: int
    files_mib: int
    threads: int


@asynccontextmanager
async def enforced(
    quotas: Quotas, session: Session, spared: Callable[[], Collection[int]], on_breach: Callable[[str], None]
) -> AsyncIterator["QuotaEnforcer | None"]:
    """`spared` gives the ids of processes that count but are never killed. `on_breach` runs on the event loop."""
    if not ProcessTree.is_available():
        yield None
        return
    loop = asyncio.get_running_loop()
    enforcer = QuotaEnforcer(quotas, session, spared, lambda message: loop.call_soon_threadsafe(on_breach, message))
    thread = threading.Thread(target=enforcer.run, name="deskspec-quotas", daemon=True)
    thread.start()
    try:
        yield enforcer
    finally:
        enforcer.stopping.set()
        await asyncio.to_thread(thread.join)


class QuotaEnforcer:
    """Measures one session on a thread of its own, and kills the programs that pass its quotas."""

    def __init__(
        self,
        quotas: Quotas,
        session: Session,
        spared: Callable[[], Collection[int]],
        on_breach: Callable[[str], object],
    ) -> None:
        self.stopping = threading.Event()
        self._quotas, self._session, self._spared, self._on_breach = quotas, session, spared, on_breach
        self._tree = ProcessTree(session.guardian.pid)
        self._usage: dict[Process, tuple[int, Mapping[bytes, int]]] = {}
        sandbox = session.sandbox
        self._in_memory = [sandbox.reach(folder) for folder in sandbox.scratch] if sandbox else []
        self._limited: set[int] = set()
        self._limiting = threading.Lock()
        self._files = _NewFiles([session.home, session.runtime_dir], self.stopping)
        self.last_report: str | None = None

    def count_files_from_now(self) -> None:
        """What the home has now is not new."""
        self._files = _NewFiles([self._session.home, self._session.runtime_dir], self.stopping)
        self._limit_commands(is_over=False)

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
        files = self._files
        is_over = files.exceed(quotas.files_mib * MIB, clocks) and files is self._files
        self._limit_commands(is_over)
        if is_over:
            self._stop_writer(files.folders, f"{quotas.files_mib:,} MiB of new files")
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

        def sample() -> dict[Process, dict[bytes, int]]:
            return {process: process.numbers("io") for process in self._killable()}

        used, before = _used(folders), sample()
        self.stopping.wait(_SAMPLE_S)
        if _used(folders) - used < _LEAST_WRITE:
            return
        # A file in memory reaches no disk, so there only the count of all writes tells, with those to pipes.
        ranks = {
            process: [(io.get(name, 0) - before[process].get(name, 0)) // _LEAST_WRITE for name in _WRITTEN]
            for process, io in sample().items()
            if process in before
        }
        if (writer := max(ranks, key=ranks.__getitem__, default=None)) and max(ranks[writer]) > 0:
            self._kill(writer, quota)

    def _limit_commands(self, is_over: bool) -> None:
        """A short command is done before it is measured. So past the quota, new ones can't write a large file."""
        with self._limiting:
            shells = [process.pid for process in self._killable() if is_over and process.name() in _SHELLS]
            wanted = {self._session.guardian.pid, *shells} if is_over else set()
            if is_over and not self._limited:
                quota = f"{self._quotas.files_mib:,} MiB of new files"
                self._report(f"the desktop passed its quota of {quota}, so commands can't write files of over 1 MiB")
            alive = {self._session.guardian.pid, *(process.pid for process in self._usage)}
            usual, most = resource.getrlimit(resource.RLIMIT_FSIZE)
            for pid in (wanted ^ self._limited) & alive:
                with suppress(OSError, ValueError):
                    resource.prlimit(pid, resource.RLIMIT_FSIZE, (MIB if is_over else usual, most))
            self._limited = wanted

    def _killable(self) -> list[Process]:
        sandbox = self._session.sandbox
        init = next((process for process in self._usage if sandbox and process.pid == sandbox.init), None)
        spared = {*self._spared(), *(process.pid for process in (init.lineage() if init else ()))}
        return [process for process in self._usage if process.pid not in spared]

    def _kill(self, process: Process, quota: str, *, with_group: bool = False) -> None:
        name = process.name()
        if process.kill(with_group=with_group):
            self._report(f"{name} was killed, since the desktop passed its quota of {quota}")

    def _report(self, message: str) -> None:
        self.last_report = message
        self._on_breach(message)


class _NewFiles:
    """The disk space taken by files made or changed from now on. It is added up only if the disk has filled enough."""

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
