"""Reading what its owner has closed with chmod, as root could."""

import os
import stat
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress


@contextmanager
def unlocked(folder: int | None, name: str, status: os.stat_result | None) -> Iterator[None]:
    """Let us read a file or a folder of our own while the block runs. If that can't be done, the read will fail."""
    with ExitStack() as stack:
        if status and _is_locked(status) and hasattr(os, "O_PATH"):
            with suppress(OSError):
                # By descriptor, since the name could become a link to a file outside.
                fd = os.open(name, os.O_PATH | os.O_NOFOLLOW, dir_fd=folder)
                stack.callback(os.close, fd)
                if _is_locked(status := os.fstat(fd)):
                    _set_mode(fd, status.st_mode | _needed(status))
                    stack.callback(_set_mode, fd, status.st_mode)
        yield


def _needed(status: os.stat_result) -> int:
    return {stat.S_IFDIR: stat.S_IRUSR | stat.S_IXUSR, stat.S_IFREG: stat.S_IRUSR}.get(stat.S_IFMT(status.st_mode), 0)


def _is_locked(status: os.stat_result) -> bool:
    return bool(_needed(status) & ~status.st_mode) and status.st_uid == os.geteuid() != 0


def _set_mode(fd: int, mode: int) -> None:
    os.chmod(f"/proc/self/fd/{fd}", stat.S_IMODE(mode))  # noqa: PTH101
