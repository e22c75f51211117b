"""Noticing that our window manager runs but doesn't answer, and that it answers again."""

import asyncio
import logging
import time
from contextlib import suppress

from deskspec.computer.faults import Fault, Faults
from deskspec.generated.core import DeviceUnavailableError
from deskspec.process.procfs import is_stopped
from deskspec.x11.connection import Connection
from deskspec.x11.input import InputTimeouts
from deskspec.x11.input.manager import manager_caught_up
from deskspec.x11.supervisor import WINDOW_MANAGER

logger = logging.getLogger(__name__)

_SERVER_GRACE_S = 1  # For the X server's share of a check, and between tries while that is stalled too.


class ManagerStalls:
    """One fault for each stall, however many calls run into it."""

    def __init__(self, faults: Faults) -> None:
        self._faults = faults
        self._timeout_s = InputTimeouts().manager_s
        self._stalled = asyncio.Event()
        self._watched_since: float | None = None
        self._pid = 0

    def notice(self, asked_at: float) -> None:
        """A question that went to a window manager which has died since says nothing of the present one."""
        if self._watched_since is not None and asked_at >= self._watched_since and not self._stalled.is_set():
            self._stalled.set()
            message, is_by_client = f"the window manager {self._complaint}", not is_stopped(self._pid)
            self._faults.report(Fault(part=WINDOW_MANAGER, message=message, agent_could_cause=is_by_client))

    async def problem(self, connection: Connection) -> str | None:
        """Ask now. An X server that is gone or stalled has a check of its own."""
        with suppress(DeviceUnavailableError, TimeoutError):
            async with asyncio.timeout(self._timeout_s + _SERVER_GRACE_S):
                if not await manager_caught_up(connection, self._timeout_s, self.notice):
                    return self._complaint
        return None

    async def watch(self, connection: Connection, pid: int) -> None:
        """Run this for as long as one window manager lives."""
        self._watched_since, self._pid = time.monotonic(), pid
        try:
            while True:
                await self._stalled.wait()
                try:
                    if await manager_caught_up(connection, self._timeout_s):
                        self._stalled.clear()
                        logger.warning("the window manager answers again")
                except DeviceUnavailableError:
                    await asyncio.sleep(_SERVER_GRACE_S)
        finally:
            self._watched_since = None
            self._stalled.clear()

    @property
    def _complaint(self) -> str:
        return f"did not answer within {self._timeout_s:g} s"
