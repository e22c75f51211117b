"""The pooled HTTP transports that generated clients are given."""

import copy
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any, Generic, Self, TypeVar

import httpx

from deskspec.client import generators
from deskspec.client.loopback import AsyncLoopbackConnection, LoopbackConnection, is_plain_loopback
from deskspec.client.protocol import ClientProtocol, Exchange
from deskspec.contract import CodedError, Operation, UsageError
from deskspec.contract.operation import RequestT, ResponseT
from deskspec.generated import core

_T = TypeVar("_T")

_CONNECT_S = 10
_IDLE_S = 60  # under the server's own limit, so a kept connection is never closed as it is reused

_Client = TypeVar("_Client")


class ConnectionPool(Generic[_Client]):
    """Lends clients that each have one connection. It is thread-safe, and the caller closes what it takes.

    httpx's own pool compares its connections with each other at every request, which makes hundreds of calls at once
    slow.
    """

    def __init__(self, new_client: Callable[[], _Client], idle_s: float) -> None:
        self._new_client, self._idle_s = new_client, idle_s
        self._lock = threading.Lock()
        self._clients: set[_Client] = set()
        self._idle: deque[tuple[float, _Client]] = deque()  # With the time of its last use, the oldest first.
        self._is_closed = False

    @contextmanager
    def borrowed(self) -> Iterator[_Client]:
        with self._lock:
            if self._is_closed:
                raise UsageError("the client is closed; call it inside its `with` block, or make a new one")
            client = self._idle.pop()[1] if self._idle else self._new_client()
            self._clients.add(client)
        try:
            yield client
        finally:
            with self._lock:
                if not self._is_closed:
                    self._idle.append((time.monotonic(), client))

    def take_expired(self) -> _Client | None:
        """Give up a client that has been idle for too long, as after a burst of calls."""
        with self._lock:
            if len(self._idle) < 2 or time.monotonic() - self._idle[0][0] < self._idle_s:
                return None
            _, client = self._idle.popleft()
            self._clients.remove(client)
            return client

    def take_all(self) -> set[_Client]:
        """Give up every client, borrowed or not, and lend no more."""
        with self._lock:
            self._is_closed = True
            self._idle.clear()
            clients, self._clients = self._clients, set()
            return clients


class _BaseTransport:
    """The address, headers and options that both transports have."""

    def __init__(self, url: str, token: str | None, role: str | None, timeout_s: float | None) -> None:
        try:
            address = httpx.URL(url)
        except httpx.InvalidURL:
            address = httpx.URL()
        if address.scheme not in ("http", "https") or not address.host:
            raise UsageError(f"{url!r} isn't an http URL; give one like http://127.0.0.1:{core.DEFAULT_PORT}")
        self.url = url.rstrip("/")
        token, role = _header_text("token", token), _header_text("role", role)
        headers = {"Authorization": token and f"Bearer {token}", core.ROLE_HEADER: role}
        self._headers = {name: value for name, value in headers.items() if value}
        self.protocol = ClientProtocol(url, self._headers)
        self._owns_pool = True
        self._timeout = httpx.Timeout(timeout_s, connect=_CONNECT_S)
        self._address = address

    @cached_property
    def _httpx_options(self) -> dict[str, Any]:
        trust_env = self._address.host not in ("localhost", "127.0.0.1", "::1")  # a proxy can't reach our loopback
        return {
            "limits": httpx.Limits(max_connections=None, keepalive_expiry=_IDLE_S),
            "trust_env": trust_env,
            # Loading certificates is slow, so it is done once, and not at all for plain http.
            "verify": httpx.create_ssl_context(verify=self._address.scheme == "https", trust_env=trust_env),
        }

    def under(self, path: str) -> Self:
        """The same connections, for the environment at a path below this one. It closes with this one."""
        nested = copy.copy(self)
        nested.url, nested._owns_pool = self.url + path, False
        nested.protocol = ClientProtocol(nested.url, self._headers)
        return nested

    def _timed(self, request: httpx.Request) -> httpx.Request:
        request.extensions["timeout"] = self._timeout.as_dict()
        return request

    def _coded(self, cause: httpx.TransportError) -> CodedError:
        if isinstance(cause, httpx.ConnectError | httpx.ConnectTimeout):
            return core.UnreachableError(f"nothing answers at {self.url}")
        if isinstance(cause, httpx.TimeoutException):
            return core.TimeoutError(f"{self.url} didn't answer within {self._timeout.read} s")
        return core.UnreachableError(f"the connection to {self.url} was lost", applied="unknown")


