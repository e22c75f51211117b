"""The servers under test, each behind a copy of the same client."""

import asyncio
import json
import os
import sys
import tempfile
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import httpx

from bench.client import HOST, Client, open_client, owned, reference_python
from bench.report import BenchError
from deskspec.desktop import DesktopClient
from deskspec.generated.launch import ServerInfo
from deskspec.x11.address import DisplayAddress

START_TIMEOUT_S = 60
POLL_S = 0.005
_REFERENCE_DRIVER = "lib/python*/site-packages/agent_env/drivers/envs/reference/driver.py"


@dataclass(frozen=True)
class Server:
    """A running server, and the client that times it."""

    client: Client
    pid: int
    folder: Path
    """Holds its `home` and its `stdout`."""

    def controller(self) -> DesktopClient:
        """For deskspec's HTTP methods, once it has answered a call."""
        return DesktopClient(ServerInfo.from_wire(json.loads((self.folder / "stdout").read_text())))


def deskspec_command(*options: str, module: str = "deskspec.cli") -> list[str]:
    return [sys.executable, "-m", module, "up", "--open", "--json", *options]


def reference_command() -> list[str]:
    [driver] = reference_python().parents[1].glob(_REFERENCE_DRIVER)
    return [str(reference_python()), str(driver)]


def environment(display: DisplayAddress | None, **settings: int) -> dict[str, str]:
    """A server's display, if it isn't to start its own, and its settings over delays of 0."""
    variables = {"AGENTENV_COMPUTER_SETTINGS": json.dumps({"tap_hold_ms": 0, "type_delay_ms": 0, **settings})}
    if display:
        variables |= {"DISPLAY": display.name, "XAUTHORITY": str(display.authority)}
    return variables


@asynccontextmanager
async def open_deskspec(display: DisplayAddress, module: str = "deskspec.cli") -> AsyncIterator[Server]:
    """It has taken one screenshot, since a point needs a frame to refer to."""
    command = deskspec_command("--display", display.name, "--home", "home", module=module)
    variables = environment(display, settle_quiet_ms=0) | {"PYTHONPATH": str(Path(__file__).parents[1])}
    async with open_client("deskspec") as client, serve(client, command, variables) as server:
        await client.screenshot()
        yield server


@asynccontextmanager
async def open_reference(display: DisplayAddress) -> AsyncIterator[Server]:
    """It too has taken one screenshot."""
    async with open_client("reference") as client, serve(client, reference_command(), environment(display)) as server:
        await client.screenshot()
        yield server


@asynccontextmanager
async def open_floor(upstream: Server) -> AsyncIterator[Server]:
    """A server that replays the first answer of `upstream` to each call."""
    script, url = Path(__file__).with_name("floor.py"), f"http://{HOST}:{upstream.client.port}/mcp"
    async with (
        open_client("floor") as client,
        serve(client, [sys.executable, "-I", str(script), str(client.port), url], {}) as server,
    ):
        yield server


async def forget_answers(floor: Server) -> None:
    async with httpx.AsyncClient(trust_env=False) as http:
        (await http.post(f"http://{HOST}:{floor.client.port}/forget")).raise_for_status()


@asynccontextmanager
async def serve(client: Client, command: Sequence[str], variables: Mapping[str, str]) -> AsyncIterator[Server]:
    """Run `command` in a folder of its own, and wait until it listens on the client's port."""
    with tempfile.TemporaryDirectory(prefix="deskspec-bench-") as name:
        folder = Path(name)
        env = {"PATH": os.environ["PATH"], "HOME": name, "MCP_HOST": HOST, "MCP_PORT": str(client.port), **variables}
        await asyncio.to_thread(folder.chmod, 0o755)  # The session's user must reach its home.
        with (folder / "stdout").open("wb") as stdout, (folder / "stderr").open("wb") as stderr:
            process = await asyncio.create_subprocess_exec(*command, env=env, cwd=folder, stdout=stdout, stderr=stderr)
        async with owned(process):
            if not await _listens(process, client.port):
                raise BenchError(f"{client.name} did not start:\n{(folder / 'stderr').read_text(errors='replace')}")
            yield Server(client, process.pid, folder)


async def _listens(server: asyncio.subprocess.Process, port: int) -> bool:
    with suppress(TimeoutError):
        async with asyncio.timeout(START_TIMEOUT_S):
            while server.returncode is None:
                with suppress(ConnectionRefusedError):
                    _, writer = await asyncio.open_connection(HOST, port)
                    writer.close()
                    return True
                await asyncio.sleep(POLL_S)
    return False
