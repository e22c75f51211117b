"""What `upload` and `download` share: paths on the wire, and moving files in batches."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from deskspec.client.protocol import Exchange
from deskspec.generated import core

BATCH_BYTES = 8 << 20  # Each side holds a batch several times over, and larger ones are no faster.
BATCH_FILES = 1000  # The server validates a request before it starts on it.


@dataclass(frozen=True)
class SizedPath:
    """A file to move: its path in the home, and its size in bytes."""

    path: str
    size: int


def home_path(typed: str) -> str:
    """A path in the home as people type it, such as `~/Documents/`, in the wire's spelling. The home itself is ""."""
    return "" if typed in ("~", "~/") else typed.removeprefix("~/").removesuffix("/") or typed


def is_wire_path(path: str) -> bool:
    """Whether this is a RelativePath that both JSON and a file system can hold."""
    return bool(re.fullmatch(core.SCHEMAS["RelativePath"]["pattern"], path)) and not re.search(
        "[\0\ud800-\udfff]", path
    )


def in_batches(files: Iterable[SizedPath], move: Callable[[list[SizedPath]], Exchange[None]]) -> Exchange[None]:
    """Move the files in order. A batch that is too large for this server is halved."""
    batch: list[SizedPath] = []
    size = 0
    for file in files:
        if batch and (size + file.size > BATCH_BYTES or len(batch) == BATCH_FILES):
            yield from _halving(batch, move)
            batch, size = [], 0
        batch.append(file)
        size += file.size
    if batch:
        yield from _halving(batch, move)


def too_large(file: SizedPath, grant: str) -> core.RequestTooLargeError:
    message = f"{file.path!r} has {file.size} bytes, which is too many to go inline"
    return core.RequestTooLargeError(message, hint=f"Move it by grant, with {grant}.")


def _halving(batch: list[SizedPath], move: Callable[[list[SizedPath]], Exchange[None]]) -> Exchange[None]:
    try:
        yield from move(batch)
    except core.RequestTooLargeError as error:
        if len(batch) == 1:
            error.message = f"{batch[0].path!r}: {error.message}"
            raise
    else:
        return
    yield from _halving(batch[: len(batch) // 2], move)
    yield from _halving(batch[len(batch) // 2 :], move)
