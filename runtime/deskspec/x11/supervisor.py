"""Keeping track of the display: whether it can be used, and if not, why."""

import asyncio
import logging
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import AsyncExitStack, asynccontextmanager, suppress

from deskspec._util.concurrency import run_shielded
from deskspec.computer.faults import Fault, Faults
from deskspec.generated.core import DeviceUnavailableError
from deskspec.process import Child, Session
from deskspec.process.procfs import is_stopped
from deskspec.x11.attachment import Attachment, attached
from deskspec.x11.connection import Connection, XlibDisplay
from deskspec.x11.server import running_server

logger = logging.getLogger(__name__)

X_SERVER, WINDOW_MANAGER = "x_server", "window_manager"
DISPLAY = "display"  # The check that fails during a stall, when the process still runs.
_ASK_AGAIN_S = 0.1


class DisplaySupervisor(ABC):
    services: Mapping[str, Child]
    """Our processes that the desktop can't do without, by the name of their check."""
    layout: str | None = None
    """The keyboard layout that was last set."""

    def __init__(self, session: Session, faults: Faults) -> None:
        self.services = {}
        self._session = session
        self._faults = faults
        self._parts = AsyncExitStack()
        self._state: Attachment | str = "the desktop is not running"
        self._stalled = asyncio.Event()
        self._watches: list[asyncio.Task[None]] = []

    @property
    def attachment(self) -> Attachment:
        """The present one. Don't keep it beyond one action."""
        if isinstance(self._state, str):
            raise DeviceUnavailableError(self._state)
        return self._state

    async def problem_with(self, service: str) -> str | None:
        """What is wrong with one of `services`, though its process runs."""
        return None

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        async with self._parts:
            await self._start()
            self._start_watching()
            try:
                yield
            finally:
                await self._stop_watching("the desktop is not running")

    def _start_watching(self) -> None:
        # Not a task group, which would wrap the caller's own exceptions in a group.
        self._watches = [asyncio.create_task(self._watch()), asyncio.create_task(self._watch_stalls())]

    async def _stop_watching(self, state: str) -> None:
        watches, self._watches = self._watches, []
        for watch in watches:
            watch.cancel()
        if watches:
            await run_shielded(asyncio.wait(watches))
        self._state = state
        for watch in watches:
            with suppress(asyncio.CancelledError):
                watch.result()

    @abstractmethod
    async def _start(self) -> None:
        """Put what must be closed into `_parts`, and then the attachment into `_state`."""

    @abstractmethod
    async def _watch(self) -> None:
        """Deal with faults, until cancelled."""

    def _lose(self, part: str, message: str, agent_could_cause: bool = False) -> None:
        self._state = message
        self._faults.report(
            Fault(
                part=part,
                message=message,
                spoils_frames=True,
                drops_input=part == X_SERVER,
                agent_could_cause=agent_could_cause,
            )
        )

    def _notice_stall(self, message: str) -> None:
        """Many calls may fail in one stall. One during a start, a repair or the exit is no fault of its own."""
        if isinstance(self._state, Attachment) and not self._stalled.is_set():
            self._stalled.set()
            # Any client can grab the server, or keep it busy. Only a signal suspends it.
            is_by_client = (server := self.services.get(X_SERVER)) is not None and not is_stopped(server.pid)
            self._faults.report(Fault(part=DISPLAY, message=message, agent_could_cause=is_by_client))

    async def _watch_stalls(self) -> None:
        """Only a round trip shows that a stall is over: some calls succeed without a word from the server."""
        while True:
            await self._stalled.wait()
            await server_answers(lambda: self.attachment)
            self._stalled.clear()
            logger.warning("the X server answers again")


class ExternalDisplaySupervisor(DisplaySupervisor):
    """Of someone else's display, which is not ours to restart."""

    def __init__(self, session: Session, faults: Faults, name: str) -> None:
        super().__init__(session, faults)
        self._name = name

    async def _start(self) -> None:
        address = await running_server(self._session, self._name)
        attachment = await self._parts.enter_async_context(attached(self._session, address, self._notice_stall))
        await attachment.screen.capture()  # A screen of too few colours is better refused now.
        self._lookout = await self._parts.enter_async_context(Connection.open(address))
        self._state = attachment

    async def _watch(self) -> None:
        with suppress(DeviceUnavailableError):
            while True:
                await self._lookout.readable()
                await self._lookout.call(_skip_events)
        self._lose(X_SERVER, f"the X server on {self._name} is gone, and is not ours to restart")


async def server_answers(attachment: Callable[[], Attachment]) -> None:
    """Wait until it does, however long that takes."""
    while True:
        try:
            return await attachment().connection.call(XlibDisplay.sync)
        except DeviceUnavailableError:
            await asyncio.sleep(_ASK_AGAIN_S)


def _skip_events(display: XlibDisplay) -> None:
    for _ in range(display.pending_events()):
        display.next_event()
