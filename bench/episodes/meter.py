"""The time and the processor time of a piece of work, with all that it leaves to the background."""

import asyncio
import os
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path

import psutil

_INTERVAL_S = 0.15
_IDLE_CORES = 0.3
_LONGEST_WAIT_S = 5


@dataclass
class Cost:
    """Seconds, known once the block of `metered` has ended."""

    elapsed: float = 0
    processor: float = 0

    def shared_by(self, count: int) -> "Cost":
        return Cost(self.elapsed / count, self.processor / count)


@asynccontextmanager
async def metered() -> AsyncIterator[Cost]:
    """Starts and ends on an idle machine, so that work in the background counts for the block that caused it."""
    cost = Cost()
    await until_idle()
    began, used = time.perf_counter(), _processor_s()
    yield cost
    ended, total = await until_idle()
    cost.elapsed, cost.processor = ended - began, total - used


async def until_idle() -> tuple[float, float]:
    """The clock and the processor time as the first idle interval began."""
    deadline = time.perf_counter() + _LONGEST_WAIT_S
    while True:
        now, used = time.perf_counter(), _processor_s()
        await asyncio.sleep(_INTERVAL_S)
        if _processor_s() - used < _IDLE_CORES * _INTERVAL_S or now > deadline:
            return now, used


def _processor_s() -> float:
    """The whole machine's, since a process that ends with its sandbox is added to no parent's time.

    On a machine that has other work, `CPU_USAGE` names the `cpuacct.usage` of a cgroup that holds only this run.
    """
    if counter := os.environ.get("CPU_USAGE"):
        return int(Path(counter).read_text()) / 1e9
    times = psutil.cpu_times()
    return times.user + times.nice + times.system + times.irq + times.softirq
