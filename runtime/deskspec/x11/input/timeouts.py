"""How input waits, and for how long."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import TypeVar

T = TypeVar("T")

_FIRST_PAUSE_S, _LONGEST_PAUSE_S = 0.001, 0.02


@dataclass(frozen=True, kw_only=True)
class InputTimeouts:
    """How long to wait for other programs. No wait lasts longer than the program takes."""

    brief_s: float = 0.5
    """For what may never come: the focus, the end of a grab, the first answer of an unknown app."""
    manager_s: float = 2
    """For the window manager to answer, before it counts as stalled."""
    stall_s: float = 10
    """For an app to read what it was sent, before the call fails or its result says that it hasn't."""


async def poll(probe: Callable[[], Awaitable[T]], timeout_s: float) -> T:
    """The first true result, or the last one. For state that X announces with no event."""
    deadline = time.monotonic() + timeout_s
    pause_s = 0.0
    while not (result := await probe()) and time.monotonic() < deadline:
        await asyncio.sleep(pause_s)
        pause_s = min(max(pause_s * 1.5, _FIRST_PAUSE_S), _LONGEST_PAUSE_S)
    return result
