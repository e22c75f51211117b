"""What a browser's window offers around the page. Each action says in a sentence what it did."""

from collections.abc import Awaitable, Sequence

from deskspec.browser import operations
from deskspec.browser.control import BLANK
from deskspec.browser.operations.navigation import Direction
from deskspec.generated.browser import DOWNLOADS, Navigation
from deskspec.generated.core import InvalidArgumentError
from deskspec.headless.dialogs import OpenDialog
from deskspec.headless.viewport import Viewport, describe


class Toolbar:
    def __init__(self, viewport: Viewport) -> None:
        self._viewport, self._browser = viewport, viewport.browser

    async def navigate(self, url: str) -> str:
        return await self._arrival(operations.navigate(self._browser, url, tab=await self._unblocked_tab()))

    async def go(self, way: Direction) -> str:
        return await self._arrival(operations.history(self._browser, way, tab=await self._unblocked_tab()))

    async def open_tab(self, url: str | None = None) -> str:
        prompts = self._viewport.logins.opened
        try:
            navigation = await operations.open_tab(self._browser, url or BLANK)
        except InvalidArgumentError:
            if url is None or self._viewport.logins.opened == prompts:
                raise
            await operations.open_tab(self._browser)  # The tab was closed for its failed load, and its prompt with it.
            return f"Opened a tab. {await self.navigate(url)}"
        return "Opened a tab" + (f", whose file goes to ~/{DOWNLOADS}" if navigation.outcome == "download" else "")

    async def switch_tab(self, number: int) -> str:
        return await self._activate(self._viewport.tab_numbered(number))

    async def step_tab(self, by: int) -> str:
        active, tabs = (await self._viewport.page()).tab, list(self._browser.tabs)
        return await self._activate(tabs[(tabs.index(active) + by) % len(tabs)])

    async def pick_tab(self, index: int) -> str:
        tabs = list(self._browser.tabs)
        return await self._activate(tabs[index]) if index < len(tabs) else f"There is no tab in place {index + 1}"

    async def close_tab(self, number: int | None = None) -> str:
        tab = (await self._viewport.page()).tab if number is None else self._viewport.tab_numbered(number)
        number = self._viewport.numbers()[tab]
        if len(self._browser.tabs) == 1:  # The browser would end with its last tab.
            await self._browser.open_tab()
        # Not `Browser.close_tab`, which would put it on record as the controller's doing.
        await self._browser.devtools.call("Target.closeTarget", {"targetId": tab})
        await self._browser.until(lambda: tab not in self._browser.tabs)
        return f"Closed tab {number}"

    async def choose_files(self, paths: Sequence[str]) -> str:
        await operations.choose_files(self._browser, paths)
        return f"Chose {len(paths)} file{'' if len(paths) == 1 else 's'}"

    async def _activate(self, tab: str) -> str:
        if tab == (await self._viewport.page()).tab:
            return "That tab was already active"
        await operations.activate_tab(self._browser, tab)
        return "Switched tabs"

    async def _unblocked_tab(self) -> str:
        """Leaving a page would dismiss its dialog, and the record would show an answer that the agent never gave."""
        page = await self._viewport.page()
        if isinstance(dialog := self._viewport.dialog(page), OpenDialog):
            raise dialog.refusal()
        return page.tab

    async def _arrival(self, navigating: Awaitable[Navigation]) -> str:
        prompts = self._viewport.logins.opened
        try:
            navigation = await navigating
        except InvalidArgumentError:  # A refusal that has no page of its own counts as a failed load.
            if self._viewport.logins.opened == prompts:
                raise
            return "The page waits for a sign-in"
        if navigation.outcome == "download":
            return f"That is a file, which goes to ~/{DOWNLOADS}"
        if navigation.outcome == "dialog":
            return "The load waits for a dialog"
        return f"Now at {describe(await self._browser.describe_tab(navigation.tab))}"
