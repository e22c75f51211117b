"""The soak itself: start a desktop, call it in rounds, and gather what there is to judge."""

import asyncio
import json
import subprocess
import sys
import tempfile
import time
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from datetime import datetime
from pathlib import Path

import psutil

from bench.soak.caller import OWN_KEYS, SCREEN, Caller
from bench.soak.outcome import Outcome
from bench.soak.page import Page, serve_page
from bench.soak.usage import sample
from deskspec.client import AsyncClient
from deskspec.generated.computer_recording import Segment
from deskspec.generated.launch import ServerInfo

CLIENTS = len(OWN_KEYS)
ROUNDS = 40
_PATIENCE_S = 60  # For a call, the page or the server's exit. Longer is a hang.
_LAST_KEY = "Escape"


async def soak(calls: int, seed: int) -> Outcome:
    outcome = Outcome()
    with serve_page() as page:
        async with _desktop(page, outcome.problems) as info, AsyncExitStack() as stack:

            async def connect(token: str | None, role: str | None = None) -> AsyncClient:
                client = AsyncClient(info.url, token=token, role=role, timeout_s=_PATIENCE_S)
                return await stack.enter_async_context(client)

            controller = await connect(info.control_token)
            callers = []
            for number in range(CLIENTS):
                role = f"client-{number}"
                agent = await connect((await controller.tokens.mint(role=role)).token)
                callers.append(Caller(number, seed, agent, await connect(info.control_token, role)))
            if not await _eventually(lambda: page.focused):
                raise TimeoutError("the page never got the keyboard")

            recording = await controller.computer_recording.start(request_id="soak")
            await _call_in_rounds(callers, calls, psutil.Process(info.pid), outcome)
            manifest = await controller.computer_recording.end(recording_id=recording.recording_id)
            if manifest.ended_by != "end":
                outcome.problems.append(f"the recording ended by {manifest.ended_by}: {manifest.error}")
            outcome.video_s = sum(map(_seconds, manifest.segments))

            # Input arrives in order, so once the page has one more key, it has all that it will ever get.
            await controller.computer.key(keys=[_LAST_KEY])
            await _eventually(lambda: page.events[-1:] == [f"key {_LAST_KEY}"])
            outcome.sent = [*(caller.inputs for caller in callers), [(f"key {_LAST_KEY}",)]]
            outcome.notches_sent = sum(caller.notches for caller in callers)
            outcome.got, outcome.notches_got = page.events, page.notches
    return outcome


async def _call_in_rounds(callers: list[Caller], calls: int, server: psutil.Process, outcome: Outcome) -> None:
    """Samples are taken between rounds, when no call holds a descriptor or a process."""
    began = time.monotonic()
    for round_number in range(1, ROUNDS + 1):
        due = calls * round_number // ROUNDS - outcome.calls
        async with asyncio.TaskGroup() as group:
            for number, caller in enumerate(callers):
                group.create_task(caller.make_calls(len(range(number, due, CLIENTS))))
        outcome.calls += due
        outcome.seconds = time.monotonic() - began
        usage = await asyncio.to_thread(sample, server)
        outcome.samples.append(usage)
        figures = ", ".join(f"{usage['server', unit]:.0f} {unit}" for unit in ("MiB", "descriptors", "threads"))
        print(f"{outcome.calls:>7,} calls {outcome.seconds:>4.0f} s   server: {figures}", file=sys.stderr)


@asynccontextmanager
async def _desktop(page: Page, problems: list[str]) -> AsyncIterator[ServerInfo]:
    """A real `deskspec up`, which must log nothing, exit with 0 and leave no process."""
    with tempfile.TemporaryDirectory(prefix="deskspec-soak-") as name, tempfile.TemporaryFile("w+") as log:
        config = await asyncio.to_thread(_write_config, Path(name), page)
        argv = [sys.executable, "-m", "deskspec.cli", "up", "--json", "--port", "0", "--config", str(config)]
        server = await asyncio.create_subprocess_exec(
            *argv, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=log
        )
        assert server.stdout
        family = []
        try:
            if not (line := await server.stdout.readline()):
                raise ChildProcessError("the desktop did not start")
            yield ServerInfo.from_wire(json.loads(line))
            family = psutil.Process(server.pid).children(recursive=True)
        finally:
            with suppress(ProcessLookupError):
                server.terminate()
            await asyncio.wait_for(server.communicate(), _PATIENCE_S)
            log.seek(0)
            if logged := log.read():
                print(logged, end="", file=sys.stderr)
                problems.append(f"the server logged: {logged.splitlines()[0]}")
        if server.returncode != 0:
            problems.append(f"the server exited with {server.returncode}")
        if left := [process.pid for process in family if process.is_running()]:
            problems.append(f"processes were left: {left}")


def _write_config(folder: Path, page: Page) -> Path:
    folder.chmod(0o755)  # As root, the session is another user's.
    config = folder / "computer.toml"
    config.write_text(
        f'format = 1\nsize = "{SCREEN[0]}x{SCREEN[1]}"\nhome = "home"\n'
        f'apps = [{{ app = "chromium", settings = {{ start_urls = ["{page.url}"] }} }}]\n'
    )
    return config


def _seconds(segment: Segment) -> float:
    assert segment.started_at
    assert segment.ended_at
    return (datetime.fromisoformat(segment.ended_at) - datetime.fromisoformat(segment.started_at)).total_seconds()


async def _eventually(condition: Callable[[], bool]) -> bool:
    deadline = time.monotonic() + _PATIENCE_S
    while not condition():
        if time.monotonic() > deadline:
            return False
        await asyncio.sleep(0.05)
    return True
