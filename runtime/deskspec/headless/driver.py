"""The Driver whose screen is the active tab of a headless Chromium."""

from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import replace
from functools import partial

from deskspec.apps import App, AppHost
from deskspec.apps.declaration import AppDefinition
from deskspec.apps.driver import AppDriver
from deskspec.apps.toml_file import check
from deskspec.browser import BrowserApp
from deskspec.browser.operations.errors import refuse_crashed
from deskspec.computer import KeyTiming, Point
from deskspec.computer.context import ComputerContext
from deskspec.computer.driver import UntilIdle
from deskspec.contract import Handler, UsageError
from deskspec.generated import browser_tools as tools
from deskspec.generated.browser import DOWNLOADS, SCHEMAS, UPLOADS, Window
from deskspec.generated.computer import Button, Direction, Display, Effect, Params
from deskspec.generated.core import DeviceUnavailableError
from deskspec.headless.input import CdpInput, with_shift
from deskspec.headless.page import Page, PageInterrupted, coded_failures
from deskspec.headless.screencast import Screencast
from deskspec.headless.shortcuts import page_takes, shortcut_for
from deskspec.headless.tools import BrowserTools, Toolbar
from deskspec.headless.urls import restrict_file_urls
from deskspec.headless.viewport import Viewport
from deskspec.imaging import Pixels
from deskspec.process import Session

STOCK_BROWSER = "chromium"
"""The app that is shown, unless the desktop has a browser of the user's own."""

# Below, no page is of use. Above, one picture passes 256 MiB.
_MIN_SIDE, _MAX_SIDE = 100, 8192

_NOTES = f"""\
The screen is the page in a browser's active tab. There is no desktop, address bar or tab strip.

- Go to a URL with `{tools.BROWSER_NAVIGATE.name}`, and back, forward or reload with `{tools.BROWSER_HISTORY.name}`.
- `{tools.BROWSER_TABS.name}` lists the tabs. Change them with `{tools.BROWSER_OPEN_TAB.name}`, \
`{tools.BROWSER_SWITCH_TAB.name}` and `{tools.BROWSER_CLOSE_TAB.name}`. A tab that a page opens becomes the active one.
- Read each result: it tells you of a new tab, a dialog, a file chooser or an open list.
- A dialog blocks its page. Enter accepts it and Escape cancels it. To fill in a prompt, type first.
- To upload, click the page's control, then call `{tools.BROWSER_CHOOSE_FILES.name}` with files in `~/{UPLOADS}`. \
Downloads go to `~/{DOWNLOADS}`.
- At a sign-in prompt, type the user name, Tab, the password and Enter.
- Shortcuts for editing, tabs, history and reloading work. There is no find bar, zoom, printing or browser menu.
"""


