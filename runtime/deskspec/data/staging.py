"""Writing several files, all or none."""

import contextlib
import errno
import os
import posixpath
import shutil
import stat
from collections.abc import Iterator
from itertools import groupby
from typing import BinaryIO

from deskspec._util.files import draft_name
from deskspec.data.tree import WRITE, PathError, ResolvedPath, Tree, check_path, create

NEW_FILE_MODE = 0o644
_MACHINE_FAULTS = (errno.ENOSPC, errno.EDQUOT, errno.EIO, errno.EMFILE, errno.ENFILE, errno.ENOMEM)


def is_machine_fault(error: OSError) -> bool:
    """Whether the machine is to blame, and not the path."""
    return error.errno in _MACHINE_FAULTS


class PartlyWrittenError(Exception):
    """A commit failed midway, and could not be taken back in full."""


class Staging:
    """A batch of files to write into a home. None of them shows there before `commit`."""

    def __init__(self, tree: Tree, scratch: int, lock: contextlib.AbstractContextManager[object]) -> None:
        """`lock` keeps the home's readers out while drafts lie beside their places."""
        self._tree, self._scratch, self._lock = tree, scratch, lock
        self._drafts: dict[str, str] = {}
        self._executable: set[str] = set()

    @contextlib.contextmanager
    def open(self, path: str, *, executable: bool = False) -> Iterator[BinaryIO]:
        """A file to stream the content of `path` into. It counts if the block ends well; the last for a path wins."""
        check_path(path)
        draft = draft_name()
        with os.fdopen(create(self._scratch, draft), "wb") as file:
            yield file
        self._register(path, draft, executable=executable)

    def adopt(self, path: str, file: BinaryIO, *, executable: bool = False) -> None:
        """Stage a `Home.nameless_file`, without a copy where the system allows."""
        check_path(path)
        draft = draft_name()
        try:
            os.link(f"/proc/self/fd/{file.fileno()}", draft, dst_dir_fd=self._scratch)
        except OSError:
            file.seek(0)
            with os.fdopen(create(self._scratch, draft), "wb") as copy:
                shutil.copyfileobj(file, copy)
        self._register(path, draft, executable=executable)

    def _register(self, path: str, draft: str, *, executable: bool) -> None:
        self._drafts.pop(path, None)
        self._drafts[path] = draft
        if executable:
            self._executable.add(draft)

    def commit(self) -> None:
        """Put every file in place, each atomically. If a path is bad, raise PathError and leave the home as it was."""
        with self._lock:
            self._commit()

    def _commit(self) -> None:
        drafts, self._drafts = self._drafts, {}
        made: list[str] = []
        placed: list[tuple[str, str | None]] = []
        try:
            # All parents come first, so that a file which is another's parent shows up as a folder in the way.
            for _, siblings in groupby(drafts, posixpath.dirname):
                with self._locate(next(siblings), made):
                    pass
            for path, draft in drafts.items():
                with self._locate(path, made) as place:  # A link may lead to a folder that is missing.
                    self._move_beside(draft, place)
            for path, draft in drafts.items():
                with self._locate(path) as place:
                    previous = self._keep_previous(place)
                    os.rename(draft, place.name, src_dir_fd=place.folder, dst_dir_fd=place.folder)
                    placed.append((path, previous))
        except BaseException as error:
            stuck = [path for path, previous in reversed(placed) if not self._roll_back(path, previous)]
            self._undo(drafts, made)
            if stuck and isinstance(error, Exception):
                raise PartlyWrittenError(f"{error}; {len(stuck)} files stay written, such as {stuck[0]!r}") from error
            raise

    @contextlib.contextmanager
    def _locate(self, path: str, made: list[str] | None = None) -> Iterator[ResolvedPath]:
        try:
            with self._tree.locate(path, made) as place:
                yield place
        except OSError as error:
            if is_machine_fault(error):
                raise
            raise PathError(path, f"cannot be written: {str(error.strerror).lower()}") from error

    def _move_beside(self, draft: str, place: ResolvedPath) -> None:
        """Do all that may fail, so that only a rename within one folder is left."""
        if place.status and not stat.S_ISREG(place.status.st_mode):
            raise OSError(errno.EEXIST, "a folder or a special file is in its place")
        self._tree.require(os.fstat(place.folder), WRITE)
        mode = place.status.st_mode if place.status else NEW_FILE_MODE
        if draft in self._executable:
            mode |= (mode & 0o444) >> 2
        with os.fdopen(os.open(draft, os.O_RDONLY | os.O_NOFOLLOW, dir_fd=self._scratch), "rb", buffering=0) as content:
            try:
                os.rename(draft, draft, src_dir_fd=self._scratch, dst_dir_fd=place.folder)
            except OSError as error:
                if error.errno != errno.EXDEV:  # A volume is mounted inside the home.
                    raise
                with os.fdopen(create(place.folder, draft), "wb") as copy:
                    shutil.copyfileobj(content, copy)
                    self._tree.hand_over(copy.fileno(), mode)
            else:
                self._tree.hand_over(content.fileno(), mode)

    def _keep_previous(self, place: ResolvedPath) -> str | None:
        """Link the file that is about to be replaced into the scratch folder, and give its name there."""
        if place.status is None:
            return None
        name = draft_name()
        with contextlib.suppress(OSError):  # Not across volumes, nor on every file system. `_roll_back` then fails.
            os.link(place.name, name, src_dir_fd=place.folder, dst_dir_fd=self._scratch, follow_symlinks=False)
        return name

    def _roll_back(self, path: str, previous: str | None) -> bool:
        try:
            with self._tree.locate(path) as place:
                if previous is None:
                    os.unlink(place.name, dir_fd=place.folder)
                else:
                    os.rename(previous, place.name, src_dir_fd=self._scratch, dst_dir_fd=place.folder)
        except OSError:
            return False
        return True

    def _undo(self, drafts: dict[str, str], made: list[str]) -> None:
        for path, draft in drafts.items():
            with contextlib.suppress(OSError), self._tree.locate(path) as place:
                os.unlink(draft, dir_fd=place.folder)
        for path in reversed(made):
            with contextlib.suppress(OSError), self._tree.locate(path) as place:
                os.rmdir(place.name, dir_fd=place.folder)
