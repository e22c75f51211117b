"""Reading the browser's own list or picker.

It is a window of its own, which screenshots show and DevTools' mouse can't reach. It does take keys, and DevTools can
read its document, give the focus to its parts and scroll them.
"""

import asyncio
import base64
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from deskspec.browser.devtools import DevToolsError
from deskspec.computer import Point
from deskspec.contract import JsonObject
from deskspec.generated.core import UnsupportedError
from deskspec.headless.frames import Element
from deskspec.headless.input import key_event
from deskspec.imaging import Pixels

KEYS = "use the arrow keys or type, then press Enter; Escape closes it"

_ELEMENT, _DOCUMENT = 1, 9
_BATCH, _MAX_NEWER_NODES = 64, 8192
_MAX_READS, _STILL_S = 10, 0.1
# Too faint to see, and of a colour that a page is unlikely to be filled with.
_TINT = {"r": 251, "g": 3, "b": 131, "a": 0.03}
_MUTE = """function () {
  const ending = new AbortController(), options = {capture: true, signal: ending.signal};
  for (const root of [this.ownerDocument.defaultView, this.getRootNode()])
    for (const type of ["input", "change"]) root.addEventListener(type, e => e.stopImmediatePropagation(), options);
  return ending;
}"""


class Rect(NamedTuple):
    """A rectangle in the popup's own pixels."""

    left: float
    top: float
    right: float
    bottom: float

    def holds(self, point: Point) -> bool:
        return self.left <= point.x < self.right and self.top <= point.y < self.bottom


@dataclass(frozen=True, eq=False)
class Node:
    """An element of the popup's document, as it was when that was read."""

    id: int
    tag: str
    attributes: dict[str, str]
    children: Sequence["Node"]

    @classmethod
    def of(cls, node: JsonObject) -> "Node":
        flat = node.get("attributes", [])
        children = [cls.of(child) for child in node.get("children", ()) if child["nodeType"] == _ELEMENT]
        return cls(node["backendNodeId"], node["localName"], dict(zip(flat[::2], flat[1::2], strict=True)), children)

    @property
    def names(self) -> set[str]:
        """Its tag and its classes."""
        return {self.tag, *self.attributes.get("class", "").split()}

    @property
    def is_disabled(self) -> bool:
        return "disabled" in (*self.attributes, *self.names) or self.attributes.get("aria-disabled") == "true"

    def find(self, *names: str) -> list["Node"]:
        """Those below it that have one of these tags or classes."""
        return [node for node in self.descendants() if not node.names.isdisjoint(names)]

    def descendants(self) -> Iterator["Node"]:
        for child in self.children:
            yield child
            yield from child.descendants()


