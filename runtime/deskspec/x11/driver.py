"""The Driver for an X display."""

from collections.abc import AsyncIterator, Collection, Mapping, Sequence
from contextlib import AsyncExitStack, asynccontextmanager

from deskspec.computer.driver import Commands, Driver, KeyTiming, Menu, Point
from deskspec.contract import UsageError
from deskspec.generated.computer import Button, Direction, Display, Effect, Params, Support, SupportOs
from deskspec.generated.computer_ready import Check
from deskspec.generated.core import DeviceUnavailableError, UnsupportedError
from deskspec.imaging import Pixels
from deskspec.process import Child, Completed, Session
from deskspec.x11.attachment import Attachment
from deskspec.x11.clipboard import X11Clipboard
from deskspec.x11.connection import DisplayAddress
from deskspec.x11.proxies import ChangesProxy, KeyboardProxy, ModesProxy, PointerProxy
from deskspec.x11.stream import ScreenStream
from deskspec.x11.supervisor import DisplaySupervisor, ExternalDisplaySupervisor
from deskspec.x11.window_manager import MenuEntry
from deskspec.x11.windows import X11Windows
from deskspec.x11.xvfb_supervisor import XvfbSupervisor, describe

# Below, no window is of use. Above, one picture passes 256 MiB.
_MIN_SIDE, _MAX_SIDE = 100, 8192


class SessionCommands(Commands):
    def __init__(self, session: Session) -> None:
        self._session = session

    async def run(
        self, argv: Sequence[str], *, cwd: str | None, env: Mapping[str, str], timeout_s: float, output_limit: int
    ) -> Completed:
        return await self._session.run(argv, cwd=cwd, env=env, timeout_s=timeout_s, output_limit=output_limit)


class RootMenu(Menu):
    """The menu that a right click on the desktop opens. It lists the apps after the terminal."""

    def __init__(self, supervisor: XvfbSupervisor) -> None:
        self._supervisor = supervisor

    async def set(self, entries: Sequence[MenuEntry]) -> None:
        self._supervisor.window_manager.set_menu(entries)


class X11Driver(Driver):
    """Starts a desktop of `size` on an Xvfb of its own or, given a `display` such as ":0", drives that as it is."""

    features = Params(
        buttons=["left", "right", "middle", "back", "forward"],
        max_click_count=3,
        max_drag_points=50,
        supports=[Support(os=SupportOs(type="linux", display=["x11"]))],
    )
    has_fixed_scale = True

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
        self._keeper: DisplaySupervisor | None = None
        self.windows = X11Windows(lambda: self._attached.connection)

    @asynccontextmanager
    async def running(self, session: Session) -> AsyncIterator[None]:
        keeper: DisplaySupervisor
        if self._display_name is None:
            keeper = XvfbSupervisor(session, self.faults, self._size)
            self.modes, self.menu = ModesProxy(keeper, self._size), RootMenu(keeper)
        else:
            keeper = ExternalDisplaySupervisor(session, self.faults, self._display_name)
        async with AsyncExitStack() as stack:
            try:
                await stack.enter_async_context(keeper.running())
            except DeviceUnavailableError as error:
                cure = "check the display's name and XAUTHORITY" if self._display_name else "run `deskspec doctor`"
                raise UsageError(f"{error.message}: {cure}") from error
            self._keeper = keeper
            self.pointer, self.keyboard = PointerProxy(keeper), KeyboardProxy(keeper)
            self.changes = ChangesProxy(keeper) if keeper.attachment.changes else None
            self.recorder = self._stream = ScreenStream(lambda: self.address)
            self.commands = SessionCommands(session)
            self.clipboard = clipboard = X11Clipboard(lambda: self.address)
            await stack.enter_async_context(clipboard.running())
            try:
                yield
            finally:
                self._keeper = None

    @asynccontextmanager
    async def resetting(self) -> AsyncIterator[Sequence[Child]]:
        """Only a new X server is sure to have no selection, held key, keymap or property of the last episode."""
        if not isinstance(keeper := self._running, XvfbSupervisor):
            raise UnsupportedError("someone else's display can't be reset")
        with self._stream.carried_over():
            async with keeper.resetting() as server:
                yield [server]

    @property
    def address(self) -> DisplayAddress:
        return self._attached.connection.address

    @property
    def services(self) -> Mapping[str, Child]:
        """The processes that the desktop can't do without, by the name of their check. Another's display has none."""
        return self._running.services

    def service_pids(self) -> Collection[int]:
        return [child.pid for child in self.services.values()] if self._keeper else []

    async def checks(self) -> Sequence[Check]:
        checks = []
        for name, child in self.services.items():
            problem = await self._running.problem_with(name)
            if child.returncode is not None:
                problem = describe(child)
            checks.append(Check(name=name, ok=problem is None, detail=problem or describe(child)))
        return checks

    async def display(self) -> Display:
        width, height = await self._attached.screen.size()
        return Display(width=width, height=height, scale=1)

    async def capture(self) -> Pixels:
        return await self._attached.screen.capture()

    async def click(self, point: Point, button: Button, count: int, modifiers: Sequence[str]) -> Effect | None:
        with self._attached.input.acting() as x_input:
            return await x_input.click(point, button, count, modifiers)

    async def drag(
        self, path: Sequence[Point], button: Button, duration_ms: int, modifiers: Sequence[str]
    ) -> Effect | None:
        with self._attached.input.acting() as x_input:
            return await x_input.drag(path, button, duration_ms, modifiers)

    async def scroll(self, point: Point, direction: Direction, amount: int, modifiers: Sequence[str]) -> Effect | None:
        with self._attached.input.acting() as x_input:
            return await x_input.scroll(point, direction, amount, modifiers)

    async def type_text(self, text: str, timing: KeyTiming) -> Effect | None:
        with self._attached.input.acting() as x_input:
            return await x_input.type_text(text, timing)

    async def press(self, keys: Sequence[str], timing: KeyTiming) -> Effect | None:
        with self._attached.input.acting() as x_input:
            return await x_input.press(keys, timing)

    @property
    def _running(self) -> DisplaySupervisor:
        if self._keeper is None:
            raise DeviceUnavailableError("the desktop is not running")
        return self._keeper

    @property
    def _attached(self) -> Attachment:
        return self._running.attachment
