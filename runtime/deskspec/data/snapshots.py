"""Saved homes on disk: `NAME.json` describes one, and `files/` holds each content once, for all of them."""

import errno
import fcntl
import json
import logging
import re
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, BinaryIO

from deskspec._util.files import atomic_write, draft_name, opened_folder
from deskspec._util.sparse import copy_with_holes
from deskspec.data.mirror import File, Folder, Link, Mirror
from deskspec.generated.core import TargetUnavailableError, UnsupportedError
from deskspec.generated.snapshots import SNAPSHOT_VERSION, Snapshot

logger = logging.getLogger(__name__)

PENDING = ".pending-"
"""The prefix of a snapshot that isn't yet known to restore. No list shows it."""

_CONTENT = re.compile(r"[0-9a-f]{32}")


class SnapshotStore:
    """A folder of snapshots, which several desktops may share. Its methods block."""

    def __init__(self, path: Path) -> None:
        self._path, self._files = path, path / "files"

    def save(self, name: str, mirror: Mirror, skips: Callable[[str], bool]) -> Snapshot:
        """The description is written last, so a snapshot is there whole or not at all."""
        with self._changing():
            image = mirror.describe(self._keep, skips)
            snapshot = _summary(name, datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ"), image)
            stored = {"version": SNAPSHOT_VERSION, "saved_at": snapshot.saved_at, "home": _encode(image)}
            with self._writing(self._path / f"{name}.json") as file:
                file.write(json.dumps(stored).encode())
        return snapshot

    def rename(self, name: str, new_name: str) -> None:
        with self._changing():
            (self._path / f"{name}.json").replace(self._path / f"{new_name}.json")

    def load(self, name: str) -> tuple[Snapshot, Folder]:
        try:
            stored = json.loads((self._path / f"{name}.json").read_bytes())
            if (version := stored["version"]) != SNAPSHOT_VERSION:
                raise UnsupportedError(f"name: {name} has version {version}, and this server reads {SNAPSHOT_VERSION}")
            image = _decode_folder(stored["home"])
            return _summary(name, stored["saved_at"], image), image
        except FileNotFoundError:
            hint = f"there are: {', '.join(self._listed()) or 'none'}"
            raise TargetUnavailableError(f"name: there is no snapshot {name}", hint=hint) from None
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
            raise UnsupportedError(f"name: the snapshot {name} is damaged", hint="save it again") from None

    def load_whole(self, name: str) -> tuple[Snapshot, Folder]:
        """`load`, for a restore, which must not find out halfway that a file is missing."""
        snapshot, image = self.load(name)
        for path, file in image.files():
            if not self._has(file):
                message = f"name: the snapshot {name} is damaged: its copy of {path!r} is gone or cut short"
                raise UnsupportedError(message, hint="save it again")
        return snapshot, image

    def summaries(self) -> list[Snapshot]:
        snapshots = []
        for name in self._listed():
            try:
                snapshots.append(self.load(name)[0])
            except (UnsupportedError, TargetUnavailableError) as error:
                logger.warning("a snapshot is left off the list: %s", error.message)
        return snapshots

    def delete(self, name: str) -> bool:
        if name not in self._names():
            return False
        with self._changing():
            (self._path / f"{name}.json").unlink(missing_ok=True)
        return True

    def open(self, path: str, file: File) -> BinaryIO:
        if not self._has(file):
            raise OSError(errno.ESTALE, "the snapshot's copy of it is gone or damaged", path)
        return (self._files / file.content).open("rb")

    def _names(self) -> list[str]:
        return sorted(path.stem for path in self._path.glob("*.json"))

    def _listed(self) -> list[str]:
        return [name for name in self._names() if not name.startswith(PENDING)]

    def _has(self, file: File) -> bool:
        try:
            return (self._files / file.content).stat().st_size == file.size
        except FileNotFoundError:
            return False

    def _keep(self, file: File, open_content: Callable[[], BinaryIO]) -> None:
        if not self._has(file):
            with open_content() as content, self._writing(self._files / file.content) as copy:
                copy_with_holes(content, copy)

    def _writing(self, path: Path) -> AbstractContextManager[BinaryIO]:
        return atomic_write(path, draft=self._files / draft_name())  # There, a killed server's draft gets removed.

    @contextmanager
    def _changing(self) -> Iterator[None]:
        self._files.mkdir(parents=True, exist_ok=True)
        with opened_folder(self._path) as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            try:
                yield
            finally:
                self._remove_unused()

    def _remove_unused(self) -> None:
        try:
            used = {file.content for name in self._names() for _, file in self.load(name)[1].files()}
        except (UnsupportedError, TargetUnavailableError):  # There is no telling what that snapshot needs.
            return
        for path in self._files.iterdir():
            if path.name not in used:
                path.unlink()


def _summary(name: str, saved_at: str, image: Folder) -> Snapshot:
    sizes = [file.size for _, file in image.files()]
    return Snapshot(name=name, saved_at=saved_at, files=len(sizes), bytes=sum(sizes))


def _encode(entry: File | Link | Folder) -> dict[str, Any]:
    if isinstance(entry, Link):
        return {"target": entry.target}
    shared = {"mode": entry.mode, "mtime_ns": entry.mtime_ns}
    if isinstance(entry, File):
        return {"content": entry.content, "size": entry.size, **shared}
    return {"entries": {name: _encode(inner) for name, inner in entry.entries.items()}, **shared}


def _decode(stored: dict[str, Any]) -> File | Link | Folder:
    if "target" in stored:
        return Link(str(stored["target"]))
    if "entries" in stored:
        return _decode_folder(stored)
    if not _CONTENT.fullmatch(stored["content"]):
        raise ValueError("not the name of a content")
    return File(stored["content"], int(stored["size"]), int(stored["mode"]), int(stored["mtime_ns"]))


def _decode_folder(stored: dict[str, Any]) -> Folder:
    if any(name in ("", ".", "..") or "/" in name or "\0" in name for name in stored["entries"]):
        raise ValueError("not a plain name")
    entries = {name: _decode(inner) for name, inner in stored["entries"].items()}
    return Folder(entries, int(stored["mode"]), int(stored["mtime_ns"]))
