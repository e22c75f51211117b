"""Sending a tab somewhere, and waiting for what comes of it."""

import contextlib
import re
from collections.abc import Callable, Coroutine
from typing import Literal

from deskspec.browser.control import BLANK, Browser
from deskspec.browser.devtools import NO_ANSWER, DevToolsError, Event
from deskspec.browser.operations.errors import coded_errors, find_tab, require_answer, unless_dialog_opens
from deskspec.contract import CodedError, JsonObject
from deskspec.generated.browser import NavigateRequest, Navigation
from deskspec.generated.core import DeviceUnavailableError, InvalidArgumentError
from deskspec.generated.core import TimeoutError as CodedTimeoutError

Direction = Literal["back", "forward", "reload"]
_Outcome = Literal["loaded", "download", "dialog"]

LOAD_TIMEOUT_S: float = NavigateRequest.model_fields["timeout_s"].default
_ABORTED = "net::ERR_ABORTED"
_BLANKS = re.compile(r"[\x00- ]")  # The browser overlooks some of these in and before a scheme.


async def navigate(
    browser: Browser, url: str, *, tab: str | None = None, timeout_s: float = LOAD_TIMEOUT_S
) -> Navigation:
    _refuse_script(url)
    async with coded_errors(browser):
        found = await find_tab(browser, tab)
        if tab is None and not browser.headless:
            # A blank tab has the keyboard in its address bar, where an agent's first keys would go.
            browser.devtools.send("Page.bringToFront", session=browser.sessions[found])
        load = _Navigator(browser, found, timeout_s)
        return await load.follow(lambda: load.go_to(url))


async def history(
    browser: Browser, direction: Direction, *, tab: str | None = None, timeout_s: float = LOAD_TIMEOUT_S
) -> Navigation:
    async with coded_errors(browser):
        load = _Navigator(browser, await find_tab(browser, tab), timeout_s)
        if direction == "reload":
            return await load.follow(lambda: load.revisit("Page.reload", {}))
        known = await load.call("Page.getNavigationHistory")
        index = known["currentIndex"] + (1 if direction == "forward" else -1)
        if not 0 <= index < len(known["entries"]):
            raise InvalidArgumentError(f"the tab has no page to go {direction} to")
        entry = {"entryId": known["entries"][index]["id"]}
        return await load.follow(lambda: load.revisit("Page.navigateToHistoryEntry", entry))


async def open_tab(
    browser: Browser, url: str = BLANK, *, background: bool = False, timeout_s: float = LOAD_TIMEOUT_S
) -> Navigation:
    """A tab whose page can't be loaded is closed again."""
    _refuse_script(url)
    async with coded_errors(browser):
        # Only a navigation of our own tells why it failed, so the tab starts blank.
        tab = await browser.open_tab(background=background)
        try:
            load = _Navigator(browser, await find_tab(browser, tab), timeout_s)
            await load.call("Page.getFrameTree")  # The blank page's events are in once it answers.
            if url == BLANK:
                return Navigation(tab=tab, url=url, outcome="loaded")
            navigation = await load.follow(lambda: load.go_to(url))
        except CodedError:
            with contextlib.suppress(*NO_ANSWER):
                await browser.close_tab(tab)
            raise
        with contextlib.suppress(DevToolsError):  # The page is already moving on.
            await load.call("Page.resetNavigationHistory")  # Or Back would lead to the blank page.
        return navigation


def _refuse_script(url: str) -> None:
    if _BLANKS.sub("", url).lower().startswith("javascript:"):
        raise InvalidArgumentError("url is a script, and not a page to load")


