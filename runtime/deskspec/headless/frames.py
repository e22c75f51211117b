"""Reaching into a tab's iframes, and finding the focused control in any of them.

A frame of another site is in a process of its own, which the tab's session doesn't reach. Our scripts run in an
isolated world, which the page can neither see nor alter.
"""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace
from itertools import count
from typing import Any

from deskspec.browser.control import Browser
from deskspec.browser.devtools import DISCONNECTED, DevToolsError, Event
from deskspec.browser.pages import FileChooser
from deskspec.contract import JsonObject
from deskspec.headless.page import Page

_ATTACH = {"autoAttach": True, "waitForDebuggerOnStart": True, "flatten": True, "filter": [{"type": "iframe"}]}
_groups = count()
_MAX_DEPTH = 32
# A script may open the picker of a control that doesn't have the focus.
# A link, a button or a text area can hold no frame or shadow root, so the search ends there.
_INNER = """function () {
  const inner = this.querySelector(":is(select, input):open") ?? this.activeElement;
  return inner == this.body || inner?.matches("a, button, textarea") ? null : inner;
}"""


@dataclass(frozen=True)
class _Remote:
    """An iframe with its own DevTools session. `parent` is the session of the frame around it."""

    frame: str
    tab: str
    parent: str


class FrameSessions:
    """Keeps a session for each other site's frame, and notes its file choosers. Give `on_event` every event."""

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


@dataclass(frozen=True)
class Element:
    """A node of a page. `frames` are the elements that hold the other processes' frames on the way to it."""

    page: Page
    session: str
    handle: str
    group: str
    frames: tuple["Element", ...] = ()

    async def call(self, method: str, **params: object) -> JsonObject:
        """A call to its process."""
        return await self.page.call(method, params, session=self.session)

    async def run(self, function: str, *arguments: object) -> Any:
        """The value of a function, with the element as `this`."""
        given = [{"value": argument} for argument in arguments]
        return (await self._run(function, arguments=given, returnByValue=True)).get("value")

    async def derive(self, function: str) -> "Element | None":
        """The object that a function gives."""
        handle = (await self._run(function, objectGroup=self.group)).get("objectId")
        return replace(self, handle=handle) if handle else None

    async def describe(self) -> JsonObject:
        return dict((await self.call("DOM.describeNode", objectId=self.handle, depth=0))["node"])

    async def box(self) -> tuple[float, float, float, float]:
        """Its left, top, right and bottom on the screen."""
        left, top, _, _, right, bottom, _, _ = await self._quad("border")
        for frame in self.frames:
            x, y, *_ = await frame._quad("content")
            left, top, right, bottom = left + x, top + y, right + x, bottom + y
        return left, top, right, bottom

    async def _quad(self, edge: str) -> list[float]:
        return list((await self.call("DOM.getBoxModel", objectId=self.handle))["model"][edge])

    async def _run(self, function: str, **options: object) -> JsonObject:
        answer = await self.call(
            "Runtime.callFunctionOn", objectId=self.handle, functionDeclaration=function, silent=True, **options
        )
        if "exceptionDetails" in answer:
            raise DevToolsError("Runtime.callFunctionOn", "the page has changed")
        return dict(answer["result"])


@asynccontextmanager
async def focused_control(page: Page, frames: FrameSessions) -> AsyncIterator[Element | None]:
    """The `select` or `input` that is open or has the focus. It lasts for the block."""
    group, sessions = f"focus-{next(_groups)}", set[str]()

    async def inner_of(session: str, frame: str, around: tuple[Element, ...]) -> tuple[Element | None, int]:
        made = await page.call("Page.createIsolatedWorld", {"frameId": frame, "worldName": "focus"}, session=session)
        world = made["executionContextId"]
        asking = {"expression": f"({_INNER}).call(document)", "contextId": world, "objectGroup": group, "silent": True}
        sessions.add(session)
        answer = await page.call("Runtime.evaluate", asking, session=session)
        if "exceptionDetails" in answer:
            raise DevToolsError("Runtime.evaluate", "the page has changed")
        handle = answer["result"].get("objectId")
        return Element(page, session, handle, group, around) if handle else None, world

    async def descend() -> Element | None:
        inner, world = await inner_of(page.browser.sessions.get(page.tab, ""), page.tab, ())
        for _ in range(_MAX_DEPTH):
            if inner is None:
                break
            node = await inner.describe()
            if node["localName"] in ("select", "input"):
                return inner
            if frame := node.get("frameId"):
                remote = frames.session_of(frame)
                inner, world = await inner_of(remote or inner.session, frame, (*inner.frames, *[inner] * bool(remote)))
            elif (shadows := node.get("shadowRoots")) and shadows[0]["shadowRootType"] != "user-agent":
                shadow = {"backendNodeId": shadows[0]["backendNodeId"], "executionContextId": world}
                resolved = await inner.call("DOM.resolveNode", objectGroup=group, **shadow)
                inner = await replace(inner, handle=resolved["object"]["objectId"]).derive(_INNER)
            else:
                break
        return None

    try:
        yield await descend()
    finally:
        for session in sessions:
            page.browser.devtools.send("Runtime.releaseObjectGroup", {"objectGroup": group}, session=session)
