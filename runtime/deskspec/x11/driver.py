"""The Driver for an X display.

Its optional groups are proxies. Their users keep them across restarts and resets, so each call looks the server up.
"""

import asyncio
from collections.abc import AsyncIterator, Callable, Collection, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, AsyncExitStack, ExitStack, asynccontextmanager

from deskspec._util.concurrency import TaskScope
from deskspec.computer.driver import (
    Changes,
    Commands,
    DisplayModes,
    Driver,
    Keyboard,
    KeyTiming,
    Menu,
    Point,
    Pointer,
    UntilIdle,
)
from deskspec.computer.element_source import ElementSource, Surface
from deskspec.contract import UsageError
from deskspec.generated.computer import Button, Direction, Display, Effect, Params, Support, SupportOs
from deskspec.generated.computer_ready import Check
from deskspec.generated.core import DeviceUnavailableError, UnsupportedError
from deskspec.imaging import Pixels
from deskspec.process import Child, Completed, Session
from deskspec.x11.bus import bus_socket, warn_if_no_bus
from deskspec.x11.clipboard import X11Clipboard
from deskspec.x11.connection import DisplayAddress
from deskspec.x11.launch import require_programs
from deskspec.x11.modes import sizes_within
from deskspec.x11.panel.layout import panel_height
from deskspec.x11.server import reserved_display
from deskspec.x11.stream import ScreenStream
from deskspec.x11.supervisor import X_SERVER, DisplayClient, DisplaySupervisor, ExternalDisplaySupervisor
from deskspec.x11.window_manager import MenuEntry
from deskspec.x11.windows import X11Windows
from deskspec.x11.xvfb_supervisor import XvfbSupervisor, describe

# Below, no window is of use. Above, one picture passes 256 MiB.
_MIN_SIDE, _MAX_SIDE = 100, 8192
_PANEL_NOTES = (
    ' The panel at the bottom lists the open windows: click one to raise it. Its Applications button, or `["Meta"]`,'
    " opens a launcher: click an app, or type its name and press Enter."
)


class SessionCommands(Commands):
    """Runs commands in the desktop's session."""

    def __init__(self, session: Session) -> None:
        self._session = session

    async def run(
        self, argv: Sequence[str], *, cwd: str | None, env: Mapping[str, str], timeout_s: float, output_limit: int
    ) -> Completed:
        return await self._session.run(argv, cwd=cwd, env=env, timeout_s=timeout_s, output_limit=output_limit)


class RootMenu(Menu):
    """The panel's launcher, and the menu that a right click on the desktop opens. Apps come after the terminal."""

    def __init__(self, supervisor: Callable[[], XvfbSupervisor]) -> None:
        self._supervisor = supervisor

    async def set(self, entries: Sequence[MenuEntry]) -> None:
        self._supervisor().window_manager.set_menu(entries)


