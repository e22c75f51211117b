"""A replay on loopback. Other users and web pages can reach the port, so every path begins with a secret."""

import asyncio
import html
import os
import secrets
import signal
import sys
import tempfile
import threading
import webbrowser
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path

import uvicorn
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import FileResponse, HTMLResponse, JSONResponse, PlainTextResponse, Response
from starlette.routing import Route

from deskspec.contract import UsageError
from deskspec.episodes.reading import read_summary
from deskspec.server.listener import Listener
from deskspec.viewer.replay.content import MEDIA_TYPES, Replay, prepared_replay, version_of
from deskspec.viewer.replay.document import document

_SHUTDOWN_S = 1  # A paused video holds its request open for good.
_HEADERS = {
    "Cache-Control": "no-cache",
    "Content-Security-Policy": "frame-ancestors 'none'",  # The document holds the rest of its policy.
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


class LatestReplay:
    """The last reading of an episode's folder. Its methods block. If the folder can't be read, the last one stays."""

    def __init__(self, replay: Replay) -> None:
        self.replay = replay
        self._files = ExitStack()
        self._lock = threading.Lock()

    def page(self) -> str:
        """Reads the folder again if it has changed."""
        with self._lock:
            if version_of(self.replay.folder) != self.replay.version:
                with suppress(UsageError), ExitStack() as files:
                    self.replay = files.enter_context(prepared_replay(self.replay.folder))
                    self._files.close()
                    self._files = files.pop_all()
            return "".join(document(self.replay, embed_media=False))

    def is_finished(self) -> bool:
        try:
            return read_summary(self.replay.folder).finished
        except UsageError:
            return False

    def close(self) -> None:
        with self._lock:
            self._files.close()


def serve_replay(replay: Replay, *, port: int, announce: Callable[[str], None], open_browser: bool) -> None:
    """Serve until SIGINT or SIGTERM. `announce` is given the page's address."""
    secret = secrets.token_urlsafe(18)
    latest = LatestReplay(replay)
    config = uvicorn.Config(
        _application(latest, secret),
        ws="none",
        lifespan="off",
        log_config=None,
        log_level="critical",
        server_header=False,
        timeout_graceful_shutdown=_SHUTDOWN_S,
    )
    # uvicorn raises the signal again once it has stopped, and the joined video must still be removed after that.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with Listener("127.0.0.1", port) as listener, closing(latest), ExitStack() as stack, suppress(KeyboardInterrupt):
        url = f"{listener.url}/{secret}/"
        announce(url)
        if open_browser and _has_graphical_browser():
            page = stack.enter_context(_redirect_to(url))
            # Some browsers' commands return only when the browser is closed.
            threading.Thread(target=webbrowser.open, args=(page,), daemon=True).start()
        uvicorn.Server(config).run([listener.socket])


@contextmanager
def _redirect_to(url: str) -> Iterator[str]:
    """The address of a private file that leads to `url`, since other users can read a browser's command line."""
    # A browser from Snap has a /tmp of its own, and reads only those files of the home that aren't hidden.
    folder = Path.home() if (Path.home() / "snap").is_dir() and os.access(Path.home(), os.W_OK) else None
    with tempfile.NamedTemporaryFile("w", prefix="deskspec-replay-", suffix=".html", dir=folder) as page:
        page.write(f'<!doctype html><meta http-equiv="refresh" content="0; url={html.escape(url)}">')
        page.flush()
        yield Path(page.name).as_uri()


def _application(latest: LatestReplay, secret: str) -> Starlette:
    async def answer(request: Request) -> Response:
        given, _, rest = request.path_params["path"].partition("/")
        if secrets.compare_digest(given.encode(), secret.encode()):
            if request.path_params["path"] == f"{secret}/":
                return HTMLResponse(await asyncio.to_thread(latest.page), headers=_HEADERS)
            if rest == "finished":
                return JSONResponse(await asyncio.to_thread(latest.is_finished), headers=_HEADERS)
            if (path := latest.replay.media.get(rest.removeprefix("media/"))) and path.exists():
                return FileResponse(path, media_type=MEDIA_TYPES[path.suffix], headers=_HEADERS)
        return PlainTextResponse("Not found. Open the whole address that `deskspec replay` printed.\n", 404)

    return Starlette(routes=[Route("/{path:path}", answer)])


def _has_graphical_browser() -> bool:
    """Without a display, `webbrowser` would take over the terminal with a text browser."""
    return sys.platform != "linux" or any(map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY", "BROWSER")))
