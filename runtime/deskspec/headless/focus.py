"""The control that a page's list or picker belongs to, in whichever frame it is.

Its scripts run in a world of their own, which the page can neither see nor alter.
"""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace
from itertools import count
from typing import Any

from deskspec.browser.devtools import DevToolsError
from deskspec.contract import JsonObject
from deskspec.headless.frames import Frames
from deskspec.headless.page import Page

_groups = count()
_MAX_DEPTH = 32
# A script may open the picker of a control that doesn't have the focus.
_INNER = """function () {
  const inner = this.querySelector(":is(select, input):open") ?? this.activeElement;
  return inner == this.body ? null : inner;
}"""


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
async def focused_control(page: Page, frames: Frames) -> AsyncIterator[Element | None]:
    """The `select` or `input` that is open or has the focus. It lasts for the block."""
    group, sessions = f"focus-{next(_groups)}", set[str]()

    async def document(session: str, frame: str, around: tuple[Element, ...]) -> tuple[Element, int]:
        sessions.add(session)
        made = await page.call("Page.createIsolatedWorld", {"frameId": frame, "worldName": "focus"}, session=session)
        asking = {"expression": "document", "contextId": made["executionContextId"], "objectGroup": group}
        handle = (await page.call("Runtime.evaluate", asking, session=session))["result"]["objectId"]
        return Element(page, session, handle, group, around), made["executionContextId"]

    async def descend() -> Element | None:
        root, world = await document(page.browser.sessions.get(page.tab, ""), page.tab, ())
        for _ in range(_MAX_DEPTH):
            if (inner := await root.derive(_INNER)) is None:
                break
            node = await inner.describe()
            if node["localName"] in ("select", "input"):
                return inner
            if frame := node.get("frameId"):
                remote = frames.session_of(frame)
                root, world = await document(remote or inner.session, frame, (*inner.frames, *[inner] * bool(remote)))
            elif (shadows := node.get("shadowRoots")) and shadows[0]["shadowRootType"] != "user-agent":
                shadow = {"backendNodeId": shadows[0]["backendNodeId"], "executionContextId": world}
                resolved = await inner.call("DOM.resolveNode", objectGroup=group, **shadow)
                root = replace(inner, handle=resolved["object"]["objectId"])
            else:
                break
        return None

    try:
        yield await descend()
    finally:
        for session in sessions:
            page.browser.devtools.send("Runtime.releaseObjectGroup", {"objectGroup": group}, session=session)