class X11Driver(Driver):
    """Starts a desktop of `size` on an Xvfb of its own or, given a `display` such as ":0", drives that as it is."""

    features = Params(
        buttons=["left", "right", "middle", "back", "forward"],
        max_click_count=3,
        max_drag_points=50,
        supports=[Support(os=SupportOs(type="linux", display=["x11"]))],
    )
    has_fixed_scale = True
    has_elements = True
    reserved_name: str | None = None
    """The display's name in a sandbox. Another sandbox's driver may be given it too, for as long as this one runs."""

    def __init__(self, size: tuple[int, int] = (1280, 800), display: str | None = None) -> None:
        match size:
            case (int(width), int(height)):
                self._size = width, height
            case _:
                raise UsageError(f"size is {size!r:.200}; give (width, height), as in (1280, 800)")
        if not _MIN_SIDE <= min(size) <= max(size) <= _MAX_SIDE:
            raise UsageError(f"a screen can't be {width}x{height}: make each side {_MIN_SIDE} to {_MAX_SIDE} pixels")
        self._display_name = display
        self.runs_in_session, self.is_users_screen = display is None, display is not None
        if display is None:
            self.notes = 'To open a terminal, press `["Control", "Alt", "t"]`. Right-click the desktop for its apps.'
            if panel_height(self._size):
                self.notes += _PANEL_NOTES
        self._supervisor: DisplaySupervisor | None = None
        self.windows = X11Windows(lambda: self._client.connection)

    @asynccontextmanager
    async def running(self, session: Session) -> AsyncIterator[None]:
        self._session = session
        with ExitStack() as reservation:
            if session.sandbox and not self.reserved_name:
                self.reserved_name = reservation.enter_context(reserved_display())
                reservation.callback(setattr, self, "reserved_name", None)
            async with self._supervising(session):
                yield

    @asynccontextmanager
    async def _supervising(self, session: Session) -> AsyncIterator[None]:
        supervisor: DisplaySupervisor
        if self._display_name is None:
            require_programs(session)
            if session.is_locked:
                self.notes = "There is no terminal. Right-click the desktop for its apps."
                self.notes += _PANEL_NOTES if panel_height(self._size) else ""
            warn_if_no_bus(session)
            supervisor = XvfbSupervisor(session, self.faults, self._size, self.reserved_name)
            self.modes, self.menu = ModesProxy(self._xvfb, self._size), RootMenu(self._xvfb)
        else:
            supervisor = ExternalDisplaySupervisor(session, self.faults, self._display_name)
        async with AsyncExitStack() as self._boot, TaskScope("owning a selection") as selection_owners:
            try:
                await self._supervise_with(supervisor)
            except DeviceUnavailableError as error:
                cure = "check the display's name and XAUTHORITY" if self._display_name else "run `deskspec doctor`"
                raise UsageError(f"{error.message}: {cure}") from error
            self.pointer, self.keyboard = PointerProxy(self._current), KeyboardProxy(self._current)
            self.changes = ChangesProxy(self._current) if supervisor.client.changes else None
            self.recorder = self._stream = ScreenStream(lambda: self.address, lambda: self._client.screen.capture())
            self.commands = SessionCommands(session)
            self.clipboard = X11Clipboard(lambda: self.address, selection_owners)
            try:
                yield
            finally:
                self._supervisor = None

    @asynccontextmanager
    async def resetting(self) -> AsyncIterator[Sequence[Child]]:
        """Only a new X server is sure to have no selection, held key, keymap or property of the last episode."""
        old = self._xvfb()
        with self._stream.carried_over():
            await old.stop_watching("the desktop is being reset")
            server = old.services[X_SERVER]
            yield [server]  # It is spared until now, since it holds the display's number.
            await server.stop()
            await self._boot.aclose()
            await self._supervise_with(old.successor())

    @property
    def address(self) -> DisplayAddress:
        return self._client.connection.address

    @property
    def services(self) -> Mapping[str, Child]:
        """The processes that the desktop can't do without, by the name of their check. Another's display has none."""
        return self._current().services

    def service_pids(self) -> Collection[int]:
        return [child.pid for child in self.services.values()] if self._supervisor else []

    def is_working(self) -> bool:
        return self._supervisor is not None and self._supervisor.is_working()

    async def checks(self) -> Sequence[Check]:
        checks = []
        for name, child in self.services.items():
            problem = await self._current().problem_with(name)
            if child.returncode is not None:
                problem = describe(child)
            checks.append(Check(name=name, ok=problem is None, detail=problem or describe(child)))
        return checks

    async def surfaces(self) -> Sequence[Surface]:
        from deskspec.x11.surfaces import stacked

        return await self._client.connection.read(stacked)

    def element_sources(self) -> Sequence[ElementSource]:
        from deskspec.atspi.source import NativeApps
        from deskspec.x11.panel.elements import PanelElements

        if self.is_users_screen:
            return []
        return [NativeApps(self._session, bus_socket(self._session)), PanelElements(lambda: self._xvfb().panel.layouts)]

    async def display(self) -> Display:
        width, height = await self._client.screen.size()
        return Display(width=width, height=height, scale=1)

    async def capture(self) -> Pixels:
        return await self._current().capture()

    async def click(self, point: Point, button: Button, count: int, modifiers: Sequence[str]) -> None:
        async with self._current().acting() as x_input:
            await x_input.click(point, button, count, modifiers)

    async def drag(self, path: Sequence[Point], button: Button, duration_ms: int, modifiers: Sequence[str]) -> None:
        async with self._current().acting() as x_input:
            await x_input.drag(path, button, duration_ms, modifiers)

    async def drag_at_apps_pace(
        self, path: Sequence[Point], button: Button, until_idle: UntilIdle, modifiers: Sequence[str]
    ) -> None:
        async with self._current().acting() as x_input:
            await x_input.drag(path, button, until_idle, modifiers)

    async def scroll(self, point: Point, direction: Direction, amount: int, modifiers: Sequence[str]) -> None:
        async with self._current().acting() as x_input:
            await x_input.scroll(point, direction, amount, modifiers)

    async def type_text(self, text: str, timing: KeyTiming) -> Effect | None:
        async with self._current().acting() as x_input:
            return await x_input.type_text(text, timing)

    async def press(self, keys: Sequence[str], timing: KeyTiming) -> Effect | None:
        async with self._current().acting(keys, keys) as x_input:
            return await x_input.press(keys, timing)

    async def _supervise_with(self, supervisor: DisplaySupervisor) -> None:
        await self._boot.enter_async_context(supervisor.running())
        self._supervisor = supervisor

    def _current(self) -> DisplaySupervisor:
        if self._supervisor is None:
            raise DeviceUnavailableError("the desktop is not running")
        return self._supervisor

    def _xvfb(self) -> XvfbSupervisor:
        if not isinstance(supervisor := self._current(), XvfbSupervisor):
            raise UnsupportedError("someone else's display can't be reset")
        return supervisor

    @property
    def _client(self) -> DisplayClient:
        return self._current().client


