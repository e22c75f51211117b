"""A screenshot while someone watches the live view, against one while nobody does."""

import asyncio
import json
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from websockets.asyncio.client import ClientConnection, connect

from bench.client import HOST
from bench.kiosk import open_kiosk
from bench.parts.recording import FPS, screenshots
from bench.report import BenchError, Options, Report, median, size_name, timing
from bench.servers import Server, open_deskspec
from deskspec._util.concurrency import TaskScope
from deskspec.generated.view import SOCKET_PATH
from deskspec.generated.view_messages import Hello, Picture, Shown

_CALLS = 60
_PICTURE = Picture.model_fields["type"].default
_DRAWING_S = {"Nobody": None, "Draws at once": 0.0, "Takes 1 s to draw": 1.0, "Never draws": 3600.0}


async def measure(options: Options) -> Report:
    size, calls = options.sizes[0], options.calls or _CALLS
    report = Report(
        f"A PNG of the text page at {size_name(size)}, scrolled {FPS} times a second, in ms: median (p99). "
        "Settling is off."
    )
    async with open_kiosk(size) as kiosk, open_deskspec(kiosk.address) as server:
        await kiosk.animate(FPS)
        unwatched = None
        for viewer, drawing_s in _DRAWING_S.items():
            async with _watched(server, drawing_s) as pictures:
                milliseconds = await screenshots(server, calls)
            unwatched = unwatched or median(milliseconds)
            report.rows.append(
                {
                    "Viewer": viewer,
                    "Calls": str(calls),
                    "Pictures it got": str(len(pictures)),
                    "The screenshot": timing(milliseconds),
                    "Times as long": f"{median(milliseconds) / unwatched:.2f}",
                }
            )
    return report


@asynccontextmanager
async def _watched(server: Server, drawing_s: float | None) -> AsyncIterator[list[object]]:
    """Gives the `picture` messages that the viewer gets."""
    pictures: list[object] = []
    if drawing_s is None:
        yield pictures
        return
    url = f"ws://{HOST}:{server.client.port}{SOCKET_PATH}"
    async with connect(url, max_size=None, compression=None, proxy=None, close_timeout=1) as socket:
        await socket.send(json.dumps(Hello(token="").to_wire()))
        async with TaskScope("the viewer") as tasks:
            viewer = tasks.start(_view(socket, drawing_s, pictures))
            yield pictures
            has_left = viewer.done()
    if has_left or not pictures:
        raise BenchError("the viewer was not watching")


async def _view(socket: ClientConnection, drawing_s: float, pictures: list[object]) -> None:
    """While it draws, it reads nothing."""
    async for data in socket:
        if isinstance(data, str) and (message := json.loads(data))["type"] == _PICTURE:
            pictures.append(message)
            await asyncio.sleep(drawing_s)
            await socket.send(json.dumps(Shown().to_wire()))
