"""The two servers under test, each behind a copy of the same client."""

import asyncio
import base64
import json
import os
import socket
import subprocess
import sys
import tempfile
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from deskspec.x11.address import DisplayAddress

_HERE = Path(__file__).parent
_HOST = "127.0.0.1"  # Left to itself the reference listens on every interface, and it runs commands.
_START_TIMEOUT_S = 60
_REPLY_BYTES = 64 * 2**20  # Above the base64 of an uncompressed 4K screen.
_REFERENCE_DRIVER = "lib/python*/site-packages/agent_env/drivers/envs/reference/driver.py"
_NO_DELAYS = json.dumps({"tap_hold_ms": 0, "type_delay_ms": 0})


class BenchError(Exception):
    """A figure would not mean what its row says."""


@dataclass(frozen=True)
class Sample:
    seconds: float
    image: bytes | None


class Server:
    def __init__(self, name: str, stopwatch: asyncio.subprocess.Process) -> None:
        assert stopwatch.stdin
        assert stopwatch.stdout
        self.name = name
        self._calls, self._outcomes = stopwatch.stdin, stopwatch.stdout

    async def call(self, tool: str, arguments: Mapping[str, object]) -> Sample:
        self._calls.write(json.dumps({"tool": tool, "arguments": arguments}).encode() + b"\n")
        if not (line := await self._outcomes.readline()):
            raise BenchError(f"the client of {self.name} ended during {tool}")
        outcome = json.loads(line)
        if outcome["is_error"]:
            raise BenchError(f"{self.name} refused {tool}: {outcome['content']}")
        images = (base64.b64decode(block["data"]) for block in outcome["content"] if block["type"] == "image")
        return Sample(outcome["seconds"], next(images, None))


@asynccontextmanager
async def open_servers(display: DisplayAddress) -> AsyncIterator[tuple[Server, Server]]:
    """deskspec and the reference, both on this display."""
    found = await asyncio.to_thread(subprocess.check_output, [_HERE.parent / "scripts/reference"], text=True)
    python = Path(found.strip())
    [driver] = python.parents[1].glob(_REFERENCE_DRIVER)
    ours = [sys.executable, "-m", "deskspec.cli", "up", "--open", "--json", "--display", display.name]
    async with (
        _serve("deskspec", ours, display, python) as deskspec,
        _serve("reference", [str(python), str(driver)], display, python) as reference,
    ):
        yield deskspec, reference


@asynccontextmanager
async def _serve(name: str, argv: Sequence[str], display: DisplayAddress, client_python: Path) -> AsyncIterator[Server]:
    with socket.create_server((_HOST, 0)) as probe:
        port = probe.getsockname()[1]
    with tempfile.TemporaryDirectory(prefix="deskspec-bench-") as home, tempfile.TemporaryFile() as log:
        env = {
            "PATH": os.environ["PATH"],
            "HOME": home,
            "DISPLAY": display.name,
            "XAUTHORITY": str(display.authority),
            "MCP_HOST": _HOST,
            "MCP_PORT": str(port),
            "AGENTENV_COMPUTER_SETTINGS": _NO_DELAYS,
        }
        async with _owned(await asyncio.create_subprocess_exec(*argv, env=env, stdout=log, stderr=log)) as server:
            if not await _listens(server, port):
                log.seek(0)
                raise BenchError(f"{name} did not start:\n{log.read().decode(errors='replace')}")
            stopwatch = await asyncio.create_subprocess_exec(
                *(client_python, "-I", _HERE / "stopwatch.py", f"http://{_HOST}:{port}/mcp"),
                env={},
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                limit=_REPLY_BYTES,
            )
            async with _owned(stopwatch):
                yield Server(name, stopwatch)


async def _listens(server: asyncio.subprocess.Process, port: int) -> bool:
    with suppress(TimeoutError):
        async with asyncio.timeout(_START_TIMEOUT_S):
            while server.returncode is None:
                with suppress(ConnectionRefusedError):
                    _, writer = await asyncio.open_connection(_HOST, port)
                    writer.close()
                    return True
                await asyncio.sleep(0.05)
    return False


@asynccontextmanager
async def _owned(process: asyncio.subprocess.Process) -> AsyncIterator[asyncio.subprocess.Process]:
    try:
        yield process
    finally:
        with suppress(ProcessLookupError):
            process.terminate()
        await process.wait()
