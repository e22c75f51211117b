"""Telling whether a file has changed, without reading it where that is enough."""

import mmap
import os
import tempfile
from pathlib import Path

Stamp = tuple[int, int, int, int]


def stamp(status: os.stat_result) -> Stamp:
    """A program can set a file's mtime, but a change moves its ctime, with the exception below."""
    return status.st_ino, status.st_size, status.st_mode, status.st_ctime_ns


def stamps_mapped_writes(folder: Path) -> bool:
    """Whether a write through a shared map moves a file's times on this file system. On tmpfs it doesn't."""
    try:
        with tempfile.TemporaryFile(dir=folder, buffering=0) as file:
            file.write(b"0")
            with mmap.mmap(file.fileno(), 1) as mapped:
                first = mapped[0]  # The read maps the page, so the write needs no fault unless one is asked for.
                os.utime(file.fileno(), ns=(0, 0))
                mapped[0] = first + 1
            return os.fstat(file.fileno()).st_mtime_ns != 0
    except (OSError, ValueError):
        return False
