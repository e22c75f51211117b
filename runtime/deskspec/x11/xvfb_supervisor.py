"""A desktop of our own: starting it, and starting again what dies."""

import asyncio
import logging
import math
import signal
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack, asynccontextmanager

from deskspec.computer.faults import Faults
from deskspec.contract import CodedError, UsageError
from deskspec.process import Child, GuardianError, Session
from deskspec.x11.attachment import Attachment, attached
from deskspec.x11.launch import require_programs
from deskspec.x11.manager_stalls import ManagerStalls
from deskspec.x11.modes import resize
from deskspec.x11.server import virtual_server
from deskspec.x11.supervisor import WINDOW_MANAGER, X_SERVER, DisplaySupervisor, server_answers
from deskspec.x11.terminal import Terminal
from deskspec.x11.wallpaper import paint_wallpaper
from deskspec.x11.window_manager import WindowManager

logger = logging.getLogger(__name__)

FIRST_PAUSE_S, LONGEST_PAUSE_S = 0.25, 30.0
STEADY_S = 60  # What has lasted this long is not dying again and again.


class Pauses:
    """None before the first try to start something again, and then twice as long each time."""

    def __init__(self) -> None:
        self._next_s = 0.0
        self._started_at = -math.inf

    def take(self, now: float) -> float:
        if now - self._started_at > STEADY_S:
            self._next_s = 0.0
        pause_s = self._next_s
        self._next_s = min(max(2 * pause_s, FIRST_PAUSE_S), LONGEST_PAUSE_S)
        self._started_at = math.inf  # A slow try that fails is not a steady run.
        return pause_s

    def started(self, now: float) -> None:
        self._started_at = now


class XvfbSupervisor(DisplaySupervisor):
    """A new X server gets the last one's number if that is free, and its size, keyboard layout and menu."""

    def __init__(self, session: Session, faults: Faults, size: tuple[int, int]) -> None:
        super().__init__(session, faults)
        require_programs(session)
        self._largest = self._size = size
        self._name: str | None = None
        self._terminal = Terminal(session)
        self.window_manager = WindowManager(session, self._terminal.command())
        self._manager_stalls = ManagerStalls(faults)

    async def problem_with(self, service: str) -> str | None:
        if service != WINDOW_MANAGER or isinstance(self._state, str) or self._stalled.is_set():
            return None
        return await self._manager_stalls.problem(self._state.connection)

    async def resize(self, size: tuple[int, int]) -> None:
        await self.attachment.connection.call(lambda display: resize(display, *size))
        self._size = size

    @asynccontextmanager
    async def resetting(self) -> AsyncIterator[Child]:
        """Replace the X server after the block. The old one is given to be spared, as it holds the display's number."""
        await self._stop_watching("the desktop is being reset")
        server = self.services[X_SERVER]
        yield server
        await server.stop()
        await self._parts.aclose()
        self._size = self._largest
        self._stalled.clear()
        self._terminal = Terminal(self._session)  # Their files have gone with the runtime folder.
        self.window_manager = WindowManager(self._session, self._terminal.command())
        self._manager_stalls = ManagerStalls(self._faults)
        await self._start()
        self._start_watching()

    async def _start(self) -> None:
        async with AsyncExitStack() as stack:
            address, server = await stack.enter_async_context(virtual_server(self._session, self._largest, self._name))
            attachment = await stack.enter_async_context(
                attached(self._session, address, self._notice_stall, self._manager_stalls.notice)
            )
            await attachment.connection.call(paint_wallpaper)
            await attachment.connection.call(lambda display: resize(display, *self._size))
            if self.layout:
                await attachment.input.keyboard.set_layout(self.layout)
            await stack.enter_async_context(self.window_manager.opening_terminals())
            window_manager = await stack.enter_async_context(self.window_manager.running())
            await stack.enter_async_context(self._terminal.first_window(attachment.connection, self._size))
            self._parts.push_async_exit(stack.pop_all())
        self.services = {X_SERVER: server, WINDOW_MANAGER: window_manager}
        self._name, self._state = address.name, attachment

    async def _watch(self) -> None:
        pauses = Pauses()
        try:
            while True:
                server = self.services[X_SERVER]
                async with asyncio.TaskGroup() as tasks:
                    window_manager_watch = tasks.create_task(self._watch_window_manager(self.attachment))
                    await server.wait()
                    window_manager_watch.cancel()
                self._lose(
                    X_SERVER, f"the X server {describe(server)}, and is being restarted", self._was_provoked(server)
                )
                await self._parts.aclose()
                await self._revive("the X server", self._start, pauses)
        except* GuardianError:
            logger.error("the display can't be restarted any more: the process guardian is gone")

    async def _watch_window_manager(self, attachment: Attachment) -> None:
        async def start() -> None:
            child = await self._parts.enter_async_context(self.window_manager.running())
            self.services = {**self.services, WINDOW_MANAGER: child}
            self._state = attachment

        pauses = Pauses()
        while True:
            child = self.services[WINDOW_MANAGER]
            async with asyncio.TaskGroup() as tasks:
                stall_watch = tasks.create_task(self._manager_stalls.watch(attachment.connection, child.pid))
                await child.wait()
                stall_watch.cancel()
            # It also ends when the server does, and we may hear of that later.
            await server_answers(lambda: attachment)
            self._lose(
                WINDOW_MANAGER,
                f"the window manager {describe(child)}, and is being restarted",
                self._was_provoked(child),
            )
            await self._revive("the window manager", start, pauses)

    def _was_provoked(self, service: Child) -> bool:
        """A sandbox's programs can't signal a service, but as X clients they can make one exit or crash."""
        return self._session.enclosure is not None and service.returncode != -signal.SIGKILL

    async def _revive(self, name: str, start: Callable[[], Awaitable[None]], pauses: Pauses) -> None:
        while True:
            if pause_s := pauses.take(time.monotonic()):
                logger.warning("%s keeps failing: the next try is in %g s", name, pause_s)
                await asyncio.sleep(pause_s)
            try:
                await start()
            except GuardianError:
                raise
            except Exception as error:
                self._state = f"{name} died, and has not started again yet: {error}"
                logger.warning("%s", self._state, exc_info=not isinstance(error, UsageError | CodedError | OSError))
            else:
                pauses.started(time.monotonic())
                logger.warning("%s is back", name)
                return


def describe(child: Child) -> str:
    if child.returncode is None:
        return "running"
    return f"ended by signal {-child.returncode}" if child.returncode < 0 else f"exited with {child.returncode}"
