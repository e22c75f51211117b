"""The rules that every request under a grant follows: expiry, staging, statuses and retries."""

from __future__ import annotations

import asyncio
import random
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from http import HTTPStatus
from typing import TYPE_CHECKING, TypeVar
from urllib.parse import urlsplit

from deskspec.contract import CodedError
from deskspec.data import s3
from deskspec.data.connections import Connections, NotConnectedError, Request
from deskspec.generated import core, data_objects

if TYPE_CHECKING:
    import httpx

_T = TypeVar("_T")

_REPLY_BYTES = 1024  # As much of a store's reply as the protocol looks at.
_ERROR_REPLY_S = 5
_WHOLE_FILE = (HTTPStatus.OK, HTTPStatus.NON_AUTHORITATIVE_INFORMATION)


def lower_case(headers: Mapping[str, str] | None) -> dict[str, str]:
    return {name.lower(): value for name, value in (headers or {}).items()}


async def send_granted(
    connections: Connections, request: Request, expires_at: str, read: Callable[[httpx.Response], Awaitable[_T]]
) -> _T:
    """Send until an attempt succeeds, and give what `read` makes of its reply."""
    expiry = datetime.fromisoformat(expires_at.upper())
    pauses_s = list(connections.settings.pauses_s)
    while True:
        if expiry <= datetime.now(UTC):
            raise core.GrantExpiredError("the grant has expired", hint="Sign a new one.")
        try:
            return await _attempt(connections, request, read)
        except CodedError as error:
            if isinstance(error, core.TransferTimeoutError):
                error.retryable = datetime.now(UTC) < expiry
            if not (error.retryable and pauses_s):
                raise
        await asyncio.sleep(pauses_s.pop(0) * random.uniform(0.5, 1))


async def check_status(request: Request, response: httpx.Response) -> None:
    """Raise unless an upload was taken, or the reply's body is the file that was asked for."""
    status, is_upload = response.status_code, request.body is not None
    if response.is_success:
        is_asked_part = status == HTTPStatus.PARTIAL_CONTENT and "range" in request.headers
        if is_upload or is_asked_part or status in _WHOLE_FILE:
            return
        if status == HTTPStatus.ACCEPTED:
            raise core.TransferUnavailableError("the store answered with status 202: the file isn't ready yet")
        raise core.TransferRejectedError(f"the store answered with status {status}, and not with the whole file")
    code = await _error_code(response)
    answer = f"status {status} ({code})" if code else f"status {status}"
    timed_out = is_upload and status == HTTPStatus.BAD_REQUEST and code == s3.TIMEOUT_CODE
    if timed_out or response.is_server_error or status in (HTTPStatus.REQUEST_TIMEOUT, HTTPStatus.TOO_MANY_REQUESTS):
        raise core.TransferUnavailableError(f"the store answered with {answer}")
    raise core.TransferRejectedError(f"the store refused the request with {answer}", hint=s3.hint_for(code))


async def _error_code(response: httpx.Response) -> str | None:
    """A reply that stalls or breaks off has none, and its status still counts."""
    import httpx

    with suppress(httpx.TransportError, OSError):  # A TimeoutError is an OSError.
        async with asyncio.timeout(_ERROR_REPLY_S):
            return s3.error_code(await read_start(response))
    return None


async def read_start(response: httpx.Response) -> bytes:
    """The start of a reply. Reading a short one to its end lets the connection be used again."""
    start = b""
    async for chunk in response.aiter_raw():
        start += chunk
        if len(start) > _REPLY_BYTES:
            break
    return start[:_REPLY_BYTES]


def staging_url(request: Request, port: int | None) -> str | None:
    """Where on loopback the request goes first, if the grant asks for that."""
    path = request.headers.get(data_objects.STAGING_PATH_HEADER.lower(), "")
    if port is None or not path.startswith("/"):
        return None
    try:
        url = urlsplit(request.url)
    except ValueError:
        return None
    return f"http://127.0.0.1:{port}{path}{url.query and '?'}{url.query}" if url.path.endswith(path) else None


async def _attempt(connections: Connections, request: Request, read: Callable[[httpx.Response], Awaitable[_T]]) -> _T:
    async def send_to(url: str) -> _T:
        async with connections.send(replace(request, url=url)) as response:
            await check_status(request, response)
            return await read(response)

    if staged := staging_url(request, connections.settings.staging_port):
        with suppress(NotConnectedError):
            return await send_to(staged)
    return await send_to(request.url)
