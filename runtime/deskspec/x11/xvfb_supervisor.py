"""Starting Xvfb and the window manager, and restarting either if it dies."""

import asyncio
import logging
import signal
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine, Sequence
from contextlib import AsyncExitStack, asynccontextmanager

from deskspec._util.supervision import Backoff, supervise
from deskspec._util.text import describe_exit
from deskspec.computer.faults import Faults
from deskspec.contract import CodedError, UsageError
from deskspec.imaging import Pixels
from deskspec.process import Child, GuardianError, Session
from deskspec.x11.bus import SessionBus
from deskspec.x11.input import XInput
from deskspec.x11.modes import resize
from deskspec.x11.panel.layout import panel_height
from deskspec.x11.panel.panel import Panel
from deskspec.x11.server import virtual_server
from deskspec.x11.supervisor import (
    WINDOW_MANAGER,
    X_SERVER,
    DisplayClient,
    DisplaySupervisor,
    connected_client,
    server_answers,
)
from deskspec.x11.terminal import Terminal
from deskspec.x11.wallpaper import paint_wallpaper
from deskspec.x11.window_manager import StallReporter, WindowManager

logger = logging.getLogger(__name__)

_FIRST_PAUSE_S = 0.25
_META = ["Meta"]


class RestartBackoff(Backoff):
    """The pauses before restarts of one service, which it logs. The first restart has none."""

    def __init__(self, name: str) -> None:
        super().__init__(_FIRST_PAUSE_S, at_once=True)
        self._name = name

    def take(self, now: float) -> float:
        if pause_s := super().take(now):
            logger.warning("%s keeps failing: the next try is in %g s", self._name, pause_s)
        return pause_s


