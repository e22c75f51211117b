"""Opening a folder, and writing a file or a folder so that it appears whole, or not at all."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import BinaryIO

DRAFT_PREFIX = ".deskspec-draft-"
_AT_FDCWD, _RENAME_EXCHANGE = -100, 2


def draft_name() -> str:
    """A new name for a file that isn't finished."""
    return DRAFT_PREFIX + secrets.token_hex(8)


def exchange(one: Path, other: Path) -> None:
    """Give each the other's name, in one step. Only Linux can."""
    import ctypes

    renameat2 = ctypes.CDLL(None, use_errno=True).renameat2
    if renameat2(_AT_FDCWD, os.fsencode(one), _AT_FDCWD, os.fsencode(other), _RENAME_EXCHANGE):
        raise OSError(code := ctypes.get_errno(), os.strerror(code), str(one))


@contextmanager
def opened_folder(path: Path, *, follow_link: bool = True) -> Iterator[int]:
    """A descriptor of the folder, for the length of the block."""
    fd = os.open(path, os.O_RDONLY | os.O_DIRECTORY | (0 if follow_link else os.O_NOFOLLOW))
    try:
        yield fd
    finally:
        os.close(fd)


@contextmanager
def atomic_path(target: Path, *, draft: Path | None = None, dir_fd: int | None = None) -> Iterator[Path]:
    """Give a free path at which to make a file or a folder. If the block succeeds, that replaces `target`.

    A link at `target` is replaced, and never followed. With `dir_fd`, it is a file in that folder.
    """
    draft = draft or target.with_name(draft_name())
    try:
        yield draft
        os.replace(draft, target, src_dir_fd=dir_fd, dst_dir_fd=dir_fd)
    except BaseException:
        # `rmtree` opens its target, which under a `dir_fd` may be a link or a FIFO of a session's program.
        if dir_fd is None and draft.is_dir():
            shutil.rmtree(draft, ignore_errors=True)
        with suppress(OSError):
            os.unlink(draft, dir_fd=dir_fd)
        raise


@contextmanager
def atomic_write(
    target: Path, *, mode: int = 0o666, sync: bool = False, draft: Path | None = None, dir_fd: int | None = None
) -> Iterator[BinaryIO]:
    """`atomic_path` for a new file, which it opens. With `sync`, the file is on the disk before it has its name."""
    with (
        atomic_path(target, draft=draft, dir_fd=dir_fd) as path,
        open(path, "xb", opener=partial(os.open, mode=mode, dir_fd=dir_fd)) as file,
    ):
        yield file
        if sync:
            file.flush()
            os.fsync(file.fileno())
