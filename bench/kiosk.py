"""The screen that both servers capture: Chromium in kiosk mode, showing a page that the benchmark controls.

The page's text and photo are seeded, so every run encodes the same pixels.
"""

import asyncio
import io
import os
import random
import socket
import tempfile
import time
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from pydoc_data.topics import topics

import numpy as np
import uvicorn
from PIL import Image
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route
from Xlib import X

from bench.report import BenchError
from bench.terminal import TextScreen, open_terminal
from deskspec._util.concurrency import TaskScope
from deskspec.process.session import Session, open_session
from deskspec.process.user import session_user
from deskspec.x11 import X11Driver
from deskspec.x11.connection import Connection, XlibDisplay

PAGES = ("text", "photo")
SCREENS = (*PAGES, "table", "terminal")
"""The table is a web app with a toolbar and a menu. The terminal covers the page, and takes no input."""
_SCROLL_STEP, _SCROLL_RANGE = 7, 997  # Coprime, so a picture doesn't come back for 997 changes.
_PAINT_TIMEOUT_S = 60
_POLL_S = 0.002
_TYPING_ENDS_S = 3  # With no new character for this long, the rest are lost.
_REST_S = 0.03  # Lets Chromium finish its work on a frame before the clock starts.
_SEED = 1
_WORDS = 20_000  # Fills a 4K screen.
_GRAIN = 1.5  # Standard deviation, in levels of 255.
_CHROMIUM = (
    *("chromium", "--kiosk", "--test-type", "--no-first-run", "--disable-gpu", "--disable-dev-shm-usage"),
    *("--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"),
    *("--password-store=basic", "--disable-features=Translate", "--no-proxy-server", "--force-color-profile=srgb"),
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
)


@dataclass(frozen=True)
class _Scene:
    """What the page is told to draw."""

    step: int = 0
    """Painted as the colour of the bottom right corner, which tells us when the scene has reached the screen."""
    page: str = PAGES[0]
    scroll: int = 0
    paper: int = 255
    draft: int = 0
    """A new number empties the text field."""
    fps: int = 0
    """How often the text scrolls by itself."""


@dataclass(frozen=True)
class _PageReport:
    """The input that the page has received. It sends this when it asks for the next scene."""

    step: int = 0
    clicks: int = 0
    typed: str = ""
    typed_at_ms: int = 0


class Kiosk:
    """Controls the page that Chromium shows full screen. Each change returns once it is on the screen."""

    def __init__(self, size: tuple[int, int], connection: Connection, x_server_pid: int, session: Session) -> None:
        self.size = size
        self.address = connection.address
        self.x_server_pid = x_server_pid
        self._connection = connection
        self._scene = _Scene()
        self._scene_changed = asyncio.Condition()
        self._reported = _PageReport()
        self._session = session
        self._terminal: TextScreen | None = None
        self._terminal_scope = AsyncExitStack()

    async def show(self, page: str) -> None:
        await self.close_terminal()
        if page == "terminal":
            opening = open_terminal(self._session, self.size, _text())
            self._terminal = await self._terminal_scope.enter_async_context(opening)
        await self._paint(replace(self._scene, page=page))

    async def close_terminal(self) -> None:
        self._terminal = None
        await self._terminal_scope.aclose()

    async def change_all(self) -> None:
        """Move the content, and tint the paper so that the rows between lines of text change too."""
        scroll = (self._scene.scroll + _SCROLL_STEP) % _SCROLL_RANGE
        await self._paint(replace(self._scene, scroll=scroll, paper=255 - self._scene.step % 8))

    async def keep_scrolling(self) -> None:
        while True:
            await self._paint(replace(self._scene, scroll=(self._scene.scroll + _SCROLL_STEP) % _SCROLL_RANGE))

    async def change_little(self) -> None:
        await self._paint(self._scene)

    async def rest(self) -> None:
        await asyncio.sleep(_REST_S)

    async def animate(self, fps: int) -> None:
        await self._paint(replace(self._scene, fps=fps))

    async def show_empty_field(self) -> None:
        await self._paint(replace(self._scene, page="field", draft=self._scene.draft + 1))

    async def clicks(self) -> int:
        """How many the page has had."""
        return (await self._ask_page()).clicks

    async def typed(self, length: int) -> tuple[str, float]:
        """The field's text once it has this length or stops growing, and when it last changed, by `time.monotonic`."""
        waiting_since = time.time()
        while True:
            page = await self._ask_page()
            typed_at = page.typed_at_ms / 1000
            if len(page.typed) >= length or time.time() - max(typed_at, waiting_since) > _TYPING_ENDS_S:
                return page.typed, typed_at - time.time() + time.monotonic()

    async def _ask_page(self) -> _PageReport:
        await self.change_little()
        await self.change_little()
        return self._reported

    async def next_scene(self, request: Request) -> Response:
        self._reported = reported = _PageReport(**await request.json())
        async with self._scene_changed:
            await self._scene_changed.wait_for(lambda: self._scene.step > reported.step)
        return JSONResponse(asdict(self._scene))

    async def release_page(self) -> None:
        """Answer the page's waiting request, so that its server can stop."""
        await self._announce(self._scene)

    async def _announce(self, scene: _Scene) -> None:
        async with self._scene_changed:
            self._scene = replace(scene, step=scene.step + 1)
            self._scene_changed.notify_all()

    async def _paint(self, scene: _Scene) -> None:
        await self._announce(scene)
        if self._terminal:
            await self._terminal.draw(scene.scroll, scene.paper, self._scene.step)
        deadline = time.monotonic() + _PAINT_TIMEOUT_S
        while await self._connection.call(self._corner) != self._scene.step:
            if time.monotonic() > deadline:
                raise BenchError(f"the {scene.page} was not drawn within {_PAINT_TIMEOUT_S} s")
            await asyncio.sleep(_POLL_S)
        await self.rest()

    def _corner(self, display: XlibDisplay) -> int:
        width, height = self.size
        pixel = display.screen().root.get_image(width - 5, height - 5, 1, 1, X.ZPixmap, 0xFFFFFF).data
        return int.from_bytes(pixel[:3], "little")


