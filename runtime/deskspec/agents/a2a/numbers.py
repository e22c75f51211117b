"""Keeps integers exact. The SDK holds free-form data in protobuf, which has only floats.

A small integer is made whole again on its way out. A large one passes through the SDK as a marked string.
"""

import json
import re
import secrets
from typing import Any

_LARGEST_EXACT = 2**53
_MARK = f"integer-{secrets.token_hex(16)}:"  # Random, so that no caller's string is taken for a number.
_MARKED = re.compile(rf'"{_MARK}(-?\d+)"')
_LONG_DIGITS = re.compile(rb"\d{16}")


def with_whole_numbers(text: str | bytes) -> Any:
    """Parse the SDK's JSON, with each marked string and each float that is a whole number as an integer."""
    return json.loads(_MARKED.sub(r"\1", text if isinstance(text, str) else text.decode()), parse_float=_number)


def with_marked_integers(value: Any) -> Any:
    """A copy of JSON data that protobuf holds without loss."""
    return json.loads(json.dumps(value), parse_int=_integer)


def marked_request(body: bytes) -> bytes:
    """A JSON-RPC request, with the large integers marked in its message's data and metadata."""
    if not _LONG_DIGITS.search(body):
        return body
    match request := json.loads(body):
        case {"params": {"message": {"parts": list(parts)} as message}}:
            for holder in (message, *parts):
                if isinstance(holder, dict):
                    holder |= {key: with_marked_integers(holder[key]) for key in ("data", "metadata") if key in holder}
            return json.dumps(request).encode()
    return body


def _integer(text: str) -> int | str:
    value = int(text)
    return value if abs(value) <= _LARGEST_EXACT else _MARK + text


def _number(text: str) -> int | float:
    value = float(text)
    return int(value) if value.is_integer() and abs(value) <= _LARGEST_EXACT else value
