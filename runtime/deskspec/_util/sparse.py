"""Reading a file without its holes, which may be terabytes long."""

import errno
import io
import os
import shutil
from collections.abc import Iterator
from typing import BinaryIO

STRETCH_BYTES = 1 << 19


def copy_with_holes(source: BinaryIO, copy: BinaryIO) -> None:
    """Copy the whole of a file into an empty one."""
    try:
        fd = source.fileno()
    except io.UnsupportedOperation:
        shutil.copyfileobj(source, copy)
        return
    for offset, content, size in stretches(fd, os.fstat(fd).st_size):
        copy.seek(offset)
        copy.write(content)
        if size is not None and not content:
            copy.truncate(size)


def stretches(fd: int, size: int) -> Iterator[tuple[int, bytes, int | None]]:
    """Offsets and contents, the last with the size. The file may grow or shrink meanwhile."""
    offset = data_end = 0
    while True:
        if offset == data_end:
            offset, data_end = _next_data(fd, offset, size)
        wanted = min(STRETCH_BYTES, data_end - offset)
        content = os.pread(fd, wanted, offset) if wanted else b""
        end = offset + len(content)
        if end == size or not content:
            yield offset, content, end
            return
        yield offset, content, None
        offset = end


def _next_data(fd: int, offset: int, size: int) -> tuple[int, int]:
    try:
        start = os.lseek(fd, offset, os.SEEK_DATA)
        end = os.lseek(fd, start, os.SEEK_HOLE)
    except OSError as error:  # Only a hole is left, or else the file system can't tell.
        return (size, size) if error.errno == errno.ENXIO else (offset, size)
    return (min(start, size), min(end, size)) if 0 <= start < end else (offset, size)
