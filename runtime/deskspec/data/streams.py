"""Files of any size in and out of a home, a piece at a time. Holes and hard links take no space on the wire."""

import errno
import os
import stat
from collections.abc import Callable, Generator, Iterable, Sequence
from contextlib import ExitStack
from typing import BinaryIO
from urllib.parse import quote

import pybase64

from deskspec._util.concurrency import run_blocking
from deskspec._util.sparse import STRETCH_BYTES, stretches
from deskspec.contract import CodedError, Context
from deskspec.contract.validation import nearest
from deskspec.data.handler import HomeData
from deskspec.data.home import Entry, Home
from deskspec.data.incoming import from_base64
from deskspec.data.pending import PendingTransfers
from deskspec.data.tree import PathError, check_path
from deskspec.generated import core, files
from deskspec.generated.files import MAX_PIECES, PIECE_BYTES, Piece

_BLOCK_BYTES = 4096  # A copy of a file this small takes no more room than a folder does.

Pieces = Generator[Piece, None, None]


class HomeStreams(files.FilesHandler):
    """Reads what `data` would export, and collects drafts for it to add.

    `was_seeded` says whether a path was there before any program ran; it is called in a thread. Without `takes_paths`,
    only the default paths are read.
    """

    def __init__(
        self, data: HomeData, *, was_seeded: Callable[[str], bool] = lambda path: False, takes_paths: bool = True
    ) -> None:
        self._data, self._was_seeded, self._takes_paths = data, was_seeded, takes_paths
        self._reads: PendingTransfers[Pieces] = PendingTransfers()

    async def read(self, request: files.ReadRequest, context: Context) -> files.ReadResponse:
        pieces = (
            await run_blocking(self._begin, request) if request.cursor is None else self._reads.take(request.cursor)
        )
        with ExitStack() as unless_kept:
            unless_kept.callback(pieces.close)
            taken, has_more = await run_blocking(_next_reply, pieces)
            unless_kept.pop_all()
        return files.ReadResponse(pieces=taken, cursor=self._reads.put(pieces) if has_more else None)

    async def append(self, request: files.AppendRequest, context: Context) -> files.AppendResponse:
        with ExitStack() as unless_kept:

            def write(draft: BinaryIO | None) -> BinaryIO:
                draft = unless_kept.enter_context(draft or self._data.home.nameless_file())
                content = memoryview(from_base64(request.bytes, "bytes"))
                while content:
                    content = content[os.write(draft.fileno(), content) :]
                return draft

            try:
                draft = await run_blocking(
                    write, None if request.draft is None else self._data.drafts.take(request.draft)
                )
            except OSError as error:
                raise _unwritable(error) from None
            unless_kept.pop_all()
        return files.AppendResponse(draft=self._data.drafts.put(draft))

    async def make_folders(self, request: files.MakeFoldersRequest, context: Context) -> files.MakeFoldersResponse:
        for index, path in enumerate(request.paths):  # A misspelt path is refused before any folder is made.
            try:
                check_path(path)
            except PathError as error:
                raise core.InvalidArgumentError(f"paths[{index}]: {error}") from None
        for index, path in enumerate(request.paths):
            try:
                await run_blocking(self._data.make_folder, path)
            except PathError as error:
                raise core.InvalidArgumentError(f"paths[{index}]: {error}", applied="unknown") from None
            except OSError as error:
                refusal = _unwritable(error)
                refusal.applied = "unknown"
                raise refusal from None
        return files.MakeFoldersResponse()

    def end_all(self) -> None:
        """For when the home is no longer the one that they began in."""
        self._reads.end_all()
        self._data.drafts.end_all()

    def _begin(self, request: files.ReadRequest) -> Pieces:
        if request.paths is not None and not self._takes_paths:
            raise core.InvalidArgumentError("paths: an app exports all of its data, so leave this out")
        self._check(request.paths or (), missing_ok=bool(request.missing_ok))
        return _pieces_of(self._data.home, self._data.entries_under(request.paths))

    def _check(self, paths: Sequence[str], *, missing_ok: bool) -> None:
        for index, path in enumerate(paths):
            try:
                is_there = self._data.home.has(path)
            except PathError as error:
                raise core.InvalidArgumentError(f"paths[{index}]: {error}") from None
            if not (is_there or missing_ok or self._data.is_expected(path) or self._was_seeded(path)):
                raise self._missing(path)

    def _missing(self, path: str) -> core.TargetUnavailableError:
        folder, slash, name = path.rpartition("/")
        match = nearest(name, filter(str.isprintable, self._data.home.names_in(folder)))
        guess = f"Did you mean {folder + slash + match!r}? " if match else ""
        return core.TargetUnavailableError(
            f"the home has no {path!r}", hint=f"{guess}Give missing_ok for a path that the agent may not have made."
        )


def _unwritable(error: OSError) -> CodedError:
    if error.errno in (errno.ENOSPC, errno.EDQUOT):
        return core.DiskFullError("the home's disk is full", hint="Free some space.")
    return core.InvalidTransferError(f"the home can't be written: {str(error.strerror).lower()}")


def _pieces_of(home: Home, entries: Iterable[Entry]) -> Pieces:
    """Each step blocks. A file that is gone by its turn is left out."""
    first_paths: dict[tuple[int, int, int, int], str] = {}
    for path, kind in entries:
        if kind != "file":
            is_cut = kind == "too_deep" or None
            yield Piece(path=quote(os.fsencode(path)), offset=0, bytes="", folder=True, too_deep=is_cut)
            continue
        if (file := home.open(path)) is None:
            continue
        with file:
            name, status = quote(os.fsencode(path)), os.fstat(file.fileno())
            identity = status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns
            first = first_paths.setdefault(identity, name) if status.st_size > _BLOCK_BYTES else name
            if first != name:
                yield Piece(path=name, offset=0, bytes="", size=status.st_size, same_as=first)
                continue
            for offset, content, size in stretches(file.fileno(), status.st_size):
                is_executable = size is not None and bool(status.st_mode & stat.S_IXUSR)
                text = pybase64.b64encode_as_string(content)
                yield Piece(path=name, offset=offset, bytes=text, size=size, executable=is_executable or None)


def _next_reply(pieces: Pieces) -> tuple[list[Piece], bool]:
    """As many pieces as one reply holds, and whether there may be more. This blocks."""
    taken: list[Piece] = []
    remaining = PIECE_BYTES
    for piece in pieces:
        taken.append(piece)
        remaining -= len(piece.bytes) * 3 // 4 + len(piece.path) + len(piece.same_as or "")
        if remaining < STRETCH_BYTES or len(taken) == MAX_PIECES:
            return taken, True
    return taken, False
