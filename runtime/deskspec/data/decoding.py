"""Undoing a reply's Content-Encoding as it streams. httpx would expand each chunk whole, a thousandfold at worst."""

import zlib
from collections.abc import AsyncIterator

from deskspec._util.concurrency import run_blocking
from deskspec.data.tree import CHUNK_BYTES
from deskspec.generated import core

_GZIP = ("gzip", "x-gzip")
_GZIP_SUFFIXES = (".gz", ".tgz", ".svgz")
_UNSUPPORTED = ("br", "zstd", "compress", "x-compress", "dcb", "dcz")
_MAX_ENCODINGS = 5  # As in curl. Each holds a chunk.


def decoded(chunks: AsyncIterator[bytes], content_encoding: str, path: str) -> AsyncIterator[bytes]:
    """The content for the file `path`. As in browsers, a label that names no compression, like `utf-8`, is ignored."""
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