@asynccontextmanager
async def open_kiosk(size: tuple[int, int]) -> AsyncIterator[Kiosk]:
    async with AsyncExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="deskspec-bench-")))
        user = session_user(None)
        if user:
            os.chown(folder, user.uid, user.gid)
        session = await stack.enter_async_context(open_session(folder, folder / "run", user))
        driver = X11Driver(size)
        await stack.enter_async_context(driver.running(session))
        connection = await stack.enter_async_context(Connection.open(driver.address))
        kiosk = Kiosk(size, connection, driver.services["x_server"].pid, session)
        stack.push_async_callback(kiosk.close_terminal)
        url = await stack.enter_async_context(_site(kiosk))
        # Root is mostly met in containers, which deny Chromium the namespaces that its sandbox needs.
        chromium = await session.spawn([*_CHROMIUM, *(["--no-sandbox"] if user else []), url])
        stack.push_async_callback(chromium.stop, grace_s=0)
        await kiosk.show(PAGES[0])
        yield kiosk


@asynccontextmanager
async def _site(kiosk: Kiosk) -> AsyncIterator[str]:
    width, height = kiosk.size
    page = Path(__file__).with_name("page.html").read_text()
    routes = [
        Route("/", Response(page, media_type="text/html")),
        Route("/text", Response(_text(), media_type="text/plain")),
        Route("/photo.png", Response(_photo(width, height + _SCROLL_RANGE), media_type="image/png")),
        Route("/next", kiosk.next_scene, methods=["POST"]),
    ]
    server = uvicorn.Server(uvicorn.Config(Starlette(routes=routes), log_level="warning", lifespan="off", ws="none"))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        async with TaskScope("serving the page") as tasks:
            serving = tasks.start(server.serve([listener]), awaited=True)
            try:
                yield f"http://127.0.0.1:{listener.getsockname()[1]}/"
            finally:
                server.should_exit = True
                await kiosk.release_page()
                await serving


def _text() -> str:
    """Words from Python's manual, shuffled."""
    return " ".join(random.Random(_SEED).choices(topics["execmodel"].split(), k=_WORDS))


def _photo(width: int, height: int) -> bytes:
    """A PNG that is as hard on a lossless encoder as a photograph: smooth shapes under sensor grain."""
    generator = np.random.default_rng(_SEED)
    levels = generator.normal(128, _GRAIN, (height, width, 1)).repeat(3, axis=2)
    for cell, weight in ((256, 0.6), (64, 0.25), (16, 0.08)):
        coarse = generator.integers(0, 256, (height // cell + 2, width // cell + 2, 3), dtype=np.uint8)
        smooth = Image.fromarray(coarse).resize((width, height), Image.Resampling.BICUBIC)
        levels += weight * (np.asarray(smooth) - 128.0)
    file = io.BytesIO()
    Image.fromarray(levels.clip(0, 255).astype(np.uint8)).save(file, "PNG", compress_level=1)
    return file.getvalue()