@dataclass(frozen=True)
class Popup:
    """An open list or picker. `owner` is its control in the page, and `document` the id of its own."""

    owner: Element
    document: int
    root: Node

    @classmethod
    async def find(cls, owner: Element, likely: int | None) -> "Popup | None":
        """Nothing links to its document. But nodes are numbered in order, and it is among the newest."""
        if likely and (popup := await cls._at(owner, likely)):
            return popup
        fresh = await owner.derive("function () { return new Text() }")
        newest = (await fresh.describe())["backendNodeId"] if fresh else 0
        for start in range(newest, max(0, newest - _MAX_NEWER_NODES), -_BATCH):
            numbers = range(start, max(0, start - _BATCH), -1)
            for node in await asyncio.gather(*(_described(owner, number, 0) for number in numbers)):
                if _is_bare_document(node) and (popup := await cls._at(owner, node["backendNodeId"])):
                    return popup
        return None

    @classmethod
    async def _at(cls, owner: Element, document: int) -> "Popup | None":
        if not _is_bare_document(node := await _described(owner, document, -1)):
            return None
        popup = cls(owner, document, Node.of(node))
        main = [node for node in popup.root.find("div") if node.attributes.get("id") == "main"]
        return popup if main and main[0].children and await popup.box(main[0]) else None

    async def options(self) -> tuple[Node, dict[Node, Rect]]:
        """A list and its shown options. It makes them anew whenever its control is restyled, also as they are read."""
        for _ in range(_MAX_READS):
            if (now := await self._at(self.owner, self.document)) is None:
                break
            select = now.root.find("select")[0]
            rows = await self.boxes(select.find("option"))
            if rows and await self.box(next(iter(rows))):
                return select, rows
        raise UnsupportedError("the list has closed, is empty or keeps changing", hint=KEYS, applied="no")

    async def box(self, node: Node) -> Rect | None:
        """None if it isn't shown."""
        with suppress(DevToolsError):
            for quad in (await self.owner.call("DOM.getContentQuads", backendNodeId=node.id))["quads"]:
                return Rect(quad[0], quad[1], quad[4], quad[5])
        return None

    async def boxes(self, nodes: Sequence[Node]) -> dict[Node, Rect]:
        """Of those that are shown."""
        return {node: box for node, box in zip(nodes, await asyncio.gather(*map(self.box, nodes)), strict=True) if box}

    async def node_at(self, point: Point, nodes: Sequence[Node]) -> Node | None:
        """The last of these that holds the point, which is the one on top."""
        return next((node for node, box in reversed((await self.boxes(nodes)).items()) if box.holds(point)), None)

    async def active_in(self, node: Node) -> str:
        """The id of the cell that is now selected in a grid or a column."""
        now = await self.owner.call("DOM.describeNode", backendNodeId=node.id, depth=0)
        return Node.of(now["node"]).attributes.get("aria-activedescendant", "")

    async def until_still(self) -> None:
        """A calendar glides to another month, and the page's settling knows nothing of that."""
        earlier = None
        for _ in range(_MAX_READS * bool(self.root.find("scroll-view"))):
            if not (now := await _described(self.owner, self.document, -1)) or now == earlier:
                return
            earlier = now
            await asyncio.sleep(_STILL_S)

    async def focus(self, node: Node) -> None:
        await self.owner.call("DOM.focus", backendNodeId=node.id)

    async def press(self, *keys: str) -> None:
        """Without their releases, which would go to the page if the popup has closed by then."""
        events = [key_event(key, [key], pressed=True) for key in keys]
        for start in range(0, len(events), _BATCH):
            batch = events[start : start + _BATCH]
            await asyncio.gather(*(self.owner.page.call("Input.dispatchKeyEvent", event) for event in batch))

    @asynccontextmanager
    async def muted(self) -> AsyncIterator[None]:
        """Keep from the page the values that keys pass on their way, as a click has none."""
        ending = await self.owner.derive(_MUTE)
        assert ending is not None
        try:
            yield
        finally:
            end = {"objectId": ending.handle, "functionDeclaration": "function () { this.abort() }"}
            # Sent even on a cancellation, or the page would stay deaf.
            ended = self.owner.page.browser.devtools.request("Runtime.callFunctionOn", end, session=ending.session)
        await asyncio.wait([ended], timeout=1)

    async def place(self) -> Rect | None:
        """Where screenshots show it, which nothing reports: it is what stays the same when the page is tinted."""
        main = next(node for node in self.root.find("div") if node.attributes.get("id") == "main")
        boxes = (await self.boxes([main, *main.children])).values()
        if not boxes:
            return None
        width, height = round(max(box.right for box in boxes)), round(max(box.bottom for box in boxes))
        page = self.owner.page
        plain = await page.call("Page.captureScreenshot", {"optimizeForSpeed": True})
        window = page.browser.settings.window
        everything = {"x": 0, "y": 0, "width": window.width, "height": window.height, "color": _TINT}
        try:
            await page.call("DOM.enable")
            await page.call("Overlay.enable")
            await page.call("Overlay.highlightRect", everything)
            tinted = await page.call("Page.captureScreenshot", {"optimizeForSpeed": True})
        finally:
            for method in ("Overlay.hideHighlight", "Overlay.disable", "DOM.disable"):
                page.browser.devtools.send(method, session=page.browser.sessions.get(page.tab))
        return await asyncio.to_thread(_unchanged, plain["data"], tinted["data"], width, height)


def _unchanged(before: str, after: str, width: int, height: int) -> Rect | None:
    """The rectangle of this size in which two pictures agree best, if they mostly do. It may reach over their edge."""
    one, other = (Pixels.decode(base64.b64decode(data)).rgb() for data in (before, after))
    if one.shape != other.shape or not width or not height or np.array_equal(one, other):
        return None
    votes = np.where((one == other).all(axis=2), 1, -1)
    sums = np.pad(votes, ((1, height), (1, width))).cumsum(axis=0).cumsum(axis=1)
    scores = sums[height:, width:] - sums[:-height, width:] - sums[height:, :-width] + sums[:-height, :-width]
    top, left = divmod(int(scores.argmax()), scores.shape[1])
    shown = min(width, one.shape[1] - left) * min(height, one.shape[0] - top)
    return Rect(left, top, left + width, top + height) if scores.max() > shown / 2 else None


def _is_bare_document(node: JsonObject) -> bool:
    """A page's documents all have a URL."""
    return node.get("nodeType") == _DOCUMENT and not node.get("documentURL")


async def _described(owner: Element, number: int, depth: int) -> JsonObject:
    with suppress(DevToolsError):
        return dict((await owner.call("DOM.describeNode", backendNodeId=number, depth=depth))["node"])
    return {}
