"""The site of page.html, on loopback."""

import io
import itertools
import re
import threading
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qsl, urlencode, urlsplit

import av
import numpy as np
from websockets.exceptions import ConnectionClosed
from websockets.sync.server import ServerConnection, serve

from bench.reactions.swatch import colour

_HOST = "127.0.0.1"
_PAGE = Path(__file__).with_name("page.html").read_text()
_GESTURES = Path(__file__).with_name("gestures.html").read_text()
_FRAME = "<script>onmessage = async ({ data }) => (await eval(data), parent.postMessage(0, '*'))</script>"
_TYPES = {"events": "text/event-stream", "script": "text/javascript", "style": "text/css"}
_COLUMNS, _BUTTON, _BUTTONS_TOP = 8, (150, 40), 130


def _names_in(table: str) -> list[str]:
    body = _PAGE.partition(f"const {table} = {{\n")[2].partition("\n};")[0]
    return [quoted or bare for quoted, bare in re.findall(r'^  (?:"([^"]+)"|(\w+)):', body, re.MULTILINE)]


REACTIONS, MOTIONS = _names_in("REACTIONS"), _names_in("MOTIONS")


def button(reaction: str) -> tuple[int, int]:
    """Its middle, from the page's top left corner."""
    row, column = divmod(REACTIONS.index(reaction), _COLUMNS)
    return int((column + 0.5) * _BUTTON[0]), _BUTTONS_TOP + int((row + 0.5) * _BUTTON[1])


@dataclass(frozen=True)
class Site:
    """The ports on which the test page and its WebSocket are served."""

    port: int
    socket_port: int

    def page(self, motions: Sequence[str] = ()) -> str:
        query = urlencode({"sockets": self.socket_port, "motion": motions}, doseq=True)
        return f"http://{_HOST}:{self.port}/?{query}"

    def gestures(self) -> str:
        return f"http://{_HOST}:{self.port}/gestures"


@contextmanager
def open_site() -> Iterator[Site]:
    with ThreadingHTTPServer((_HOST, 0), _Handler) as pages, serve(_talk, _HOST, 0) as sockets:
        threading.Thread(target=pages.serve_forever, args=[0.02], daemon=True).start()
        threading.Thread(target=sockets.serve_forever, daemon=True).start()
        try:
            yield Site(pages.server_port, sockets.socket.getsockname()[1])
        finally:
            pages.shutdown()


class _Handler(BaseHTTPRequestHandler):
    """Serves the page and its slow requests. Every answer takes `ms`, as does each of its further `pieces`."""

    def do_GET(self) -> None:
        address = urlsplit(self.path)
        query = dict(parse_qsl(address.query))
        pause_s = int(query.get("ms", 0)) / 1000
        time.sleep(pause_s)
        kind, pieces = _content(address.path, query)
        with suppress(ConnectionError):
            self.send_response(303 if "to" in query else 200)
            for name, value in {"Content-Type": kind, "Cache-Control": "no-store", "Location": query.get("to")}.items():
                if value:
                    self.send_header(name, value)
            self.end_headers()
            for index, piece in enumerate(pieces):
                time.sleep(pause_s if index else 0)
                self.wfile.write(piece)

    def do_POST(self) -> None:
        self.do_GET()

    def log_message(self, format: str, *args: object) -> None:
        pass


def _content(path: str, query: dict[str, str]) -> tuple[str, Iterable[bytes]]:
    if path.startswith("/image/"):
        fill = f"rgb{colour(int(path.removeprefix('/image/')))}"
        return "image/svg+xml", [f'<svg xmlns="http://www.w3.org/2000/svg" style="background: {fill}"/>'.encode()]
    if path == "/video":
        return "video/mp4", [_video()]
    if path == "/slow":
        piece = b"data: .\n\n" if query.get("as") == "events" else b"\n"
        return _TYPES.get(query.get("as", ""), "application/json"), [piece] * int(query.get("pieces", 1))
    return "text/html; charset=utf-8", [{"/": _PAGE, "/frame": _FRAME, "/gestures": _GESTURES}.get(path, "").encode()]


@cache
def _video() -> bytes:
    """Two seconds of moving stripes, at 30 frames a second."""
    file = io.BytesIO()
    with av.open(file, "w", "mp4", options={"movflags": "frag_keyframe+empty_moov"}) as container:
        stream = container.add_stream("h264", 30, width=320, height=180)
        for number in range(60):
            stripes = np.broadcast_to((np.arange(320) * 4 + number * 8).astype(np.uint8)[:, None], (180, 320, 3))
            container.mux(stream.encode(av.VideoFrame.from_ndarray(stripes.copy(), "rgb24")))
        container.mux(stream.encode())
    return file.getvalue()


def _talk(socket: ServerConnection) -> None:
    with suppress(ConnectionClosed):
        if socket.request and socket.request.path == "/chatter":
            for number in itertools.count():
                socket.send(str(number))
                time.sleep(0.05)
        for message in socket:
            time.sleep(0.2)
            socket.send(message)
