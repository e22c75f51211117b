"""Streaming a file in from a read grant or a plain https URL."""

from __future__ import annotations

import hashlib
import zlib
from collections.abc import AsyncIterator
from typing import TYPE_CHECKING, BinaryIO
from urllib.parse import unquote, urljoin, urlsplit

import pybase64

from deskspec._util.concurrency import run_blocking
from deskspec.data.connections import Connections, Request
from deskspec.data.grants import check_status, lower_case, send_granted
from deskspec.data.tree import CHUNK_BYTES
from deskspec.generated import core, data_objects

if TYPE_CHECKING:
    import httpx

MAX_REDIRECTS = 20  # As in browsers.
_UNENCODED = {"accept-encoding": "identity"}

_GZIP = ("gzip", "x-gzip")
_GZIP_SUFFIXES = (".gz", ".tgz", ".svgz")
_UNSUPPORTED = ("br", "zstd", "compress", "x-compress", "dcb", "dcz")
_MAX_ENCODINGS = 5  # As in curl. Each holds a chunk.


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
                content = decompressed(response.aiter_raw(), response.headers.get("content-encoding", ""), path)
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


def decompressed(chunks: AsyncIterator[bytes], content_encoding: str, path: str) -> AsyncIterator[bytes]:
    """Undo a reply's Content-Encoding as it streams, for the file `path`. httpx would expand each chunk whole.

    As in browsers, a label that names no compression, like `utf-8`, is ignored.
    """
    labels = [label.strip() for label in content_encoding.lower().split(",")]
    encodings = [label for label in labels if label in (*_GZIP, "deflate", *_UNSUPPORTED)]
    if encodings and encodings[0] in _GZIP and path.lower().endswith(_GZIP_SUFFIXES):
        del encodings[0]  # Servers label a stored archive so, and its name says that it is wanted packed.
    if len(encodings) > _MAX_ENCODINGS or any(encoding in _UNSUPPORTED for encoding in encodings):
        raise core.TransferRejectedError(
            "the URL's reply has a Content-Encoding that can't be decoded",
            hint="Serve it plain or with gzip, or send a read grant to keep its bytes as they are.",
        )
    for encoding in reversed(encodings):
        chunks = _inflated(chunks, encoding)
    return chunks


async def _inflated(chunks: AsyncIterator[bytes], encoding: str) -> AsyncIterator[bytes]:
    damaged = core.IntegrityMismatchError(f"the URL's reply is labelled {encoding}, but is damaged or cut short")
    inflater = None
    async for packed in chunks:
        while packed:
            if inflater is None or inflater.eof:  # A gzip stream may have several members.
                inflater = zlib.decompressobj(_window_bits(encoding, packed[0]))
            try:
                content = await run_blocking(inflater.decompress, packed, CHUNK_BYTES)
            except zlib.error:
                raise damaged from None
            packed = inflater.unused_data if inflater.eof else inflater.unconsumed_tail
            yield content
    if inflater:
        yield inflater.flush()
        if not inflater.eof:
            raise damaged


def _window_bits(encoding: str, first_byte: int) -> int:
    """zlib's name for the format. Some servers send `deflate` without its zlib header."""
    if encoding in _GZIP:
        return zlib.MAX_WBITS | 16
    return zlib.MAX_WBITS if first_byte & 0x0F == zlib.DEFLATED else -zlib.MAX_WBITS
