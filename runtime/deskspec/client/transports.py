"""The pooled HTTP transports that generated clients are given."""

import asyncio
import copy
from functools import partial
from typing import Any, Self, TypeAlias, TypeVar, cast

import httpx

from deskspec.client.pool import Pool
from deskspec.client.protocol import Exchange, Protocol
from deskspec.contract import CodedError, Operation, UsageError
from deskspec.contract.operation import RequestT, ResponseT
from deskspec.generated import core

_T = TypeVar("_T")
_Outcome: TypeAlias = httpx.Response | CodedError

_CONNECT_S = 10
_IDLE_S = 60  # under the server's own limit, so a kept connection is never closed as it is reused


class _Base:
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
        self.protocol = Protocol(url, self._headers)
        self._owns_pool = True
        self._timeout = httpx.Timeout(timeout_s, connect=_CONNECT_S)
        trust_env = address.host not in ("localhost", "127.0.0.1", "::1")  # a proxy can't reach our loopback
        self._options: dict[str, Any] = {
            "limits": httpx.Limits(max_connections=None, keepalive_expiry=_IDLE_S),
            "trust_env": trust_env,
            # Loading certificates is slow, so it is done once, and not at all for plain http.
            "verify": httpx.create_ssl_context(verify=address.scheme == "https", trust_env=trust_env),
        }

    def under(self, path: str) -> Self:
        """The same connections, for the environment at a path below this one. It closes with this one."""
        nested = copy.copy(self)
        nested.url, nested._owns_pool = self.url + path, False
        nested.protocol = Protocol(nested.url, self._headers)
        return nested

    def _timed(self, request: httpx.Request) -> httpx.Request:
        request.extensions["timeout"] = self._timeout.as_dict()
        return request

    def _coded(self, cause: httpx.TransportError) -> CodedError:
        error: CodedError
        if isinstance(cause, httpx.ConnectError | httpx.ConnectTimeout):
            error = core.UnreachableError(f"nothing answers at {self.url}")
        elif isinstance(cause, httpx.TimeoutException):
            error = core.TimeoutError(f"{self.url} didn't answer within {self._timeout.read} s")
        else:
            error = core.UnreachableError(f"the connection to {self.url} was lost", applied="unknown")
        error.__cause__ = cause
        return error


class HttpTransport(_Base):
    """Safe to share between threads. Without `timeout_s`, a call takes as long as the server needs."""

    def __init__(
        self, url: str, *, token: str | None = None, role: str | None = None, timeout_s: float | None = None
    ) -> None:
        super().__init__(url, token, role, timeout_s)
        self._pool = Pool(partial(httpx.Client, **self._options), _IDLE_S)

    def call(self, operation: Operation[RequestT, ResponseT], request: RequestT) -> ResponseT:
        return self.run(self.protocol.typed(operation, request))

    def run(self, exchange: Exchange[_T]) -> _T:
        step = _advance(exchange, None)
        while isinstance(step, httpx.Request):
            step = _advance(exchange, self._send(step))
        return cast(_T, step.value)

    def close(self) -> None:
        if self._owns_pool:
            for http in self._pool.take_all():
                http.close()

    def _send(self, request: httpx.Request) -> _Outcome:
        while expired := self._pool.take_expired():
            expired.close()
        try:
            with self._pool.borrowed() as http:
                return _unbound(http.send(self._timed(request)))
        except httpx.TransportError as error:
            return self._coded(error)


class AsyncHttpTransport(_Base):
    """Cancelling a tool call closes its connection, which cancels it on the server too."""

    def __init__(
        self, url: str, *, token: str | None = None, role: str | None = None, timeout_s: float | None = None
    ) -> None:
        super().__init__(url, token, role, timeout_s)
        self._pool = Pool(partial(httpx.AsyncClient, **self._options), _IDLE_S)

    async def call(self, operation: Operation[RequestT, ResponseT], request: RequestT) -> ResponseT:
        return await self.run(self.protocol.typed(operation, request))

    async def run(self, exchange: Exchange[_T]) -> _T:
        step = _advance(exchange, None)
        while isinstance(step, httpx.Request):
            step = _advance(exchange, await self._send(step))
        return cast(_T, step.value)

    async def run_blocking(self, exchange: Exchange[_T]) -> _T:
        """`run` for an exchange that reads or writes files. Its steps run in a thread."""
        step = await asyncio.to_thread(_advance, exchange, None)
        while isinstance(step, httpx.Request):
            step = await asyncio.to_thread(_advance, exchange, await self._send(step))
        return cast(_T, step.value)

    async def aclose(self) -> None:
        if self._owns_pool:
            for http in self._pool.take_all():
                await http.aclose()

    async def _send(self, request: httpx.Request) -> _Outcome:
        while expired := self._pool.take_expired():
            await expired.aclose()
        try:
            with self._pool.borrowed() as http:
                return _unbound(await http.send(self._timed(request)))
        except httpx.TransportError as error:
            return self._coded(error)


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


def _advance(exchange: Exchange[_T], outcome: _Outcome | None) -> httpx.Request | StopIteration:
    """A failure to send is raised inside the exchange, which can then clean up, and say what it had done."""
    try:
        if isinstance(outcome, CodedError):
            return exchange.throw(outcome)
        return next(exchange) if outcome is None else exchange.send(outcome)
    except StopIteration as done:
        # A future can't carry it as an exception. Its traceback would hold the reply, a whole screenshot, in a cycle.
        return done.with_traceback(None)
