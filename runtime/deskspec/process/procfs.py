"""What a tree of processes is doing, read from Linux's /proc. Each read takes some microseconds."""

# ruff: noqa: PTH115, PTH116, PTH208  (pathlib would cost more than the reads)

import ctypes
import os
import platform
import re
import signal
import struct
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import NamedTuple

_SYSTEM_CALLS = {
    "x86_64": {
        7: "poll",
        23: "select",
        35: "nanosleep",
        202: "futex",
        230: "clock_nanosleep",
        232: "epoll_wait",
        270: "pselect",
        271: "ppoll",
        281: "epoll_wait",
        441: "epoll_pwait2",
    },
    "aarch64": {
        22: "epoll_wait",
        72: "pselect",
        73: "ppoll",
        98: "futex",
        101: "nanosleep",
        115: "clock_nanosleep",
        441: "epoll_pwait2",
    },
}.get(platform.machine(), {})
# Which argument has the timeout: as milliseconds, or as the address of seconds and a fraction.
_MILLISECONDS_AT = {"poll": 2, "epoll_wait": 3}
_ADDRESS_AT = {
    "select": 4,
    "pselect": 4,
    "ppoll": 2,
    "epoll_pwait2": 3,
    "futex": 3,
    "nanosleep": 0,
    "clock_nanosleep": 2,
}
_FUTEX_COMMAND, _FUTEX_WAIT_BITSET, _FUTEX_CLOCK_REALTIME = 0x7F, 9, 256
_TIMER_ABSTIME = 1
_GROUP, _STARTED = 2, 19  # Among the fields of stat that follow the name.
_STATE_BYTES = 96  # Of stat: an id, the longest name and the state.
_FEW_IDS = 16  # To ask after more than these costs as much as to list every process.
_NUMBER = re.compile(rb"^(\w+):\s+(\d+)", re.MULTILINE)
_FAMILY = re.compile(rb"^Tgid:\t(\d+)$.*^PPid:\t(\d+)$", re.MULTILINE | re.DOTALL)
_TIME = struct.Struct("qq")


class Timeout(NamedTuple):
    """The timeout of the system call in which a thread waits."""

    seconds: float
    is_sleep: bool
    """Whether it waits for the time alone, unlike an event loop."""


@dataclass(eq=False)
class Process:
    """One process of the tree. The object lasts as long as the process does."""

    pid: int
    parent: "Process | None"
    """As it was when the process was first seen. None for a child of the root."""
    started: bytes = b""
    """Its start time, which tells it from a later process with its id."""
    _threads: list[int] | None = field(default=None, repr=False)

    def cpu_ns(self) -> int:
        """The processor time that it has used, or 0 once it has gone."""
        try:
            return time.clock_gettime_ns(~self.pid << 3 | 2)  # The id that clock_getcpuclockid gives.
        except OSError:
            return 0

    def threads(self) -> list[int]:
        if self._threads is None:
            self._threads = _numbers_in(f"/proc/{self.pid}/task")
        return self._threads

    def is_runnable(self, thread: int) -> bool:
        """Whether it runs, or waits only for a processor or the disk."""
        return _read(f"/proc/{self.pid}/task/{thread}/stat", _STATE_BYTES).rpartition(b") ")[2][:1] in (b"R", b"D")

    def thread_name(self, thread: int) -> bytes:
        return _read(f"/proc/{self.pid}/task/{thread}/comm").strip()

    def timeout(self, thread: int) -> Timeout | None:
        """That of a running thread is 0. Raise `PermissionError` if the kernel hides its system call."""
        fields = _read(f"/proc/{self.pid}/task/{thread}/syscall", hidden_raises=True).split()
        if fields == [b"running"]:
            return Timeout(0, is_sleep=False)
        if len(fields) < 7 or not (call := _SYSTEM_CALLS.get(int(fields[0]))):
            return None
        arguments = [int(argument, 16) for argument in fields[1:7]]
        if call in _MILLISECONDS_AT:
            milliseconds = arguments[_MILLISECONDS_AT[call]] & 0xFFFFFFFF
            return Timeout(milliseconds / 1000, is_sleep=False) if milliseconds < 1 << 31 else None
        address = arguments[_ADDRESS_AT[call]]
        value = _read(f"/proc/{self.pid}/mem", _TIME.size, address) if 0 < address < 1 << 63 else b""
        if len(value) < _TIME.size:
            return None
        whole, fraction = _TIME.unpack(value)
        seconds = whole + fraction / (1e6 if call == "select" else 1e9)
        if call == "clock_nanosleep" and arguments[1] & _TIMER_ABSTIME:
            seconds -= time.time() if arguments[0] == time.CLOCK_REALTIME else time.monotonic()
        elif call == "futex" and arguments[1] & _FUTEX_COMMAND == _FUTEX_WAIT_BITSET:
            seconds -= time.time() if arguments[1] & _FUTEX_CLOCK_REALTIME else time.monotonic()
        return Timeout(seconds, is_sleep=call.endswith("sleep"))

    def waits_in_event_loop(self) -> bool | None:
        """Whether its main thread polls several files, and not one for a reply. None if the kernel hides that."""
        try:
            fields = _read(f"/proc/{self.pid}/syscall", hidden_raises=True).split()
        except PermissionError:
            return None
        if not fields or not _SYSTEM_CALLS:
            return None
        call = _SYSTEM_CALLS.get(int(fields[0]), "") if len(fields) > 2 else ""
        return int(fields[2], 16) > 1 if call in ("poll", "ppoll") else "select" in call or "epoll" in call

    def own_pid(self) -> int:
        """Its id in its own pid namespace."""
        found = re.search(rb"^NSpid:.*\t(\d+)$", _read(f"/proc/{self.pid}/status", 4096), re.MULTILINE)
        return int(found[1]) if found else self.pid

    def name(self) -> str:
        return _read(f"/proc/{self.pid}/comm").decode(errors="replace").strip()

    def group(self) -> int:
        """Its process group, or 0 once it has gone."""
        return int(fields[_GROUP]) if (fields := _stat(self.pid)) else 0

    def numbers(self, file: str) -> dict[bytes, int]:
        """The named numbers of one of its files, such as `status`. Empty once it has gone."""
        return {name: int(value) for name, value in _NUMBER.findall(_read(f"/proc/{self.pid}/{file}", 4096))}

    def open_files(self) -> Iterator[os.stat_result]:
        for number in _numbers_in(f"/proc/{self.pid}/fd"):
            with suppress(OSError):
                yield os.stat(f"/proc/{self.pid}/fd/{number}")

    def kill(self, *, with_group: bool = False) -> bool:
        """False if it has ended already."""
        fields = _stat(self.pid)
        if not fields or fields[_STARTED] != self.started or fields[0] == b"Z":
            return False
        with suppress(ProcessLookupError, PermissionError):
            os.kill(-int(fields[_GROUP]) if with_group else self.pid, signal.SIGKILL)
            return True
        return False

    def lineage(self) -> list["Process"]:
        """Itself, and then its ancestors."""
        lineage = [self]
        while parent := lineage[-1].parent:
            lineage.append(parent)
        return lineage


