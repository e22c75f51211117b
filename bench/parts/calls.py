"""Screenshots and clicks: deskspec, the reference and the floor in turn."""

import io
import math
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from bench.client import Client
from bench.kiosk import PAGES, SCREENS, Kiosk, open_kiosk
from bench.report import BenchError, Comparison, Options, Report, median, size_name, timing
from bench.servers import forget_answers, open_deskspec, open_floor, open_reference

# The reference takes up to a second a call, so unless a count is given it sits out some turns.
_REFERENCE_ROW_MS, _LEAST_REFERENCE_CALLS = 2000, 5


@dataclass(frozen=True)
class Scenario:
    """One kind of call, and how the page is prepared and checked for it."""

    name: str
    tool: str = "computer_screenshot"
    arguments: Mapping[str, object] = field(default_factory=dict)
    prepare: Callable[[Kiosk], Awaitable[None]] = Kiosk.change_all
    """Runs before each call, off the clock."""
    changed_rows: tuple[float, float] | None = None
    """The least and the most that a PNG may differ from the same server's last one, as a share of its rows."""
    clicks: int = 0
    """How many each call must deliver to the page."""
    calls: int = 20


SCENARIOS = (
    Scenario("PNG, all changed", changed_rows=(1, 1)),
    Scenario("PNG, small change", prepare=Kiosk.change_little, changed_rows=(0.001, 0.1)),
    Scenario("JPEG", arguments={"format": "jpeg", "quality": 80}),
    Scenario("Click", "computer_click", {"x": 200, "y": 200}, Kiosk.rest, clicks=1),
)


class _Series:
    """One server's calls of one row."""

    def __init__(self, client: Client, scenario: Scenario, kiosk: Kiosk, is_replayed: bool = False) -> None:
        self._client, self._scenario, self._kiosk = client, scenario, kiosk
        self._changed_rows = None if is_replayed else scenario.changed_rows
        self._pixels: NDArray[np.uint8] | None = None
        self.milliseconds: list[float] = []
        self.kilobytes: list[float] = []

    async def warm_up(self) -> float:
        """Make a call that doesn't count, and say how long it took."""
        await self.take_turn()
        self.kilobytes.pop()
        return self.milliseconds.pop()

    async def take_turn(self) -> None:
        await self._scenario.prepare(self._kiosk)
        sample = await self._client.call(self._scenario.tool, **self._scenario.arguments)
        self.milliseconds.append(sample.milliseconds)
        self.kilobytes.append(len(sample.image) / 1000)
        if self._changed_rows:
            self._require_change(sample.image, *self._changed_rows)

    def _require_change(self, png: bytes, least: float, most: float) -> None:
        before, self._pixels = self._pixels, np.asarray(Image.open(io.BytesIO(png)))
        if before is not None and not least <= (share := (before != self._pixels).any(axis=(1, 2)).mean()) <= most:
            raise BenchError(f"{self._scenario.name}: {share:.1%} of the rows changed for {self._client.name}")


async def measure(options: Options) -> Report:
    report = Report(
        "Settling is off, and the reference's delays are 0. Times are in ms: the median, and p99 in brackets,\n"
        "which of 100 calls or fewer is the slowest one. Pairs are deskspec's / the reference's."
    )
    for size in options.sizes:
        async with (
            open_kiosk(size) as kiosk,
            open_deskspec(kiosk.address) as ours,
            open_reference(kiosk.address) as reference,
            open_floor(ours) as floor,
        ):
            for scenario in SCENARIOS:
                for page in PAGES if scenario.clicks else SCREENS:
                    await kiosk.show(page)
                    await forget_answers(floor)
                    clients = (ours.client, reference.client, floor.client)
                    series = [_Series(client, scenario, kiosk, client is floor.client) for client in clients]
                    await _take_turns(scenario, kiosk, series, options.calls)
                    _add_row(report, scenario, page, size_name(size), series)
    return report


async def _take_turns(scenario: Scenario, kiosk: Kiosk, series: Sequence[_Series], calls: int | None) -> None:
    """In turn, so that a busy moment of the machine falls on all."""
    ours, reference, floor = series
    clicks_before = await kiosk.clicks()
    await floor.warm_up()  # This one reaches deskspec.
    await ours.warm_up()
    affordable = max(_REFERENCE_ROW_MS / await reference.warm_up(), _LEAST_REFERENCE_CALLS)
    stride = 1 if calls else math.ceil(scenario.calls / affordable)
    for turn in range(calls or scenario.calls):
        await ours.take_turn()
        if turn % stride == 0:
            await reference.take_turn()
        await floor.take_turn()
    sent = scenario.clicks * (len(series) + len(ours.milliseconds) + len(reference.milliseconds))
    if (landed := await kiosk.clicks() - clicks_before) != sent:
        raise BenchError(f"{scenario.name}: the page got {landed} clicks of {sent}")


def _add_row(report: Report, scenario: Scenario, page: str, size: str, series: Sequence[_Series]) -> None:
    ours, reference, floor = series
    comparison = Comparison(scenario.name, page, size, *(median(each.milliseconds) for each in series))
    our_kb, their_kb = median(ours.kilobytes), median(reference.kilobytes)
    size_cell = f"{our_kb:.0f} / {their_kb:.0f} = {our_kb / their_kb:.2f}" if our_kb else ""
    report.comparisons.append(comparison)
    report.rows.append(
        {
            "Screen": f"{size} {page}",
            "Call": scenario.name,
            "Calls": f"{len(ours.milliseconds)} / {len(reference.milliseconds)}",
            "deskspec": timing(ours.milliseconds),
            "Reference": timing(reference.milliseconds),
            "Floor": timing(floor.milliseconds),
            "Times as fast (floor)": f"{comparison.ratio:.1f} ({comparison.reference / comparison.floor:.1f})",
            "KB": size_cell,
        }
    )
