"""The files of a session's home, for a server that may have more rights than the session's user."""

import contextlib
import os
import stat
import threading
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import BinaryIO, Literal

from deskspec.contract import UsageError
from deskspec.data.folder import GuardedFolder
from deskspec.data.removal import names_in
from deskspec.data.seed import copy_into
from deskspec.data.staging import Staging, is_machine_fault
from deskspec.data.tree import (
    ENTER,
    MAX_DEPTH,
    MAX_LINKS,
    READ,
    PathError,
    ResolvedPath,
    Tree,
    check_local_path,
    check_path,
    closing,
    private_folder,
)
from deskspec.process import User

MAX_LINKED_VISITS = 8  # Of one folder in a walk, or n links to a folder of n files would make n * n.

Entry = tuple[str, Literal["file", "folder", "too_deep"]]
"""A path and what it is. `too_deep` is a folder whose content lies beyond `MAX_DEPTH`."""


class Home:
    """A session's home folder. A link that stays inside it is followed, and one that leaves it never is.

    The folder must belong to `user`. Every method blocks, so call it in a thread.
    """

    def __init__(self, path: Path, user: User | None, inner_path: Path | None = None) -> None:
        self.path = path.absolute()
        self.user = user
        self.show_at(inner_path or self.path)
        self._lock = threading.RLock()  # One reader must not lock a folder again while another is in it.
        self._scratches: list[os.stat_result] = []  # Known by inode, since a program can copy a name.

    def show_at(self, inner_path: Path) -> None:
        self.inner_path = inner_path
        """The folder as the session's programs see it, which in a sandbox isn't `path`."""
        self._tree = Tree(self.path, self.user, inner_root=inner_path)
        self._reading_tree = Tree(self.path, self.user, unlocks=True, inner_root=inner_path)

    def note_move(self, path: Path) -> None:
        """The folder has been renamed, which a sandbox's programs don't see."""
        self.path = path
        self.show_at(self.inner_path)

    def relative(self, path: str | Path) -> str | None:
        """The path in the home that an absolute one spells, be it a program's or the machine's. None if it has none."""
        roots = (self.inner_path, self.path, self.path.resolve())
        return next((str(Path(path).relative_to(root)) for root in roots if Path(path).is_relative_to(root)), None)

    def real_path(self, path: Path) -> Path:
        """`os.path.realpath` of an absolute path, as the session's programs would get it."""
        if self.inner_path == self.path:
            return Path(os.path.realpath(path))
        root, real, ahead, links = self.path.resolve(), Path("/"), [*reversed(path.parts)], 0
        while ahead:
            real = Path(os.path.normpath(real / ahead.pop()))
            real = self.inner_path if real == root else real
            if self.inner_path.is_relative_to(real):
                continue  # The machine may have links there, but the sandbox has none.
            on_machine = root / real.relative_to(self.inner_path) if real.is_relative_to(self.inner_path) else real
            with contextlib.suppress(OSError):
                ahead += reversed(on_machine.readlink().parts)
                real, links = real.parent, links + 1
            if links > MAX_LINKS:
                raise ValueError("its links go round in a loop")
        return real

    @contextlib.contextmanager
    def staging(self) -> Iterator[Staging]:
        """Stage files, then `commit` them. Whatever is not committed is gone after the block."""
        with self._tree.open_root() as root, contextlib.ExitStack() as until_removed, private_folder(root) as scratch:
            self._scratches.append(status := os.fstat(scratch))
            until_removed.callback(self._scratches.remove, status)
            yield Staging(self._tree, scratch, self._lock)

    def make_folder(self, path: str) -> None:
        """Make it and its parents as the user's own, where they are missing."""
        check_path(path)
        try:
            with self._tree.locate(f"{path}/.", made=[]):
                pass
        except OSError as error:
            if is_machine_fault(error):
                raise
            raise PathError(path, f"cannot be made: {str(error.strerror).lower()}") from error

    def open(self, path: str) -> BinaryIO | None:
        """Open a regular file that the user may read. Anything else, or nothing at all, gives None."""
        check_local_path(path)
        with _skipping_bad_paths(), self._reading(path) as place:
            if self._is_readable_file(place.status):
                # It may have become a FIFO since, which must not hang us.
                flags = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK | os.O_NOCTTY
                with closing(os.open(place.name, flags, dir_fd=place.folder)) as fd:
                    if self._is_readable_file(os.fstat(fd)):
                        return os.fdopen(os.dup(fd), "rb")
        return None

    def has(self, path: str) -> bool:
        """Whether anything has this name, be it a link that leads nowhere."""
        check_path(path)
        folder, _, name = path.rpartition("/")
        with _skipping_bad_paths(), self._reading_folder(folder) as fd:
            return bool(os.stat(name, dir_fd=fd, follow_symlinks=False))
        return False

    def names_in(self, folder: str) -> list[str]:
        """The sorted names in a folder, or none if it isn't one. The home itself is ""."""
        with _skipping_bad_paths(), self._reading_folder(folder) as fd:
            return sorted(names_in(fd))
        return []

    def nameless_file(self) -> BinaryIO:
        """An empty file on the home's disk, which no program sees. It is gone once closed, unless it was staged."""
        with contextlib.suppress(AttributeError, OSError), self._tree.open_root() as root:
            return os.fdopen(os.open(".", os.O_TMPFILE | os.O_RDWR, 0o600, dir_fd=root), "r+b")
        return GuardedFolder(self.path, self.user).scratch()

    def walk(self, paths: Iterable[str] | None = None) -> Iterator[str]:
        """The files that `open` would open under each path in turn (None is the whole home): sorted, and each once."""
        return (path for path, kind in self.entries(paths) if kind == "file")

    def entries(self, paths: Iterable[str] | None = None) -> Iterator[Entry]:
        """`walk`, with each folder before its content."""
        tops = ["."] if paths is None else list(paths)
        if paths is not None:
            for path in tops:
                check_path(path)
        seen = set()
        for top in tops:
            for entry in self._walk(top):
                if entry not in seen:
                    seen.add(entry)
                    yield entry

    def seed(self, folder: Path) -> None:
        """Copy a folder's content in, as the user's own. Links stay links, and nothing is overwritten."""
        try:
            with self._tree.open_root() as root:
                copy_into(self._tree, folder, root)
        except OSError as error:
            raise UsageError(f"cannot copy the seed {folder} into {self.path}: {error}") from error

    def _walk(self, top: str) -> Iterator[Entry]:
        # An entry is a path as the caller sees it, the same with its parents resolved, and the folders above it.
        pending: list[tuple[str, str, tuple[str, ...]]] = [(top, top, ())]
        followed = set()
        linked_visits: Counter[str] = Counter()
        while pending:
            path, entry, above = pending.pop()
            found: Entry | None = None
            with _skipping_bad_paths(), self._reading(entry) as place:
                if self._is_readable_file(place.status):
                    found = path, "file"
                elif place.status and stat.S_ISDIR(place.status.st_mode):
                    if any(os.path.samestat(place.status, scratch) for scratch in self._scratches.copy()):
                        continue
                    if place.real_path != entry:
                        # A link to a folder is followed once and never upwards, so no web of links is endless.
                        if entry in followed or _leads_up(place.real_path, above):
                            continue
                        followed.add(entry)
                    if place.real_path != path:
                        linked_visits[place.real_path] += 1
                        if linked_visits[place.real_path] > MAX_LINKED_VISITS:
                            continue
                    with closing(self._tree.open_folder(place.folder, place.name, READ | ENTER)) as folder:
                        names = sorted(names_in(folder))
                    found = path, "folder"
                    if names and place.real_path.count("/") >= MAX_DEPTH:
                        found, names = (path, "too_deep"), []
                    above += (place.real_path,)
                    pending += [(_join(path, n), _join(place.real_path, n), above) for n in reversed(names)]
            if found:
                yield found

    @contextlib.contextmanager
    def _reading(self, path: str) -> Iterator[ResolvedPath]:
        with self._lock, self._reading_tree.locate(path) as place:
            yield place

    @contextlib.contextmanager
    def _reading_folder(self, path: str) -> Iterator[int]:
        with (
            self._reading(path or ".") as place,
            closing(self._tree.open_folder(place.folder, place.name, READ | ENTER)) as folder,
        ):
            yield folder

    def _is_readable_file(self, status: os.stat_result | None) -> bool:
        return status is not None and stat.S_ISREG(status.st_mode) and self._tree.allows(status, READ)


def _join(folder: str, name: str) -> str:
    return name if folder == "." else f"{folder}/{name}"


def _leads_up(target: str, above: tuple[str, ...]) -> bool:
    return any(target in (".", folder) or folder.startswith(f"{target}/") for folder in above)


@contextlib.contextmanager
def _skipping_bad_paths() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if is_machine_fault(error):
            raise
