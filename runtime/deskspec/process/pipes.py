"""Reading a child's output without blocking the event loop."""

import asyncio
import os
from contextlib import suppress
from typing import Self

from deskspec.process.errors import GuardianError
from deskspec.process.guardian import Guardian
from deskspec.process.user import User

READ_BYTES = 1 << 16  # What a pipe holds.


class PipeReader:
    """A pipe from a child, which is given `writer`. Either stream it with `read`, or have its ends kept with `keep`.

    A `guardian` takes over the output that is no longer wanted, so that it costs our event loop nothing and the
    writers neither block nor get SIGPIPE. `user` is who the child runs as.
    """

    def __init__(self, guardian: Guardian | None = None, user: User | None = None) -> None:
        self.head, self.tail = bytearray(), bytearray()
        self.truncated = False
        """Whether bytes were dropped between `head` and `tail`."""
        self._head_bytes, self._tail_bytes = READ_BYTES, 0  # So `close` saves a stream's last chunk for `read`.
        self._guardian, self._loop = guardian, asyncio.get_running_loop()
        self._reader, self.writer = os.pipe()
        self._is_reading = self._has_writer = self._expects_more = True
        self._readable = asyncio.Event()
        self._pause: asyncio.TimerHandle | None = None
        os.set_blocking(self._reader, False)
        if user:
            with suppress(OSError):  # Only Linux needs this, or allows it.
                os.fchown(self.writer, user.uid, user.gid)  # Or `echo > /dev/stdout` would be denied.

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def keep(self, *, head: int = 0, tail: int = 0, pause_s: float = 0) -> Self:
        """From now on drain the pipe, and keep only its first `head` and its last `tail` bytes.

        A pause between reads stops a child that floods the pipe from keeping the event loop busy.
        """
        self._head_bytes, self._tail_bytes = head, tail
        self._listen(pause_s)
        return self

    def poll(self) -> bool:
        """Bring `head` and `tail` up to date by one read. False if there was nothing to read."""
        if (chunk := self._take()) is None:
            return False
        free = max(self._head_bytes - len(self.head), 0)
        self.head += chunk[:free]
        self.tail += chunk[free:]
        if (excess := len(self.tail) - self._tail_bytes) > 0:
            del self.tail[:excess]
            self.truncated = True
        if not chunk or (self.truncated and self._guardian and not self._tail_bytes):
            self._close_reader(has_writers=bool(chunk))
        return bool(chunk)

    async def read(self) -> bytes:
        """The next chunk, or an empty one at the end. Nothing is read ahead, so a slow caller slows the child."""
        await asyncio.sleep(0)  # A child that never pauses must not starve the loop.
        while (chunk := self._take()) is None and self._expects_more:
            self._readable.clear()
            self._loop.add_reader(self._reader, self._readable.set)
            try:
                await self._readable.wait()
            finally:
                if self._is_reading:
                    self._loop.remove_reader(self._reader)
        saved, self.head = self.head, bytearray()
        return chunk or bytes(saved)

    def expect_no_more(self) -> None:
        """End the stream after what is in the pipe, even if something still holds it open."""
        self._expects_more = False
        self._readable.set()

    def close_writer(self) -> None:
        if self._has_writer:
            self._has_writer = False
            os.close(self.writer)

    def close(self) -> None:
        """Take what is in the pipe, without waiting for background children that hold it."""
        self.close_writer()
        while self.poll() and not self.truncated:
            pass
        self._close_reader(has_writers=True)

    def _take(self) -> bytes | None:
        """What has arrived: None if nothing has, and empty at the end."""
        try:
            return os.read(self._reader, READ_BYTES) if self._is_reading else b""
        except BlockingIOError:
            return None

    def _listen(self, pause_s: float) -> None:
        if self._is_reading:
            self._loop.add_reader(self._reader, self._on_readable, pause_s)

    def _on_readable(self, pause_s: float) -> None:
        self.poll()
        if pause_s and self._is_reading:
            self._loop.remove_reader(self._reader)
            self._pause = self._loop.call_later(pause_s, self._listen, pause_s)

    def _close_reader(self, *, has_writers: bool) -> None:
        if not self._is_reading:
            return
        self._is_reading = False
        self._loop.remove_reader(self._reader)
        if self._pause:
            self._pause.cancel()
        try:
            if has_writers and self._guardian:
                with suppress(GuardianError):
                    self._guardian.discard_output(self._reader)
        finally:
            os.close(self._reader)
