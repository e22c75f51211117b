"""A loopback port here that leads, through calls to an actor, to a desktop's loopback port on another node.

It carries bytes, not requests, so any client works through it, and hanging up still cancels a call.
"""

import asyncio
import secrets
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from typing import Any, TypeAlias

from deskspec._util.concurrency import TaskScope
from deskspec.fleet.errors import PoolError

Call: TypeAlias = Callable[..., Awaitable[Any]]
"""Calls a method on the node, by its name."""

PIECE_BYTES = 1 << 20  # Most screenshots in one call. A connection has one piece under way in each direction.


class NodeConnections:
    """The node's end of the relay: its connections to the desktop."""

    def __init__(self, host: str, port: int) -> None:
        self._address = host, port
        self._connections: dict[str, tuple[asyncio.StreamReader, asyncio.StreamWriter]] = {}

    async def connect(self) -> str:
        key = secrets.token_hex(8)
        self._connections[key] = await asyncio.open_connection(*self._address, limit=PIECE_BYTES)
        return key

    async def send(self, key: str, piece: bytes) -> None:
        if connection := self._connections.get(key):
            connection[1].write(piece)
            with suppress(OSError):  # `receive` tells of the end.
                await connection[1].drain()

    async def receive(self, key: str) -> bytes:
        """Empty once the connection is over."""
        if connection := self._connections.get(key):
            with suppress(OSError):
                return await connection[0].read(PIECE_BYTES)
        return b""

    async def disconnect(self, key: str) -> None:
        if connection := self._connections.pop(key, None):
            connection[1].transport.abort()

    def close(self) -> None:
        while self._connections:
            self._connections.popitem()[1][1].transport.abort()


@asynccontextmanager
async def relay(call: Call) -> AsyncIterator[int]:
    """The caller's end. It gives the port."""
    tasks = TaskScope("relaying a connection")

    def accept(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        tasks.start(_forward(call, reader, writer)).add_done_callback(lambda _: writer.close())

    server = await asyncio.start_server(accept, "127.0.0.1", 0, limit=PIECE_BYTES)
    try:
        yield server.sockets[0].getsockname()[1]
    finally:
        server.close()
        await tasks.aclose()


async def _forward(call: Call, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    async def send(key: str) -> None:
        with suppress(OSError):
            while piece := await reader.read(PIECE_BYTES):
                await call("send", key, piece)
        await call("disconnect", key)

    async def receive(key: str) -> None:
        while piece := await call("receive", key):
            writer.write(piece)
            await writer.drain()
        writer.close()

    try:
        key = await call("connect")
        async with asyncio.TaskGroup() as directions:
            directions.create_task(send(key))
            directions.create_task(receive(key))
    except* (OSError, PoolError):
        pass  # The client sees its connection end, as it would if a desktop here had died.
