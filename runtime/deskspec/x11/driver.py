"""The Driver for an X display."""

from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass

from deskspec.computer.driver import Commands, Driver, KeyTiming, Point
from deskspec.contract import UsageError
from deskspec.generated.computer import Button, Direction, Display, Effect, Params, Support, SupportOs
from deskspec.generated.computer_ready import Check
from deskspec.generated.core import DeviceUnavailableError
from deskspec.imaging import Pixels
from deskspec.process import Child, Completed, Session
from deskspec.x11.connection import Connection, DisplayAddress
from deskspec.x11.damage import open_changes
from deskspec.x11.input import XInput, open_input
from deskspec.x11.launch import require_programs
from deskspec.x11.modes import RandrModes
from deskspec.x11.screen import Screen
from deskspec.x11.server import running_server, virtual_server
from deskspec.x11.stream import ScreenStream
from deskspec.x11.terminal import Terminal
from deskspec.x11.wallpaper import paint_wallpaper
from deskspec.x11.window_manager import MenuEntry, WindowManager

# Below, no window is of use. Above, one picture passes 256 MiB.
_MIN_SIDE, _MAX_SIDE = 100, 8192


class SessionCommands(Commands):
    def __init__(self, session: Session) -> None:
        self._session = session

    async def run(
        self, argv: Sequence[str], *, cwd: str | None, env: Mapping[str, str], timeout_s: float, output_limit: int
    ) -> Completed:
        return await self._session.run(argv, cwd=cwd, env=env, timeout_s=timeout_s, output_limit=output_limit)


@dataclass(frozen=True)
class _Attachment:
    """All that lasts only as long as one X server does."""

    address: DisplayAddress
    screen: Screen
    input: XInput
    services: Mapping[str, Child]
    window_manager: WindowManager | None


class X11Driver(Driver):
    """Starts a desktop of `size` on an Xvfb of its own or, given a `display` such as ":0", drives that as it is."""

    features = Params(
        buttons=["left", "right", "middle", "back", "forward"],
        max_click_count=3,
        max_drag_points=50,
        supports=[Support(os=SupportOs(type="linux", display=["x11"]))],
    )

    def __init__(self, size: tuple[int, int] = (1280, 800), display: str | None = None) -> None:
        width, height = self._size = size[0], size[1]
        if not _MIN_SIDE <= min(size) <= max(size) <= _MAX_SIDE:
            raise UsageError(f"a screen can't be {width}x{height}: make each side {_MIN_SIDE} to {_MAX_SIDE} pixels")
        self._display_name = display
        if display is None:
            self.notes = 'To open a terminal, press `["Control", "Alt", "t"]`. Right-click the desktop for its apps.'
        self._attachment: _Attachment | None = None

    @asynccontextmanager
    async def running(self, session: Session) -> AsyncIterator[None]:
        async with AsyncExitStack() as stack:
            try:
                if self._display_name is None:
                    self._attachment = await self._start_desktop(stack, session)
                else:
                    self._attachment = await self._join_display(stack, session, self._display_name)
            except DeviceUnavailableError as error:
                cure = "check the display's name and XAUTHORITY" if self._display_name else "run `deskspec doctor`"
                raise UsageError(f"{error.message}: {cure}") from error
            self.pointer, self.keyboard = self._attachment.input.pointer, self._attachment.input.keyboard
            self.changes = await stack.enter_async_context(open_changes(self.address))
            self.recorder = ScreenStream(self.address)
            self.commands = SessionCommands(session)
            try:
                yield
            finally:
                self._attachment = None

    @property
    def address(self) -> DisplayAddress:
        return self._attached.address

    @property
    def services(self) -> Mapping[str, Child]:
        """The processes that the desktop can't do without, by the name of their check. None on another's display."""
        return self._attached.services

    async def set_menu(self, entries: Sequence[MenuEntry]) -> None:
        """Replace what the desktop's menu lists after the terminal. Someone else's display has no menu of ours."""
        if window_manager := self._attached.window_manager:
            window_manager.set_menu(entries)

    async def checks(self) -> Sequence[Check]:
        return [
            Check(name=name, ok=child.returncode is None, detail=_describe(child))
            for name, child in self.services.items()
        ]

    async def display(self) -> Display:
        width, height = await self._attached.screen.size()
        return Display(width=width, height=height, scale=1)

    async def capture(self) -> Pixels:
        return await self._attached.screen.capture()

    async def click(self, point: Point, button: Button, count: int, modifiers: Sequence[str]) -> Effect | None:
        return await self._attached.input.click(point, button, count, modifiers)

    async def drag(
        self, path: Sequence[Point], button: Button, duration_ms: int, modifiers: Sequence[str]
    ) -> Effect | None:
        return await self._attached.input.drag(path, button, duration_ms, modifiers)

    async def scroll(self, point: Point, direction: Direction, amount: int, modifiers: Sequence[str]) -> Effect | None:
        return await self._attached.input.scroll(point, direction, amount, modifiers)

    async def type_text(self, text: str, timing: KeyTiming) -> Effect | None:
        return await self._attached.input.type_text(text, timing)

    async def press(self, keys: Sequence[str], timing: KeyTiming) -> Effect | None:
        return await self._attached.input.press(keys, timing)

    @property
    def _attached(self) -> _Attachment:
        if self._attachment is None:
            raise DeviceUnavailableError("the desktop is not running")
        return self._attachment

    async def _start_desktop(self, stack: AsyncExitStack, session: Session) -> _Attachment:
        require_programs(session)
        address, server = await stack.enter_async_context(virtual_server(session, self._size))
        connection, screen, x_input = await _connect(stack, session, address)
        await connection.call(paint_wallpaper)
        terminal = Terminal(session)
        window_manager = WindowManager(session, terminal.command())
        services = {"x_server": server, "window_manager": await stack.enter_async_context(window_manager.running())}
        await stack.enter_async_context(terminal.first_window(connection, self._size))
        self.modes = RandrModes(connection, self._size)
        return _Attachment(address, screen, x_input, services, window_manager)

    async def _join_display(self, stack: AsyncExitStack, session: Session, name: str) -> _Attachment:
        address = await running_server(session, name)
        _, screen, x_input = await _connect(stack, session, address)
        await screen.capture()  # A screen of too few colours is better refused now.
        return _Attachment(address, screen, x_input, services={}, window_manager=None)


async def _connect(
    stack: AsyncExitStack, session: Session, address: DisplayAddress
) -> tuple[Connection, Screen, XInput]:
    connection = await stack.enter_async_context(Connection.open(address))
    session.env["DISPLAY"] = address.name
    if address.authority:
        session.env["XAUTHORITY"] = str(address.authority)
    return connection, Screen(connection), await stack.enter_async_context(open_input(address, session))


def _describe(child: Child) -> str:
    if child.returncode is None:
        return "running"
    return f"ended by signal {-child.returncode}" if child.returncode < 0 else f"exited with {child.returncode}"
