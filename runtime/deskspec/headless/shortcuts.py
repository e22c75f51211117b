"""The browser's own shortcuts. CDP's keys reach only the page, so each is carried out here or refused."""

from collections.abc import Awaitable, Callable, Collection
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

from deskspec.browser.devtools import DevToolsError
from deskspec.contract.model import JsonObject
from deskspec.generated import browser_tools
from deskspec.generated.core import UnsupportedError
from deskspec.headless.input import unshifted
from deskspec.headless.page import Page, PageInterrupted
from deskspec.headless.tools import Toolbar

# A page that is being replaced answers nothing until the next one arrives, and input must not wait for that.
_PROBE_TIMEOUT_S = 0.5

_FOCUSED = """
let focused = document.activeElement;
for (let inner; inner = (focused?.shadowRoot ?? focused?.contentDocument)?.activeElement; ) focused = inner;
"""
_WATCH_KEYS = f"""(() => {{{_FOCUSED}
const view = focused?.ownerDocument.defaultView ?? window;
let last;
const note = event => last = event;
view.addEventListener("keydown", note, true);
return () => {{
  view.removeEventListener("keydown", note, true);
  const underlines = last?.code == "KeyU" && focused?.isContentEditable;
  return !!(underlines || last?.defaultPrevented);
}};
}})()"""


@dataclass(frozen=True)
class Shortcut:
    """What one of the browser's shortcuts does."""

    act: Callable[[Toolbar], Awaitable[str]]
    is_reserved: bool = False
    """Whether the page never sees it. Otherwise the page may take it for itself."""


def _missing(what: str, hint: str, *, is_reserved: bool = False) -> Shortcut:
    async def refuse(_: Toolbar) -> str:
        raise UnsupportedError(f"this browser has no {what}", hint=hint, applied="no" if is_reserved else "unknown")

    return Shortcut(refuse, is_reserved)


_NAVIGATE = f"go to a URL with {browser_tools.BROWSER_NAVIGATE.name}"
_PAGE_ONLY = "only the page itself can be used"
_ROWS = {
    "Control+t Control+n": Shortcut(Toolbar.open_tab, is_reserved=True),
    "Control+w Control+F4": Shortcut(Toolbar.close_tab, is_reserved=True),
    "Control+Tab Control+PageDown": Shortcut(partial(Toolbar.step_tab, by=1), is_reserved=True),
    "Control+Shift+Tab Control+PageUp": Shortcut(partial(Toolbar.step_tab, by=-1), is_reserved=True),
    **{f"Control+{place}": Shortcut(partial(Toolbar.pick_tab, index=place - 1)) for place in range(1, 9)},
    "Control+9": Shortcut(partial(Toolbar.pick_tab, index=-1)),
    "F5 Control+r Control+F5 Shift+F5 Control+Shift+r BrowserRefresh": Shortcut(partial(Toolbar.go, way="reload")),
    "Alt+ArrowLeft BrowserBack": Shortcut(partial(Toolbar.go, way="back")),
    "Alt+ArrowRight BrowserForward": Shortcut(partial(Toolbar.go, way="forward")),
    "Control+Shift+t": _missing("way to reopen a tab", f"use {browser_tools.BROWSER_OPEN_TAB.name}", is_reserved=True),
    "Control+Shift+n Control+Shift+w Control+Shift+q Alt+F4 Alt+Tab": _missing("windows", _PAGE_ONLY, is_reserved=True),
    "Control+l Control+k Control+e Alt+d F6 BrowserSearch": _missing("address bar", _NAVIGATE),
    "Alt+Home BrowserHome Control+o": _missing("home page or file window", _NAVIGATE),
    "Control+f Control+g Control+Shift+g F3 Find": _missing("find bar", "scroll, and read the screenshots"),
    "Control+= Control+Shift+= Control+- Control+0 ZoomIn ZoomOut": _missing("zoom", "take a screenshot of a region"),
    "Control+p Control+s": _missing("way to print or save a page", "use the site's own download link"),
    "Control+d Control+h Control+j Control+Shift+b Control+Shift+o Control+Shift+Delete BrowserFavorites": _missing(
        "bookmarks, history page or downloads page", _PAGE_ONLY
    ),
    "F12 Control+u Control+Shift+i Control+Shift+j Control+Shift+c": _missing("developer tools", _PAGE_ONLY),
    "F11 Alt+e Alt+f": _missing("menu or full-screen mode", _PAGE_ONLY),
}
_SHORTCUTS = {frozenset(chord.split("+")): shortcut for chords, shortcut in _ROWS.items() for chord in chords.split()}


def shortcut_for(keys: Collection[str]) -> Shortcut | None:
    """`keys` are all that are down. Meta counts as Control, for a model that thinks it is on a Mac."""
    named = {"Control" if key == "Meta" else unshifted(key) for key in keys}
    return _SHORTCUTS.get(frozenset(named))


async def page_takes(page: Page, press: Callable[[], Awaitable[None]]) -> bool:
    """Press a chord, and say whether the page kept it from the browser, as an editor does with Control+s.

    This leaves nothing in the page, and can't see into another site's frame.
    """
    watch = (await _ask(page, "Runtime.evaluate", {"expression": _WATCH_KEYS})).get("objectId")
    try:
        await press()
    finally:
        ending = {"objectId": watch, "functionDeclaration": "function () { return this() }"}
        verdict = await _ask(page, "Runtime.callFunctionOn", ending) if watch else {}
        if watch:
            await _ask(page, "Runtime.releaseObject", {"objectId": watch})
    return verdict.get("value") is True or page.is_blocked


async def _ask(page: Page, method: str, params: JsonObject) -> JsonObject:
    with suppress(PageInterrupted, DevToolsError, TimeoutError):
        answer = await page.call(method, params, _PROBE_TIMEOUT_S)
        return {} if "exceptionDetails" in answer else dict(answer.get("result", {}))
    return {}
