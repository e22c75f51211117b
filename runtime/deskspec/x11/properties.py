"""Reading windows' properties, and finding the window that keys go to.

Every function blocks. Reading a property raises `BadWindow` if the window has closed.
"""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from Xlib import X, Xatom
from Xlib.error import BadWindow
from Xlib.xobject.drawable import Window

from deskspec.x11.connection import XlibDisplay

_MAX_WORDS = 1 << 14  # Of four bytes. More than any list of windows or any title, and it takes one round trip.


def numbers_of(display: XlibDisplay, window: Window, name: str) -> list[int]:
    """Empty if there is no such property."""
    found = _read(display, window, name)
    return list(found.value) if found else []


def root_numbers(display: XlibDisplay, name: str) -> list[int]:
    return numbers_of(display, display.screen().root, name)


def text_of(display: XlibDisplay, window: Window, name: str) -> str:
    """Empty if there is no such property, or it isn't text."""
    found = _read(display, window, name)
    if not found or not isinstance(found.value, bytes):
        return ""
    is_utf8 = found.property_type == display.get_atom("UTF8_STRING")
    return found.value.decode("utf-8" if is_utf8 else "latin-1", errors="replace")


def _read(display: XlibDisplay, window: Window, name: str) -> Any:
    # python-xlib's `get_full_property` reads in two steps, between which the property may change or go.
    return window.get_property(display.get_atom(name), X.AnyPropertyType, 0, _MAX_WORDS)


class AppWindow(NamedTuple):
    """The window of an app that keys go to."""

    window: int
    """Its top-level window."""
    answers_pings: bool


def focused_app(display: XlibDisplay) -> AppWindow | None:
    """None if keys would go nowhere, or only to the window manager."""
    root = display.screen().root
    focus = display.get_input_focus().focus
    if focus == X.NONE:
        return None
    try:
        windows = []
        for window in _under_pointer(root) if focus in (X.PointerRoot, root) else _lineage(focus, root):
            windows.append(window)
            if protocols := numbers_of(display, window, "WM_PROTOCOLS"):
                return AppWindow(window.id, display.get_atom("_NET_WM_PING") in protocols)
        # A window manager parks the focus on a window of its own when no app has it.
        if not windows or windows[0].id in numbers_of(display, root, "_NET_SUPPORTING_WM_CHECK"):
            return None
    except BadWindow:
        return None
    return AppWindow(windows[0].id, answers_pings=False)


def exists(display: XlibDisplay, app: AppWindow) -> bool:
    try:
        display.create_resource_object("window", app.window).get_property(Xatom.WM_NAME, X.AnyPropertyType, 0, 0)
    except BadWindow:
        return False
    return True


def takes_drops(display: XlibDisplay, app: AppWindow) -> bool:
    with suppress(BadWindow):
        return bool(numbers_of(display, display.create_resource_object("window", app.window), "XdndAware"))
    return False


def is_java_focused(display: XlibDisplay) -> bool:
    """Java gives the focus to a hidden window of this class."""
    focus = display.get_input_focus().focus
    with suppress(BadWindow):
        return not isinstance(focus, int) and "FocusProxy" in text_of(display, focus, "WM_CLASS")
    return False


def _lineage(window: Window, root: Window) -> Iterator[Window]:
    """Each step takes a round trip, and the first window is mostly the one that is looked for."""
    while window and window != root:
        yield window
        window = window.query_tree().parent


def _under_pointer(window: Window) -> list[Window]:
    """Innermost first."""
    windows: list[Window] = []
    while (window := window.query_pointer().child) != X.NONE:
        windows.insert(0, window)
    return windows
