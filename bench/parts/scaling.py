"""The cost of a pixel at 4K, against 1080p."""

from bench.kiosk import PAGES, open_kiosk
from bench.report import Options, Report, Size, median, timing
from bench.servers import open_deskspec

_CALLS = 10
_FULL_HD, _ULTRA_HD = (1920, 1080), (3840, 2160)


async def measure(options: Options) -> Report:
    report = Report("deskspec's PNG of a wholly changed screen, in ms: median (p99). Settling is off.")
    calls = options.calls or _CALLS
    small, large = await _screenshots(_FULL_HD, calls), await _screenshots(_ULTRA_HD, calls)
    for page in PAGES:
        small_ns, large_ns = _pixel_ns(small[page], _FULL_HD), _pixel_ns(large[page], _ULTRA_HD)
        report.rows.append(
            {
                "Page": page,
                "Calls": str(calls),
                "1080p": timing(small[page]),
                "4K": timing(large[page]),
                "ns a pixel, 1080p / 4K": f"{small_ns:.1f} / {large_ns:.1f}",
                "4K's / 1080p's": f"{large_ns / small_ns:.2f}",
            }
        )
    return report


async def _screenshots(size: Size, calls: int) -> dict[str, list[float]]:
    milliseconds: dict[str, list[float]] = {page: [] for page in PAGES}
    async with open_kiosk(size) as kiosk, open_deskspec(kiosk.address) as server:
        for page in PAGES:
            await kiosk.show(page)
            await server.client.screenshot()
            for _ in range(calls):
                await kiosk.change_all()
                milliseconds[page].append((await server.client.screenshot()).milliseconds)
    return milliseconds


def _pixel_ns(milliseconds: list[float], size: Size) -> float:
    return 1e6 * median(milliseconds) / (size[0] * size[1])
