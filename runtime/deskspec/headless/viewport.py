"""Capturing a headless browser's active tab, and describing what its screenshot can't show."""

import asyncio
import base64
import itertools
import time
from contextlib import suppress
from math import inf

import numpy as np

from deskspec.browser.control import Browser
from deskspec.browser.devtools import BrowserGoneError, DevToolsError
from deskspec.browser.operations.errors import refuse_crashed
from deskspec.generated import browser_tools
from deskspec.generated.browser import UPLOADS, Tab
from deskspec.generated.core import DeviceUnavailableError, InvalidArgumentError
from deskspec.headless.dialogs import Login, Logins, OpenDialog, quoted
from deskspec.headless.frames import FrameSessions
from deskspec.headless.lists import ListInput
from deskspec.headless.page import Page, PageInterrupted
from deskspec.headless.still import StillPicture
from deskspec.imaging import Pixels
from deskspec.imaging.encoded import EncodedPixels

# A capture that meets a navigation is refused or never answered, so it is tried again, each time with a longer timeout.
_FIRST_WAIT_S, _RETRY_PAUSE_S = 1.0, 0.02
_STUCK_AFTER_S = 5.0
_NAMED_UPLOADS = 20
_URL_CHARACTERS = 300


class Viewport:
    """Captures the active tab, numbers the tabs, and describes what a screenshot can't show."""

    def __init__(self, browser: Browser) -> None:
        self.browser = browser
        self.size = browser.settings.window.width, browser.settings.window.height
        self.frames = FrameSessions(browser)
        self.logins, self.lists = Logins(browser, self.frames), ListInput(self.frames, self.size)
        self.still = StillPicture(browser)
        self._numbers: dict[str, int] = {}
        self._next_number = itertools.count(1)
        self._dialogs: dict[str, OpenDialog] = {}
        self._finding = asyncio.Lock()
        self._in_front: str | None = None
        self._announced: str | None = None
        self._last_picture: tuple[str, Pixels] | None = None
        self._step_began_at = inf  # Of an input whose picture is yet to be taken.
        self._is_stuck = False

    async def page(self) -> Page:
        """The active tab. There is always one, and it is in front, since no other is painted."""
        try:
            async with self._finding:
                await self.browser.started()
                tab = await self.browser.active_tab() or await self.browser.open_tab()
                if tab != self._in_front:
                    self.still.drop()
                    with suppress(DevToolsError):  # It is closing.
                        await self.browser.activate_tab(tab)
                    self._in_front, self._announced = tab, self._announced or tab
        except BrowserGoneError as error:
            raise DeviceUnavailableError(str(error)) from error
        return Page(self.browser, tab)

    async def page_for_input(self) -> Page:
        self.still.drop()
        return await self.page()

    def numbers(self) -> dict[str, int]:
        """The open tabs' numbers by id. They are short for a model to write, and never reused."""
        self._numbers = {tab: self._numbers.get(tab) or next(self._next_number) for tab in self.browser.tabs}
        return self._numbers

    def tab_numbered(self, number: int) -> str:
        numbers = self.numbers()
        if tab := next((tab for tab, its in numbers.items() if its == number), None):
            return tab
        open_ones = ", ".join(map(str, numbers.values()))
        raise InvalidArgumentError(f"tab: there is no tab {number}", hint=f"the open tabs are {open_ones}")

    def dialog(self, page: Page) -> OpenDialog | Login | None:
        self._dialogs = {tab: known for tab, known in self._dialogs.items() if self.browser.dialog(tab) is known.dialog}
        if page.dialog and page.tab not in self._dialogs:
            self._dialogs[page.tab] = OpenDialog(page, page.dialog)
        return self._dialogs.get(page.tab) or self.logins.open.get(page.tab)

    async def capture_before_input(self) -> Pixels:
        pixels = self._unchanged_picture(await self.page()) or await self._screenshot()
        self._step_began_at = time.monotonic()
        return pixels

    async def capture(self) -> Pixels:
        """Only an input's own picture directly follows settling's report that all is painted."""
        began_at, self._step_began_at = self._step_began_at, inf
        if self.browser.work.rested_at > began_at and (pixels := await self._picture_at_rest()):
            return pixels
        return await self._screenshot()

    async def _picture_at_rest(self) -> Pixels | None:
        page = await self.page()
        if await self.lists.remark(page) or self._is_covered(page):
            return None
        with suppress(BrowserGoneError):
            if (pixels := await self.still.take(page)) and self._fits(pixels) and await self.page() == page:
                self._last_picture, self._is_stuck = (page.tab, pixels), False
                return self._unchanged_picture(page)
        self.still.drop()
        return None

    def _unchanged_picture(self, page: Page) -> Pixels | None:
        return None if self._is_covered(page) else self.still.of(page)

    def _is_covered(self, page: Page) -> bool:
        return self.dialog(page) is not None or page.tab in self.browser.crashed

    def _fits(self, pixels: Pixels) -> bool:
        """One from before the tab had its size doesn't."""
        return (pixels.width, pixels.height) == self.size

    async def _screenshot(self) -> Pixels:
        """A page that shows a dialog, or is stuck, paints nothing. Its last picture stands in."""
        self.still.drop()
        clock = asyncio.get_running_loop().time
        started, timeout_s = clock(), _FIRST_WAIT_S if self._is_stuck else _STUCK_AFTER_S
        while (waited_s := clock() - started) < timeout_s:
            wait_s = min(_FIRST_WAIT_S + waited_s, timeout_s - waited_s)
            page = await self.page()
            refuse_crashed(self.browser, page.tab)
            if isinstance(dialog := self.dialog(page), OpenDialog):
                return await self.with_dialog(self.last_picture_of(page), dialog)
            with suppress(PageInterrupted, DevToolsError, BrowserGoneError, TimeoutError):
                answer = await page.call("Page.captureScreenshot", {"optimizeForSpeed": True}, wait_s)
                if self._fits(pixels := EncodedPixels(base64.b64decode(answer["data"]))):
                    self._last_picture, self._is_stuck = (page.tab, pixels), False
                    return await self.with_dialog(pixels, dialog) if dialog else await self._with_list(page, pixels)
            await asyncio.sleep(_RETRY_PAUSE_S)
        self._is_stuck = True
        return self.last_picture_of(await self.page())

    async def decode(self, data: str) -> Pixels | None:
        """None for a picture from before the tab had its size."""
        pixels = await asyncio.to_thread(lambda: Pixels.decode(base64.b64decode(data)))
        return pixels if self._fits(pixels) else None

    async def with_dialog(self, behind: Pixels, dialog: OpenDialog | Login) -> Pixels:
        from deskspec.headless.drawing import draw_dialog

        return await asyncio.to_thread(draw_dialog, behind, dialog.title, dialog.message, dialog.fields, dialog.keys)

    async def _with_list(self, page: Page, pixels: Pixels) -> Pixels:
        await self.lists.refresh(page)
        if (shown := self.lists.suggestions(page)) is None:
            return pixels
        from deskspec.headless.drawing import draw_suggestions

        return await asyncio.to_thread(draw_suggestions, pixels, shown)

    async def remarks(self) -> list[str]:
        if (page := await self.page()).tab in self.browser.crashed:
            return ["The tab has crashed: navigate or reload it, or close it."]
        # First, since the page's answer comes after its events for a new tab, a dialog or a chooser.
        # A picture at rest is taken only after that answer, and only if no list is open.
        open_list = None if self._unchanged_picture(page) else await self.lists.remark(page)
        page, remarks = await self.page(), []
        earlier, self._announced = self._announced, page.tab
        if page.tab != earlier and (tab := self.browser.tabs.get(page.tab)):
            news = ", which the page opened," if earlier and tab.opener == earlier else ""
            remarks.append(f"Tab {self.numbers()[tab.id]}{news} is now active: {describe(tab)}.")
        if dialog := self.dialog(page):
            remarks.append(dialog.describe())
        elif self._is_stuck:
            remarks.append("The page wasn't responding at the last screenshot, which may show an older state.")
        if chooser := self.browser.file_choosers.get(page.tab):
            remarks.append(
                f"A file chooser is open, for {'several files' if chooser.multiple else 'one file'}: call "
                f"{browser_tools.BROWSER_CHOOSE_FILES.name}, or press Escape. {await asyncio.to_thread(self._uploads)}"
            )
        if open_list:
            remarks.append(open_list)
        return remarks

    def last_picture_of(self, page: Page) -> Pixels:
        if self._last_picture and self._last_picture[0] == page.tab:
            return self._last_picture[1]
        return Pixels(np.full((self.size[1], self.size[0], 3), 255, np.uint8), "RGB")

    def _uploads(self) -> str:
        folder, names = self.browser.home.path / UPLOADS, []
        with suppress(OSError):
            names = [] if folder.is_symlink() else sorted(path.name for path in folder.iterdir())
        more = f" and {len(names) - _NAMED_UPLOADS} more" if len(names) > _NAMED_UPLOADS else ""
        return f"{UPLOADS} has {', '.join(map(quoted, names[:_NAMED_UPLOADS])) or 'nothing'}{more}."


def describe(tab: Tab) -> str:
    url = tab.url if len(tab.url) <= _URL_CHARACTERS else f"{tab.url[:_URL_CHARACTERS]}..."
    return f"{quoted(tab.title)} at {url}" if tab.title and tab.title not in tab.url else url or "still loading"
