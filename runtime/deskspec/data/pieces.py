"""A home's files as a run of pieces. Holes and links cost nothing, so it is no longer than what the disk holds."""

import os
import stat
from collections.abc import Generator, Iterable
from urllib.parse import quote

import pybase64

from deskspec.data.home import Entry, Home
from deskspec.data.sparse import STRETCH_BYTES, stretches
from deskspec.generated.files import MAX_PIECES, PIECE_BYTES, Piece

_BLOCK_BYTES = 4096  # A copy of a file this small takes no more room than a folder does.

Pieces = Generator[Piece, None, None]


def pieces_of(home: Home, entries: Iterable[Entry]) -> Pieces:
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


def next_reply(pieces: Pieces) -> tuple[list[Piece], bool]:
    """As many pieces as one reply holds, and whether there may be more. This blocks."""
    taken: list[Piece] = []
    room = PIECE_BYTES
    for piece in pieces:
        taken.append(piece)
        room -= len(piece.bytes) * 3 // 4 + len(piece.path) + len(piece.same_as or "")
        if room < STRETCH_BYTES or len(taken) == MAX_PIECES:
            return taken, True
    return taken, False
