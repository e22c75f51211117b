"""Writing replies as JSON."""

import secrets
from itertools import chain

import pybase64
import pydantic_core
from starlette.responses import Response


class Base64:
    """Bytes that `to_json` writes as a string of base64."""

    def __init__(self, data: bytes) -> None:
        self.data = data


def to_json(value: object) -> bytes:
    """Base64 has nothing to escape, so it is spliced in. The JSON writer would spend a millisecond on a screenshot."""
    encoded: list[bytes] = []
    gap = secrets.token_hex(16)  # No text in the value can hold what is only chosen now.

    def leave_gap(unknown: object) -> str:
        if not isinstance(unknown, Base64):
            raise TypeError(f"{type(unknown).__name__} isn't JSON")
        encoded.append(pybase64.b64encode(unknown.data))
        return gap

    text = pydantic_core.to_json(value, fallback=leave_gap)
    if not encoded:
        return text
    return b"".join(chain.from_iterable(zip(text.split(gap.encode()), [*encoded, b""], strict=True)))


def json_response(value: object, status: int = 200) -> Response:
    return Response(to_json(value), status, media_type="application/json")
