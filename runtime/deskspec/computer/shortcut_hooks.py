"""Waiting for apps to act on a shortcut, which may move the focus that the next keys depend on."""

import asyncio
import logging
import re
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress

logger = logging.getLogger(__name__)

PATIENCE_S = 1.0  # An app that is stuck, and may not even have the focus, must not hold up all input.
_FUNCTION_KEY = re.compile(r"F[0-9]+")


class ShortcutHooks:
    """The apps' `catch_up` hooks, which are awaited after each chord or function key."""

    def __init__(self) -> None:
        self._hooks: list[Callable[[], Awaitable[None]]] = []

    def add(self, catch_up: Callable[[], Awaitable[None]]) -> None:
        self._hooks.append(catch_up)

    async def after(self, keys: Sequence[str]) -> None:
        """The keys were delivered, so nothing here may fail the call."""
        if not self._hooks or (len(keys) == 1 and not _FUNCTION_KEY.fullmatch(keys[0])):
            return
        with suppress(TimeoutError):
            async with asyncio.timeout(PATIENCE_S):
                outcomes = await asyncio.gather(*(catch_up() for catch_up in self._hooks), return_exceptions=True)
            for error in filter(None, outcomes):
                logger.warning("an app failed to catch up with a shortcut: %r", error)