class XvfbSupervisor(DisplaySupervisor):
    """Runs our own X server and window manager from one reset to the next, and restarts either if it dies.

    A restarted X server gets the last one's number if that is free, and its size, keyboard layout and menu.
    """

    def __init__(self, session: Session, faults: Faults, size: tuple[int, int], name: str | None = None) -> None:
        super().__init__(session, faults)
        self._largest = self._size = size
        self._name = name
        self._terminal = Terminal(session)
        self.window_manager = WindowManager(session, self._terminal.command())
        self._manager_stalls = StallReporter(faults)
        self.panel = Panel(session, lambda: self.window_manager.menu)
        self._panel_height = panel_height(size)
        self._has_hint = not session.is_locked
        self._is_meta_alone = False
        self._bus = SessionBus(session)
        self._on_demand = AsyncExitStack()

    def successor(self) -> "XvfbSupervisor":
        """The supervisor for after a reset. Only the display's number and the keyboard layout carry over."""
        successor = XvfbSupervisor(self._session, self._faults, self._largest, self._name)
        successor.layout = self.layout
        return successor

    async def stop_watching(self, reason: str) -> None:
        await super().stop_watching(reason)
        await self._on_demand.aclose()  # Or a program that is being ended could have a new one started.

    async def capture(self) -> Pixels:
        self.panel.hold_clock()
        return await super().capture()

    def is_working(self) -> bool:
        return self.panel.is_working() or self._bus.is_starting()

    @asynccontextmanager
    async def acting(self, held: Sequence[str] = (), released: Sequence[str] = ()) -> AsyncIterator[XInput]:
        """Meta opens the launcher if it goes down and up with no other input. A grab would keep it from the apps."""
        client = self.client
        is_alone = list(held) == _META or (self._is_meta_alone and not held)
        self._is_meta_alone = False
        with client.input.acting() as x_input:
            yield x_input
        self._is_meta_alone = list(held) == _META and not released
        if is_alone and list(released) == _META:
            self.panel.toggle_launcher()
        await self.panel.catch_up(client.connection)

    async def problem_with(self, service: str) -> str | None:
        if service != WINDOW_MANAGER or isinstance(self._state, str) or self._stalled.is_set():
            return None
        return await self._manager_stalls.problem(self._state.connection)

    async def resize(self, size: tuple[int, int]) -> None:
        await self.client.connection.call(lambda display: resize(display, *size, has_hint=self._has_hint))
        self._size = size
        await self.panel.refresh()

    async def _start(self) -> None:
        async with AsyncExitStack() as stack:
            address, server = await stack.enter_async_context(virtual_server(self._session, self._largest, self._name))
            client = await stack.enter_async_context(
                connected_client(self._session, address, self._notice_stall, self._manager_stalls.notice)
            )
            self._on_demand = await stack.enter_async_context(AsyncExitStack())
            await self._on_demand.enter_async_context(self._bus.listening())
            await client.connection.call(lambda display: paint_wallpaper(display, has_hint=self._has_hint))
            await client.connection.call(lambda display: resize(display, *self._size, has_hint=self._has_hint))
            if self.layout:
                await client.input.keyboard.set_layout(self.layout)
            await self._on_demand.enter_async_context(self.window_manager.opening_terminals())
            if self._panel_height:
                await self._on_demand.enter_async_context(self.panel.running(address))
            window_manager = await stack.enter_async_context(self.window_manager.running(self._panel_height))
            if self._session.starts_with_terminal and not self._session.is_locked:
                work_area = self._size[0], self._size[1] - self._panel_height
                await stack.enter_async_context(self._terminal.first_window(client.connection, work_area))
            await self.panel.refresh()
            self._parts.push_async_exit(stack.pop_all())
        self.services = {X_SERVER: server, WINDOW_MANAGER: window_manager}
        self._name, self._state = address.name, client

    async def _watch(self) -> None:
        async def until_ended() -> None:
            server = self.services[X_SERVER]
            await _run_until_exit(server, self._watch_window_manager(self.client))
            self._report_exit(X_SERVER, "the X server", server)
            await self._parts.aclose()

        try:
            await self._supervise("the X server", until_ended, self._start)
        except* GuardianError:
            logger.error("the display can't be restarted any more: the process guardian is gone")

    async def _watch_window_manager(self, client: DisplayClient) -> None:
        async def until_ended() -> None:
            child = self.services[WINDOW_MANAGER]
            await _run_until_exit(child, self._manager_stalls.watch(client.connection, child.pid))
            # It also ends when the server does, and we may hear of that later.
            await server_answers(lambda: client)
            self._report_exit(WINDOW_MANAGER, "the window manager", child)

        async def start() -> None:
            child = await self._parts.enter_async_context(self.window_manager.running(self._panel_height))
            self.services = {**self.services, WINDOW_MANAGER: child}
            self._state = client

        await self._supervise("the window manager", until_ended, start)

    def _report_exit(self, part: str, name: str, service: Child) -> None:
        # A sandbox's programs can't signal a service, but as X clients they can make one exit or crash.
        agent_could_cause = self._session.sandbox is not None and service.returncode != -signal.SIGKILL
        self._report_loss(part, f"{name} {describe(service)}, and is being restarted", agent_could_cause)

    async def _supervise(
        self, name: str, until_ended: Callable[[], Awaitable[None]], start: Callable[[], Awaitable[None]]
    ) -> None:
        async def restart() -> bool:
            try:
                await start()
            except GuardianError:
                raise
            except Exception as error:
                self._state = f"{name} died, and has not started again yet: {error}"
                logger.warning("%s", self._state, exc_info=not isinstance(error, UsageError | CodedError | OSError))
                return False
            logger.warning("%s is back", name)
            return True

        await supervise(until_ended, restart, RestartBackoff(name))


async def _run_until_exit(child: Child, watch: Coroutine[None, None, None]) -> None:
    async with asyncio.TaskGroup() as tasks:
        watching = tasks.create_task(watch)
        await child.wait()
        watching.cancel()


def describe(child: Child) -> str:
    return "running" if child.returncode is None else describe_exit(child.returncode)
