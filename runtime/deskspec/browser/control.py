"""Controlling a browser across launches: its tabs, dialogs, downloads and record."""

import asyncio
import contextlib
import hashlib
import logging
import os
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import partial

from deskspec._util.concurrency import TaskScope
from deskspec.browser.active_tab import QUICK_TIMEOUT_S, ActiveTabTracker
from deskspec.browser.devtools import (
    BROWSER_READS,
    BROWSER_WRITES,
    NO_ANSWER,
    BrowserGoneError,
    DevTools,
    DevToolsError,
    Event,
)
from deskspec.browser.lines import LineLog
from deskspec.browser.network import NetworkLog
from deskspec.browser.pages import PageLocale, PageTracker
from deskspec.browser.profile import take_session
from deskspec.browser.record import ANSWERING, CLOSING, CRASHED, HIDDEN, MEASURED, RecordBuilder
from deskspec.browser.stored_origins import stored_origins
from deskspec.browser.work import PageWork
from deskspec.contract.model import JsonObject
from deskspec.data import Home, PathError
from deskspec.generated.browser import KEPT_ORIGINS, ClosedTab, Crash, Dialog, Download, Record, Settings, Tab
from deskspec.generated.computer_app import LaunchEntry
from deskspec.process.clock import Clock

log = logging.getLogger(__name__)

BLANK = "about:blank"
PAGES = [{"type": "page"}]
CHANGE_TIMEOUT_S = 30.0
START_PAGE_S = 5.0  # The first screenshot should show the start page, but a slow site must not hold up a launch.
# A page gets no keys until its first frame is shown. A screenshot waits for that; animation frames can come earlier.
_ROUGH = {"format": "jpeg", "quality": 0, "optimizeForSpeed": True}
_CLOSING_S = 1.0
_REFUSAL_S = 2.0  # A page that is busy for longer must not hold up the answer to its dialog.


@dataclass
class _HeldStart:
    """What a browser in a spare puts off: the changes to tell of, and the start tabs with the one in front."""

    changes: list[JsonObject] = field(default_factory=list)
    tabs: tuple[Sequence[str], int] | None = None


