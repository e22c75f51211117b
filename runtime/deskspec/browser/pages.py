"""Setting each new page up, and tracking what the record leaves out: crashes, file choosers, origins and storage."""

import contextlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from deskspec.browser.devtools import DISCONNECTED, NO_ANSWER, DevTools, Event
from deskspec.browser.record import RecordBuilder
from deskspec.browser.storage_copy import Incognito, StorageCopy
from deskspec.contract import JsonObject
from deskspec.generated.browser import KEPT_ORIGINS, Window

_BUILT_IN_LOCALE = "en-US"
_ATTACH = {"autoAttach": True, "waitForDebuggerOnStart": True, "flatten": True}
_FROM_BROWSER = {**_ATTACH, "filter": [{"type": "page"}, {"type": "shared_worker"}, {"type": "service_worker"}]}
_FROM_PAGE = {**_ATTACH, "filter": [{"type": "iframe"}]}  # A page's own workers share its process.


@dataclass(frozen=True)
class FileChooser:
    """A page's request for files. `node` is the `backendNodeId` that `DOM.setFileInputFiles` takes."""

    node: int
    multiple: bool
    session: str | None = None
    """That of its frame, if this is in another process than the tab."""


class Origins:
    """The most recent origins that may have storage, which DevTools can't list."""

    def __init__(self) -> None:
        self._seen: dict[str, None] = {}  # The most recent is last.

    def __iter__(self) -> Iterator[str]:
        return iter(self._seen)

    def note(self, origin: str) -> None:
        if origin.startswith(("http://", "https://")):
            self._seen.pop(origin, None)
            self._seen[origin] = None
            if len(self._seen) > KEPT_ORIGINS:
                del self._seen[next(iter(self._seen))]


class PageTracker:
    """Sets up new pages and tracks their state. Give it each event after the `RecordBuilder`.

    `headless` is the pages' size, in a browser that has no window.
    """

    def __init__(
        self,
        devtools: DevTools,
        record: RecordBuilder,
        headless: Window | None,
        on_crash: Callable[[str, str, int], None],
    ) -> None:
        self.file_choosers: dict[str, FileChooser] = {}
        self.crashed: set[str] = set()
        self.shown: dict[str, str] = {}
        """Each tab's page by its URL. The tab's own may be one that was only typed, such as chrome://kill."""
        self.origins = Origins()
        self.storage = StorageCopy(devtools)
        self.incognito = Incognito(devtools, record.sessions)
        self._devtools, self._record, self._headless, self._report_crash = devtools, record, headless, on_crash

    def apply(self, event: Event) -> None:
        method, params = event.method, event.params
        self.incognito.apply(event)
        if not self.incognito.has(event.session):
            self.storage.apply(event)
        if method == "Target.attachedToTarget" and event.session is None:
            self._set_up(params["sessionId"])
        elif method == "Target.targetCrashed":
            self._on_crash(params["targetId"], params["status"], params["errorCode"])
        elif method == "Target.targetDestroyed":
            self.crashed.discard(params["targetId"])
            self.shown.pop(params["targetId"], None)
            self.file_choosers.pop(params["targetId"], None)
        elif method == DISCONNECTED:
            self.crashed.clear()
            self.shown.clear()
            self.file_choosers.clear()
        elif (tab := self._record.tab_of(event.session)) is None:
            return
        elif method == "Inspector.targetReloadedAfterCrash":
            self.crashed.discard(tab)
        elif method == "Page.fileChooserOpened" and "backendNodeId" in params:
            self.file_choosers[tab] = FileChooser(params["backendNodeId"], params["mode"] == "selectMultiple")
        elif method == "Page.navigatedWithinDocument" and params["frameId"] == tab:
            self.shown[tab] = params["url"]
        elif method == "Page.frameNavigated":
            self._note_origins(params, self._record.sessions[tab])
            if "parentId" not in params["frame"]:
                self.file_choosers.pop(tab, None)

    async def note_first_page(self, session: str) -> None:
        """A tab that opens with a URL is there before its page's events are enabled."""
        with contextlib.suppress(*NO_ANSWER):
            self._note_origins((await self._devtools.call("Page.getFrameTree", session=session))["frameTree"], session)

    def _note_origins(self, tree: JsonObject, session: str) -> None:
        frame = tree["frame"]
        if frame["id"] in self._record.tabs:
            self.shown[frame["id"]] = frame.get("unreachableUrl") or frame["url"] + frame.get("urlFragment", "")
        if self.incognito.has(session):
            self.incognito.storage.follow(frame["securityOrigin"], session)
        else:
            self.storage.follow(frame["securityOrigin"], session)
            self.origins.note(frame["securityOrigin"])
        for inner in tree.get("childFrames", ()):
            self._note_origins(inner, session)

    def _set_up(self, session: str) -> None:
        send = self._devtools.send
        if self._record.tab_of(session):
            send("Page.enable", session=session)
            send("DOMStorage.enable", session=session)
            if self._headless:
                send("Page.setInterceptFileChooserDialog", {"enabled": True}, session=session)
                # Even a headless window gives some of its size to a toolbar.
                width, height = self._headless.width, self._headless.height
                size = {"width": width, "height": height, "screenWidth": width, "screenHeight": height}
                metrics = {**size, "deviceScaleFactor": 1, "mobile": False}
                send("Emulation.setDeviceMetricsOverride", metrics, session=session)
        send("Runtime.runIfWaitingForDebugger", session=session)

    def _on_crash(self, tab: str, status: str, code: int) -> None:
        if tab in self._record.tabs and tab not in self.crashed:
            self.crashed.add(tab)
            self.file_choosers.pop(tab, None)
            self._report_crash(tab, status, code)


class PageLocale:
    """Gives the locale to each page, frame and worker before its first script runs.

    `Intl` otherwise follows the browser's menus, whose translations may not be installed and know few regions.
    """

    def __init__(self, devtools: DevTools, locale: str) -> None:
        self._devtools, self._locale = devtools, locale
        self._sessions: set[str] = set()

    async def attach(self) -> None:
        """Once for each launch, before any site loads."""
        self._sessions.clear()
        if self._locale != _BUILT_IN_LOCALE:
            session = (await self._devtools.call("Target.attachToBrowserTarget"))["sessionId"]
            self._devtools.divert(session, self._on_event)
            await self._devtools.call("Target.setAutoAttach", _FROM_BROWSER, session=session)

    def _on_event(self, event: Event) -> None:
        if event.method == "Target.attachedToTarget":
            self._sessions.add(session := event.params["sessionId"])
            self._devtools.divert(session, self._on_event)
            self._override(session)
            self._devtools.send("Target.setAutoAttach", _FROM_PAGE, session=session)
            self._devtools.send("Runtime.runIfWaitingForDebugger", session=session)
        elif event.method == "Target.detachedFromTarget":
            self._sessions.discard(event.params["sessionId"])
            self._devtools.divert(event.params["sessionId"], None)
            # One session holds the override for a whole process, and takes it along when it ends.
            for session in self._sessions:
                self._override(session)

    def _override(self, session: str) -> None:
        self._devtools.send("Emulation.setLocaleOverride", {"locale": self._locale}, session=session)
