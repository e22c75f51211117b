"""The one client through which every server is timed."""

import asyncio
import base64
import functools
import json
import socket
import subprocess
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from bench.report import BenchError

HOST = "127.0.0.1"  # Left to itself the reference listens on every interface, and it runs commands.
_HERE = Path(__file__).parent
_REPLY_BYTES = 64 * 2**20  # Above the base64 of an uncompressed 4K screen.


class RefusedError(BenchError):
    """The server answered a call with an error."""


@dataclass(frozen=True)
class Sample:
    """One timed call."""

    start: float
    """By `time.monotonic`, which all processes share."""
    end: float
    image: bytes
    """Empty if the result has none."""

    @property
    def milliseconds(self) -> float:
        return 1000 * (self.end - self.start)


class Client:
    """Sends calls to a process that runs timed_client.py, and reads their times."""

    def __init__(self, name: str, port: int, process: asyncio.subprocess.Process) -> None:
        assert process.stdin
        assert process.stdout
        self.name, self.port = name, port
        self._calls, self._outcomes = process.stdin, process.stdout

    async def call(self, tool: str, **arguments: object) -> Sample:
        self._calls.write(json.dumps({"tool": tool, "arguments": arguments}).encode() + b"\n")
        if not (line := await self._outcomes.readline()):
            raise BenchError(f"the client of {self.name} ended during {tool}")
        outcome = json.loads(line)
        if outcome["is_error"]:
            raise RefusedError(f"{self.name} refused {tool}: {outcome['content']}")
        images = (base64.b64decode(block["data"]) for block in outcome["content"] if block["type"] == "image")
        return Sample(outcome["start"], outcome["end"], next(images, b""))

    async def screenshot(self) -> Sample:
        return await self.call("computer_screenshot")


@asynccontextmanager
async def open_client(name: str) -> AsyncIterator[Client]:
    """A loaded client for a port that is still free. It connects at its first call."""
    with socket.create_server((HOST, 0)) as probe:
        port = probe.getsockname()[1]
    process = await asyncio.create_subprocess_exec(
        *(await asyncio.to_thread(reference_python), "-I", _HERE / "timed_client.py", f"http://{HOST}:{port}/mcp"),
        env={},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        limit=_REPLY_BYTES,
    )
    async with owned(process):
        assert process.stdout
        await process.stdout.readline()
        yield Client(name, port, process)


@functools.cache
def reference_python() -> Path:
    return Path(subprocess.check_output([_HERE.parent / "scripts/reference"], text=True).strip())


@asynccontextmanager
async def owned(process: asyncio.subprocess.Process) -> AsyncIterator[asyncio.subprocess.Process]:
    try:
        yield process
    finally:
        with suppress(ProcessLookupError):
            process.terminate()
        await process.wait()
