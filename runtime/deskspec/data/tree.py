"""Access to a folder by descriptors, which stays safe while its owner plants links and swaps entries.

The kernel never follows a link for us. We read each one, and resolve its target by the same rules.
"""

import errno
import os
import re
import shutil
import stat
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from deskspec._util.files import draft_name, opened_folder
from deskspec.process import User

MAX_LINKS = 40  # In one path, as in Linux.
MAX_DEPTH = 128  # Each level holds a descriptor.
CHUNK_BYTES = 1 << 20  # What a transfer holds at a time: enough to make the hop to a thread cheap.
READ, WRITE, ENTER = 4, 2, 1
FOLDER_FLAGS = os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW
_BAD_CHARACTER = re.compile(r"[\\\0\ud800-\udfff]")
_ODD_BYTE = re.compile(r"[\\\udc80-\udcff]")

_Unlock = Callable[[int | None, str, os.stat_result | None], None]


class PathError(Exception):
    """A path that can't be used, and why."""

    def __init__(self, path: str, reason: str) -> None:
        super().__init__(f"{path[:200]!r} {reason}")
        self.path = path


def is_relative_path(path: str) -> bool:
    """Whether the wire can carry this as a path under a home."""
    return not _BAD_CHARACTER.search(path) and not {"", ".", ".."}.intersection(path.split("/"))


def check_path(path: str) -> None:
    if not is_relative_path(path):
        raise PathError(path, "must be relative, with forward slashes and no empty, '.' or '..' segment")


def check_local_path(path: str) -> None:
    """`check_path` for one that need not travel, whose names may be any bytes."""
    if not is_relative_path(_ODD_BYTE.sub("_", path)):
        check_path(path)


def is_under(path: str, tops: Iterable[str]) -> bool:
    """Whether a path is one of `tops`, or inside one, by its spelling."""
    return any(path == top or path.startswith(f"{top}/") for top in tops)


@dataclass(frozen=True)
class ResolvedPath:
    """Where a path leads: a name that is not a link, in an open folder. `status` is None if nothing is there."""

    folder: int
    name: str
    real_path: str
    status: os.stat_result | None


@dataclass(frozen=True)
class Tree:
    """A folder that is accessed with the rights of `user`. With None they are our own, which the kernel checks."""

    root: Path
    user: User | None
    unlocks: bool = False
    """Whether `locate` opens what we own and may not read, for as long as its block runs."""
    inner_root: Path | None = None
    """The path at which a sandbox's programs see the root, and so may name it in a link."""

    def open_root(self) -> AbstractContextManager[int]:
        return opened_folder(self.root)

    @contextmanager
    def locate(self, path: str, made: list[str] | None = None) -> Iterator[ResolvedPath]:
        """Resolve a path. Given `made`, missing parents are created, and their real paths are added to it."""
        with ExitStack() as locks:

            def unlock(folder: int | None, name: str, status: os.stat_result | None) -> None:
                if self.unlocks and status and _is_locked(status):
                    locks.enter_context(unlocked(folder, name, status))

            if self.unlocks:
                unlock(None, str(self.root), self.root.stat())
            root = os.open(self.root, os.O_RDONLY | os.O_DIRECTORY)
            trail: list[tuple[str, int]] = []
            try:
                yield self._resolve(path, root, trail, made, unlock)
            finally:
                os.close(root)
                for _, fd in trail:
                    os.close(fd)

    def _resolve(
        self, path: str, root: int, trail: list[tuple[str, int]], made: list[str] | None, unlock: _Unlock
    ) -> ResolvedPath:
        ahead, links = path.split("/")[::-1], 0
        while True:
            name = ahead.pop() if ahead else "."
            if name == "..":
                if not trail:
                    raise _leaves_home()
                os.close(trail.pop()[1])
                continue
            if name == "." and ahead:
                continue
            folder = trail[-1][1] if trail else root
            real_path = _join([*(step for step, _ in trail), name])
            status = lstat(folder, name)
            unlock(folder, name, status)
            if status and stat.S_ISLNK(status.st_mode):
                if (links := links + 1) > MAX_LINKS:
                    raise OSError(errno.ELOOP, os.strerror(errno.ELOOP))
                target = PurePosixPath(os.readlink(name, dir_fd=folder))
                if target.is_absolute():
                    target = self._from_root(target)
                    ahead += [*reversed(target.parts), *[".."] * len(trail)]
                else:
                    ahead += reversed(target.parts)
            elif not ahead:
                return ResolvedPath(folder, name, real_path, status)
            elif len(trail) >= MAX_DEPTH:
                raise OSError(errno.ENAMETOOLONG, f"it lies more than {MAX_DEPTH} folders deep")
            else:
                if status is None and made is not None and self.make_folder(folder, name):
                    made.append(real_path)
                trail.append((name, self.open_folder(folder, name, ENTER)))

    def _from_root(self, target: PurePosixPath) -> PurePosixPath:
        for root in (self.root, self.root.resolve(), self.inner_root or self.root):
            if target.is_relative_to(root):
                return target.relative_to(root)
        raise _leaves_home()

    def open_folder(self, parent: int, name: str, need: int) -> int:
        fd = os.open(name, FOLDER_FLAGS, dir_fd=parent)
        try:
            self.require(os.fstat(fd), need)
        except OSError:
            os.close(fd)
            raise
        return fd

    def make_folder(self, parent: int, name: str, mode: int = 0o755) -> bool:
        """Create a folder of the user's, and say whether it is new."""
        self.require(os.fstat(parent), WRITE)
        try:
            os.mkdir(name, 0o700, dir_fd=parent)
        except FileExistsError:
            return False
        with closing(_open_new_folder(parent, name)) as fd:
            self.hand_over(fd, mode)
        return True

    def allows(self, status: os.stat_result, need: int) -> bool:
        """Judged by the inode, so a hard link gains nothing. An owner passes, who could always change the mode."""
        if self.user is None or self.user.uid in (0, status.st_uid):
            return True
        in_group = status.st_gid in (self.user.gid, *self.user.groups)
        return (status.st_mode >> 3 if in_group else status.st_mode) & need == need

    def require(self, status: os.stat_result, need: int) -> None:
        if not self.allows(status, need):
            raise PermissionError(errno.EACCES, "the session's user has no permission")

    def hand_over(self, fd: int, mode: int) -> None:
        os.fchmod(fd, mode & 0o777)
        if self.user:
            os.fchown(fd, self.user.uid, self.user.gid)


