"""Streaming files to an object store under a write grant."""

import asyncio
import hashlib
import os
import secrets
from collections.abc import AsyncIterator, Iterator
from contextlib import aclosing, contextmanager
from typing import BinaryIO, Self

from deskspec._util.concurrency import run_blocking
from deskspec.data.connections import Connections, Request, TransferSettings
from deskspec.data.grants import lower_case, read_start, send_granted
from deskspec.data.s3 import check_upload_size
from deskspec.data.tree import CHUNK_BYTES, PathError, check_path
from deskspec.generated import core, data_objects

OCTET_STREAM = "application/octet-stream"
_FORM_ESCAPES = str.maketrans({'"': "%22", "\r": "%0D", "\n": "%0A"})  # As browsers write names.


class NamespaceUploader:
    """Uploads files under one grant, one at a time and within its limits.

    A failure is one of the core's transfer errors, whose text is safe to show. Inside `async with`, uploads share a
    connection; outside it, each has its own and there is nothing to close.
    """

    def __init__(self, grant: core.WriteNamespaceGrant, settings: TransferSettings | None = None) -> None:
        self._grant = grant
        self._connections = Connections(settings or TransferSettings())
        self._keeps_connection = False
        self._lock = asyncio.Lock()
        self._sizes: dict[str, int] = {}
        self._total_bytes = 0

    async def upload(self, relative_path: str, file: BinaryIO) -> data_objects.Uploaded:
        """Send the whole of a seekable file to `<root_path>/<relative_path>`. The file stays open."""
        try:
            check_path(relative_path)
        except PathError as error:
            raise core.InvalidTransferError(str(error)) from None
        async with self._lock:
            size = await run_blocking(_size_of, file)
            total_bytes = self._total_with(relative_path, size)
            check_upload_size(self._grant.write.url, size)
            boundary = secrets.token_hex(16)
            body = _Body(file, size, *self._form(relative_path, boundary))
            headers = lower_case(self._grant.write.headers) | {
                "content-type": f"multipart/form-data; boundary={boundary}",
                "content-length": str(body.length),
            }
            request = Request("POST", self._grant.write.url, headers, body)
            try:
                await send_granted(self._connections, request, self._grant.expires_at, read_start)
            finally:
                if not self._keeps_connection:
                    await self._connections.aclose()
            self._sizes[relative_path], self._total_bytes = size, total_bytes
            return body.uploaded()

    async def __aenter__(self) -> Self:
        self._keeps_connection = True
        return self

    async def __aexit__(self, *exception: object) -> None:
        self._keeps_connection = False
        await self._connections.aclose()

    def _total_with(self, path: str, size: int) -> int:
        """The bytes in the namespace once this file is there, if the grant allows it."""
        grant = self._grant
        total_bytes = self._total_bytes - self._sizes.get(path, 0) + size
        if size > grant.max_object_bytes:
            raise core.TransferTooLargeError(f"the file has {size} bytes; max_object_bytes is {grant.max_object_bytes}")
        if path not in self._sizes and len(self._sizes) >= grant.max_objects:
            raise core.TransferTooLargeError(f"the file is one too many; max_objects is {grant.max_objects}")
        if total_bytes > grant.max_total_bytes:
            raise core.TransferTooLargeError(
                f"the file brings the total to {total_bytes} bytes; max_total_bytes is {grant.max_total_bytes}"
            )
        return total_bytes

    def _form(self, path: str, boundary: str) -> tuple[bytes, bytes]:
        """What comes before the file's bytes, and after them."""
        write = self._grant.write
        fields = {**write.fields, write.path_field: f"{self._grant.root_path}/{path}"}
        if "content-type" not in lower_case(fields):
            fields["Content-Type"] = OCTET_STREAM

        def opening(name: str) -> str:
            return f'--{boundary}\r\nContent-Disposition: form-data; name="{name.translate(_FORM_ESCAPES)}"'

        head = "".join(f"{opening(name)}\r\n\r\n{value}\r\n" for name, value in fields.items())
        filename = path.rpartition("/")[2].translate(_FORM_ESCAPES)
        head += f'{opening(write.file_field)}; filename="{filename}"\r\nContent-Type: {OCTET_STREAM}\r\n\r\n'
        return head.encode(), f"\r\n--{boundary}--\r\n".encode()


async def upload_object(
    target: data_objects.WriteObject, file: BinaryIO, settings: TransferSettings | None = None
) -> data_objects.Uploaded:
    """PUT the whole of a seekable file. It fails as `NamespaceUploader.upload` does."""
    size = await run_blocking(_size_of, file)
    if size > target.max_bytes:
        raise core.TransferTooLargeError(f"the file has {size} bytes; max_bytes is {target.max_bytes}")
    check_upload_size(target.write.url, size)
    headers = {"content-type": target.media_type, "content-length": str(size), **lower_case(target.write.headers)}
    if headers["content-length"].strip() != str(size):
        raise core.InvalidTransferError(f"the file has {size} bytes, and the grant is for another Content-Length")
    body = _Body(file, size)
    request = Request("PUT", target.write.url, headers, body)
    async with aclosing(Connections(settings or TransferSettings())) as connections:
        await send_granted(connections, request, target.write.expires_at, read_start)
    return body.uploaded()


class _Body:
    """A file between a head and a tail. Each attempt reads it from the start."""

    def __init__(self, file: BinaryIO, size: int, head: bytes = b"", tail: bytes = b"") -> None:
        self._file, self._size, self._head, self._tail = file, size, head, tail
        self.length = len(head) + size + len(tail)
        self._digest = hashlib.sha256()
        self._offset: int | None = None

    def uploaded(self) -> data_objects.Uploaded:
        if self._offset != self._size:
            raise core.TransferRejectedError("the store answered before it had the whole file")
        return data_objects.Uploaded(size_bytes=self._size, sha256=self._digest.hexdigest())

    def __aiter__(self) -> AsyncIterator[bytes]:
        self._digest, self._offset = hashlib.sha256(), None
        return self

    async def __anext__(self) -> bytes:
        if self._offset == self._size:
            raise StopAsyncIteration
        return await run_blocking(self._read_on)

    def _read_on(self) -> bytes:
        head, offset = (self._head, 0) if self._offset is None else (b"", self._offset)
        wanted = min(CHUNK_BYTES, self._size - offset)
        is_last = offset + wanted == self._size
        with _reading():
            self._file.seek(offset)
            chunk = self._file.read(wanted)
            # The last chunk is held back if the file has grown, so the store never gets a whole request.
            if len(chunk) != wanted or (is_last and self._file.read(1)):
                raise core.InvalidTransferError("the file changed size while it was sent")
        self._digest.update(chunk)
        self._offset = offset + wanted
        return head + chunk + (self._tail if is_last else b"")


def _size_of(file: BinaryIO) -> int:
    with _reading():
        return file.seek(0, os.SEEK_END)


@contextmanager
def _reading() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise core.InvalidTransferError(f"the file can't be read: {error.strerror or 'not a regular file'}") from None
