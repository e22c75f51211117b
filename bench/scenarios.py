"""What is timed, a row each, and the checks that a row did what it says."""

import io
import time
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
from PIL import Image

from bench.servers import BenchError, Sample, Server
from bench.stage import Stage

_WARM_UP_CALLS = 3
_LEAST_CALLS = 10  # However slow the row: fewer make no median.


@dataclass(frozen=True)
class Scenario:
    name: str
    tool: str
    arguments: Mapping[str, object] = field(default_factory=dict)
    prepare: Callable[[Stage], Awaitable[None]] | None = None
    """Runs before each call, off the clock."""
    changed_rows: tuple[float, float] | None = None
    """The least and the most that an image may differ from the same server's last one, as a share of its rows."""
    clicks: int = 0
    """How many each call must deliver to the page."""


SCENARIOS = (
    Scenario("PNG, all changed", "computer_screenshot", {}, Stage.change_all, changed_rows=(1, 1)),
    Scenario("PNG, small change", "computer_screenshot", {}, Stage.change_little, changed_rows=(0.001, 0.1)),
    Scenario("JPEG", "computer_screenshot", {"format": "jpeg", "quality": 80}, Stage.change_all),
    Scenario("Click", "computer_click", {"x": 200, "y": 200}, clicks=1),
)


async def measure(
    scenario: Scenario, stage: Stage, servers: Sequence[Server], calls: int, seconds: float
) -> list[list[Sample]]:
    """Each server's samples: `calls` of them, or as many as fit into `seconds`.

    The servers take turns, so that a busy moment of the machine falls on both.
    """
    deadline = time.monotonic() + seconds
    samples: list[list[Sample]] = [[] for _ in servers]
    clicks_before = await stage.clicks()
    for done in range(-_WARM_UP_CALLS, calls):
        if done >= _LEAST_CALLS and time.monotonic() > deadline:
            break
        for server, taken in zip(servers, samples, strict=True):
            if scenario.prepare:
                await scenario.prepare(stage)
            taken.append(await server.call(scenario.tool, scenario.arguments))
            if scenario.changed_rows and len(taken) > 1:
                least, most = scenario.changed_rows
                if not least <= (share := _changed_rows(*taken[-2:])) <= most:
                    raise BenchError(f"{scenario.name}: {share:.1%} of the rows changed for {server.name}")
    sent, landed = scenario.clicks * sum(map(len, samples)), await stage.clicks() - clicks_before
    if landed != sent:
        raise BenchError(f"{scenario.name}: the page got {landed} clicks of {sent}")
    return [taken[_WARM_UP_CALLS:] for taken in samples]


def _changed_rows(*pair: Sample) -> float:
    before, after = (np.asarray(Image.open(io.BytesIO(sample.image or b"")).convert("RGB")) for sample in pair)
    return float((before != after).any(axis=(1, 2)).mean())
