"""An MCP server that does no work: `floor.py PORT UPSTREAM_URL`.

It asks the upstream server once for each request, and from then on replays the result from memory. What a call to it
takes is the cost of the client and of the bytes. `POST /forget` empties its memory.
"""

import json
import socketserver
import sys
import urllib.request

_HEADERS = {"Content-Type": "application/json", "Accept": "application/json, text/event-stream"}


class _Floor(socketserver.ThreadingTCPServer):
    """Answers each request with the upstream server's first result for it."""

    daemon_threads = allow_reuse_address = True

    def __init__(self, port: int, upstream: str) -> None:
        super().__init__(("127.0.0.1", port), _Connection)
        self._upstream = upstream
        self._results: dict[str, bytes] = {}

    def answer(self, request_line: bytes, body: bytes) -> tuple[bytes, list[bytes]]:
        """The status, and the pieces of the body."""
        if request_line.startswith(b"POST /forget"):
            self._results.clear()
            return b"200 OK", []
        if not request_line.startswith(b"POST"):
            return b"405 Method Not Allowed", []
        request = json.loads(body)
        if "id" not in request:
            return b"202 Accepted", []
        key = json.dumps([request["method"], request.get("params")])
        if key not in self._results:
            with urllib.request.urlopen(urllib.request.Request(self._upstream, body, _HEADERS)) as reply:
                result = json.load(reply)["result"]
            self._results[key] = json.dumps(result, separators=(",", ":"), ensure_ascii=False).encode()
        opening = b'{"jsonrpc":"2.0","id":%b,"result":' % json.dumps(request["id"]).encode()
        return b"200 OK", [opening, self._results[key], b"}"]


class _Connection(socketserver.StreamRequestHandler):
    """Reads HTTP requests from one connection, with as little parsing as possible."""

    disable_nagle_algorithm = True
    server: _Floor

    def handle(self) -> None:
        while request_line := self.rfile.readline():
            length = 0
            while header := self.rfile.readline().strip():
                name, _, value = header.partition(b":")
                if name.lower() == b"content-length":
                    length = int(value)
            status, pieces = self.server.answer(request_line, self.rfile.read(length))
            head = b"HTTP/1.1 %b\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n"
            self.wfile.write(b"".join([head % (status, sum(map(len, pieces))), *pieces]))


if __name__ == "__main__":
    _Floor(int(sys.argv[1]), sys.argv[2]).serve_forever()