@contextmanager
def closing(fd: int) -> Iterator[int]:
    try:
        yield fd
    finally:
        os.close(fd)


@contextmanager
def private_folder(parent: int) -> Iterator[int]:
    """A scratch folder whose entries nobody else can swap."""
    name = draft_name()
    os.mkdir(name, 0o700, dir_fd=parent)
    try:
        with closing(_open_new_folder(parent, name)) as fd:
            os.fchmod(fd, 0o700)
            yield fd
    finally:
        shutil.rmtree(name, dir_fd=parent, ignore_errors=True)


def _join(names: list[str]) -> str:
    return "/".join([name for name in names if name not in ("", ".")]) or "."


def create(folder: int, name: str) -> int:
    return os.open(name, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600, dir_fd=folder)


def lstat(folder: int, name: str) -> os.stat_result | None:
    try:
        return os.stat(name, dir_fd=folder, follow_symlinks=False)
    except FileNotFoundError:
        return None


def _open_new_folder(parent: int, name: str) -> int:
    fd = os.open(name, FOLDER_FLAGS, dir_fd=parent)
    if os.fstat(fd).st_uid != os.geteuid() or os.listdir(fd):  # noqa: PTH208 - pathlib takes no descriptor
        os.close(fd)
        raise OSError(errno.EBUSY, "a folder was replaced while it was being made")
    return fd


def _leaves_home() -> OSError:
    return PermissionError(errno.EACCES, "a link leads out of the home")


@contextmanager
def unlocked(folder: int | None, name: str, status: os.stat_result | None) -> Iterator[None]:
    """Make a file or folder of our own readable while the block runs, as it is for root. A failure is ignored."""
    with ExitStack() as stack:
        if status and _is_locked(status) and hasattr(os, "O_PATH"):
            with suppress(OSError):
                # By descriptor, since the name could become a link to a file outside.
                fd = os.open(name, os.O_PATH | os.O_NOFOLLOW, dir_fd=folder)
                stack.callback(os.close, fd)
                if _is_locked(status := os.fstat(fd)):
                    _set_mode(fd, status.st_mode | _needed_bits(status))
                    stack.callback(_set_mode, fd, status.st_mode)
        yield


def _needed_bits(status: os.stat_result) -> int:
    return {stat.S_IFDIR: stat.S_IRUSR | stat.S_IXUSR, stat.S_IFREG: stat.S_IRUSR}.get(stat.S_IFMT(status.st_mode), 0)


def _is_locked(status: os.stat_result) -> bool:
    return bool(_needed_bits(status) & ~status.st_mode) and status.st_uid == os.geteuid() != 0


def _set_mode(fd: int, mode: int) -> None:
    os.chmod(f"/proc/self/fd/{fd}", stat.S_IMODE(mode))  # noqa: PTH101
