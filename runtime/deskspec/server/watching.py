"""The seam at which a dispatcher's calls can be watched."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import TypeAlias

from deskspec.contract import Context, Model
from deskspec.contract.operation import Kind


@dataclass(slots=True)
class WatchedCall:
    kind: Kind
    name: str
    arguments: object
    context: Context
    only_reads: bool = False
    app: str | None = None
    response: Model | None = None
    secret_fields: frozenset[str] = frozenset()
    """The names of the request's fields that its spec marks `writeOnly`."""


Watcher: TypeAlias = Callable[[WatchedCall], AbstractContextManager[None]]
"""The call runs inside the block, which is left with its `response` set, by its `CodedError`, or by cancellation."""
