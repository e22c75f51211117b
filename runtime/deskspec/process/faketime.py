"""Setting the clock of a session's programs, with libfaketime."""

import math
import re
import time
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from datetime import datetime
from pathlib import Path

from deskspec.contract import UsageError
from deskspec.process.file_times import COMPILER, STARTED_VARIABLE, build_library
from deskspec.process.libraries import PREFIXES, find_shared_library
from deskspec.process.session import Session

PACKAGE = "libfaketime"
_LIBRARY = "faketime/libfaketime.so.1"
_SHARED = "FAKETIME_SHARED"
_SHARED_NAMES = re.compile(r"/(faketime_sem_\d+) /(faketime_shm_\d+)")
_TIMEOUT_S = 30
_TOLERANCE_S = 2
_OPTIONS = {
    # Timers and timeouts keep their real length.
    "FAKETIME_DONT_FAKE_MONOTONIC": "1",
    "FAKETIME_FORCE_MONOTONIC_FIX": "0",
    # The offset never changes in a program's life, and reading it again isn't safe among threads.
    "FAKETIME_CACHE_DURATION": "1000000000",
    # Files' times are left to file_times.c.
    "NO_FAKE_STAT": "1",
    "FAKE_UTIME": "0",
}


def find_library(prefixes: Sequence[Path] = PREFIXES) -> Path | None:
    return find_shared_library(_LIBRARY, prefixes)


class FakedTime:
    """Gives the programs of a session its clock. `file_library` is the content of the one from `file_times`."""

    def __init__(self, session: Session, start: datetime, library: Path, file_library: bytes | None) -> None:
        self._session, self._start = session, start
        self._library, self._file_library = library, file_library

    async def restart(self, *, rewind: bool) -> None:
        """Call this before each boot, while no program runs. All of a boot's programs get one offset."""
        session, clock = self._session, self._session.clock
        self.remove_shared_memory()
        if rewind:
            # In whole seconds, since the library reads a fraction by the program's locale. It is never early.
            clock.offset_s = math.ceil(self._start.timestamp() - time.time())
        # Without a sandbox, the last boot's copy went with the runtime folder's other files.
        ours = [session.write_protected_file("file_times.so", self._file_library)] if self._file_library else []
        session.env |= {"LD_PRELOAD": ":".join(map(str, [*ours, self._library])), "FAKETIME": f"{clock.offset_s:+.0f}"}
        # A program that inherits no shared memory makes its own, and leaves it behind if it is killed. So one is made
        # here for all: after an exec, nothing removes it.
        before, script = clock.now(), f'echo "${_SHARED}"; exec date +%s'
        done = await session.run(["sh", "-c", script], timeout_s=_TIMEOUT_S, output_limit=1024)
        shared, _, shown = done.stdout.decode(errors="replace").rstrip().rpartition("\n")
        if _SHARED_NAMES.fullmatch(shared):
            session.env[_SHARED] = shared
        if ours and b"cannot be preloaded" in done.stderr:
            raise UsageError(f"the clock can't load {ours[0]}: set TMPDIR to a plain path that isn't mounted noexec")
        if not (shown.isdecimal() and before - _TOLERANCE_S <= int(shown) <= clock.now() + _TOLERANCE_S):
            reason = " ".join(done.stderr.decode(errors="replace").split()) or "`date` shows another time"
            raise UsageError(f"libfaketime doesn't set the clock here ({reason}): install {PACKAGE} again")

    def remove_shared_memory(self) -> None:
        sandbox, names = self._session.sandbox, _SHARED_NAMES.fullmatch(self._session.env.pop(_SHARED, ""))
        if names and not (sandbox and sandbox.init):  # Such a sandbox has its own, which a reset empties.
            for name in (f"sem.{names[1]}", names[2]):
                with suppress(OSError):
                    Path("/dev/shm", name).unlink()


@asynccontextmanager
async def faked_time(session: Session, start: datetime) -> AsyncIterator[FakedTime]:
    """In this block, programs that the session starts see a clock that began at `start`."""
    if not (library := find_library()):
        raise UsageError(f"the clock needs libfaketime, on Linux: run `sudo apt-get install {PACKAGE} {COMPILER}`")
    faked = FakedTime(session, start, library, await build_library(session))
    # A file's stamp comes from a coarser clock, which may be a moment behind.
    session.env |= {**_OPTIONS, STARTED_VARIABLE: str(int(time.time()) - _TOLERANCE_S)}
    try:
        await faked.restart(rewind=True)
        yield faked
    finally:
        faked.remove_shared_memory()
