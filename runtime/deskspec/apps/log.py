"""An app's launch log: JSON lines, appended."""

import asyncio
import logging
import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

from deskspec._util.concurrency import run_blocking
from deskspec._util.files import atomic_write
from deskspec._util.text import signal_name
from deskspec.contract import JsonObject
from deskspec.generated.computer_app import KEPT_LAUNCH_ENTRIES, Cause, LaunchEntry

logger = logging.getLogger(__name__)


class LaunchLog:
    """An app's launches, stops and exits, in a file. A torn line costs only its own entry.

    The file is cut back to `kept` entries when it has twice as many.
    """

    def __init__(
        self, path: Path, kept: int = KEPT_LAUNCH_ENTRIES, on_event: Callable[[JsonObject], None] = lambda _: None
    ) -> None:
        self._path, self._kept, self._on_event = path, kept, on_event
        self._lock = asyncio.Lock()
        self._count = 0
        self._began_at = ""

    def begin_now(self) -> None:
        """Date the entries so far to this moment."""
        self._began_at = _now()

    async def launched(self, pid: int, cause: Cause, files: Sequence[str] = ()) -> None:
        await self._add(LaunchEntry(at=_now(), event="launch", pid=pid, cause=cause, files=list(files) or None))

    async def opened(self, pid: int, files: Sequence[str]) -> None:
        await self._add(LaunchEntry(at=_now(), event="open", pid=pid, files=list(files)))

    async def stopping(self, pid: int) -> None:
        await self._add(LaunchEntry(at=_now(), event="stop", pid=pid))

    async def exited(self, pid: int, returncode: int) -> None:
        code, name = (returncode, None) if returncode >= 0 else (None, signal_name(-returncode))
        await self._add(LaunchEntry(at=_now(), event="exit", pid=pid, code=code, signal=name))

    async def entries(self) -> list[LaunchEntry]:
        async with self._lock:
            entries = await run_blocking(self._read)
        return [
            each.model_copy(update={"at": self._began_at}) if each.at < self._began_at else each for each in entries
        ]

    async def _add(self, entry: LaunchEntry) -> None:
        self._on_event({"type": "app", **entry.model_dump(exclude={"at"}, exclude_none=True)})
        async with self._lock:
            try:
                await run_blocking(self._append, entry)
            except OSError as error:  # A full disk must not keep a program from being stopped.
                logger.warning("the launch log %s can't be written: %s", self._path, error.strerror)

    def _append(self, entry: LaunchEntry) -> None:
        with self._path.open("a+b") as log:
            size = log.tell()
            is_torn = size > 0 and os.pread(log.fileno(), 1, size - 1) != b"\n"
            log.write(b"\n" * is_torn + _line(entry))
        self._count += 1
        if self._count >= 2 * self._kept:
            self._count = self._kept
            with atomic_write(self._path) as file:
                file.writelines(map(_line, self._read()[-self._kept :]))

    def _read(self) -> list[LaunchEntry]:
        entries = []
        with suppress(FileNotFoundError), self._path.open("rb") as file:
            for line in file:
                with suppress(ValueError):
                    entries.append(LaunchEntry.model_validate_json(line))
        return entries


def _line(entry: LaunchEntry) -> bytes:
    return entry.model_dump_json(exclude_none=True).encode() + b"\n"


def _now() -> str:
    return datetime.now(UTC).isoformat(timespec="microseconds")
