"""Restarting what has died, with growing pauses."""

import asyncio
import math
import time
from collections.abc import Awaitable, Callable
from typing import NoReturn

STEADY_S = 60  # What has lasted this long is not dying again and again.


class Backoff:
    """The pauses before restarts. They double from `first_s` to `longest_s`, and begin again after a steady run.

    With `at_once`, the first restart has no pause.
    """

    def __init__(self, first_s: float, longest_s: float = 30, *, at_once: bool = False) -> None:
        self._first_s, self._longest_s, self._at_once = first_s, longest_s, at_once
        self._started_at = math.inf
        self.reset()

    def reset(self) -> None:
        self.next_s = 0 if self._at_once else self._first_s

    def take(self, now: float) -> float:
        if now - self._started_at > STEADY_S:
            self.reset()
        pause_s = self.next_s
        self.next_s = min(max(2 * pause_s, self._first_s), self._longest_s)
        self._started_at = math.inf  # A slow try that fails is not a steady run.
        return pause_s

    def started(self, now: float) -> None:
        self._started_at = now


async def supervise(
    until_ended: Callable[[], Awaitable[object]], restart: Callable[[], Awaitable[bool]], backoff: Backoff
) -> NoReturn:
    """Keep something running that runs now. `restart` says whether it worked. An exception of either ends this."""
    while True:
        backoff.started(time.monotonic())
        await until_ended()
        is_back = False
        while not is_back:
            await asyncio.sleep(backoff.take(time.monotonic()))
            is_back = await restart()
