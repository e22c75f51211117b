"""Keeping track of the display: whether it can be used, and if not, why."""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Mapping
from contextlib import AsyncExitStack, asynccontextmanager, suppress

from deskspec.computer.faults import Fault, Faults
from deskspec.generated.core import DeviceUnavailableError
from deskspec.process import Child, Session
from deskspec.process.link import to_the_end
from deskspec.x11.attachment import Attachment, attached
from deskspec.x11.connection import Connection, XlibDisplay
from deskspec.x11.server import running_server

X_SERVER, WINDOW_MANAGER = "x_server", "window_manager"


class Keeper(ABC):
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

    @property
    def attachment(self) -> Attachment:
        """The present one. Don't keep it beyond one action."""
        if isinstance(self._state, str):
            raise DeviceUnavailableError(self._state)
        return self._state

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        async with self._parts:
            await self._start()
            # Not a task group, which would wrap the caller's own exceptions in a group.
            watch = asyncio.create_task(self._watch())
            try:
                yield
            finally:
                watch.cancel()
                await to_the_end(asyncio.create_task(asyncio.wait([watch])))
                self._state = "the desktop is not running"
                with suppress(asyncio.CancelledError):
                    watch.result()

    @abstractmethod
    async def _start(self) -> None:
        """Put what must be closed into `_parts`, and then the attachment into `_state`."""

    @abstractmethod
    async def _watch(self) -> None:
        """Deal with faults, until cancelled."""

    def _lose(self, part: str, message: str) -> None:
        self._state = message
        self._faults.report(Fault(part=part, message=message, spoils_frames=True, drops_input=part == X_SERVER))


class GuestKeeper(Keeper):
    """Of someone else's display, which is not ours to restart."""

    def __init__(self, session: Session, faults: Faults, name: str) -> None:
        super().__init__(session, faults)
        self._name = name

    async def _start(self) -> None:
        address = await running_server(self._session, self._name)
        attachment = await self._parts.enter_async_context(attached(self._session, address))
        await attachment.screen.capture()  # A screen of too few colours is better refused now.
        self._lookout = await self._parts.enter_async_context(Connection.open(address))
        self._state = attachment

    async def _watch(self) -> None:
        with suppress(DeviceUnavailableError):
            while True:
                await self._lookout.readable()
                await self._lookout.call(_skip_events)
        self._lose(X_SERVER, f"the X server on {self._name} is gone, and is not ours to restart")


def _skip_events(display: XlibDisplay) -> None:
    for _ in range(display.pending_events()):
        display.next_event()
