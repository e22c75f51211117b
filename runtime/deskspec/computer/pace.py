"""How fast the focused app can take keys, as far as it tells."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import TypeAlias


@dataclass(frozen=True)
class Pace:
    """What the focused app needs of the next keys. The default is that of an app that takes them as they come."""

    burst: int | None = None
    """The most keys to send before asking again."""
    is_polled: bool = False
    """Whether it reads the keyboard's state in a loop, and so misses a key that is down only between two readings."""


KeepUp: TypeAlias = Callable[[int], Awaitable[Pace]]
"""Waits until the focused app has reacted to this many presses and releases since the last call, Shift's aside.

An input's first call passes 0.
"""


async def unpaced(events: int) -> Pace:
    return Pace()


def next_burst(text: str, start: int, most: int) -> str:
    """The characters to send in one go. Enter and Tab go alone: they act on the text before them, or move the focus."""
    burst = text[start : start + most]
    end = next((index for index, character in enumerate(burst) if character in "\n\t"), len(burst))
    return burst[: max(end, 1)]
