"""Streaming a file in from a read grant or a plain https URL."""

from __future__ import annotations

import hashlib
from collections.abc import AsyncIterator
from typing import TYPE_CHECKING, BinaryIO
from urllib.parse import unquote, urljoin, urlsplit

import pybase64

from deskspec._util.concurrency import run_blocking
from deskspec.data.attempts import check_status, lower_case, send_granted
from deskspec.data.connections import Connections, Request
from deskspec.data.decoding import decoded
from deskspec.data.tree import CHUNK_BYTES
from deskspec.generated import core, data_objects

if TYPE_CHECKING:
    import httpx

MAX_REDIRECTS = 20  # As in browsers.
_UNENCODED = {"accept-encoding": "identity"}


def is_https(url: str) -> bool:
    try:
        parts = urlsplit(url)
    except ValueError:
        return False
    return parts.scheme == "https" and bool(parts.hostname)


async def download_object(connections: Connections, source: data_objects.ReadObject, file: BinaryIO) -> None:
    """Fill `file` with the stored bytes, and check it against the size and the hash that `source` states."""
    request = Request("GET", source.read.url, lower_case(source.read.headers) | _UNENCODED)

    async def save(response: httpx.Response) -> tuple[int, str]:
        return await _save(response, response.aiter_raw(), file, source.max_bytes)

    size, sha256 = await send_granted(connections, request, source.read.expires_at, save)
    if source.size_bytes not in (None, size):
        raise core.IntegrityMismatchError(f"the object has {size} bytes, not size_bytes")
    if source.sha256 not in (None, sha256):
        raise core.IntegrityMismatchError("the object's hash isn't sha256")


async def download_url(connections: Connections, url: str, path: str, file: BinaryIO) -> None:
    """Fill `file`, the draft of `path`, in one attempt. Each redirect must be https and public too."""
    public_only = not connections.settings.allow_private_urls
    for _ in range(MAX_REDIRECTS + 1):
        request = Request("GET", url, _UNENCODED | _login_of(url))
        async with connections.send(request, public_only=public_only) as response:
            if not response.has_redirect_location:
                await check_status(request, response)
                content = decoded(response.aiter_raw(), response.headers.get("content-encoding", ""), path)
                await _save(response, content, file, data_objects.MAX_URL_BYTES)
                return
            url = _redirected(url, response.headers["location"])
    raise core.TransferRejectedError(f"the URL redirects more than {MAX_REDIRECTS} times")


def _redirected(url: str, location: str) -> str:
    try:
        target = urljoin(url, location)
    except ValueError:
        target = ""
    if not is_https(target):
        raise core.TransferRejectedError("the URL redirects to one that isn't https")
    return target


def _login_of(url: str) -> dict[str, str]:
    parts = urlsplit(url)
    if parts.username is None:
        return {}
    login = unquote(f"{parts.username}:{parts.password or ''}")
    return {"authorization": f"Basic {pybase64.b64encode_as_string(login.encode())}"}


async def _save(
    response: httpx.Response, body: AsyncIterator[bytes], file: BinaryIO, max_bytes: int
) -> tuple[int, str]:
    """Replace what `file` holds with the reply's body. Give its size and hash."""
    too_large = core.TransferTooLargeError(f"the download has more than {max_bytes} bytes")
    declared = response.headers.get("content-length", "")
    if declared.isdecimal() and int(declared) > max_bytes:
        raise too_large
    size, digest = 0, hashlib.sha256()

    def empty() -> None:
        file.seek(0)
        file.truncate()

    def keep(chunks: list[bytes]) -> None:
        content = b"".join(chunks)
        digest.update(content)
        file.write(content)

    if file.tell():  # An earlier attempt broke off.
        await run_blocking(empty)
    held: list[bytes] = []
    kept = 0
    async for chunk in body:
        held.append(chunk)
        if (size := size + len(chunk)) > max_bytes:
            raise too_large
        if size - kept >= CHUNK_BYTES:
            await run_blocking(keep, held)
            held, kept = [], size
    await run_blocking(keep, held)
    return size, digest.hexdigest()
