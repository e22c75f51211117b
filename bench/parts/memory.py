"""The memory that kept frames take."""

import os
from pathlib import Path

from bench.kiosk import open_kiosk
from bench.report import Options, Report, size_name
from bench.servers import Server, open_deskspec, open_reference

_FRAMES = 64
_WARM_UP = 8  # By then the buffers that every screenshot reuses exist.
_OLDEST = "f2"  # Both servers count their frames from f1, which they took as they opened.


async def measure(options: Options) -> Report:
    size = options.sizes[0]
    async with (
        open_kiosk(size) as kiosk,
        open_deskspec(kiosk.address) as ours,
        open_reference(kiosk.address) as reference,
    ):
        servers = (ours, reference)
        samples = [[_resident_mib(server) for server in servers]]
        png_mib = [0.0 for _ in servers]
        for _ in range(_FRAMES):
            await kiosk.change_all()
            for index, server in enumerate(servers):
                png_mib[index] += len((await server.client.screenshot()).image) / 2**20
            samples.append([_resident_mib(server) for server in servers])
        for server in servers:
            # Refused unless the frame was kept.
            await server.client.call("computer_screenshot", frame_id=_OLDEST, region=[0, 0, 100, 100])
    before, warm, after = samples[0], samples[_WARM_UP], samples[-1]
    return Report(
        f"Resident MiB, around {_FRAMES} PNGs of the text page at {size_name(size)}, each wholly changed.",
        [
            _row("After the first frame", before),
            _row(f"Added by {_FRAMES} frames", _growth(before, after)),
            _row("Of that, the PNGs' own bytes", png_mib),
            _row(f"Of that, by the last {_FRAMES - _WARM_UP}", _growth(warm, after)),
            _row("In all", after),
        ],
    )


def _growth(before: list[float], after: list[float]) -> list[float]:
    return [late - early for early, late in zip(before, after, strict=True)]


def _row(name: str, mib: list[float]) -> dict[str, str]:
    ours, reference = mib
    return {
        "Memory": name,
        "deskspec": f"{ours:.1f}",
        "Reference": f"{reference:.1f}",
        "Ours / reference's": f"{ours / reference:.2f}",
    }


def _resident_mib(server: Server) -> float:
    pages = int(Path(f"/proc/{server.pid}/statm").read_text().split()[1])
    return pages * os.sysconf("SC_PAGE_SIZE") / 2**20
