"""Messages between a pool and one of its workers. They are pickled: both ends are ours, and the socket has no name."""

import asyncio
import pickle
import socket
import struct
from collections.abc import AsyncIterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Self

_LENGTH = struct.Struct("!Q")

Verb = Literal["start", "hand_over", "idle_s", "end_episode", "invalidate_episode", "stop"]


@dataclass(frozen=True)
class Plan:
    """How to start each desktop."""

    config: bytes
    """Pickled, so that each desktop gets a driver and handlers of its own."""
    scratch: Path
    is_in_caller: bool
    """Whether the worker is a thread, which dies with the caller and so can't clear up after it."""


@dataclass(frozen=True)
class Request:
    """A desktop has at most one that awaits a reply, so its number also names the reply."""

    desktop: int
    verb: Verb
    plan: Plan | None = None


@dataclass(frozen=True)
class Reply:
    desktop: int
    value: object = None
    error: Exception | None = None


@dataclass(frozen=True)
class Faulted:
    desktop: int


class Channel:
    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._reader, self._writer = reader, writer

    @classmethod
    async def open(cls, end: socket.socket) -> Self:
        return cls(*await asyncio.open_unix_connection(sock=end))

    def send(self, message: Request | Reply | Faulted) -> None:
        if not self._writer.is_closing():
            data = pickle.dumps(message)
            self._writer.write(_LENGTH.pack(len(data)) + data)

    async def messages(self) -> AsyncIterator[Request | Reply | Faulted]:
        """Until either end is closed."""
        with suppress(asyncio.IncompleteReadError, ConnectionError):
            while True:
                (length,) = _LENGTH.unpack(await self._reader.readexactly(_LENGTH.size))
                yield pickle.loads(await self._reader.readexactly(length))

    def finish(self) -> None:
        """Send no more. Unlike after `close`, the other end is sure to read all that was sent."""
        self._writer.write_eof()

    def close(self) -> None:
        self._writer.transport.abort()
