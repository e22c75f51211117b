"""Copying a seed folder into a home."""

import contextlib
import errno
import os
import shutil
import stat
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from deskspec.contract import UsageError
from deskspec.data.mirror import File, Folder
from deskspec.data.stamps import Stamp, stamp
from deskspec.data.tree import ENTER, WRITE, Tree, closing, create, lstat, private_folder


def copy_into(tree: Tree, source: Path, folder: int, inside: Path = Path()) -> None:
    """Add what `folder`, at `inside` in the home, lacks. Links stay links, and a special file is refused."""
    for entry in sorted(source.iterdir()):
        status, existing = entry.lstat(), lstat(folder, entry.name)
        if stat.S_ISDIR(status.st_mode):
            if os.path.samestat(status, tree.root.stat()) or (existing and not stat.S_ISDIR(existing.st_mode)):
                continue
            if not existing:
                tree.make_folder(folder, entry.name, status.st_mode | 0o700)
            with closing(tree.open_folder(folder, entry.name, ENTER | WRITE)) as inner:
                copy_into(tree, entry, inner, inside / entry.name)
        elif not existing:
            with contextlib.suppress(FileExistsError):
                if stat.S_ISLNK(status.st_mode):
                    _check_link(entry, inside, tree.root)
                    _copy_link(tree, entry, folder)
                elif stat.S_ISREG(status.st_mode):
                    _copy_file(tree, entry, status, folder)
                else:
                    raise special_file_error(entry)


def special_file_error(path: Path) -> UsageError:
    return UsageError(f"{str(path)!r} is a FIFO, a socket or a device, which can't be copied; remove it from the seed")


def _check_link(link: Path, inside: Path, home: Path) -> None:
    """A relative link out of the seed would lead somewhere else from the home, and the task would lack its file."""
    target = os.path.normpath(inside / link.readlink())
    if target.partition("/")[0] == os.pardir and os.path.realpath(home / target) != os.path.realpath(link):
        raise UsageError(
            f"{str(link)!r} is a link out of the seed, which would break in the home; put a copy in its place"
        )


def _copy_link(tree: Tree, link: Path, folder: int) -> None:
    # A link changes owner by name, which is safe only where nobody can swap it for something of ours.
    with private_folder(folder) as scratch:
        os.symlink(link.readlink(), link.name, dir_fd=scratch)
        if tree.user:
            os.chown(link.name, tree.user.uid, tree.user.gid, dir_fd=scratch, follow_symlinks=False)
        os.link(link.name, link.name, src_dir_fd=scratch, dst_dir_fd=folder, follow_symlinks=False)


def _copy_file(tree: Tree, file: Path, status: os.stat_result, folder: int) -> None:
    with file.open("rb") as content, os.fdopen(create(folder, file.name), "wb") as copy:
        try:
            shutil.copyfileobj(content, copy)
            copy.flush()
            os.utime(copy.fileno(), ns=(status.st_atime_ns, status.st_mtime_ns))
            tree.hand_over(copy.fileno(), status.st_mode)
        except BaseException:
            os.unlink(file.name, dir_fd=folder)
            raise


class Seed:
    """A home's first contents. Its files are not copied again: they are read from the seed folder when needed."""

    def __init__(self, image: Folder, folder: Path | None) -> None:
        """This blocks."""
        self.image = image
        self._originals: dict[str, tuple[Path, Stamp]] = {}
        for path, file in image.files():
            if folder and (status := (folder / path).lstat()).st_mtime_ns // 10**9 == file.mtime_ns // 10**9:
                self._originals[path] = folder.absolute() / path, stamp(status)

    @contextlib.contextmanager
    def open(self, path: str, file: File) -> Iterator[BinaryIO]:
        changed = OSError(errno.ESTALE, "it has changed in the seed folder since the start", path)
        try:
            original, expected = self._originals[path]
            fd = os.open(original, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
        except (KeyError, FileNotFoundError, NotADirectoryError):
            raise changed from None
        with closing(fd):
            if stamp(os.fstat(fd)) == expected:
                with os.fdopen(fd, "rb", closefd=False) as content:
                    yield content
            if stamp(os.fstat(fd)) != expected:
                raise changed
