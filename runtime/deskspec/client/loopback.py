"""HTTP/1.1 connections to a server on this machine. They stand in for httpx's clients, which cost more than a click.

They take and give httpx's messages, and raise its errors. Proxies, TLS and names are left to httpx.
"""

import asyncio
import select
import socket
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import httptools
import httpx

_FAMILIES = {"127.0.0.1": socket.AF_INET, "::1": socket.AF_INET6}
_READ_BYTES = 1 << 18
_JOINED_BYTES = 1 << 16  # A larger body is sent by itself, which saves copying it.
_FRAMING_HEADERS = (b"content-length", b"transfer-encoding")


def is_plain_loopback(url: httpx.URL) -> bool:
    return url.scheme == "http" and url.host in _FAMILIES and not url.userinfo


class _ResponseReader:
    """Collects one response from the bytes that it is fed. The `on_` methods are httptools' callbacks."""

    def __init__(self) -> None:
        self.is_complete = self.keeps_alive = False
        self._parser = httptools.HttpResponseParser(self)
        self._status = 0
        self._headers: list[tuple[bytes, bytes]] = []
        self._pieces: list[bytes] = []

    def feed(self, data: bytes) -> None:
        """No data is the end of the stream, which is also that of a body whose length isn't given."""
        if data:
            self._parser.feed_data(data)
        elif self._status and not any(name.lower() in _FRAMING_HEADERS for name, _ in self._headers):
            self.is_complete = True
        else:
            raise ConnectionResetError("the server hung up before its answer was whole")

    def response(self, request: httpx.Request) -> httpx.Response:
        del self._parser  # It refers to us, a cycle that would keep the body until the collector runs.
        content, self._pieces = b"".join(self._pieces), []
        return httpx.Response(self._status, headers=self._headers, content=content, request=request)

    def on_header(self, name: bytes, value: bytes) -> None:
        self._headers.append((name, value))

    def on_headers_complete(self) -> None:
        self._status = self._parser.get_status_code()

    def on_body(self, piece: bytes) -> None:
        self._pieces.append(piece)

    def on_message_complete(self) -> None:
        if self._status < httpx.codes.OK:  # An interim response, after which the real one comes.
            self._status, self._headers = 0, []
        else:
            self.is_complete, self.keeps_alive = True, self._parser.should_keep_alive()


class _BaseConnection:
    """A socket that is kept between requests, one at a time. It is made anew if the server has closed it."""

    def __init__(self, url: httpx.URL, timeout: httpx.Timeout) -> None:
        self._address, self._timeout = (url.host, url.port or 80), timeout
        self._socket: socket.socket | None = None
        self._is_in_use = self._is_closed = False

    def close(self) -> None:
        self._is_closed = True
        if not self._is_in_use:
            self._drop()
        elif self._socket:
            with suppress(OSError):  # This wakes the request, which then closes the socket.
                self._socket.shutdown(socket.SHUT_RDWR)

    @contextmanager
    def _exchanging(self) -> Iterator[_ResponseReader]:
        """Around one request. A socket is kept only after a whole answer, so a cancellation reaches the server."""
        if self._socket and _is_readable(self._socket):
            self._drop()
        reader, self._is_in_use = _ResponseReader(), True
        try:
            yield reader
        except TimeoutError as error:
            raise httpx.ReadTimeout("the server didn't answer in time") from error
        except (OSError, httptools.HttpParserError, httptools.HttpParserUpgrade) as error:
            raise httpx.ReadError(str(error)) from error
        finally:
            self._is_in_use = False
            if self._is_closed or not reader.keeps_alive:
                self._drop()

    @contextmanager
    def _connecting(self) -> Iterator[socket.socket]:
        try:
            self._socket = socket.socket(_FAMILIES[self._address[0]])
            self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            yield self._socket
        except (OSError, OverflowError) as error:
            raise httpx.ConnectError(str(error)) from error

    def _drop(self) -> None:
        dropped, self._socket = self._socket, None
        if dropped:
            dropped.close()


class LoopbackConnection(_BaseConnection):
    """The blocking connection."""

    def send(self, request: httpx.Request) -> httpx.Response:
        with self._exchanging() as reader:
            connected = self._socket or self._connect()
            with suppress(ConnectionError):  # A server may refuse a body before it has all of it.
                for piece in _pieces_of(request):
                    connected.sendall(piece)
            while not reader.is_complete:
                reader.feed(connected.recv(_READ_BYTES))
            return reader.response(request)

    def _connect(self) -> socket.socket:
        with self._connecting() as new:
            new.settimeout(self._timeout.connect)
            new.connect(self._address)
            new.settimeout(self._timeout.read)
            return new


class AsyncLoopbackConnection(_BaseConnection):
    """The connection for asyncio."""

    async def send(self, request: httpx.Request) -> httpx.Response:
        loop = asyncio.get_running_loop()
        with self._exchanging() as reader:
            connected = self._socket or await self._connect()
            with suppress(ConnectionError):  # A server may refuse a body before it has all of it.
                for piece in _pieces_of(request):
                    async with asyncio.timeout(self._timeout.write):
                        await loop.sock_sendall(connected, piece)
            while not reader.is_complete:
                async with asyncio.timeout(self._timeout.read):
                    reader.feed(await loop.sock_recv(connected, _READ_BYTES))
            return reader.response(request)

    async def aclose(self) -> None:
        self.close()

    async def _connect(self) -> socket.socket:
        with self._connecting() as new:
            new.setblocking(False)
            async with asyncio.timeout(self._timeout.connect):
                await asyncio.get_running_loop().sock_connect(new, self._address)
            return new


def _pieces_of(request: httpx.Request) -> list[bytes]:
    lines = [b"%b %b HTTP/1.1" % (request.method.encode(), request.url.raw_path), *map(b": ".join, request.headers.raw)]
    if any(b"\r" in line or b"\n" in line for line in lines):  # A card names the verb, and a server the MCP version.
        raise httpx.LocalProtocolError("a header has a line break")
    head, body = b"\r\n".join([*lines, b"", b""]), request.content
    return [head + body] if len(body) < _JOINED_BYTES else [head, body]


def _is_readable(idle: socket.socket) -> bool:
    """Between requests, that means that the server has hung up."""
    events = select.poll()
    events.register(idle, select.POLLIN)
    return bool(events.poll(0))
