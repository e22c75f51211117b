"""The `browser/v1` extension."""

from collections.abc import Awaitable, Callable, Sequence

from deskspec.browser.control import Browser
from deskspec.contract import Context
from deskspec.generated.browser import BrowserHandler, Params, Record, RecordRequest
from deskspec.generated.computer_app import LaunchEntry


class ServedBrowser(BrowserHandler):
    def __init__(self, browser: Browser, launches: Callable[[], Awaitable[Sequence[LaunchEntry]]]) -> None:
        self._browser, self._launches = browser, launches

    def card_params(self) -> Params:
        browser = self._browser
        if browser.alone:
            return Params(chromium=browser.version, mode="headless", window=browser.settings.window)
        return Params(chromium=browser.version, mode="headful")

    async def record(self, request: RecordRequest, context: Context) -> Record:
        return await self._browser.record(await self._launches())