class ProcessTree:
    """The descendants of one process, which must adopt their orphans."""

    def __init__(self, root: int) -> None:
        self._root = root
        self._members: dict[int, Process] = {}
        self._outsiders: set[int] = set()
        self._newest_id = 0

    @staticmethod
    def is_available() -> bool:
        """False without /proc, and where it shows another pid namespace."""
        with suppress(OSError):
            return os.readlink("/proc/self") == str(os.getpid())
        return False

    def processes(self) -> list[Process]:
        """They are listed anew only if one may have started a process or a thread. Some may have ended since."""
        last, self._newest_id = self._newest_id, int(_read("/proc/loadavg").rpartition(b" ")[2] or 0)
        if not (last and self._are_outsiders(range(last + 1, self._newest_id + 1)) and last <= self._newest_id):
            present = set(_numbers_in("/proc"))
            has_wrapped = self._newest_id < last
            reused = present if has_wrapped else {pid for pid in present if last < pid <= self._newest_id}
            self._outsiders &= present - reused
            self._members = {pid: member for pid, member in self._members.items() if pid in present}
            for pid in sorted(present - self._outsiders - self._members.keys()):
                self._classify(pid)
            for member in self._members.values():
                member._threads = None
        return list(self._members.values())

    def _are_outsiders(self, new_ids: range) -> bool:
        """Whether each is sure to be a thread or a child of a process outside the tree, such as another desktop's."""
        if len(new_ids) > _FEW_IDS:
            return False
        for new_id in new_ids:
            if new_id in self._members or not (found := _FAMILY.search(_read(f"/proc/{new_id}/status"))):
                return False
            group, parent = map(int, found.groups())
            if group == new_id and parent != self._root and parent in self._outsiders:
                self._outsiders.add(new_id)
            elif group == new_id or group not in self._outsiders:
                return False
        return True

    def _classify(self, pid: int) -> Process | None:
        if pid in self._members or pid in self._outsiders:
            return self._members.get(pid)
        if not (fields := _stat(pid)):
            return None
        parent_id = int(fields[1])
        parent = self._classify(parent_id) if parent_id not in (0, self._root) else None
        if parent or parent_id == self._root:
            self._members[pid] = Process(pid, parent, fields[_STARTED])
        elif parent_id == 0 or parent_id in self._outsiders:
            self._outsiders.add(pid)
        else:  # Its parent has just died, so it has another by the next listing.
            self._newest_id = 0
        return self._members.get(pid)


def is_stopped(pid: int) -> bool:
    """Whether a signal has suspended it."""
    return _stat(pid)[:1] == [b"T"]


def machine_is_idle() -> bool:
    """Whether the caller is the machine's only runnable thread, which saves asking each of the others."""
    return b" 1/" in _read("/proc/loadavg") and b"\nprocs_blocked 0\n" in _read("/proc/stat", 1 << 16)


def _read(path: str, size: int = 512, offset: int = 0, *, hidden_raises: bool = False) -> bytes:
    """Empty if the process has gone."""
    try:
        try:
            return _read_once(path, size, offset)
        except PermissionError:
            if os.geteuid() != 0:
                raise
            with _as_owner_of(path):
                return _read_once(path, size, offset)
    except OSError as error:
        if hidden_raises and isinstance(error, PermissionError):
            raise
        return b""


def _read_once(path: str, size: int, offset: int) -> bytes:
    file = os.open(path, os.O_RDONLY)
    try:
        return os.pread(file, size, offset)
    finally:
        os.close(file)


@contextmanager
def _as_owner_of(path: str) -> Iterator[None]:
    """In Docker, root may not inspect another user's process, but this one thread may pass for that user."""
    owner, libc = os.stat(path), ctypes.CDLL(None)
    group, user = libc.setfsgid(owner.st_gid), libc.setfsuid(owner.st_uid)
    try:
        yield
    finally:
        libc.setfsuid(user)
        libc.setfsgid(group)


def _stat(pid: int) -> list[bytes]:
    """The fields after the name, which may hold anything."""
    return _read(f"/proc/{pid}/stat").rpartition(b") ")[2].split()


def _numbers_in(folder: str) -> list[int]:
    try:
        return [int(name) for name in os.listdir(folder) if name.isdigit()]
    except OSError:
        return []
