"""Finding our descendants, and signalling them without ever hitting an unrelated process."""

# ruff: noqa: PTH115, PTH123, PTH208  (pathlib would bring `re` and more into the guardian)

import os
import signal
from collections.abc import Callable, Collection

from . import kernel

RESCANS = (
    4  # Catches a process that forks and exits under the scan, and still ends on a machine that forks all the time.
)
_NO_INODE = 1  # What the kernel lists when it has no memory for one.


class ScannedProcess:
    """One process at one moment. Its pid and its start time together are never reused."""

    def __init__(self, pid: int, parent: int, session: int, started: int = 0, running: bool = True) -> None:
        self.pid, self.parent, self.session, self.running = pid, parent, session, running
        self.identity = (pid, started)


def with_descendants(
    processes: Collection[ScannedProcess], is_root: Callable[[ScannedProcess], bool]
) -> list[ScannedProcess]:
    """The processes that `is_root` picks, and all below them, parents first."""
    children: dict[int, list[ScannedProcess]] = {}
    found = []
    for process in processes:
        if is_root(process):
            found.append(process)
        else:
            children.setdefault(process.parent, []).append(process)
    for process in found:
        found += children.pop(process.pid, ())
    return found


class ProcScanner:
    """Finds descendants in Linux's /proc. We adopt orphans, so each is below us there, whatever its session."""

    def __init__(self) -> None:
        self._outsiders: dict[int, int] = {}
        """The inode in /proc, by pid, of processes that aren't below us and so never will be. They aren't read again.

        A later process with the same pid has another inode.
        """

    def descendants(self, sessions: Collection[int]) -> list[ScannedProcess]:
        table: dict[int, ScannedProcess | None] = {}
        first = listed = _inodes()
        for _ in range(RESCANS):
            if not (new := [pid for pid in listed if pid not in table and self._outsiders.get(pid) != listed[pid]]):
                break
            table.update((pid, _read(pid)) for pid in new)
            listed = _inodes()
        # These have lived through the whole scan, so a parent of that pid was this very process.
        self._note_outsiders(dict(first.items() & listed.items()), table)
        for pid, process in table.items():
            if process and not table.get(process.parent) and process.parent not in self._outsiders:
                table[pid] = _read(pid)  # Its parent died under the scan.
        us = os.getpid()
        return with_descendants([p for p in table.values() if p], lambda process: process.parent == us)

    def _note_outsiders(self, inodes: dict[int, int], table: dict[int, ScannedProcess | None]) -> None:
        known = self._outsiders = dict(self._outsiders.items() & inodes.items())
        others = [process for pid in inodes if (process := table.get(pid)) and pid != os.getpid()]
        for process in with_descendants(others, lambda process: process.parent == 0 or process.parent in known):
            if inodes[process.pid] != _NO_INODE:
                known[process.pid] = inodes[process.pid]

    def with_members(self, sessions: Collection[int]) -> set[int]:
        """Which of these sessions, whose leaders we have reaped, still have members."""
        pids = _pids()
        found = set()
        for pid in pids:
            try:
                found.add(os.getsid(pid))
            except OSError:
                continue
        return found.intersection(sessions).difference(pids)  # A live leader means that the number was reused.

    def send(self, process: ScannedProcess, number: int) -> None:
        pidfd = kernel.open_pidfd(process.pid)
        try:
            now = _read(process.pid)  # After the pidfd is open, so a match proves whose it is.
            if now is None or now.identity != process.identity:
                raise ProcessLookupError
            if pidfd is None:
                os.kill(process.pid, number)
            else:
                signal.pidfd_send_signal(pidfd, number)
        finally:
            if pidfd is not None:
                os.close(pidfd)


class GroupScanner:
    """The fallback without /proc. Each child's process group counts as one process, and what leaves it is lost."""

    def descendants(self, sessions: Collection[int]) -> list[ScannedProcess]:
        return [ScannedProcess(group, os.getpid(), group) for group in self.with_members(sessions)]

    def with_members(self, sessions: Collection[int]) -> set[int]:
        found = set()
        for group in sessions:
            try:
                os.killpg(group, 0)
            except OSError:
                continue
            found.add(group)
        return found

    def send(self, process: ScannedProcess, number: int) -> None:
        os.killpg(process.pid, number)


Scanner = ProcScanner | GroupScanner


def best_scanner() -> Scanner:
    return ProcScanner() if kernel.adopt_orphans() and _proc_is_ours() else GroupScanner()


def _proc_is_ours() -> bool:
    """False without /proc, and where it shows another pid namespace."""
    try:
        return os.readlink("/proc/self") == str(os.getpid())
    except OSError:
        return False


def _pids() -> list[int]:
    return [int(name) for name in os.listdir("/proc") if name.isdigit()]


def _inodes() -> dict[int, int]:
    return {int(entry.name): entry.inode() for entry in os.scandir("/proc") if entry.name.isdigit()}


def _read(pid: int) -> ScannedProcess | None:
    try:
        with open(f"/proc/{pid}/stat", "rb", buffering=0) as file:
            fields = file.read(4096).rpartition(b")")[2].split()  # The name before ")" may hold anything.
    except OSError:
        return None
    if not fields:
        return None
    state, parent, session, threads, started = fields[0], *(int(fields[index]) for index in (1, 3, 17, 19))
    # A process whose main thread has ended shows as a zombie while its other threads run.
    return ScannedProcess(pid, parent, session, started, running=state not in b"ZX" or threads > 1)