class _Navigator:
    """One navigation of a tab, and those that its page starts while it loads."""

    def __init__(self, browser: Browser, tab: str, timeout_s: float) -> None:
        self._browser, self._tab, self._timeout_s = browser, tab, timeout_s
        self._session = browser.sessions[tab]
        self._frame: str | None = None
        self._is_loading = self._has_arrived = self._has_crashed = False
        self._unreachable: str | None = None

    async def call(self, method: str, params: JsonObject | None = None) -> JsonObject:
        timeout_s = max(self._timeout_s + 1, LOAD_TIMEOUT_S)  # `follow` has the limit that counts.
        return await self._browser.devtools.call(method, params, session=self._session, timeout_s=timeout_s)

    async def follow(self, start: Callable[[], Coroutine[None, None, _Outcome]]) -> Navigation:
        """Run `start` to its end, or until a dialog holds it up."""
        browser, tab = self._browser, self._tab
        # A new navigation dismisses any dialog but this one.
        if (dialog := browser.dialog(tab)) and dialog.type == "beforeunload":
            await browser.answer_dialog(tab, accept=False)
        try:
            with browser.devtools.listening(self._on_event):
                outcome = await unless_dialog_opens(browser, tab, start(), self._timeout_s) or "dialog"
        except TimeoutError:
            browser.devtools.send("Page.stopLoading", session=self._session)
            await require_answer(browser)
            raise CodedTimeoutError(f"the page hadn't loaded after {self._timeout_s:g} s, and was stopped") from None
        return Navigation(tab=tab, url=(await browser.describe_tab(tab)).url, outcome=outcome)

    async def go_to(self, url: str) -> _Outcome:
        self._frame = self._tab
        try:
            answer = await self.call("Page.navigate", {"url": url})
        except DevToolsError as error:
            self._require_page()
            hint = "give a whole URL, with its scheme"
            raise InvalidArgumentError(f"url {url[:200]!r} was refused: {error.reason}", hint=hint) from error
        if answer.get("isDownload"):
            return "download"
        if reason := answer.get("errorText"):
            if reason == _ABORTED:
                hint = "the site sent no page, the old page was kept, or another navigation took over"
                raise InvalidArgumentError(f"url {url[:200]!r} didn't load: {reason}", hint=hint)
            await self._until(lambda: self._has_arrived and not self._is_loading)
            raise InvalidArgumentError(f"url {url[:200]!r} didn't load: {reason}", applied="yes")
        return await self._loaded()

    async def revisit(self, method: str, params: JsonObject) -> _Outcome:
        """These calls answer as the navigation starts, and don't say how it ends."""
        await self.call(method, params)
        if self._frame is None:
            return "loaded"  # The step is in a frame of another process, whose events don't come here.
        await self._until(lambda: not self._is_loading)
        if not self._has_arrived:
            # A page from the back-forward cache stops loading first, and then says that it has arrived.
            await self.call("Page.getFrameTree")
        if not self._has_arrived:
            raise InvalidArgumentError("the tab stayed where it was: the site sent no page, or the load was stopped")
        return await self._loaded()

    async def _loaded(self) -> _Outcome:
        await self._until(lambda: self._has_arrived and not self._is_loading)
        if self._unreachable:
            raise InvalidArgumentError(f"{self._unreachable[:200]!r} didn't load: the tab shows why", applied="yes")
        return "loaded"

    async def _until(self, condition: Callable[[], bool]) -> None:
        browser = self._browser
        await browser.until(
            lambda: condition() or self._has_crashed or self._tab not in browser.sessions, self._timeout_s
        )
        self._require_page()

    def _require_page(self) -> None:
        if self._has_crashed or self._tab not in self._browser.sessions:
            outcome = "crashed" if self._has_crashed else "closed"
            raise DeviceUnavailableError(f"the tab {outcome} before its page had loaded", applied="unknown")

    def _on_event(self, event: Event) -> None:
        if event.session != self._session:
            return
        method, params = event.method, event.params
        frame = params.get("frameId") or params.get("frame", {}).get("id")
        if method == "Inspector.targetCrashed":
            self._has_crashed = True
        elif method == "Page.frameStartedLoading" and self._frame in (None, frame):
            # A step in the history may move an inner frame alone.
            self._frame, self._is_loading = frame, True
        elif frame != self._frame:
            return
        elif method == "Page.frameStoppedLoading":
            self._is_loading = False
        elif method == "Page.navigatedWithinDocument":
            self._has_arrived = True
        elif method == "Page.frameNavigated":
            self._has_arrived, self._unreachable = True, params["frame"].get("unreachableUrl")
