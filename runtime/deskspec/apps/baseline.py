"""The copy of an app's data paths that `data/reset` goes back to."""

import errno
import os
import shutil
import stat
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path, PurePosixPath

from deskspec.contract import UsageError
from deskspec.data import Home
from deskspec.data.removal import names_in
from deskspec.data.seed import copy_into
from deskspec.data.tree import ENTER, MAX_DEPTH, READ, WRITE, Tree, closing, lstat
from deskspec.generated.core import ResetFailedError


class DataBaseline:
    """Saves an app's data paths in `store`, a folder of the server's own, and restores them. Both methods block.

    A link at or under a path is copied or removed, never followed. Unlike `Mirror`, this works while programs change
    the files, and only with the rights of the session's user.
    """

    def __init__(self, home: Home, paths: Sequence[str], store: Path) -> None:
        self._home = home
        self._copies = {PurePosixPath(path): store / str(index) for index, path in enumerate(paths)}

    @property
    def _tree(self) -> Tree:
        """Where the home is now: a spare's moves."""
        return Tree(self._home.path, self._home.user, inner_root=self._home.inner_path)

    def save(self) -> None:
        """A copy that is already there is kept."""
        for path, copy in self._copies.items():
            if copy.exists():
                continue
            try:
                copy.mkdir(parents=True)
                with suppress(FileNotFoundError), self._tree.locate(f"{path.parent}/.") as parent:
                    self._save(parent.folder, copy / path.name, depth=0)
            except OSError as error:
                raise UsageError(
                    f"can't keep a copy of {self._tree.root / path} for data/reset: {_reason(error)}"
                ) from None

    def restore(self) -> None:
        for path, copy in self._copies.items():
            try:
                with suppress(FileNotFoundError), self._tree.locate(f"{path.parent}/.") as parent:
                    self._remove(parent.folder, path.name, depth=0)
                if any(copy.iterdir()):
                    with self._tree.locate(f"{path.parent}/.", made=[]) as parent:
                        self._tree.require(os.fstat(parent.folder), WRITE)
                        copy_into(self._tree, copy, parent.folder)
            except OSError as error:
                raise ResetFailedError(f"{path} can't be restored: {_reason(error)}") from None

    def _save(self, folder: int, copy: Path, depth: int) -> None:
        """Copy the entry that has the name of `copy`. FIFOs, sockets and devices are left out."""
        if (status := lstat(folder, copy.name)) is None:
            return
        if stat.S_ISLNK(status.st_mode):
            copy.symlink_to(os.readlink(copy.name, dir_fd=folder))
        elif stat.S_ISREG(status.st_mode):
            self._save_file(folder, copy)
        elif stat.S_ISDIR(status.st_mode):
            copy.mkdir()
            copy.chmod(status.st_mode & 0o777 | stat.S_IRWXU)
            with closing(self._enter(folder, copy.name, depth)) as inner:
                for name in names_in(inner):
                    with suppress(FileNotFoundError):  # A program has just removed it.
                        self._save(inner, copy / name, depth + 1)

    def _save_file(self, folder: int, copy: Path) -> None:
        flags = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK | os.O_NOCTTY
        with os.fdopen(os.open(copy.name, flags, dir_fd=folder), "rb") as file:
            status = os.fstat(file.fileno())
            self._tree.require(status, READ)
            with copy.open("xb") as target:
                shutil.copyfileobj(file, target)
        copy.chmod(status.st_mode & 0o777)
        os.utime(copy, ns=(status.st_atime_ns, status.st_mtime_ns))

    def _remove(self, folder: int, name: str, depth: int) -> None:
        if (status := lstat(folder, name)) is None:
            return
        self._tree.require(os.fstat(folder), WRITE)
        if not stat.S_ISDIR(status.st_mode):
            os.unlink(name, dir_fd=folder)
            return
        if self._tree.user is None and status.st_mode & stat.S_IRWXU != stat.S_IRWXU:
            os.chmod(name, stat.S_IRWXU, dir_fd=folder)  # Even its owner can't empty a read-only folder.
        with closing(self._enter(folder, name, depth)) as inner:
            for entry in names_in(inner):
                with suppress(FileNotFoundError):  # A service has just removed it.
                    self._remove(inner, entry, depth + 1)
        os.rmdir(name, dir_fd=folder)

    def _enter(self, folder: int, name: str, depth: int) -> int:
        if depth >= MAX_DEPTH:
            raise OSError(errno.ENAMETOOLONG, f"it goes more than {MAX_DEPTH} folders deep")
        return self._tree.open_folder(folder, name, READ | ENTER)


def _reason(error: OSError) -> str:
    return str(error.strerror).lower()
