"""The elements of what the browser shows over a page: dialogs, and the open list of a `select` or of suggestions."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING

from deskspec.browser.control import Browser
from deskspec.computer.element_source import Node, Rect, Surface, Tree
from deskspec.contract import JsonObject
from deskspec.elements.documents import GROUP, Document
from deskspec.generated.browser import Dialog
from deskspec.generated.core import DeliveryFailedError, UnsupportedError

if TYPE_CHECKING:
    from deskspec.headless.viewport import Viewport

_KEYS = "a dialog's buttons aren't listed: Enter accepts it, and Escape cancels it"
_UNREAD = "an open list couldn't be read"


class Overlays:
    """On a desktop a list is a window of its own. A headless browser's `viewport` has it in its picture."""

    def __init__(self, browser: Browser, viewport: "Viewport | None") -> None:
        self._browser, self._viewport = browser, viewport
        self._list_document: int | None = None

    def dialogs_in(self, windows: Sequence[Surface]) -> list[Tree]:
        """The open dialogs, each in the window that has its tab's title. Only windows without a page can show one."""
        trees, free = [], list(windows)
        for tab in self._browser.tabs.values():
            if (dialog := self._browser.dialog(tab.id)) and free:
                free.remove(window := next((each for each in free if each.title.startswith(tab.title)), free[0]))
                trees.append(Tree(window.id, [self._dialog_node(dialog, window.box)], _KEYS))
        return trees

    def drawn_dialog(self, tab: str, screen: Surface) -> Tree | None:
        """It dims the whole page, and takes only keys."""
        from deskspec.headless.dialogs import OpenDialog
        from deskspec.headless.page import Page

        shown = self._viewport.dialog(Page(self._browser, tab)) if self._viewport else None
        if shown is None:
            return None
        if isinstance(shown, OpenDialog):
            node = replace(self._dialog_node(shown.dialog, screen.box), value=shown.field or "")
        else:
            node = Node(key=shown, role="dialog", name=shown.message, states=["modal"], box=screen.box)
        return Tree(screen.id, [node], f"a dialog blocks the page. {shown.keys}")

    def _dialog_node(self, dialog: Dialog, box: Rect) -> Node:
        name = dialog.message or "Leave this page?" * (dialog.type == "beforeunload")
        return Node(key=dialog.model_dump_json(), role="alertdialog", name=name, states=["modal"], box=box)

    async def with_open_list(
        self, tab: str, page: Tree, rows: Sequence[JsonObject], popups: Sequence[Surface]
    ) -> list[Tree]:
        """The page's tree, and the options of the list that is open over it, if one is."""
        if select := next((row for row in rows if "options" in row), None):
            if any(row["role"] == "option" and row["key"] == option[0] for option in select["options"] for row in rows):
                return [page]  # A styled one has its list in the page.
            return await self._with_options(tab, page, select, popups) or [replace(page, missing=_UNREAD)]
        self._list_document = None
        return [self._with_suggestions(self._viewport, tab, page) if self._viewport else page]

    async def _with_options(
        self, tab: str, page: Tree, select: JsonObject, popups: Sequence[Surface]
    ) -> list[Tree] | None:
        from deskspec.headless.frames import Element
        from deskspec.headless.page import Page, PageInterrupted
        from deskspec.headless.popup import Popup

        document: Document = select["document"]
        with suppress(PageInterrupted, DeliveryFailedError, UnsupportedError, KeyError):
            document.release()  # What the last reading of this list held.
            handle = (await document.run("element", [{"value": select["key"]}], objectGroup=GROUP))["objectId"]
            owner = Element(Page(self._browser, tab), document.session, handle, GROUP)
            if (popup := await Popup.find(owner, self._list_document)) is None:
                return None
            self._list_document = popup.document
            inner, boxes = await popup.options()
            options, whole = inner.find("option"), await popup.box(inner)
            if self._viewport and (found := await popup.place()):
                place = _rect(found)
            elif popups:
                place = popups[0].box
            else:
                return None
            if whole is None or len(options) != len(select["options"]):
                return None
            scale = place.width / whole.right
            nodes = [
                Node(key=(select["token"], key), role="option", name=name, states=states, box=box)
                for option, (key, name, states) in zip(options, select["options"], strict=True)
                if option in boxes and (box := _rect(boxes[option], scale, place).overlap(place))
            ]
            return [_under(page, place, nodes)] if self._viewport else [page, Tree(popups[0].id, nodes)]
        return None

    def _with_suggestions(self, viewport: "Viewport", tab: str, page: Tree) -> Tree:
        from deskspec.headless.lists import ROW_HEIGHT
        from deskspec.headless.page import Page

        if (shown := viewport.lists.suggestions(Page(self._browser, tab))) is None:
            return page
        nodes = [
            Node(
                key=(tab, shown.left, text),
                role="option",
                name=text,
                states=["selected"] if shown.first + row == shown.marked else [],
                box=Rect(shown.left, shown.top + row * ROW_HEIGHT, shown.width, ROW_HEIGHT),
            )
            for row, text in enumerate(shown.rows)
        ]
        return _under(page, Rect(shown.left, shown.top, shown.width, len(nodes) * ROW_HEIGHT), nodes)


def _rect(edges: Sequence[float], scale: float = 1, within: Rect | None = None) -> Rect:
    left, top, right, bottom = (round(edge * scale) for edge in edges)
    x, y = (within.x, within.y) if within else (0, 0)
    return Rect(x + left, y + top, right - left, bottom - top)


def _under(page: Tree, cover: Rect, options: Sequence[Node]) -> Tree:
    """The options, and then what their list leaves uncovered."""
    return replace(
        page, nodes=[*options, *(node for node in page.nodes if not (node.point and cover.holds(node.point)))]
    )