class Browser:
    """The tabs and the record of a browser. Between launches it has no tabs, and calls raise `BrowserGoneError`.

    `file_choosers` holds each tab's pending one, only when headless. Whoever answers one removes it.
    `crashed` holds the tabs whose page has lost its process, until they load another. `on_fault` hears of each.
    `on_change` hears of each change in the record. `profile` is its folder in the home, if it has one there.
    """

    def __init__(
        self,
        settings: Settings,
        home: Home,
        *,
        profile: str | None,
        headless: bool = False,
        clock: Clock | None = None,
        on_fault: Callable[[str], None] = log.warning,
        on_change: Callable[[JsonObject], None] = lambda _: None,
    ) -> None:
        self.devtools = DevTools()
        self.settings, self.home, self.profile, self.headless = settings, home, profile, headless
        self.clock = clock or Clock()
        """The one that its pages and cookies go by. The record keeps the real time."""
        self._on_fault = on_fault
        self.version = ""
        self.log, self.network = LineLog(), NetworkLog() if settings.network else None
        self._on_change = on_change
        self._record = RecordBuilder(since=_now(), on_change=self._note_change)
        self._pages = PageTracker(self.devtools, self._record, settings.window if headless else None, self._on_crash)
        self.file_choosers, self.crashed = self._pages.file_choosers, self._pages.crashed
        self.origins, self.storage = self._pages.origins, self._pages.storage
        self.incognito = self._pages.incognito
        self.addresses: Mapping[str, str] = self._record.addresses
        self.dropped: Mapping[str, int] = self._record.dropped
        self._active_tab = ActiveTabTracker(self.devtools, self._record, self.crashed)
        self.work = PageWork(
            self.devtools,
            self.clock,
            has_window=not headless,
            answers_dialogs=settings.dialogs != "agent",
            network=self.network,
        )
        self._locale = PageLocale(self.devtools, settings.locale)
        self._changed = asyncio.Event()
        self._held: _HeldStart | None = None
        self._start: asyncio.Task[None] | None = None
        self._tasks = TaskScope("controlling the browser")
        self.devtools.listen(self._on_event)

    @property
    def tabs(self) -> Mapping[str, Tab]:
        """The open tabs by id, as last heard of. `list_tabs` has current titles, and says which is active."""
        return self._record.tabs

    @property
    def sessions(self) -> Mapping[str, str]:
        """Each open tab's session, on which `Page` is enabled."""
        return self._record.sessions

    @property
    def closed_tabs(self) -> Sequence[ClosedTab]:
        return self._record.snapshot(None, ()).closed_tabs

    @property
    def crashes(self) -> Sequence[Crash]:
        return self._record.snapshot(None, ()).crashes or ()

    @property
    def downloads(self) -> Sequence[Download]:
        return list(self._record.downloads.values())

    def tab_of(self, session: str | None) -> str | None:
        return self._record.tab_of(session)

    def dialog(self, tab: str) -> Dialog | None:
        """The dialog that a tab shows. Its page answers no call meanwhile."""
        return self._record.open_dialog(tab)

    @contextlib.asynccontextmanager
    async def connected(self, reading: int, writing: int) -> AsyncIterator[None]:
        """Control one launch, over its pipes."""
        try:
            async with self.devtools.connected(reading, writing):
                self._start = self._tasks.start(self._take_control(), awaited=True)  # By `started`.
                yield
        finally:
            if self._start:
                self._start.cancel()
            await self._tasks.join()

    @contextlib.asynccontextmanager
    async def new_pipes(self, launch: contextlib.AsyncExitStack) -> AsyncIterator[dict[int, int]]:
        """Give the descriptors with which to spawn a browser in this block. It is `connected` until `launch` ends."""
        (its_reading, writing), (reading, its_writing) = os.pipe(), os.pipe()
        try:
            await launch.enter_async_context(self.connected(reading, writing))
            yield {BROWSER_READS: its_reading, BROWSER_WRITES: its_writing}
        finally:
            os.close(its_reading)
            os.close(its_writing)

    async def started(self) -> None:
        """Wait until this launch is under control and has its start tabs, or raise why it won't be."""
        if self._start:
            await asyncio.wait([self._start])
        if not self._start or self._start.cancelled() or not self.devtools.is_connected:
            raise BrowserGoneError("the browser isn't running")
        self._start.result()

    def hold_start(self) -> None:
        """Have a launch stay on its blank tab, and tell of nothing, until `release_start`."""
        self._held = _HeldStart()

    def release_start(self) -> Callable[[], Awaitable[None]] | None:
        """Begin the record now. Give the function that opens the start tabs, if any are due."""
        held, self._held = self._held or _HeldStart(), None
        self._record.begin_at(_now())
        for change in held.changes:
            self._note_change(change)
        return partial(self._open_start_tabs, *held.tabs) if held.tabs else None

    async def until(self, condition: Callable[[], object], timeout_s: float = CHANGE_TIMEOUT_S) -> None:
        """Wait for a condition that an event will bring about."""
        async with asyncio.timeout(timeout_s):
            while not condition():
                if not self.devtools.is_connected:
                    raise BrowserGoneError("the browser isn't running")
                await self._changed.wait()

    async def record(self, launches: Sequence[LaunchEntry]) -> Record:
        active, _ = await asyncio.gather(self.active_tab(), self.refresh_titles())
        return self._record.snapshot(active, launches)

    async def list_tabs(self) -> Sequence[Tab]:
        return (await self.record(())).tabs

    async def describe_tab(self, tab: str) -> Tab:
        """A tab with its current URL and title. Its page isn't asked, and may be busy."""
        await self.refresh_titles()
        if tab not in self.tabs:
            raise DevToolsError("Target.getTargets", "the tab has closed")
        return self.tabs[tab]

    async def active_tab(self) -> str | None:
        """The visible tab that has the focus, or else a visible one. If headless, the last one in front."""
        return self._active_tab.latest(self.sessions) if self.headless else await self._active_tab.visible()

    async def front_tab(self) -> str | None:
        """`active_tab`, or the likeliest where the pages don't say. None only if there is no tab."""
        if self.headless or len(self.sessions) <= 1:
            return self._active_tab.latest(self.sessions)
        return await self._active_tab.visible(or_likeliest=True)

    async def is_answering(self) -> bool:
        """Whether the browser itself answers, whatever its pages do."""
        try:
            await self.devtools.call("Browser.getVersion", timeout_s=QUICK_TIMEOUT_S)
        except TimeoutError:
            return False
        return True

    async def open_tab(self, url: str = BLANK, *, background: bool = False, new_window: bool = False) -> str:
        """The new tab's id, once it has a session. Its page may not have loaded."""
        params: JsonObject = {"url": url, "background": background} | ({"newWindow": True} if new_window else {})
        tab: str = (await self.devtools.call("Target.createTarget", params))["targetId"]
        await self.until(lambda: tab in self.sessions or tab not in self.tabs)
        if not background:
            self._active_tab.note(tab)
        return tab

    async def activate_tab(self, tab: str) -> None:
        await self.devtools.call("Target.activateTarget", {"targetId": tab})
        self._active_tab.note(tab)

    def note_front(self, tab: str) -> None:
        """Another client has brought the tab to the front."""
        self._active_tab.note(tab)

    def note_closing(self, tab: str) -> None:
        """Another client is closing the tab, which goes on record as the controller's doing."""
        self._note(CLOSING, targetId=tab, ours=True)

    async def close_tab(self, tab: str) -> None:
        """Close it on record as the controller's doing, and wait until it has gone."""
        self._note(CLOSING, targetId=tab, ours=True)
        try:
            await self.devtools.call("Target.closeTarget", {"targetId": tab})
            with contextlib.suppress(TimeoutError):
                await self.until(lambda: tab not in self.tabs or self.dialog(tab), _CLOSING_S)
            # A navigation that commits meanwhile can make the browser drop the request.
            if tab in self.tabs and not self.dialog(tab):
                self.devtools.send("Target.closeTarget", {"targetId": tab})
            await self.until(lambda: tab not in self.tabs)
        finally:
            self._note(CLOSING, targetId=tab, ours=False)

    async def answer_dialog(self, tab: str, *, accept: bool, text: str | None = None) -> None:
        """Answer on record as the agent. Without `text` a prompt gets what it offered."""
        dialog = self.dialog(tab)
        if dialog is None or tab not in self.sessions:
            raise DevToolsError("Page.handleJavaScriptDialog", "no dialog is open")
        params = {"accept": accept, "promptText": dialog.default_text or "" if text is None else text}
        session = self.sessions[tab]
        await self.devtools.call("Page.handleJavaScriptDialog", params, session=session)
        await self.until(lambda: self.dialog(tab) is not dialog)
        if dialog.type == "beforeunload" and not accept:
            # The page passes the refusal on to the browser. A navigation that started before then would get it too.
            with contextlib.suppress(*NO_ANSWER):
                await self.devtools.call("Page.getFrameTree", session=session, timeout_s=_REFUSAL_S)

    @contextlib.asynccontextmanager
    async def hidden_page(self, url: str = BLANK) -> AsyncIterator[str]:
        """The session of a page that has no window, and is in no list."""
        created = await self.devtools.call("Target.createTarget", {"url": url, "hidden": True, "background": True})
        target = {"targetId": created["targetId"]}
        self._note(HIDDEN, **target)  # Today's Chromium gives it the type "other", but doesn't promise to.
        try:
            attached = await self.devtools.call("Target.attachToTarget", {**target, "flatten": True})
            self._note(HIDDEN, **target)
            yield attached["sessionId"]
        finally:
            self.devtools.send("Target.closeTarget", target)

    async def _take_control(self) -> None:
        call = self.devtools.call
        self.version = (await call("Browser.getVersion"))["product"].rpartition("/")[2]
        await call("Target.setDiscoverTargets", {"discover": True, "filter": PAGES})
        await self._locale.attach()
        await self.work.attach()
        # A new page waits for us, or a dialog in its first script would go unseen.
        attaching = {"autoAttach": True, "waitForDebuggerOnStart": True, "flatten": True, "filter": PAGES}
        await call("Target.setAutoAttach", attaching)
        # Under `allow`, a second download of one name would overwrite the first.
        await call("Browser.setDownloadBehavior", {"behavior": "default", "eventsEnabled": True})
        await self.until(lambda: self.sessions)
        saved = await asyncio.to_thread(take_session, self.home, self.profile) if self.profile else None
        if saved:
            await self._restore_cookies([cookie.to_wire() for cookie in saved.cookies])
        stored = await asyncio.to_thread(stored_origins, self.home, self.profile) if self.profile else []
        self.storage.expect(origins := [*stored[:KEPT_ORIGINS], *(saved.origins if saved else ())])
        for origin in origins:
            self.origins.note(origin)
        if saved and saved.active < len(saved.urls):
            await self._open_start_tabs(saved.urls, saved.active)
        else:
            await self._open_start_tabs(self.settings.start_urls, 0)

    async def _restore_cookies(self, cookies: Sequence[JsonObject]) -> None:
        try:
            await self.devtools.call("Storage.setCookies", {"cookies": cookies})
        except DevToolsError:  # One that it refuses must not cost the others.
            for cookie in cookies:
                with contextlib.suppress(DevToolsError):
                    await self.devtools.call("Storage.setCookies", {"cookies": [cookie]})

    async def _open_start_tabs(self, urls: Sequence[str], active: int) -> None:
        """The browser starts on a blank tab, so that no site runs before we listen."""
        if self._held and list(urls) != [BLANK]:
            self._held.tabs, urls, active = (urls, active), [BLANK], 0
        first, *others = urls
        front = blank = next(iter(self.sessions))
        self._active_tab.note(blank)
        loaded: set[str] = set()

        def note_load(event: Event) -> None:
            # A quick page has fired its load event before we can listen. This one is the browser's, and comes anyway.
            if event.method == "Page.frameStoppedLoading" and event.params["frameId"] == self.tab_of(event.session):
                loaded.add(event.params["frameId"])

        with self.devtools.listening(note_load):
            if first != BLANK:
                self._note(HIDDEN, targetId=blank)
                front = await self.open_tab(first)
                await self.devtools.call("Target.closeTarget", {"targetId": blank})
            for index, url in enumerate(others, 1):
                tab = await self.open_tab(url, background=index != active)
                front = tab if index == active else front
            with contextlib.suppress(TimeoutError, DevToolsError):
                await self.until(lambda: front in (blank, *loaded) or self.dialog(front), START_PAGE_S)
                if not self.headless and not self.dialog(front) and (session := self.sessions.get(front)):
                    await self.devtools.call("Page.captureScreenshot", _ROUGH, session=session, timeout_s=START_PAGE_S)
                    await self.refresh_titles()  # The browser may learn a title only after the load event.

    async def refresh_titles(self) -> None:
        """No event says that a title has changed."""
        with contextlib.suppress(*NO_ANSWER):
            answer = await self.devtools.call("Target.getTargets", {"filter": PAGES}, timeout_s=QUICK_TIMEOUT_S)
            for info in answer["targetInfos"]:
                self._note("Target.targetInfoChanged", targetInfo=info)

    async def _measure(self, guid: str, path: str) -> None:
        self._note(MEASURED, guid=guid, **await asyncio.to_thread(measure, self.home, path))

    def _on_event(self, event: Event) -> None:
        method, params = event.method, event.params
        earlier = self._record.downloads.get(params.get("guid", ""))
        if method == "Browser.downloadProgress" and (inside := self.home.relative(params.get("filePath") or "")):
            # The machine's path opens the file both outside the sandbox and in it.
            event = Event(method, {**params, "filePath": str(self.home.path / inside)}, event.session)
        self._apply(event)
        self._pages.apply(event)
        tab = self.tab_of(event.session)
        if method == "Target.attachedToTarget" and (opened := self.tab_of(params["sessionId"])):
            self._tasks.start(self._pages.note_first_page(params["sessionId"]))
            if "openerId" in params["targetInfo"]:
                self._active_tab.note(opened)
        elif method == "Browser.downloadProgress" and earlier and earlier.state != "completed":
            if path := self._record.downloads[earlier.guid].path:
                self._tasks.start(self._measure(earlier.guid, path))
        elif tab and method == "Page.javascriptDialogOpening" and self.settings.dialogs != "agent":
            accept = self.settings.dialogs == "accept" or params["type"] == "beforeunload"
            answer = {"accept": accept, "promptText": params.get("defaultPrompt", "")}
            self._note(ANSWERING, targetId=tab)
            self.devtools.send("Page.handleJavaScriptDialog", answer, session=event.session)
        elif tab and method == "Page.loadEventFired":
            self._tasks.start(self.refresh_titles())

    def _on_crash(self, tab: str, status: str, code: int) -> None:
        self._note(CRASHED, targetId=tab, reason=status, url=self._pages.shown.get(tab))
        self._on_fault(f"the browser's tab {tab} crashed ({status}, code {code})")

    def _note_change(self, change: JsonObject) -> None:
        if self._held:
            self._held.changes.append(change)
            return
        self.log.add({"at": _now(), **{name: value for name, value in change.items() if name != "type"}})
        self._on_change(change)

    def _note(self, method: str, **params: object) -> None:
        self._apply(Event(method, params))

    def _apply(self, event: Event) -> None:
        self._record.apply(event, _now())
        self._changed.set()
        self._changed.clear()


def _now() -> str:
    return datetime.now(UTC).isoformat()


def measure(home: Home, path: str) -> JsonObject:
    """The file's `size` and `sha256`, or neither if it is gone or a link leads out of the home. It blocks."""
    with contextlib.suppress(ValueError, OSError, PathError):
        if (inside := home.relative(path)) and (file := home.open(inside)):
            with file:
                digest = hashlib.file_digest(file, "sha256")  # type: ignore[call-overload]
                return {"size": file.tell(), "sha256": digest.hexdigest()}
    return {}
