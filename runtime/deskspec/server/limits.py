"""How much a request may hold, and the parsing that keeps to it."""

from typing import TYPE_CHECKING, Any

import pydantic_core

from deskspec.generated.core import DEFAULT_MAX_BODY_BYTES, RequestTooLargeError

if TYPE_CHECKING:
    import numpy as np

MAX_BODY_BYTES = DEFAULT_MAX_BODY_BYTES
MAX_DEPTH = 64  # validation recurses, and no real request comes near this
MAX_VALUES = 200_000  # about 20,000 files in one data/add, which take seconds to validate
_SCANNED_AT_ONCE = 1 << 18  # other threads get their turn in between
_NOT_PUNCTUATION = bytes(byte for byte in range(256) if byte not in b'",[{')


class ValueGuard:
    """Refuses JSON text that is sure to have too many values, since parsing it would take 30 times its size.

    What it lets through has at most twice the limit, and `count_values` has the last word.
    """

    def __init__(self) -> None:
        self._commas = self._containers = self._quotes = 0
        self._escape = b""

    def feed(self, text: bytes | str) -> None:
        """Take the next stretch of the text."""
        for start in range(0, len(text), _SCANNED_AT_ONCE):
            chunk = text[start : start + _SCANNED_AT_ONCE]
            self._scan(self._escape + (chunk.encode(errors="replace") if isinstance(chunk, str) else chunk))
            if max(self._commas, self._containers, self._quotes // 4) > MAX_VALUES:  # a key and a value have 4 quotes
                raise _too_many_values()

    def _scan(self, chunk: bytes) -> None:
        self._escape = b""
        if b"\\" in chunk:
            import numpy as np

            is_escaped = _escaped(chunk)
            self._escape = b"\\" if is_escaped[-1] else b""
            chunk = (np.frombuffer(chunk, np.uint8) * ~is_escaped[:-1]).tobytes()
        is_in_string = self._quotes % 2
        if is_in_string and b'"' not in chunk:
            return
        stretches = chunk.translate(None, _NOT_PUNCTUATION).split(b'"')
        outside = b"".join(stretches[is_in_string::2])
        commas = outside.count(b",")
        self._quotes += len(stretches) - 1
        self._commas += commas
        self._containers += len(outside) - commas


def _escaped(chunk: bytes) -> "np.ndarray[Any, np.dtype[np.bool_]]":
    """For each byte, and for the one after the last, whether a backslash escapes it. Any text takes the same time."""
    import numpy as np

    size = len(chunk) // 8 + 1
    backslashes = int.from_bytes(np.packbits(np.frombuffer(chunk, np.uint8) == ord("\\"), bitorder="little"), "little")
    odd = int.from_bytes(b"\xaa" * size, "little")
    # With a bit for each byte, a borrow runs through each row of backslashes, and marks every second place in it.
    escaped = (((backslashes << 1) | odd) - backslashes) ^ odd ^ backslashes
    bits = np.frombuffer(escaped.to_bytes(size, "little"), np.uint8)
    return np.unpackbits(bits, count=len(chunk) + 1, bitorder="little").view(np.bool_)


def parse_json(text: bytes | str) -> Any:
    """Raise ValueError for anything but strict JSON, and refuse too many values before any is built.

    The parser gives up at once on deep nesting.
    """
    if len(text) > MAX_VALUES:
        ValueGuard().feed(text)
    return pydantic_core.from_json(text, allow_inf_nan=False)


def count_values(value: object) -> int:
    """How many values there are in parsed JSON. Refuse too many, or too many levels."""
    count, level = 1, [value]
    for _ in range(MAX_DEPTH + 1):
        containers = [
            item.values() if isinstance(item, dict) else item for item in level if isinstance(item, dict | list)
        ]
        if not containers:
            return count
        count += sum(map(len, containers))
        if count > MAX_VALUES:
            raise _too_many_values()
        level = [item for container in containers for item in container]
    raise RequestTooLargeError(f"the request nests more than {MAX_DEPTH} levels deep")


def _too_many_values() -> RequestTooLargeError:
    return RequestTooLargeError(f"the request has more than {MAX_VALUES:,} values", hint="send it in several requests")
