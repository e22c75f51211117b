"""Reading JSON-RPC messages, one to a line, without holding any that is too large."""

import io
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import BinaryIO, TypeAlias

from deskspec.generated.core import RequestTooLargeError
from deskspec.server.limits import ValueGuard, parse_json

_READ_AT_ONCE = 1 << 18
_END_BYTES = 512
_ID = rb'"id"\s*:\s*(-?[0-9]{1,18}|"[^"\\]*")\s*'
_LEADING_ID = re.compile(rb'\s*\{\s*(?:"\w+"\s*:\s*"[^"\\]*"\s*,\s*)*' + _ID + rb",")
_TRAILING_ID = re.compile(rb",\s*" + _ID + rb"\}\s*$")


@dataclass(frozen=True)
class TooLarge:
    problem: str
    request_id: object
    """Known if it stood at either end of the message. The sender waits for a reply with this id."""


Line: TypeAlias = bytes | TooLarge


def lines_of(source: BinaryIO, limit: int) -> Iterator[Line]:
    """Those that aren't blank. A source that breaks has ended."""
    with suppress(OSError):
        while line := _next_line(source, limit):
            if isinstance(line, TooLarge) or not line.isspace():
                yield line


def _next_line(source: BinaryIO, limit: int) -> Line:
    line, guard = io.BytesIO(), ValueGuard()
    head = tail = b""
    problem = None
    while not tail.endswith(b"\n") and (piece := source.readline(_READ_AT_ONCE)):
        head, tail = head or piece[:_END_BYTES], tail[-_END_BYTES:] + piece[-_END_BYTES:]
        if problem is None and line.tell() + len(piece) > limit:
            problem = f"the message has more than {limit:,} bytes"
        if problem is None:
            try:
                guard.feed(piece)
            except RequestTooLargeError as error:
                problem = error.message
            line.write(piece)
    return TooLarge(problem, _id_in(head, tail)) if problem else line.getvalue()


def _id_in(head: bytes, tail: bytes) -> object:
    if found := _LEADING_ID.match(head) or _TRAILING_ID.search(tail):
        with suppress(ValueError):
            return parse_json(found[1])
    return None