class PointerProxy(Pointer):
    """The pointer of the current X server."""

    def __init__(self, supervisor: Callable[[], DisplaySupervisor]) -> None:
        self._supervisor = supervisor

    async def move(self, point: Point) -> None:
        with self._supervisor().client.input.acting() as x_input:
            await x_input.pointer.move(point)

    async def down(self, button: Button) -> None:
        async with self._supervisor().acting() as x_input:
            await x_input.pointer.down(button)

    async def up(self, button: Button) -> None:
        async with self._supervisor().acting() as x_input:
            await x_input.pointer.up(button)

    async def position(self) -> Point:
        return await self._supervisor().client.input.pointer.position()


class KeyboardProxy(Keyboard):
    """The keyboard of the current X server."""

    def __init__(self, supervisor: Callable[[], DisplaySupervisor]) -> None:
        self._supervisor = supervisor
        self.layouts = supervisor().client.input.keyboard.layouts

    async def down(self, keys: Sequence[str]) -> Effect | None:
        async with self._supervisor().acting(held=keys) as x_input:
            return await x_input.keyboard.down(keys)

    async def up(self, keys: Sequence[str]) -> None:
        async with self._supervisor().acting(released=keys) as x_input:
            await x_input.keyboard.up(keys)

    async def set_layout(self, layout: str) -> None:
        await self._supervisor().client.input.keyboard.set_layout(layout)
        self._supervisor().layout = layout


class ChangesProxy(Changes):
    """The screen-change notifications of the current X server."""

    def __init__(self, supervisor: Callable[[], DisplaySupervisor]) -> None:
        self._supervisor = supervisor

    def watch(self) -> AbstractAsyncContextManager[asyncio.Event]:
        if changes := self._supervisor().client.changes:
            return changes.watch()
        raise DeviceUnavailableError("the X server no longer reports drawing")


class ModesProxy(DisplayModes):
    """Resizes the current Xvfb."""

    def __init__(self, supervisor: Callable[[], XvfbSupervisor], largest: tuple[int, int]) -> None:
        self._supervisor = supervisor
        self.sizes = sizes_within(largest)

    async def set(self, display: Display) -> None:
        if display.scale != 1:
            raise UnsupportedError(f"scale must be 1 on this display, not {display.scale:g}")
        await self._supervisor().resize((display.width, display.height))
