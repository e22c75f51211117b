"""A home's files as the parts of a `data/get`. A file that is gone by its turn is left out."""

import mimetypes
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, nullcontext
from typing import BinaryIO

import pybase64

from deskspec._util.concurrency import entered_in_thread, run_blocking
from deskspec.contract import CodedError
from deskspec.data.home import Home
from deskspec.data.uploads import OCTET_STREAM, NamespaceUploader
from deskspec.generated import core, data_objects

MAX_LISTED_FILES = 50_000  # Each part is a few small objects, all held until the reply is sent.


def inline_parts(home: Home, paths: Iterable[str], max_bytes: int, max_files: int) -> list[core.Part]:
    """This blocks."""
    parts: list[core.Part] = []
    remaining = max_bytes
    for path, file in _opened(home, paths):
        content = file.read(remaining + 1)
        remaining -= len(content)
        if remaining < 0 or len(parts) >= max_files:
            raise core.RequestTooLargeError(
                f"paths: an inline export holds at most {max_bytes} bytes in {max_files} files",
                hint="Give a write_namespace grant, or ask for fewer paths at a time.",
            )
        parts.append(_part(data_objects.Marker(path=path), content))
    return parts


def listed_parts(home: Home, paths: Iterable[str]) -> list[core.Part]:
    """This blocks."""
    parts: list[core.Part] = []
    for path, file in _opened(home, paths):
        if len(parts) >= MAX_LISTED_FILES:
            raise core.RequestTooLargeError(
                f"paths: a listing holds at most {MAX_LISTED_FILES} files", hint="Ask for fewer paths at a time."
            )
        parts.append(_part(data_objects.Marker(path=path, size_bytes=os.fstat(file.fileno()).st_size)))
    return parts


async def uploaded_parts(home: Home, paths: Iterator[str], uploader: NamespaceUploader) -> list[core.Part]:
    """`paths` may block."""
    parts: list[core.Part] = []
    async with uploader:
        while path := await run_blocking(next, paths, ""):
            try:
                async with entered_in_thread(_open(home, path)) as file:
                    if file is None:
                        continue
                    await uploader.upload(path, file)
            except CodedError as error:
                if await run_blocking(_is_there, home, path):
                    error.message = f"{path!r}: {error.message}"
                    raise
            else:
                parts.append(await run_blocking(_part, data_objects.Marker(path=path)))
    return parts


@contextmanager
def _open(home: Home, path: str) -> Iterator[BinaryIO | None]:
    with home.open(path) or nullcontext() as file:
        yield file


def _opened(home: Home, paths: Iterable[str]) -> Iterator[tuple[str, BinaryIO]]:
    for path in paths:
        with _open(home, path) as file:
            if file:
                yield path, file


def _part(marker: data_objects.Marker, content: bytes | None = None) -> core.FilePart:
    guess, compression = mimetypes.guess_type(f"/{marker.path}")  # The slash keeps a name from reading as a URL.
    name, mime_type = marker.path.rpartition("/")[2], guess if guess and not compression else OCTET_STREAM
    file = (
        core.FileWithUri(uri=marker.path, name=name, mime_type=mime_type)
        if content is None
        else core.FileWithBytes(bytes=pybase64.b64encode_as_string(content), name=name, mime_type=mime_type)
    )
    return core.FilePart(file=file, metadata={data_objects.URI: marker.to_wire()})


def _is_there(home: Home, path: str) -> bool:
    with _open(home, path) as file:
        return file is not None
