"""The rules that every request under a grant follows: expiry, staging, statuses and retries."""

from __future__ import annotations

import asyncio
import random
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import replace
from datetime import UTC, datetime
from http import HTTPStatus
from typing import TYPE_CHECKING, TypeVar
from urllib.parse import urlsplit

from deskspec.contract import CodedError
from deskspec.data.connections import Connections, NotConnectedError, Request
from deskspec.generated import core, data_objects

if TYPE_CHECKING:
    import httpx

_T = TypeVar("_T")

_REPLY_BYTES = 1024  # As much of a store's reply as the protocol looks at.
_S3_TIMEOUT = b"<Code>RequestTimeout</Code>"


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


async def check_status(response: httpx.Response, *, is_upload: bool = False) -> None:
    status = response.status_code
    if response.is_success:
        return
    timed_out = is_upload and status == HTTPStatus.BAD_REQUEST and _S3_TIMEOUT in await read_start(response)
    if timed_out or response.is_server_error or status in (HTTPStatus.REQUEST_TIMEOUT, HTTPStatus.TOO_MANY_REQUESTS):
        raise core.TransferUnavailableError(f"the store answered with status {status}")
    raise core.TransferRejectedError(f"the store refused the request with status {status}")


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
            await check_status(response, is_upload=request.body is not None)
            return await read(response)

    if staged := staging_url(request, connections.settings.staging_port):
        try:
            return await send_to(staged)
        except NotConnectedError:
            pass
    return await send_to(request.url)
