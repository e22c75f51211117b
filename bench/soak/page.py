"""The page that gets the input, served on loopback, and what it reports."""

import json
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path


@dataclass
class Page:
    """The test page's address, and the events that it has reported."""

    url: str = ""
    focused: bool = False
    events: list[str] = field(default_factory=list)
    notches: float = 0


@contextmanager
def serve_page() -> Iterator[Page]:
    page = Page()
    html = Path(__file__).with_name("page.html").read_bytes()

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"

        def do_GET(self) -> None:
            self.send_response(HTTPStatus.OK)
            self.send_header("Content-Type", "text/html")
            self.send_header("Content-Length", str(len(html)))
            self.end_headers()
            self.wfile.write(html)

        def do_POST(self) -> None:
            batch = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            page.focused, page.notches = batch["focused"], batch["notches"]
            page.events.extend(batch["events"])
            self.send_response(HTTPStatus.NO_CONTENT)
            self.end_headers()

        def handle(self) -> None:
            with suppress(ConnectionError):  # The browser is stopped with its connection open.
                super().handle()

        def log_message(self, format: str, *args: object) -> None:
            """The reports would bury the progress."""

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        page.url = f"http://127.0.0.1:{server.server_port}/"
        thread = threading.Thread(target=server.serve_forever)
        thread.start()
        try:
            yield page
        finally:
            server.shutdown()
            thread.join()
