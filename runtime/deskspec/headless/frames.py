"""Frames of other sites. Each is in a process of its own, which the tab's session doesn't reach."""

from dataclasses import dataclass

from deskspec.browser.control import Browser
from deskspec.browser.devtools import DISCONNECTED, Event
from deskspec.browser.pages import FileChooser

_ATTACH = {"autoAttach": True, "waitForDebuggerOnStart": True, "flatten": True, "filter": [{"type": "iframe"}]}


@dataclass(frozen=True)
class _Remote:
    """A frame that has a session. `parent` is the session of the frame around it."""

    frame: str
    tab: str
    parent: str


class Frames:
    """Keeps a session for each such frame, and notes its file choosers. Give `on_event` the browser's events."""

    def __init__(self, browser: Browser) -> None:
        self._browser = browser
        self._remotes: dict[str, _Remote] = {}
        self._places: dict[str, str] = {}  # The session in which each inner frame was attached.

    def session_of(self, frame: str) -> str | None:
        """None for a frame in its parent's process."""
        return next((session for session, remote in self._remotes.items() if remote.frame == frame), None)

    def tab_of(self, frame: str) -> str | None:
        """The tab that shows a frame of any kind."""
        if frame in self._browser.sessions:
            return frame
        return self._tab_at(self.session_of(frame) or self._places.get(frame))

    def session_for(self, frame: str) -> str | None:
        """The session that reaches a frame of any kind."""
        return self._browser.sessions.get(frame) or self.session_of(frame) or self._places.get(frame)

    def on_event(self, event: Event) -> None:
        method, params, session = event.method, event.params, event.session
        tab = self._tab_at(session)
        if method == DISCONNECTED:
            self._remotes, self._places = {}, {}
        elif method == "Target.detachedFromTarget":
            self._forget(params["sessionId"])
        elif method == "Target.attachedToTarget" and self._browser.tab_of(params["sessionId"]):
            self._browser.devtools.send("Target.setAutoAttach", _ATTACH, session=params["sessionId"])
        elif not (tab and session):
            return
        elif method == "Target.attachedToTarget":
            self._set_up(params["sessionId"], _Remote(params["targetInfo"]["targetId"], tab, session))
        elif method == "Page.frameAttached":
            self._places[params["frameId"]] = session
        elif method == "Page.frameDetached" and params.get("reason") != "swap":
            self._places.pop(params["frameId"], None)
        elif method == "Page.fileChooserOpened" and session in self._remotes and "backendNodeId" in params:
            multiple = params["mode"] == "selectMultiple"
            self._browser.file_choosers[tab] = FileChooser(params["backendNodeId"], multiple, session)

    def _tab_at(self, session: str | None) -> str | None:
        remote = self._remotes.get(session or "")
        return remote.tab if remote else self._browser.tab_of(session)

    def _set_up(self, session: str, remote: _Remote) -> None:
        devtools = self._browser.devtools
        self._remotes[session] = remote
        devtools.divert(session, self.on_event)
        devtools.send("Page.enable", session=session)
        devtools.send("Page.setInterceptFileChooserDialog", {"enabled": True}, session=session)
        devtools.send("Target.setAutoAttach", _ATTACH, session=session)
        devtools.send("Runtime.runIfWaitingForDebugger", session=session)

    def _forget(self, session: str) -> None:
        self._places = {frame: place for frame, place in self._places.items() if place != session}
        if remote := self._remotes.pop(session, None):
            self._browser.devtools.divert(session, None)
            if (chooser := self._browser.file_choosers.get(remote.tab)) and chooser.session == session:
                del self._browser.file_choosers[remote.tab]
        for inner in [inner for inner, remote in self._remotes.items() if remote.parent == session]:
            self._forget(inner)
