"""Sending the seed to a Ray node, and its episodes back to the caller or to an object store."""

import asyncio
import io
import tarfile
from collections.abc import Awaitable, Callable, Iterable
from pathlib import Path

from deskspec._util.concurrency import run_blocking
from deskspec._util.files import atomic_path
from deskspec.contract import UsageError
from deskspec.data.seed import special_file_error
from deskspec.data.uploads import NamespaceUploader
from deskspec.generated.core import WriteNamespaceGrant

SUMMARY = "summary.json"
PIECE_BYTES = 4 << 20  # An episode has one piece at a time in Ray's object store, however long its video is.
MAX_SEED_BYTES = 256 << 20  # A packed seed stays in the object store, for the actors that Ray restarts.


def pack_seed(folder: Path) -> bytes:
    if not folder.is_dir():
        raise UsageError(f"the seed {folder} isn't a folder here; if it is on every node, pass send_seed=False")
    archive = io.BytesIO()

    def admit(entry: tarfile.TarInfo) -> tarfile.TarInfo:
        if archive.tell() + entry.size > MAX_SEED_BYTES:
            raise UsageError(
                f"the seed {folder} has over {MAX_SEED_BYTES >> 20} MiB; put it on every node, and pass send_seed=False"
            )
        return entry

    try:
        for path in folder.rglob("*"):  # Not in `admit`, since tarfile drops a socket before that.
            if not (path.is_symlink() or path.is_dir() or path.is_file()):
                raise special_file_error(path)
        with tarfile.open(fileobj=archive, mode="w") as tar:
            tar.add(folder.resolve(), ".", filter=admit)
    except OSError as error:
        raise UsageError(f"{error.filename} in the seed can't be read: {error.strerror}") from None
    return archive.getvalue()


def unpack_seed(archive: bytes, folder: Path) -> None:
    with tarfile.open(fileobj=io.BytesIO(archive)) as tar:
        # The archive is our own, and a seed's links may point anywhere.
        tar.extraction_filter = lambda entry, _: entry
        tar.extractall(folder)


def sizes_under(folder: Path) -> dict[str, int]:
    return {str(path.relative_to(folder)): path.stat().st_size for path in sorted(folder.rglob("*")) if path.is_file()}


def read_piece(file: Path, offset: int) -> bytes:
    with file.open("rb") as content:
        content.seek(offset)
        return content.read(PIECE_BYTES)


async def fetch_folder(sizes: dict[str, int], read: Callable[[str, int], Awaitable[bytes]], folder: Path) -> None:
    """Copy a folder from a node. It appears whole, or not at all."""
    await asyncio.to_thread(folder.parent.mkdir, parents=True, exist_ok=True)
    with atomic_path(folder) as draft:
        for path, size in sizes.items():
            for offset in range(0, max(size, 1), PIECE_BYTES):
                await run_blocking(_append, draft / path, await read(path, offset))


def _append(file: Path, piece: bytes) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    with file.open("ab") as content:
        content.write(piece)


async def upload_files(grant: WriteNamespaceGrant, folder: Path, paths: Iterable[str]) -> None:
    """Upload to `<root_path>/<the folder's name>/`."""
    async with NamespaceUploader(grant) as uploader:
        for path in paths:
            with await asyncio.to_thread((folder / path).open, "rb") as file:
                await uploader.upload(f"{folder.name}/{path}", file)


async def upload_summary(grant: WriteNamespaceGrant, episode_id: str, summary: bytes) -> None:
    await NamespaceUploader(grant).upload(f"{episode_id}/{SUMMARY}", io.BytesIO(summary))
