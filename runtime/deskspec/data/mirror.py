"""Describing a folder, and making it match a description again by touching only what differs.

No program may be at work in the folder meanwhile. Even so, no link is followed, and a file that differs is replaced
rather than written to, since it may be a hard link to one outside.
"""

import errno
import hashlib
import io
import os
import stat
import time
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import BinaryIO

from deskspec._util.files import opened_folder
from deskspec._util.sparse import copy_with_holes, stretches
from deskspec.data.removal import names_in, remove, unlock
from deskspec.data.stamps import Stamp, stamp, stamps_mapped_writes
from deskspec.data.tree import ENTER, FOLDER_FLAGS, MAX_DEPTH, READ, Tree, closing, create, lstat
from deskspec.process import User

_LONGEST_TICK_S = 2.5  # The coarsest file systems count in two seconds.
_TICK_POLL_S = 0.001


@dataclass(frozen=True, slots=True)
class File:
    """The description of a regular file."""

    content: str
    """A random name for these bytes, which the file keeps for as long as it is unchanged."""
    size: int
    mode: int
    mtime_ns: int


@dataclass(frozen=True, slots=True)
class Link:
    """The description of a symbolic link."""

    target: str


@dataclass(frozen=True, slots=True)
class Folder:
    """The description of a folder and everything in it."""

    entries: Mapping[str, "File | Link | Folder"]
    mode: int
    mtime_ns: int

    def files(self, path: str = "") -> Iterator[tuple[str, File]]:
        for name, entry in self.entries.items():
            if isinstance(entry, Folder):
                yield from entry.files(f"{path}{name}/")
            elif isinstance(entry, File):
                yield path + name, entry

    def has(self, path: str) -> bool:
        name, _, rest = path.partition("/")
        entry = self.entries.get(name)
        return isinstance(entry, Folder) and entry.has(rest) if rest else entry is not None


Source = Callable[[str, File], AbstractContextManager[BinaryIO]]
"""Opens the content of the file at a path."""
Sink = Callable[[File, Callable[[], BinaryIO]], None]
"""Is told of each file, and how to open it."""


@dataclass(frozen=True, slots=True)
class _KnownFile:
    """A file as it was last seen, with what tells whether it has changed since."""

    file: File
    stamp: Stamp
    digest: bytes | None
    """Of the content, where the stamp can miss a change."""


