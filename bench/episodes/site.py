"""The two pages of an episode, served on loopback, and the check of an episode's pictures."""

import io
import json
import random
import string
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cache
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from PIL import Image

from bench.reactions import swatch

PAGES = ("light", "heavy")
CLICKS = [(270 + 120 * (number % 5), 230 + 120 * (number // 5)) for number in range(15)]
"""Each is on a button, with or without a browser's toolbar above the page."""

_IN_SWATCH = (20, 200)
_HERE = Path(__file__).parent
_IMAGES, _FUNCTIONS, _PARTS, _ROWS, _COLUMNS = 30, 6000, 10, 40, 6


def clicks_shown(png: bytes) -> int | None:
    return swatch.count_in(png, _IN_SWATCH)


def stale_pictures(pictures: Sequence[bytes]) -> int:
    """How many of an episode's pictures are missing, or don't show exactly the clicks made so far."""
    right = sum(clicks_shown(png) == count for count, png in enumerate(pictures, 1))
    return len(CLICKS) - right


@contextmanager
def serving(handler: type[BaseHTTPRequestHandler]) -> Iterator[int]:
    """Gives the port."""
    with _Server(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.2], daemon=True).start()
        try:
            yield server.server_port
        finally:
            server.shutdown()


class _Server(ThreadingHTTPServer):
    """Has room for the connections of several browsers that load a page at once."""

    request_queue_size = 128


class Pages(BaseHTTPRequestHandler):
    """Serves `/light` and `/heavy`, with all that they load."""

    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self) -> None:
        with suppress(ConnectionError):  # A browser was ended.
            super().handle()

    def do_GET(self) -> None:
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        kind, body = _files().get(self.path, ("text/plain", b""))
        self.send_response(200)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def do_POST(self) -> None:
        self.do_GET()

    def log_message(self, format: str, *args: object) -> None:
        pass


@cache
def _files() -> dict[str, tuple[str, bytes]]:
    rng = random.Random(1)

    def word() -> str:
        return "".join(rng.choices(string.ascii_lowercase, k=rng.randint(3, 9)))

    page = (_HERE / "page.html").read_text()
    images = "".join(f'<img src="/image/{number}">' for number in range(_IMAGES))
    functions = (
        f'(n) => {{ const {word()}_ = "{word()} {word()}"; for (let i = 0; i < {rng.randint(2, 9)}; i++) '
        f'n = (n * {rng.randint(3, 999)} + i) % 9973; return n > 5000 ? "{word()}" + n : "{word()}"; }}'
        for _ in range(_FUNCTIONS)
    )
    script = f"const formats = [{','.join(functions)}];\n{(_HERE / 'heavy.js').read_text()}"
    files = {
        "/light": ("text/html", page.encode()),
        "/heavy": ("text/html", f'{page}{images}<script src="/script"></script>'.encode()),
        "/script": ("text/javascript", script.encode()),
    }
    for number in range(_IMAGES):
        photo = io.BytesIO()
        Image.frombytes("RGB", (8, 8), rng.randbytes(192)).resize((320, 320)).save(photo, "JPEG")
        files[f"/image/{number}"] = "image/jpeg", photo.getvalue()
    for part in range(_PARTS):
        rows = [[word() for _ in range(_COLUMNS)] for _ in range(_ROWS)]
        files[f"/rows/{part}"] = "application/json", json.dumps(rows).encode()
    return files
