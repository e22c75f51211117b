"""The pooled HTTP transports that generated clients are given."""

import asyncio
import copy
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Self, TypeVar, cast

import httpx

from deskspec.client.protocol import Exchange, Protocol
from deskspec.contract import Operation, UsageError
from deskspec.contract.operation import RequestT, ResponseT
from deskspec.generated import core

_T = TypeVar("_T")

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
        headers = {"Authorization": token and f"Bearer {token}", core.ROLE_HEADER: role}
        self._headers = {name: value for name, value in headers.items() if value}
        self.protocol = Protocol(url, self._headers)
        self._owns_pool = True
        self._timeout = httpx.Timeout(timeout_s, connect=_CONNECT_S)
        self._options: dict[str, Any] = {
            "limits": httpx.Limits(max_connections=None, keepalive_expiry=_IDLE_S),
            "trust_env": address.host not in ("localhost", "127.0.0.1", "::1"),  # a proxy can't reach our loopback
            "verify": address.scheme == "https",  # loading certificates is slow, and plain http has no use for them
        }

    def under(self, path: str) -> Self:
        """The same connections, for the environment at a path below this one. It closes with this one."""
        nested = copy.copy(self)
        nested.url, nested._owns_pool = self.url + path, False
        nested.protocol = Protocol(nested.url, self._headers)
        return nested

    @contextmanager
    def _sending(self, request: httpx.Request) -> Iterator[None]:
        request.extensions["timeout"] = self._timeout.as_dict()
        try:
            yield
        except (httpx.ConnectError, httpx.ConnectTimeout) as error:
            raise core.UnreachableError(f"nothing answers at {self.url}") from error
        except httpx.TimeoutException as error:
            raise core.TimeoutError(f"{self.url} didn't answer within {self._timeout.read} s") from error
        except httpx.TransportError as error:
            raise core.UnreachableError(f"the connection to {self.url} was lost", applied="unknown") from error


class HttpTransport(_Base):
    """Safe to share between threads. Without `timeout_s`, a call takes as long as the server needs."""

    def __init__(
        self, url: str, *, token: str | None = None, role: str | None = None, timeout_s: float | None = None
    ) -> None:
        super().__init__(url, token, role, timeout_s)
        self._http = httpx.Client(**self._options)

    def call(self, operation: Operation[RequestT, ResponseT], request: RequestT) -> ResponseT:
        return self.run(self.protocol.typed(operation, request))

    def run(self, exchange: Exchange[_T]) -> _T:
        try:
            request = next(exchange)
            while True:
                with self._sending(request):
                    response = self._http.send(request)
                request = exchange.send(response)
        except StopIteration as done:
            return cast(_T, done.value)

    def close(self) -> None:
        if self._owns_pool:
            self._http.close()


class AsyncHttpTransport(_Base):
    """Cancelling a tool call closes its connection, which cancels it on the server too."""

    def __init__(
        self, url: str, *, token: str | None = None, role: str | None = None, timeout_s: float | None = None
    ) -> None:
        super().__init__(url, token, role, timeout_s)
        self._http = httpx.AsyncClient(**self._options)

    async def call(self, operation: Operation[RequestT, ResponseT], request: RequestT) -> ResponseT:
        return await self.run(self.protocol.typed(operation, request))

    async def run(self, exchange: Exchange[_T]) -> _T:
        try:
            request = next(exchange)
            while True:
                with self._sending(request):
                    response = await self._http.send(request)
                request = exchange.send(response)
        except StopIteration as done:
            return cast(_T, done.value)

    async def run_blocking(self, exchange: Exchange[_T]) -> _T:
        """`run` for an exchange that reads or writes files. Its steps run in a thread."""
        step = await asyncio.to_thread(_advance, exchange, None)
        while isinstance(step, httpx.Request):
            with self._sending(step):
                response = await self._http.send(step)
            step = await asyncio.to_thread(_advance, exchange, response)
        return cast(_T, step.value)

    async def aclose(self) -> None:
        if self._owns_pool:
            await self._http.aclose()


def _advance(exchange: Exchange[_T], response: httpx.Response | None) -> httpx.Request | StopIteration:
    try:
        return next(exchange) if response is None else exchange.send(response)
    except StopIteration as done:
        return done  # A future can't carry it as an exception.
