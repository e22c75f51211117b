"""The Driver whose screen is the active tab of a headless Chromium."""

from collections.abc import AsyncIterator, Awaitable, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from functools import partial

from deskspec.browser.control import Browser
from deskspec.browser.operations.reaching import refuse_crashed
from deskspec.computer import Driver, KeyTiming, Point
from deskspec.contract import UsageError
from deskspec.generated import browser_tools as tools
from deskspec.generated.browser import DOWNLOADS, UPLOADS
from deskspec.generated.computer import Button, Direction, Display, Effect, Params
from deskspec.generated.core import DeviceUnavailableError
from deskspec.headless.file_urls import restrict_file_urls
from deskspec.headless.input import CdpInput, with_shift
from deskspec.headless.page import Interrupted, Page, coded_failures
from deskspec.headless.probes import page_takes
from deskspec.headless.screencast import Screencast
from deskspec.headless.shortcuts import shortcut_for
from deskspec.headless.toolbar import Toolbar
from deskspec.headless.viewport import Viewport
from deskspec.imaging import Pixels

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


class HeadlessDriver(Driver):
    """It shows nothing until it is `showing` a browser, which it neither starts nor stops."""

    features = Params(buttons=["left", "right", "middle", "back", "forward"], max_click_count=3, max_drag_points=50)
    notes = _NOTES
    runs_in_session = True

    def __init__(self, size: tuple[int, int] = (1280, 800)) -> None:
        width, height = self.size = size[0], size[1]
        if not _MIN_SIDE <= min(size) <= max(size) <= _MAX_SIDE:
            raise UsageError(f"a page can't be {width}x{height}: make each side {_MIN_SIDE} to {_MAX_SIDE} pixels")
        self._hands = CdpInput()
        self._stage: Viewport | None = None
        self.recorder = Screencast(lambda: self.stage, self._hands)

    @asynccontextmanager
    async def showing(self, browser: Browser) -> AsyncIterator[None]:
        async with restrict_file_urls(browser):
            self._hands.forget()
            stage = self._stage = Viewport(browser)
            try:
                with (
                    browser.devtools.listening(stage.frames.on_event),
                    browser.devtools.listening(stage.logins.on_event),
                ):
                    yield
            finally:
                self._stage = None

    @property
    def stage(self) -> Viewport:
        if self._stage is None:
            raise DeviceUnavailableError("the browser isn't running")
        return self._stage

    async def display(self) -> Display:
        return Display(width=self.size[0], height=self.size[1], scale=1)

    async def capture(self) -> Pixels:
        return await self.stage.capture()

    async def remarks(self) -> Sequence[str]:
        with suppress(DeviceUnavailableError, ConnectionError):
            return await self.stage.remarks()
        return ["The browser has ended."]

    async def click(self, point: Point, button: Button, count: int, modifiers: Sequence[str]) -> Effect | None:
        async with self._mousing(modifiers) as page:
            if effect := await self._in_list(point, self.stage.lists.click(page, point, button, count)):
                return effect
            self.stage.lists.note_input(opens_suggestions=button == "left")
            await self._hands.click(page, point, button, count)
        return Effect(detail="Only a page's own context menu can show here") if button == "right" else None

    async def drag(
        self, path: Sequence[Point], button: Button, duration_ms: int, modifiers: Sequence[str]
    ) -> Effect | None:
        async with self._mousing(modifiers) as page:
            if effect := await self._in_list(path[-1], self.stage.lists.drag(page, path)):
                return effect
            self.stage.lists.note_input(opens_suggestions=False)
            await self._hands.drag(page, path, button, duration_ms)
        return None

    async def scroll(self, point: Point, direction: Direction, amount: int, modifiers: Sequence[str]) -> None:
        async with self._mousing(modifiers) as page:
            if not await self._in_list(point, self.stage.lists.scroll(page, point, direction, amount)):
                self.stage.lists.note_input(opens_suggestions=False)
                await self._hands.scroll(page, point, direction, amount)

    async def type_text(self, text: str, timing: KeyTiming) -> Effect | None:
        page = await self.stage.page()
        refuse_crashed(page.browser, page.tab)
        with coded_failures():
            if dialog := self.stage.dialog(page):
                return Effect(detail=await dialog.type_text(text))
            self.stage.lists.note_input(opens_suggestions=not text.endswith(("\n", "\t")))
            typed = await self._hands.type_text(page, text, timing)
        cause = "a dialog opened" if page.dialog else "the tab closed"
        return Effect(detail=f"Only the first {typed} arrived, and then {cause}") if typed < len(text) else None

    async def press(self, keys: Sequence[str], timing: KeyTiming) -> Effect | None:
        page, shortcut = await self.stage.page(), shortcut_for(with_shift(keys))
        with coded_failures(), suppress(Interrupted):
            if shortcut and (shortcut.is_reserved or page.tab in page.browser.crashed):
                return Effect(detail=await shortcut.act(Toolbar(self.stage)))
            refuse_crashed(page.browser, page.tab)
            if dialog := self.stage.dialog(page):
                return Effect(detail=await dialog.press(keys))
            if list(keys) == ["Escape"] and page.tab in page.browser.file_choosers:
                del page.browser.file_choosers[page.tab]
                return Effect(detail="Cancelled the file chooser")
            if effect := await self.stage.lists.press(page, keys):
                return effect
            is_edit = len(keys) == 1 and (len(keys[0]) == 1 or keys[0] in ("Backspace", "Delete", "ArrowDown"))
            self.stage.lists.note_input(opens_suggestions=is_edit)
            press = partial(self._hands.press, page, keys, timing)
            if shortcut is None:
                await press()
            elif not await page_takes(page, press):
                return Effect(detail=await shortcut.act(Toolbar(self.stage)))
        return None

    async def _in_list(self, point: Point, attempt: Awaitable[Effect | None]) -> Effect | None:
        if effect := await attempt:
            self._hands.position = point
        return effect

    @asynccontextmanager
    async def _mousing(self, modifiers: Sequence[str]) -> AsyncIterator[Page]:
        """The page, with the modifiers down. A dialog that the input opens ends it."""
        page = await self.stage.page()
        refuse_crashed(page.browser, page.tab)
        with coded_failures():
            if dialog := self.stage.dialog(page):
                raise dialog.refusal()
            async with AsyncExitStack() as stack:
                stack.enter_context(suppress(Interrupted))
                with suppress(Interrupted):
                    await stack.enter_async_context(self._hands.holding(page, modifiers))
                yield page