class HttpTransport(_BaseTransport):
    """A thread-safe transport. Without `timeout_s`, a call takes as long as the server needs."""

    def __init__(
        self, url: str, *, token: str | None = None, role: str | None = None, timeout_s: float | None = None
    ) -> None:
        super().__init__(url, token, role, timeout_s)
        self._pool = ConnectionPool(self._new_client, _IDLE_S)

    def call(self, operation: Operation[RequestT, ResponseT], request: RequestT) -> ResponseT:
        return self.run(self.protocol.typed(operation, request))

    def run(self, exchange: Exchange[_T]) -> _T:
        return generators.run(exchange, self._send)

    def close(self) -> None:
        if self._owns_pool:
            for http in self._pool.take_all():
                http.close()

    def _new_client(self) -> LoopbackConnection | httpx.Client:
        if is_plain_loopback(self._address):
            return LoopbackConnection(self._address, self._timeout)
        return httpx.Client(**self._httpx_options)

    def _send(self, request: httpx.Request) -> httpx.Response:
        while expired := self._pool.take_expired():
            expired.close()
        try:
            with self._pool.borrowed() as http:
                return _unbound(http.send(self._timed(request)))
        except httpx.TransportError as error:
            raise self._coded(error) from error


class AsyncHttpTransport(_BaseTransport):
    """An asyncio transport. Cancelling a tool call closes its connection, which cancels it on the server too."""

    def __init__(
        self, url: str, *, token: str | None = None, role: str | None = None, timeout_s: float | None = None
    ) -> None:
        super().__init__(url, token, role, timeout_s)
        self._pool = ConnectionPool(self._new_client, _IDLE_S)

    async def call(self, operation: Operation[RequestT, ResponseT], request: RequestT) -> ResponseT:
        return await self.run(self.protocol.typed(operation, request))

    async def run(self, exchange: Exchange[_T]) -> _T:
        return await generators.run_async(exchange, self._send)

    async def run_blocking(self, exchange: Exchange[_T]) -> _T:
        """`run` for an exchange that reads or writes files. Its steps run in a thread."""
        return await generators.run_async(exchange, self._send, in_thread=True)

    async def aclose(self) -> None:
        if self._owns_pool:
            for http in self._pool.take_all():
                await http.aclose()

    def _new_client(self) -> AsyncLoopbackConnection | httpx.AsyncClient:
        if is_plain_loopback(self._address):
            return AsyncLoopbackConnection(self._address, self._timeout)
        return httpx.AsyncClient(**self._httpx_options)

    async def _send(self, request: httpx.Request) -> httpx.Response:
        while expired := self._pool.take_expired():
            await expired.aclose()
        try:
            with self._pool.borrowed() as http:
                return _unbound(await http.send(self._timed(request)))
        except httpx.TransportError as error:
            raise self._coded(error) from error


def _unbound(response: httpx.Response) -> httpx.Response:
    """httpx's spent stream refers to its response, a cycle that would keep both bodies until the collector runs."""
    response.stream = httpx.ByteStream(b"")
    return response


def _header_text(name: str, text: str | None) -> str:
    """Without the space around it, such as the newline of a token's file. No error quotes it."""
    text = (text or "").strip()
    if not (text.isascii() and text.isprintable()):
        raise UsageError(f"the {name} can't be sent in a header; give one of printable ASCII")
    return text
