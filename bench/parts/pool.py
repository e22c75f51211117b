"""A pool of 1, 8 and 32 sandboxed desktops: its steps a second, the time to lease, and memory, also with Chromium."""

import asyncio
import sys
import time
from collections.abc import Iterable
from contextlib import AsyncExitStack, suppress

import psutil

from bench.episodes.meter import until_idle
from bench.report import BenchError, Options, Report, Size, size_name, timing
from deskspec.desktop import AsyncDesktopClient, Desktop
from deskspec.fleet import Pool

_POOLS = (1, 8, 32)
_STEPPING_S = 4
_BROWSERS = 8
_FLEET, _MARGIN = 1000, 1.5


async def measure(options: Options) -> Report:
    screen = options.sizes[0]
    report = Report(
        f"At {size_name(screen)}, with no app. A step is a click and a PNG. The time to lease is in ms: median (p99).\n"
        "Memory is PSS in MiB for each idle desktop, with all its processes and its share of the workers."
    )
    lone = await _lone_mib(screen)
    report.rows.append(_row("`deskspec up`", fresh=lone))
    for size in _POOLS:
        report.rows.append(await _pool(screen, size))
    report.derived["sizing"] = await _sizing(screen)
    return report


async def _sizing(screen: Size) -> Report:
    sizing = Report(f"At {size_name(screen)}. Each is PSS, with a share of the workers. A pool keeps no spares.")
    for name, apps, size in (("No app", [], _POOLS[-1]), ("Chromium on its start page", ["chromium"], _BROWSERS)):
        for state, mib in (await _mib_by_state(Desktop(size=screen, apps=apps, keep_files=False), size)).items():
            gib = _FLEET * mib / 1024
            sizing.rows.append(
                {
                    "Desktop": f"{name}, {state}",
                    "Each": f"{mib:.0f} MiB, in a pool of {size}",
                    f"{_FLEET:,}": f"{gib:.0f} GiB",
                    "With a margin of 50%": f"{_MARGIN * gib:.0f} GiB",
                }
            )
    return sizing


async def _mib_by_state(desktop: Desktop, size: int) -> dict[str, float]:
    async def each_mib() -> float:
        await until_idle()
        return _pss_mib(psutil.Process().children(recursive=True)) / size

    async with Pool(desktop, size=size) as pool:
        new = await each_mib()
        async with AsyncExitStack() as leases:
            for _ in range(size):
                leased = await leases.enter_async_context(pool.lease())
                await leased.episodes.begin()
                await _step_until(leased, 0)
            recording = await each_mib()
        async with AsyncExitStack() as leases:
            for _ in range(size):
                await leases.enter_async_context(pool.lease())
            return {"new": new, "in an episode with video": recording, "idle after that": await each_mib()}


def _row(name: str, *, fresh: float, steps: str = "", lease: str = "", used: str = "") -> dict[str, str]:
    return {
        "Desktops": name,
        "Steps a second": steps,
        "Time to lease": lease,
        "Memory, new": f"{fresh:.1f}",
        "Memory, used": used,
    }


async def _pool(screen: Size, size: int) -> dict[str, str]:
    async with Pool(Desktop(size=screen), size=size) as pool:
        fresh = _pss_mib(psutil.Process().children(recursive=True)) / size
        async with AsyncExitStack() as leases:
            desktops, milliseconds = [], []
            for _ in range(size):
                began = time.perf_counter()
                desktops.append(await leases.enter_async_context(pool.lease()))
                milliseconds.append(1000 * (time.perf_counter() - began))
            await asyncio.gather(*(_step_until(desktop, 0) for desktop in desktops))
            began = time.perf_counter()
            steps = await asyncio.gather(*(_step_until(desktop, began + _STEPPING_S) for desktop in desktops))
            rate = sum(steps) / (time.perf_counter() - began)
        async with AsyncExitStack() as leases:
            for _ in range(size):  # Once all can be leased again, all have been reset.
                await leases.enter_async_context(pool.lease())
            used = _pss_mib(psutil.Process().children(recursive=True)) / size
    return _row(
        f"A pool of {size}",
        steps=f"{rate:.0f}",
        lease=timing(milliseconds),
        fresh=fresh,
        used=f"{used:.1f}",
    )


async def _step_until(desktop: AsyncDesktopClient, deadline: float) -> int:
    """Open and close a menu, at least once, so that each picture has something new."""
    steps = 0
    await desktop.computer.screenshot()
    while not steps or time.perf_counter() < deadline:
        await desktop.computer.click(x=200 + steps % 200, y=200, button="right")
        await desktop.computer.screenshot()
        await desktop.computer.click(x=20, y=20)
        await desktop.computer.screenshot()
        steps += 2
    return steps


async def _lone_mib(screen: Size) -> float:
    command: tuple[str, ...] = (sys.executable, "-m", "deskspec.cli", "up", "--no-sandbox", "--json", "--port", "0")
    command += ("--size", size_name(screen))
    server = await asyncio.create_subprocess_exec(*command, stdout=asyncio.subprocess.PIPE)
    try:
        if not (server.stdout and await server.stdout.readline()):
            raise BenchError("`deskspec up` didn't start")
        process = psutil.Process(server.pid)
        return _pss_mib([process, *process.children(recursive=True)])
    finally:
        with suppress(ProcessLookupError):
            server.terminate()
        await server.communicate()


def _pss_mib(processes: Iterable[psutil.Process]) -> float:
    total = 0
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            total += process.memory_full_info().pss
    return total / 2**20
