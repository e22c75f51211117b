"""How much a request may hold, and the parsing that keeps to it."""

from typing import Any

import pydantic_core

from deskspec.generated.core import DEFAULT_MAX_BODY_BYTES, RequestTooLargeError

MAX_BODY_BYTES = DEFAULT_MAX_BODY_BYTES
MAX_DEPTH = 64  # validation recurses, and no real request comes near this
MAX_VALUES = 200_000  # about 20,000 files in one data/add, which take seconds to validate


def parse_json(text: bytes | str) -> Any:
    """Raise ValueError for anything but strict JSON. The parser gives up at once on deep nesting."""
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
            raise RequestTooLargeError(f"the request has more than {MAX_VALUES:,} values")
        level = [item for container in containers for item in container]
    raise RequestTooLargeError(f"the request nests more than {MAX_DEPTH} levels deep")