class HeadlessDriver(AppDriver):
    """Shows the active tab of the desktop's browser app.

    Unless `is_size_chosen`, the app's setting `window` replaces `size`. With `has_window`, the browser runs on a
    virtual display of its own.
    """

    features = Params(buttons=["left", "right", "middle", "back", "forward"], max_click_count=3, max_drag_points=50)
    notes = _NOTES
    runs_in_session = True
    has_elements = True
    has_own_sandbox = True  # An agent has no terminal here, and pages are in the browser's sandbox.

    def __init__(self, size: tuple[int, int], *, is_size_chosen: bool = True, has_window: bool = False) -> None:
        self.size = _checked_size(size)
        self._is_size_chosen, self._has_window = is_size_chosen, has_window
        self._input = CdpInput()
        self._viewport: Viewport | None = None
        self.recorder = Screencast(lambda: self.viewport, self._input)

    def missing_apps(self, apps: Sequence[AppDefinition]) -> Sequence[str]:
        return [] if any(map(is_browser, apps)) else [STOCK_BROWSER]

    def choose_app(self, apps: Sequence[AppDefinition]) -> AppDefinition:
        browser, *others = filter(is_browser, apps)
        if others:
            raise UsageError(f"the browser driver runs one browser: leave out {browser.name} or {others[0].name}")
        if size := _window_size(browser):
            if self._is_size_chosen and size != self.size:
                raise UsageError(
                    f"the setting `window` of {browser.name} differs from --size; leave out one of the two"
                )
            self.size = _checked_size(size)
        if not issubclass(app_class := browser.load_class(), BrowserApp):
            raise UsageError(f"the app {browser.folder} isn't a BrowserApp, which the browser driver needs: rename it")
        self._app_class = app_class
        return replace(
            browser, settings={**browser.settings, "window": {"width": self.size[0], "height": self.size[1]}}
        )

    @asynccontextmanager
    async def building(self, session: Session) -> AsyncIterator[Callable[[AppHost], App]]:
        if not self._has_window:
            yield self._app_class.without_desktop
            return
        from deskspec.x11.server import virtual_server

        async with virtual_server(session, self.size) as (address, _):
            display = {"DISPLAY": address.name, "XAUTHORITY": str(address.authority)}
            yield partial(self._app_class.without_desktop, display=display)

    @asynccontextmanager
    async def showing(self, app: App, computer: ComputerContext) -> AsyncIterator[Sequence[Handler]]:
        assert isinstance(app, BrowserApp)
        browser, is_locked = app.browser, app.host.session.is_locked
        async with restrict_file_urls(browser, is_locked=is_locked):
            self._input.forget()
            viewport = self._viewport = Viewport(browser)
            try:
                with (
                    browser.devtools.listening(viewport.frames.on_event),
                    browser.devtools.listening(viewport.logins.on_event),
                    browser.devtools.listening(viewport.still.on_event),
                ):
                    yield [*app.handlers(), BrowserTools(lambda: self.viewport, computer, is_locked=is_locked)]
            finally:
                self._viewport = None

    @property
    def viewport(self) -> Viewport:
        if self._viewport is None:
            raise DeviceUnavailableError("the browser isn't running")
        return self._viewport

    async def display(self) -> Display:
        return Display(width=self.size[0], height=self.size[1], scale=1)

    async def capture(self) -> Pixels:
        return await self.viewport.capture()

    async def capture_before_input(self) -> Pixels:
        return await self.viewport.capture_before_input()

    async def remarks(self) -> Sequence[str]:
        with suppress(DeviceUnavailableError, ConnectionError):
            return await self.viewport.remarks()
        return ["The browser has ended."]

    async def click(self, point: Point, button: Button, count: int, modifiers: Sequence[str]) -> Effect | None:
        async with self._mouse_input(modifiers) as page:
            if effect := await self._in_list(point, self.viewport.lists.click(page, point, button, count)):
                return effect
            self.viewport.lists.note_input(opens_suggestions=button == "left")
            await self._input.click(page, point, button, count)
        return Effect(detail="Only a page's own context menu can show here") if button == "right" else None

    async def drag(
        self, path: Sequence[Point], button: Button, duration_ms: int, modifiers: Sequence[str]
    ) -> Effect | None:
        return await self._drag(path, button, duration_ms, modifiers)

    async def drag_at_apps_pace(
        self, path: Sequence[Point], button: Button, until_idle: UntilIdle, modifiers: Sequence[str]
    ) -> Effect | None:
        return await self._drag(path, button, until_idle, modifiers)

    async def _drag(
        self, path: Sequence[Point], button: Button, pace: int | UntilIdle, modifiers: Sequence[str]
    ) -> Effect | None:
        async with self._mouse_input(modifiers) as page:
            if effect := await self._in_list(path[-1], self.viewport.lists.drag(page, path)):
                return effect
            self.viewport.lists.note_input(opens_suggestions=False)
            await self._input.drag(page, path, button, pace)
        return None

    async def scroll(self, point: Point, direction: Direction, amount: int, modifiers: Sequence[str]) -> None:
        async with self._mouse_input(modifiers) as page:
            if not await self._in_list(point, self.viewport.lists.scroll(page, point, direction, amount)):
                self.viewport.lists.note_input(opens_suggestions=False)
                await self._input.scroll(page, point, direction, amount)

    async def type_text(self, text: str, timing: KeyTiming) -> Effect | None:
        page = await self.viewport.page_for_input()
        refuse_crashed(page.browser, page.tab)
        with coded_failures():
            if dialog := self.viewport.dialog(page):
                return Effect(detail=await dialog.type_text(text))
            self.viewport.lists.note_input(opens_suggestions=not text.endswith(("\n", "\t")))
            typed = await self._input.type_text(page, text, timing)
        cause = "a dialog opened" if page.dialog else "the tab closed"
        return Effect(detail=f"Only the first {typed} arrived, and then {cause}") if typed < len(text) else None

    async def press(self, keys: Sequence[str], timing: KeyTiming) -> Effect | None:
        page, shortcut = await self.viewport.page_for_input(), shortcut_for(with_shift(keys))
        with coded_failures(), suppress(PageInterrupted):
            if shortcut and (shortcut.is_reserved or page.tab in page.browser.crashed):
                return Effect(detail=await shortcut.act(Toolbar(self.viewport)))
            refuse_crashed(page.browser, page.tab)
            if dialog := self.viewport.dialog(page):
                return Effect(detail=await dialog.press(keys))
            if list(keys) == ["Escape"] and page.tab in page.browser.file_choosers:
                del page.browser.file_choosers[page.tab]
                return Effect(detail="Cancelled the file chooser")
            if effect := await self.viewport.lists.press(page, keys):
                return effect
            is_edit = len(keys) == 1 and (len(keys[0]) == 1 or keys[0] in ("Backspace", "Delete", "ArrowDown"))
            self.viewport.lists.note_input(opens_suggestions=is_edit)
            press = partial(self._input.press, page, keys, timing)
            if shortcut is None:
                await press()
            elif not await page_takes(page, press):
                return Effect(detail=await shortcut.act(Toolbar(self.viewport)))
        return None

    async def _in_list(self, point: Point, attempt: Awaitable[Effect | None]) -> Effect | None:
        if effect := await attempt:
            self._input.position = point
        return effect

    @asynccontextmanager
    async def _mouse_input(self, modifiers: Sequence[str]) -> AsyncIterator[Page]:
        """The page, with the modifiers down. A dialog that the input opens ends it."""
        page = await self.viewport.page_for_input()
        refuse_crashed(page.browser, page.tab)
        with coded_failures():
            if dialog := self.viewport.dialog(page):
                raise dialog.refusal()
            async with AsyncExitStack() as stack:
                stack.enter_context(suppress(PageInterrupted))
                with suppress(PageInterrupted):
                    await stack.enter_async_context(self._input.holding(page, modifiers))
                yield page


def is_browser(app: AppDefinition) -> bool:
    """A class that runs in a process of its own isn't imported here."""
    return app.name == STOCK_BROWSER or (not app.own_process and issubclass(app.load_class(), BrowserApp))


def _window_size(browser: AppDefinition) -> tuple[int, int] | None:
    if (given := browser.settings.get("window")) is None:
        return None
    layer = next((layer for layer in reversed(browser.layers) if "window" in layer.values), browser.layers[0])
    check({"window": given}, SCHEMAS["Settings"], layer.source, layer.key)
    window = Window.from_wire(given)
    return window.width, window.height


def _checked_size(size: tuple[int, int]) -> tuple[int, int]:
    width, height = size
    if not _MIN_SIDE <= min(size) <= max(size) <= _MAX_SIDE:
        raise UsageError(f"a page can't be {width}x{height}: make each side {_MIN_SIDE} to {_MAX_SIDE} pixels")
    return width, height
