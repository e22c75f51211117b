"""Cancelling a piece of work from outside, without cancelling the task that it runs in."""

import asyncio
from collections.abc import Awaitable
from typing import TypeVar

_T = TypeVar("_T")


class Interrupted(Exception):  # noqa: N818 - not a failure
    """The work was cancelled by `Interruptible.interrupt`, and has unwound."""


class Interruptible:
    def __init__(self) -> None:
        self._scope: asyncio.Timeout | None = None

    async def run(self, work: Awaitable[_T]) -> _T:
        # A timeout is asyncio's only cancel scope. This one has no deadline until it is interrupted.
        scope = asyncio.timeout(None)
        try:
            async with scope:
                self._scope = scope
                return await work
        except TimeoutError:
            if scope.expired():
                raise Interrupted from None
            raise
        finally:
            self._scope = None

    def interrupt(self) -> None:
        if self._scope is not None and not self._scope.expired():
            self._scope.reschedule(0)