class Mirror:
    """Describes and restores a folder, remembering each file as last seen. Its methods block, and raise `OSError`."""

    def __init__(self, path: Path, user: User | None) -> None:
        self._tree = Tree(path, user)
        self._known: dict[str, _KnownFile] = {}
        self.restored: Folder | None = None
        """What the folder was last made to match."""

    def note_move(self, path: Path) -> None:
        """The folder has been renamed."""
        self._tree = Tree(path, self._tree.user)

    def describe(self, sink: Sink | None = None, skips: Callable[[str], bool] = lambda path: False) -> Folder:
        """FIFOs, sockets, devices, and what the user couldn't read, are left out."""
        known: dict[str, _KnownFile] = {}

        def describe_folder(parent: int, name: str, status: os.stat_result, path: str) -> Folder:
            if path.count("/") > MAX_DEPTH:
                raise OSError(errno.ENAMETOOLONG, f"it lies more than {MAX_DEPTH} folders deep", path)
            entries: dict[str, File | Link | Folder] = {}
            with _visiting(parent, name, status) as folder:
                for inner in names_in(folder):
                    if not skips(path + inner) and (entry := describe_entry(folder, inner, path + inner)):
                        entries[inner] = entry
            return Folder(entries, status.st_mode & 0o777, status.st_mtime_ns)

        def describe_entry(folder: int, name: str, path: str) -> File | Link | Folder | None:
            status = os.stat(name, dir_fd=folder, follow_symlinks=False)
            if stat.S_ISLNK(status.st_mode):
                return Link(os.readlink(name, dir_fd=folder))
            if stat.S_ISDIR(status.st_mode) and self._tree.allows(status, READ | ENTER):
                return describe_folder(folder, name, status, f"{path}/")
            if not (stat.S_ISREG(status.st_mode) and self._tree.allows(status, READ)):
                return None
            if self._is_unchanged(folder, name, path, status):
                known[path] = self._known[path]
            else:
                file = File(os.urandom(16).hex(), status.st_size, status.st_mode & 0o777, status.st_mtime_ns)
                known[path] = _KnownFile(file, stamp(status), self._digest(folder, name, status))
            if sink:
                sink(known[path].file, lambda: _open_file(folder, name, status))
            return known[path].file

        with self._parent() as (parent, name):
            if (status := self._own_root(parent, name)) is None:
                raise FileNotFoundError(errno.ENOENT, "it is no longer a folder", str(self._tree.root))
            image = describe_folder(parent, name, status, "")
            self._remember(known, parent, name)
        return image

    def restore(self, image: Folder, source: Source, spare: Collection[str] = ()) -> None:
        """`spare` names entries at the top that stay as they are."""
        known: dict[str, _KnownFile] = {}

        def restore_folder(parent: int, name: str, status: os.stat_result | None, wanted: Folder, path: str) -> None:
            if status and stat.S_ISDIR(status.st_mode):
                unlock(parent, name, status)
            else:
                remove(parent, name)
                os.mkdir(name, stat.S_IRWXU, dir_fd=parent)
            with closing(os.open(name, FOLDER_FLAGS, dir_fd=parent)) as folder:
                _drop_attributes(folder)
                for extra in set(names_in(folder)).difference(wanted.entries, () if path else spare):
                    remove(folder, extra)
                for inner, entry in wanted.entries.items():
                    restore_entry(folder, inner, entry, path + inner)
                self._finish(folder, wanted)

        def restore_entry(folder: int, name: str, wanted: File | Link | Folder, path: str) -> None:
            status = lstat(folder, name)
            if isinstance(wanted, Folder):
                restore_folder(folder, name, status, wanted, f"{path}/")
            elif isinstance(wanted, Link):
                self._restore_link(folder, name, status, wanted)
            elif status and self._is_unchanged(folder, name, path, status) and self._known[path].file == wanted:
                known[path] = self._known[path]
            else:
                remove(folder, name)
                with source(path, wanted) as content:
                    status = self._write(folder, name, wanted, content)
                known[path] = _KnownFile(wanted, stamp(status), self._digest(folder, name, status))

        with self._parent() as (parent, name):
            restore_folder(parent, name, self._own_root(parent, name), image, "")
            self._remember(known, parent, name)
        self.restored = image

    def empty(self, spare: Collection[str] = ()) -> None:
        """Leave a private folder with nothing in it but `spare`."""
        self.restore(Folder({}, stat.S_IRWXU, time.time_ns()), lambda path, file: io.BytesIO(), spare)

    @contextmanager
    def _parent(self) -> Iterator[tuple[int, str]]:
        """The root is reached as any other entry, since its owner can remove it or put a link in its place."""
        with opened_folder(self._tree.root.parent) as parent:
            yield parent, self._tree.root.name

    def _own_root(self, parent: int, name: str) -> os.stat_result | None:
        status = lstat(parent, name)
        if status is None or not stat.S_ISDIR(status.st_mode):
            return None
        if status.st_uid != (self._tree.user.uid if self._tree.user else os.geteuid()):
            raise PermissionError(errno.EPERM, "it now belongs to someone else", str(self._tree.root))
        return status

    def _is_unchanged(self, folder: int, name: str, path: str, status: os.stat_result) -> bool:
        known = self._known.get(path)
        return known is not None and known.stamp == stamp(status) and known.digest == self._digest(folder, name, status)

    @cached_property
    def _trusts_stamps(self) -> bool:
        return stamps_mapped_writes(self._tree.root.parent)

    def _digest(self, folder: int, name: str, status: os.stat_result) -> bytes | None:
        if self._trusts_stamps:
            return None
        digest = hashlib.sha256()
        with _open_file(folder, name, status) as file:
            for offset, content, _ in stretches(file.fileno(), status.st_size):
                digest.update(offset.to_bytes(8))
                digest.update(content)
        return digest.digest()

    def _write(self, folder: int, name: str, file: File, content: BinaryIO) -> os.stat_result:
        with os.fdopen(create(folder, name), "wb") as copy:
            copy_with_holes(content, copy)
            copy.flush()
            self._finish(copy.fileno(), file)
            return os.fstat(copy.fileno())

    def _restore_link(self, folder: int, name: str, status: os.stat_result | None, link: Link) -> None:
        if status and stat.S_ISLNK(status.st_mode) and os.readlink(name, dir_fd=folder) == link.target:
            return
        remove(folder, name)
        if user := self._tree.user:
            # A link changes owner by name, which is safe only where nobody can swap it. `_finish` undoes this.
            os.fchown(folder, os.geteuid(), -1)
            os.fchmod(folder, stat.S_IRWXU)
        try:
            os.symlink(link.target, name, dir_fd=folder)
            if user:
                os.chown(name, user.uid, user.gid, dir_fd=folder, follow_symlinks=False)
        finally:
            self._tree.hand_over(folder, stat.S_IRWXU)

    def _finish(self, fd: int, wanted: File | Folder) -> None:
        os.utime(fd, ns=(wanted.mtime_ns, wanted.mtime_ns))
        self._tree.hand_over(fd, wanted.mode)

    def _remember(self, known: dict[str, _KnownFile], parent: int, name: str) -> None:
        """Wait for the file system's clock to tick, or a change within the same tick would keep a file's stamp."""
        newest = max((entry.stamp[-1] for entry in known.values()), default=0)
        deadline = time.monotonic() + _LONGEST_TICK_S
        while (root := os.stat(name, dir_fd=parent, follow_symlinks=False)).st_ctime_ns <= newest:
            if time.monotonic() > deadline:  # The clock has been set back.
                break
            time.sleep(_TICK_POLL_S)
            os.utime(name, ns=(root.st_atime_ns, root.st_mtime_ns), dir_fd=parent, follow_symlinks=False)
        self._known = known


