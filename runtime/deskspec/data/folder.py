"""A flat folder that the server keeps files in, under a root whose owner may tamper with it."""

import contextlib
import errno
import os
import shutil
import stat
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from deskspec._util.files import atomic_write, draft_name
from deskspec.data.tree import ENTER, READ, WRITE, Tree, closing
from deskspec.process import User

_FILE_MODE = 0o644
_NEW_FILE = os.O_RDWR | os.O_CREAT | os.O_EXCL


class GuardedFolder:
    """`root/steps...`, whose folders and files are `user`'s. No link below the root is ever followed.

    Each method finds the folder anew, and a write makes it again if it was removed. All of them block.
    """

    def __init__(self, root: Path, user: User | None, *steps: str) -> None:
        self.path = root.joinpath(*steps)
        self._tree = Tree(root, user)
        self._steps = steps

    def make(self) -> None:
        with self._opened(make=True):
            pass

    def create(self, name: str) -> BinaryIO:
        """A new file, which the user can see while it is written."""
        with self._opened(make=True) as folder, closing(os.open(name, _NEW_FILE, 0o600, dir_fd=folder)) as fd:
            self._tree.hand_over(fd, _FILE_MODE)
            return os.fdopen(os.dup(fd), "r+b")

    def scratch(self) -> BinaryIO:
        """A file with no name, on the folder's disk."""
        name = draft_name()
        with self._opened(make=True) as folder, closing(os.open(name, _NEW_FILE, 0o600, dir_fd=folder)) as fd:
            os.unlink(name, dir_fd=folder)
            return os.fdopen(os.dup(fd), "r+b")

    def put(self, name: str, content: BinaryIO) -> None:
        """Write a file that is there whole or not at all, in place of whatever has its name."""
        with self._opened(make=True) as folder, atomic_write(Path(name), mode=0o600, dir_fd=folder) as file:
            self._tree.hand_over(file.fileno(), _FILE_MODE)
            shutil.copyfileobj(content, file)

    def open(self, name: str) -> BinaryIO:
        """Read a regular file that the user could read too."""
        flags = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK | os.O_NOCTTY
        with self._opened() as folder, closing(os.open(name, flags, dir_fd=folder)) as fd:
            status = os.fstat(fd)
            if not stat.S_ISREG(status.st_mode):
                raise OSError(errno.EINVAL, "Not a regular file")
            self._tree.require(status, READ)
            return os.fdopen(os.dup(fd), "rb")

    def remove(self, name: str) -> None:
        """Remove a file, if it is there and can be removed."""
        with contextlib.suppress(OSError), self._opened() as folder:
            os.unlink(name, dir_fd=folder)

    def remove_if_empty(self) -> None:
        parent = GuardedFolder(self._tree.root, self._tree.user, *self._steps[:-1])
        with contextlib.suppress(OSError), parent._opened() as folder:
            os.rmdir(self._steps[-1], dir_fd=folder)

    def free_bytes(self) -> int:
        with self._opened(make=True) as folder:
            disk = os.fstatvfs(folder)
        return disk.f_bavail * disk.f_frsize

    @contextlib.contextmanager
    def _opened(self, *, make: bool = False) -> Iterator[int]:
        with contextlib.ExitStack() as stack:
            folder = stack.enter_context(self._tree.open_root())
            for step in self._steps:
                if make:
                    self._tree.make_folder(folder, step)
                folder = stack.enter_context(closing(self._tree.open_folder(folder, step, WRITE | ENTER)))
            yield folder
