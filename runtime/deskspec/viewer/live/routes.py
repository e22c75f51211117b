"""The page's files and its socket. The rest of the view is imported when the first viewer comes."""

import asyncio
from contextlib import AbstractContextManager
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import BaseRoute, Route, WebSocketRoute
from starlette.websockets import WebSocket

from deskspec.computer.computer import Computer
from deskspec.episodes.activity import Activity
from deskspec.generated.view import PAGE_PATH, SOCKET_PATH
from deskspec.server import Access
from deskspec.viewer.live.history import History
from deskspec.viewer.live.passwords import PasswordPrompts

if TYPE_CHECKING:
    from deskspec.viewer.live.hub import ViewerHub

_OWN, _SHARED = Path(__file__).with_name("page"), Path(__file__).parent.with_name("pages")
_FILES = {
    "": _OWN / "index.html",
    **{
        name: _OWN / name
        for name in ("icon.svg", "view.css", "view.js", "list.js", "socket.js", "screen.js", "input.js")
    },
    **{name: _SHARED / name for name in ("theme.css", "actions.js")},
}
_MEDIA_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
        "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"
    ),
    "Cache-Control": "no-cache",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}


class LiveView:
    """The live view of one desktop, for one set of tokens."""

    def __init__(
        self, name: str, computer: Computer, activity: Activity, access: Access, prompts: PasswordPrompts
    ) -> None:
        self._name = name
        self._computer = computer
        self._activity = activity
        self._access = access
        self._prompts = prompts
        self._history = History()

    def keeping_history(self) -> AbstractContextManager[None]:
        """Viewers are told of what happens while the block runs."""
        return self._history.recording(self._activity)

    def url(self, base: str) -> str:
        """A browser sends no fragment, which keeps the token out of every log."""
        return f"{base}{PAGE_PATH}#token={self._access.view_token}"

    def routes(self) -> list[BaseRoute]:
        """The files hold nothing of this desktop, so they need no token."""
        files = [Route(PAGE_PATH + name, partial(_serve_file, path)) for name, path in _FILES.items()]
        return [*files, WebSocketRoute(SOCKET_PATH, self._serve_socket)]

    async def _serve_socket(self, socket: WebSocket) -> None:
        from deskspec.viewer.live.viewer import serve_viewer

        await serve_viewer(socket, self._hub, self._access)

    @cached_property
    def _hub(self) -> "ViewerHub":
        from deskspec.viewer.live.hub import ViewerHub

        return ViewerHub(self._name, self._computer, self._activity, self._history, self._prompts)


async def _serve_file(path: Path, request: Request) -> Response:
    return Response(await asyncio.to_thread(path.read_bytes), headers=_HEADERS, media_type=_MEDIA_TYPES[path.suffix])
