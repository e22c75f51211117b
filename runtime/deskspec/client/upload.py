"""Copying a local folder into a home."""

import logging
import os
import stat
from collections.abc import Iterator
from contextlib import suppress
from operator import attrgetter
from pathlib import Path

import pybase64

from deskspec.client.batches import BATCH_BYTES, BATCH_FILES, SizedPath, home_path, in_batches, is_wire_path, too_large
from deskspec.client.protocol import ClientProtocol, Exchange
from deskspec.contract import CodedError
from deskspec.generated import core, data_objects
from deskspec.generated.files import APPEND, MAKE_FOLDERS, PIECE_BYTES, AppendRequest, MakeFoldersRequest

logger = logging.getLogger(__name__)

_ENVELOPE_BYTES = 256  # The JSON around one part's content and path.
_SMALLEST_PIECE_BYTES = 1024


def upload(protocol: ClientProtocol, source: Path, to: str, max_body_bytes: int) -> Exchange[list[str]]:
    """Every file is checked before any is sent. Each batch is all or nothing."""
    to = home_path(to)
    if to and not is_wire_path(to):
        raise core.InvalidArgumentError(f"to: {to!r} must be a folder relative to the home, such as 'Documents'")
    try:
        origins = {f"{to}/{name}" if to else name: origin for name, origin in _files_of(source)}
        folders = {_wire_path(path, origin): None for path, origin in origins.items() if origin.is_dir()}
        files = [_checked(path, origin) for path, origin in origins.items() if path not in folders]
    except OSError as error:
        raise _unreadable(error) from None
    written: list[str] = []

    def send(batch: list[SizedPath]) -> Exchange[None]:
        if len(batch) == 1:
            yield from _send_single(protocol, batch[0], origins[batch[0].path], max_body_bytes)
        else:
            yield from _add(protocol, [_part(file.path, origins[file.path]) for file in batch])
        written.extend(file.path for file in batch)

    try:
        yield from in_batches(files, send)
        yield from _make_folders(protocol, list(folders))
    except CodedError as error:
        if written:
            error.applied = "unknown"
            error.message += f"; the first {len(written)} of {len(files)} files were written"
        raise
    return written


def _files_of(source: Path) -> Iterator[tuple[str, Path]]:
    if source.is_file():
        yield source.name, source
    elif source.exists() and not source.is_dir():
        raise core.InvalidArgumentError(f"{str(source)!r} is neither a regular file nor a folder")
    else:
        yield from _walk(source, "", (source.resolve(),))


def _walk(folder: Path, prefix: str, above: tuple[Path, ...]) -> Iterator[tuple[str, Path]]:
    """Regular files and empty folders, sorted, with links followed. An entry that can't be copied is refused."""
    for found in sorted(os.scandir(folder), key=attrgetter("name")):
        entry = folder / found.name
        if found.is_file(follow_symlinks=False):
            yield prefix + found.name, entry
            continue
        real = Path(os.path.realpath(entry))
        if entry.is_symlink() and not entry.exists():
            raise _unsendable(entry, "it is a link that leads nowhere; remove it")
        if not real.is_relative_to(above[0]):  # Following it could hand the agent a file that nobody meant it to have.
            raise _unsendable(entry, f"it is a link out of the folder, to {str(real)!r}; put a copy in its place")
        if real in above:
            raise _unsendable(entry, "it is a link to a folder that contains it; remove it")
        if entry.is_dir() and any(entry.iterdir()):
            yield from _walk(entry, f"{prefix}{entry.name}/", (*above, real))
        elif entry.is_dir() or entry.is_file():
            yield prefix + entry.name, entry
        else:
            raise _unsendable(entry, "it is a FIFO, a socket or a device; remove it")


def _wire_path(path: str, origin: Path) -> str:
    if not is_wire_path(path):
        raise _unsendable(origin, "its name has a backslash, or isn't UTF-8; rename it")
    return path


def _checked(path: str, origin: Path) -> SizedPath:
    with origin.open("rb", buffering=0) as content:
        return SizedPath(_wire_path(path, origin), os.fstat(content.fileno()).st_size)


def _make_folders(protocol: ClientProtocol, paths: list[str]) -> Exchange[None]:
    try:
        for start in range(0, len(paths), BATCH_FILES):
            yield from protocol.typed(MAKE_FOLDERS, MakeFoldersRequest(paths=paths[start : start + BATCH_FILES]))
    except core.UnsupportedError:
        logger.warning("this server takes no empty folders; left out: %d, such as %r", len(paths), paths[0])


def _send_single(protocol: ClientProtocol, file: SizedPath, origin: Path, max_body_bytes: int) -> Exchange[None]:
    """Inline if it is small, or if the server takes no drafts."""
    fits = file.size * 4 // 3 + len(file.path.encode()) + _ENVELOPE_BYTES <= max_body_bytes
    if fits and file.size <= BATCH_BYTES:
        with suppress(core.RequestTooLargeError):
            yield from _add(protocol, [_part(file.path, origin)])
            return
    draft = None
    with suppress(core.UnsupportedError):
        draft = yield from _send_draft(protocol, origin, file.size)
    if draft is None and not fits:
        raise too_large(file, "`core.data_add` and a marker's `read`")
    yield from _add(protocol, [_part(file.path, origin, draft)])


def _send_draft(protocol: ClientProtocol, origin: Path, size: int) -> Exchange[str | None]:
    """A piece that is too large for this server is halved."""
    draft, offset, piece_bytes = None, 0, PIECE_BYTES
    try:
        with origin.open("rb") as content:
            while offset < size and (piece := os.pread(content.fileno(), piece_bytes, offset)):
                request = AppendRequest(bytes=pybase64.b64encode_as_string(piece), draft=draft)
                try:
                    draft = (yield from protocol.typed(APPEND, request)).draft
                    offset += len(piece)
                except core.RequestTooLargeError:
                    if (piece_bytes := len(piece) // 2) < _SMALLEST_PIECE_BYTES:
                        raise
            if not offset == size == os.fstat(content.fileno()).st_size:
                raise core.InvalidTransferError(f"{str(origin)!r} changed size while it was sent")
    except OSError as error:
        raise _unreadable(error) from None
    return draft


def _add(protocol: ClientProtocol, parts: list[core.Part]) -> Exchange[None]:
    yield from protocol.typed(core.DATA_ADD, core.DataAddRequest(parts=parts))


def _part(path: str, origin: Path, draft: str | None = None) -> core.FilePart:
    try:
        file = core.FileWithBytes(bytes="" if draft else pybase64.b64encode_as_string(origin.read_bytes()))
        is_executable = bool(origin.stat().st_mode & stat.S_IXUSR)
    except OSError as error:
        raise _unreadable(error) from None
    marker = data_objects.Marker(path=path, draft=draft, executable=is_executable or None)
    return core.FilePart(file=file, metadata={data_objects.URI: marker.to_wire()})


def _unsendable(origin: Path, reason: str) -> core.InvalidArgumentError:
    return core.InvalidArgumentError(f"{str(origin)!r} can't be sent: {reason}")


def _unreadable(error: OSError) -> core.InvalidArgumentError:
    return core.InvalidArgumentError(f"{str(error.filename)!r} can't be read: {str(error.strerror).lower()}")
