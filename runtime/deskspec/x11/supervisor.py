"""Our connections to the display, and keeping track of whether it can be used, and if not, why."""

import asyncio
import logging
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import dataclass

from deskspec._util.concurrency import TaskScope
from deskspec.computer.driver import Changes
from deskspec.computer.faults import Fault, Faults
from deskspec.generated.core import DeviceUnavailableError
from deskspec.imaging import Pixels
from deskspec.process import Child, Session
from deskspec.process.procfs import is_stopped
from deskspec.x11.connection import Connection, DisplayAddress, OnStall, XlibDisplay
from deskspec.x11.damage import open_changes
from deskspec.x11.drawn_area import reports_all_drawing
from deskspec.x11.input import XInput, open_input
from deskspec.x11.input.barrier import OnManagerStall
from deskspec.x11.screen import CachingGrabber, ScreenGrabber
from deskspec.x11.server import running_server

logger = logging.getLogger(__name__)

X_SERVER, WINDOW_MANAGER = "x_server", "window_manager"
DISPLAY = "display"  # The check that fails during a stall, when the process still runs.
_ASK_AGAIN_S = 0.1


@dataclass(frozen=True)
class DisplayClient:
    """Our connections to one X server, with the capture and input that use them. They end with that server."""

    connection: Connection
    screen: ScreenGrabber
    input: XInput
    changes: Changes | None


@asynccontextmanager
async def connected_client(
    session: Session,
    address: DisplayAddress,
    on_stall: OnStall,
    on_manager_stall: OnManagerStall | None = None,
) -> AsyncIterator[DisplayClient]:
    """Connect, and make this the display of whatever the session starts from now on."""
    async with Connection.open(address, on_stall) as connection:
        connection.ignore_events()
        is_reported = address.is_ours or await connection.call(reports_all_drawing)
        screen = CachingGrabber(connection) if is_reported else ScreenGrabber(connection)
        session.env["DISPLAY"] = address.name
        if address.authority:
            session.env["XAUTHORITY"] = str(address.authority)
        async with (
            open_input(address, session, on_stall=on_stall, on_manager_stall=on_manager_stall) as x_input,
            open_changes(address) as changes,
        ):
            yield DisplayClient(connection, screen, x_input, changes)


class DisplaySupervisor(ABC):
    """Connects to a display, reports its faults, and refuses calls while it is lost."""

    services: Mapping[str, Child]
    """Our processes that the desktop can't do without, by the name of their check."""
    layout: str | None = None
    """The keyboard layout that was last set."""

    def __init__(self, session: Session, faults: Faults) -> None:
        self.services = {}
        self._session = session
        self._faults = faults
        self._parts = AsyncExitStack()
        self._state: DisplayClient | str = "the desktop is not running"
        self._stalled = asyncio.Event()
        self._watches = TaskScope("supervising the display")
        self._stopped_because: str | None = None

    @property
    def client(self) -> DisplayClient:
        """The present one. Don't keep it beyond one action."""
        if isinstance(self._state, str):
            raise DeviceUnavailableError(self._state)
        return self._state

    async def capture(self) -> Pixels:
        return await self.client.screen.capture()

    def is_working(self) -> bool:
        """See `Driver.is_working`."""
        return False

    @asynccontextmanager
    async def acting(self, held: Sequence[str] = (), released: Sequence[str] = ()) -> AsyncIterator[XInput]:
        """Around one input, with the keys that it presses and those that it lets go."""
        with self.client.input.acting() as x_input:
            yield x_input

    async def problem_with(self, service: str) -> str | None:
        """What is wrong with one of `services`, though its process runs."""
        return None

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        async with self._parts:
            await self._start()
            self._watches.start(self._watch())
            self._watches.start(self._watch_stalls())
            try:
                yield
            finally:
                await self.stop_watching("the desktop is not running")

    async def stop_watching(self, reason: str) -> None:
        """From now on nothing is a fault or is restarted, and calls fail with the first `reason` that was given."""
        await self._watches.aclose()
        self._state = self._stopped_because = self._stopped_because or reason

    @abstractmethod
    async def _start(self) -> None:
        """Put what must be closed into `_parts`, and then the client into `_state`."""

    @abstractmethod
    async def _watch(self) -> None:
        """Deal with faults, until cancelled."""

    def _report_loss(self, part: str, message: str, agent_could_cause: bool = False) -> None:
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
        if isinstance(self._state, DisplayClient) and not self._stalled.is_set():
            self._stalled.set()
            # Any client can grab the server, or keep it busy. Only a signal suspends it.
            is_by_client = (server := self.services.get(X_SERVER)) is not None and not is_stopped(server.pid)
            self._faults.report(Fault(part=DISPLAY, message=message, agent_could_cause=is_by_client))

    async def _watch_stalls(self) -> None:
        """Only a round trip shows that a stall is over: some calls succeed without a reply from the server."""
        while True:
            await self._stalled.wait()
            await server_answers(lambda: self.client)
            self._stalled.clear()
            logger.warning("the X server answers again")


class ExternalDisplaySupervisor(DisplaySupervisor):
    """Supervises someone else's display, which is not ours to restart."""

    def __init__(self, session: Session, faults: Faults, name: str) -> None:
        super().__init__(session, faults)
        self._name = name

    async def _start(self) -> None:
        address = await running_server(self._session, self._name)
        client = await self._parts.enter_async_context(connected_client(self._session, address, self._notice_stall))
        await client.screen.capture()  # A screen of too few colours is better refused now.
        self._idle_connection = await self._parts.enter_async_context(Connection.open(address))
        self._state = client

    async def _watch(self) -> None:
        with suppress(DeviceUnavailableError):
            while True:
                await self._idle_connection.readable()
                await self._idle_connection.call(_skip_events)
        self._report_loss(X_SERVER, f"the X server on {self._name} is gone, and is not ours to restart")


async def server_answers(client: Callable[[], DisplayClient]) -> None:
    """Wait until it does, however long that takes."""
    while True:
        try:
            return await client().connection.call(XlibDisplay.sync)
        except DeviceUnavailableError:
            await asyncio.sleep(_ASK_AGAIN_S)


def _skip_events(display: XlibDisplay) -> None:
    for _ in range(display.pending_events()):
        display.next_event()
