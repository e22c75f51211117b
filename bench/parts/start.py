"""From nothing to the first screenshot, each server with an X server and a window manager of its own."""

import asyncio
import os
import subprocess
import tempfile
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path

from bench.client import Client, RefusedError, open_client, owned
from bench.report import BenchError, Options, Report, Size, median, size_name, timing
from bench.servers import POLL_S, START_TIMEOUT_S, deskspec_command, environment, reference_command, serve
from deskspec.x11.address import DisplayAddress

_STARTS = 9


async def measure(options: Options) -> Report:
    size, starts = options.sizes[0], options.calls or _STARTS
    ours, reference = [], []
    for _ in range(starts):
        ours.append(await _start_deskspec(size))
        reference.append(await _start_reference(size))
    ratio = median(reference) / median(ours)
    row = {
        "Screen": size_name(size),
        "Starts": str(starts),
        "deskspec": timing(ours),
        "Reference": timing(reference),
        "Times as fast": f"{ratio:.2f}",
    }
    return Report("From nothing to the first screenshot, with Xvfb and openbox, in ms: median (p99).", [row])


async def _start_deskspec(size: Size) -> float:
    async with open_client("deskspec") as client:
        began = time.monotonic()
        async with serve(client, deskspec_command("--size", size_name(size)), environment(None, settle_quiet_ms=0)):
            return await _until_first_screenshot(client, began)


async def _start_reference(size: Size) -> float:
    async with open_client("reference") as client:
        began = time.monotonic()
        async with _plain_desktop(size) as display, serve(client, reference_command(), environment(display)):
            return await _until_first_screenshot(client, began)


async def _until_first_screenshot(client: Client, began: float) -> float:
    while time.monotonic() < began + START_TIMEOUT_S:
        with suppress(RefusedError):  # A server may listen before its desktop is ready.
            return 1000 * ((await client.screenshot()).end - began)
        await asyncio.sleep(POLL_S)
    return 1000 * ((await client.screenshot()).end - began)


@asynccontextmanager
async def _plain_desktop(size: Size) -> AsyncIterator[DisplayAddress]:
    """The quickest that a script could give the reference: no GLX, and no wait for openbox."""
    options = ("-displayfd", "1", "-screen", "0", f"{size_name(size)}x24", "-nolisten", "tcp", "-extension", "GLX")
    quiet = subprocess.DEVNULL
    xvfb = await asyncio.create_subprocess_exec("Xvfb", *options, "-noreset", stdout=subprocess.PIPE, stderr=quiet)
    async with owned(xvfb):
        assert xvfb.stdout
        if not (number := await xvfb.stdout.readline()):
            raise BenchError("Xvfb did not start")
        display = DisplayAddress(f":{int(number)}", Path(os.devnull))
        with tempfile.TemporaryDirectory(prefix="deskspec-bench-") as home:
            env = {"PATH": os.environ["PATH"], "HOME": home, "DISPLAY": display.name}
            async with owned(await asyncio.create_subprocess_exec("openbox", env=env, stdout=quiet, stderr=quiet)):
                yield display
