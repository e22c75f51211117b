"""Setting each new page up, and following what the record leaves out: crashes, file choosers, origins and storage."""

import contextlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from deskspec.browser.devtools import DISCONNECTED, NO_ANSWER, DevTools, Event
from deskspec.browser.incognito import Incognito
from deskspec.browser.record import Recorder
from deskspec.browser.storage_copy import StorageCopy
from deskspec.contract import JsonObject
from deskspec.generated.browser import KEPT_ORIGINS, Window


@dataclass(frozen=True)
class FileChooser:
    """A page's request for files. `node` is the `backendNodeId` that `DOM.setFileInputFiles` takes."""

    node: int
    multiple: bool
    session: str | None = None
    """That of its frame, if this is in another process than the tab."""


class Origins:
    """The most recent ones that may have storage, which DevTools can't list."""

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


class Pages:
    """`headless` is the pages' size, in a browser that has no window. Give it each event after the recorder."""

    def __init__(
        self, devtools: DevTools, recorder: Recorder, headless: Window | None, on_crash: Callable[[str, str, int], None]
    ) -> None:
        self.file_choosers: dict[str, FileChooser] = {}
        self.crashed: set[str] = set()
        self.shown: dict[str, str] = {}
        """Each tab's page by its URL. The tab's own may be one that was only typed, such as chrome://kill."""
        self.origins = Origins()
        self.storage = StorageCopy(devtools)
        self.incognito = Incognito(devtools, recorder.sessions)
        self._devtools, self._recorder, self._headless, self._tell_crash = devtools, recorder, headless, on_crash

    def apply(self, event: Event) -> None:
        method, params = event.method, event.params
        self.incognito.apply(event)
        if not self.incognito.has(event.session):
            self.storage.apply(event)
        if method == "Target.attachedToTarget" and event.session is None:
            self._greet(params["sessionId"])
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
        elif (tab := self._recorder.tab_of(event.session)) is None:
            return
        elif method == "Inspector.targetReloadedAfterCrash":
            self.crashed.discard(tab)
        elif method == "Page.fileChooserOpened" and "backendNodeId" in params:
            self.file_choosers[tab] = FileChooser(params["backendNodeId"], params["mode"] == "selectMultiple")
        elif method == "Page.navigatedWithinDocument" and params["frameId"] == tab:
            self.shown[tab] = params["url"]
        elif method == "Page.frameNavigated":
            self._note_origins(params, self._recorder.sessions[tab])
            if "parentId" not in params["frame"]:
                self.file_choosers.pop(tab, None)

    async def note_first_page(self, session: str) -> None:
        """A tab that opens with a URL is there before its page's events are enabled."""
        with contextlib.suppress(*NO_ANSWER):
            self._note_origins((await self._devtools.call("Page.getFrameTree", session=session))["frameTree"], session)

    def _note_origins(self, tree: JsonObject, session: str) -> None:
        frame = tree["frame"]
        if frame["id"] in self._recorder.tabs:
            self.shown[frame["id"]] = frame.get("unreachableUrl") or frame["url"] + frame.get("urlFragment", "")
        if self.incognito.has(session):
            self.incognito.storage.follow(frame["securityOrigin"], session)
        else:
            self.storage.follow(frame["securityOrigin"], session)
            self.origins.note(frame["securityOrigin"])
        for inner in tree.get("childFrames", ()):
            self._note_origins(inner, session)

    def _greet(self, session: str) -> None:
        send = self._devtools.send
        if self._recorder.tab_of(session):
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
        if tab in self._recorder.tabs and tab not in self.crashed:
            self.crashed.add(tab)
            self.file_choosers.pop(tab, None)
            self._tell_crash(tab, status, code)