@contextmanager
def _visiting(parent: int, name: str, status: os.stat_result) -> Iterator[int]:
    with ExitStack() as stack:
        if unlock(parent, name, status):
            stack.callback(os.chmod, name, stat.S_IMODE(status.st_mode), dir_fd=parent)
        yield stack.enter_context(closing(os.open(name, FOLDER_FLAGS, dir_fd=parent)))


def _open_file(folder: int, name: str, status: os.stat_result) -> BinaryIO:
    with ExitStack() as stack:
        if os.geteuid() != 0 and not status.st_mode & stat.S_IRUSR and status.st_nlink == 1:
            os.chmod(name, stat.S_IRUSR, dir_fd=folder)
            stack.callback(os.chmod, name, stat.S_IMODE(status.st_mode), dir_fd=folder)
        fd = stack.enter_context(closing(os.open(name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=folder)))
        if not os.path.samestat(status, os.fstat(fd)):
            raise OSError(errno.EBUSY, "it was replaced while it was being read", name)
        return os.fdopen(os.dup(fd), "rb")


def _drop_attributes(folder: int) -> None:
    """A folder is kept, so it could carry a note or an access list over to the next episode."""
    try:
        attributes = os.listxattr(folder) if hasattr(os, "listxattr") else []
    except OSError:  # The file system has none.
        return
    for attribute in attributes:
        if attribute.startswith(("user.", "system.posix_acl_")):
            os.removexattr(folder, attribute)
