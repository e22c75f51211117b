"""Where the time of each call goes, on the text page."""

import json
from collections.abc import Mapping, Sequence

from bench.kiosk import Kiosk, open_kiosk
from bench.parts.calls import SCENARIOS, Scenario
from bench.profiled import LOG, STAGES, WHOLE
from bench.report import Options, Report, median, size_name
from bench.servers import Server, forget_answers, open_deskspec, open_floor, open_reference

_CALLS = 40
_PAGE = "text"
_WORK = ("Capture", "Compare and encode", "Send the click and confirm it")


async def measure(options: Options) -> Report:
    size, calls = options.sizes[0], options.calls or _CALLS
    async with (
        open_kiosk(size) as kiosk,
        open_deskspec(kiosk.address, module="bench.profiled") as ours,
        open_reference(kiosk.address) as reference,
        open_floor(ours) as floor,
    ):
        await kiosk.show(_PAGE)
        columns = {each.name: await _profile(each, kiosk, (ours, reference, floor), calls) for each in SCENARIOS}
    rows = [
        {"Stage": row, **{name: f"{column[row]:.1f}" if column[row] else "" for name, column in columns.items()}}
        for row in columns[SCENARIOS[0].name]
    ]
    return Report(f"Medians of {calls} calls at {size_name(size)}, in ms.", rows)


async def _profile(scenario: Scenario, kiosk: Kiosk, servers: Sequence[Server], calls: int) -> dict[str, float]:
    ours, _, floor = servers
    await forget_answers(floor)
    times: list[list[float]] = [[] for _ in servers]
    for _ in range(1 + calls):  # The first turn doesn't count.
        for server, milliseconds in zip(servers, times, strict=True):
            await scenario.prepare(kiosk)
            milliseconds.append((await server.client.call(scenario.tool, **scenario.arguments)).milliseconds)
    call_ms, reference_ms, floor_ms = (median(milliseconds[1:]) for milliseconds in times)
    requests = [json.loads(line) for line in (ours.folder / LOG).read_text().splitlines()[-calls:]]
    stages = {name: median([request.get(name, 0) for request in requests]) for name in STAGES}
    return {
        **stages,
        "The rest of the server": median([_rest(request) for request in requests]),
        "**The whole call**": call_ms,
        "The floor: the client and the wire": floor_ms,
        "The floor, with only capture and encoding, or the click": floor_ms + sum(stages[name] for name in _WORK),
        "The reference's whole call": reference_ms,
    }


def _rest(request: Mapping[str, float]) -> float:
    return request[WHOLE] - sum(request.get(name, 0) for name in STAGES)
