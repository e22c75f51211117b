"""Writing the files that a server sends into a local folder."""

import errno
import os
import shutil
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import BinaryIO, NamedTuple

from deskspec._util.files import atomic_path, draft_name
from deskspec._util.sparse import copy_with_holes
from deskspec.generated import core

_CANNOT_HOLD = (errno.ENAMETOOLONG, errno.EFBIG, errno.EILSEQ, errno.EINVAL)
"""These come of a file's name or size, which an agent chooses. So the other files are still saved."""


class _Draft(NamedTuple):
    """A file that is being written, and the place that it will take."""

    path: Path
    place: Path
    file: BinaryIO


class Saver:
    """Saves files one after another. Each appears whole or not at all, and a file that it replaces keeps its mode."""

    def __init__(self, into: Path) -> None:
        self._into, self._real_into = into, into.resolve()
        self._saved: dict[str, Path] = {}
        self._copies: dict[str, Path] = {}
        self._left_out: str | None = None
        self._first_loss: str | None = None
        self._draft: _Draft | None = None
        self._real_folder = cache(self._resolved)  # Resolving costs more than writing a small file.

    @property
    def saved(self) -> list[Path]:
        return list(self._saved.values())

    def place_of(self, path: str) -> Path:
        """Neither a path's spelling nor a link that is already there may lead out of the folder."""
        if "\0" not in path and not {"", ".", ".."}.intersection(path.split("/")):
            folder, _, name = path.rpartition("/")
            place = (real_folder := self._real_folder(folder)) and real_folder / name
            if place is None or os.path.islink(place):  # noqa: PTH114 - never raises
                place = self._resolved(path)
            if place:
                return place
        raise leaves_folder(path, self._into)

    def _resolved(self, path: str) -> Path | None:
        real = Path(os.path.realpath(self._real_into / path))
        return real if real.is_relative_to(self._real_into) else None

    def write(self, path: str, offset: int, content: bytes) -> None:
        if path != self._left_out:
            with self._saving(path):
                file = self._open(path).file
                file.seek(offset)
                file.write(content)

    def finish(self, path: str, size: int, *, executable: bool = False) -> None:
        if path != self._left_out:
            with self._saving(path):
                draft, place, file = self._open(path)
                file.truncate(size)
                file.close()
                with suppress(FileNotFoundError):
                    shutil.copymode(place, draft)
                if executable:
                    mode = stat.S_IMODE(draft.stat().st_mode)
                    draft.chmod(mode | (mode & 0o444) >> 2)
                draft.replace(place)
                self._draft, self._saved[path] = None, self._into / path

    def link(self, path: str, earlier: str) -> None:
        """Give a saved file another name."""
        with self._saving(path):
            if earlier not in self._saved:
                raise OSError(errno.EINVAL, "it is a link to a file that was left out")
            original, place = self._copies.get(earlier) or self.place_of(earlier), self.place_of(path)
            with atomic_path(place, draft=_draft_beside(place)) as draft:
                try:
                    draft.hardlink_to(original)
                except OSError:  # The file has all the links that it may have, or this file system has none.
                    _copy(original, draft)
                    self._copies[earlier] = place
            draft.unlink(missing_ok=True)  # A rename leaves it if `place` is the same file already.
            self._saved[path] = self._into / path

    def make_folder(self, path: str) -> None:
        with self._saving(path):
            self.place_of(path).mkdir(parents=True, exist_ok=True)

    def leave_out(self, path: str, reason: str) -> None:
        self._left_out = path
        self._first_loss = self._first_loss or f"{path[:200]!r} is left out: {reason}"

    def require_whole(self) -> None:
        """A grader must not take a file that was left out for one that isn't there."""
        if self._first_loss:
            hint = f"What could be copied is in {self._into}. Ask for paths beside this one."
            raise core.InvalidTransferError(self._first_loss, hint=hint)

    def close(self) -> None:
        """Drop a file that isn't finished."""
        if self._draft:
            (draft, _, file), self._draft = self._draft, None
            with suppress(OSError):
                file.close()
            draft.unlink(missing_ok=True)

    def _open(self, path: str) -> _Draft:
        if self._draft is None:
            draft = _draft_beside(place := self.place_of(path))
            self._draft = _Draft(draft, place, draft.open("xb"))
        return self._draft

    @contextmanager
    def _saving(self, path: str) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            self.close()
            if error.errno not in _CANNOT_HOLD or not os.path.isdir(self._real_into):  # noqa: PTH112 - never raises
                message = f"into: {str(self._into / path)!r} can't be written: {error.strerror}"
                raise core.InvalidArgumentError(message) from None
            self.leave_out(path, str(error.strerror).lower())


def leaves_folder(path: str, into: Path) -> core.InvalidTransferError:
    return core.InvalidTransferError(f"the server sent the path {path[:200]!r}, which doesn't stay inside {into}")


def _draft_beside(place: Path) -> Path:
    place.parent.mkdir(parents=True, exist_ok=True)
    return place.with_name(draft_name())


def _copy(original: Path, copy: Path) -> None:
    with original.open("rb") as source, copy.open("xb") as target:
        copy_with_holes(source, target)
    shutil.copymode(original, copy)
