"""A screenshot during a recording, against one without."""

import asyncio
import random
from pathlib import Path
from uuid import uuid4

import av

from bench.kiosk import open_kiosk
from bench.report import BenchError, Options, Report, median, size_name, timing
from bench.servers import Server, open_deskspec

_CALLS = 20
FPS = 30
_WARM_UP_S = 0.5  # The encoder is loaded and opened in this time.


async def measure(options: Options) -> Report:
    report = Report(
        f"A PNG of the text page, scrolled {FPS} times a second, with and without a recording at {FPS} fps,\n"
        "in ms: median (p99). Settling is off."
    )
    calls = options.calls or _CALLS
    for size in options.sizes:
        async with open_kiosk(size) as kiosk, open_deskspec(kiosk.address) as server:
            await kiosk.animate(FPS)
            without = await screenshots(server, calls)
            during, fps = await _while_recording(server, calls)
        ratio = median(during) / median(without)
        report.rows.append(
            {
                "Screen": size_name(size),
                "Calls": str(calls),
                "Without": timing(without),
                "While recording": timing(during),
                "Video frames/s": f"{fps:.0f}",
                "Times as long": f"{ratio:.2f}",
            }
        )
    return report


async def screenshots(server: Server, calls: int) -> list[float]:
    await asyncio.sleep(_WARM_UP_S)
    rng, milliseconds = random.Random(0), []
    for _ in range(calls):
        # At least a frame apart, so that each picture is new, and at any phase of the recorder's clock.
        await asyncio.sleep(rng.uniform(1, 2) / FPS)
        milliseconds.append((await server.client.screenshot()).milliseconds)
    return milliseconds


async def _while_recording(server: Server, calls: int) -> tuple[list[float], float]:
    """The screenshots' times, and the frame rate that the video reached."""
    with server.controller() as controller:
        recorder = controller.computer_recording
        started = await asyncio.to_thread(recorder.start, request_id=uuid4().hex, fps=FPS)
        milliseconds = await screenshots(server, calls)
        manifest = await asyncio.to_thread(recorder.end, recording_id=started.recording_id)
    if manifest.ended_by != "end" or not manifest.segments:
        raise BenchError(f"the recording failed: {manifest}")
    videos = [server.folder / "home/.agentenv-recordings" / segment.path for segment in manifest.segments]
    return milliseconds, await asyncio.to_thread(_frame_rate, videos)


def _frame_rate(videos: list[Path]) -> float:
    frames, seconds = 0, 0.0
    for video in videos:
        with av.open(video) as container:
            seconds += (container.duration or 0) / av.time_base
            frames += sum(packet.size > 0 for packet in container.demux(video=0))
    return frames / seconds
