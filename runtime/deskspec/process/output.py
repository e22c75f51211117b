"""Collecting the start of a command's output."""

import asyncio
import contextlib
import os
from typing import Self

from deskspec.process.errors import GuardianError
from deskspec.process.guardian import Guardian
from deskspec.process.user import User

READ_BYTES = 1 << 16  # What a pipe holds.


class Output:
    """A pipe whose first `limit` bytes are kept. The guardian discards the rest, at no cost to our event loop."""

    def __init__(self, guardian: Guardian, user: User | None, limit: int) -> None:
        self.data = bytearray()
        self.truncated = False
        self._guardian, self._limit = guardian, limit
        self._loop = asyncio.get_running_loop()
        self._reader, self.writer = os.pipe()
        self._reading = True
        os.set_blocking(self._reader, False)
        if user:
            with contextlib.suppress(OSError):  # Only Linux needs this, or allows it.
                os.fchown(self.writer, user.uid, user.gid)  # Or `echo > /dev/stdout` would be denied.

    def __enter__(self) -> Self:
        self._loop.add_reader(self._reader, self._read)
        return self

    def __exit__(self, *_: object) -> None:
        """Take what is there, without waiting for background children that hold the pipe."""
        os.close(self.writer)
        while self._reading and self._read():
            pass
        if self._reading:
            self._let_go(has_writers=True)

    def _read(self) -> bool:
        try:
            chunk = os.read(self._reader, READ_BYTES)
        except BlockingIOError:
            return False
        room = self._limit - len(self.data)
        self.data += chunk[:room]
        self.truncated = len(chunk) > room
        if self.truncated or not chunk:
            self._let_go(has_writers=self.truncated)
        return True

    def _let_go(self, *, has_writers: bool) -> None:
        self._reading = False
        self._loop.remove_reader(self._reader)
        try:
            if has_writers:
                with contextlib.suppress(GuardianError):
                    self._guardian.discard_output(self._reader)
        finally:
            os.close(self._reader)
