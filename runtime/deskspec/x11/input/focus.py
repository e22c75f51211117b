"""The app that keys go to. Every function blocks."""

from contextlib import suppress
from typing import NamedTuple

from Xlib import X, Xatom
from Xlib.display import Display
from Xlib.error import BadWindow
from Xlib.xobject.drawable import Window

from deskspec.x11.properties import numbers_of, text_of


class App(NamedTuple):
    window: int
    """Its top-level window."""
    answers_pings: bool


def focused_app(display: Display) -> App | None:
    """None if keys would go nowhere, or only to the window manager."""
    root = display.screen().root
    focus = display.get_input_focus().focus
    if focus == X.NONE:
        return None
    try:
        windows = _under_pointer(root) if focus in (X.PointerRoot, root) else _lineage(focus, root)
        for window in windows:
            if protocols := numbers_of(display, window, "WM_PROTOCOLS"):
                return App(window.id, display.get_atom("_NET_WM_PING") in protocols)
        # A window manager parks the focus on a window of its own when no app has it.
        if not windows or windows[0].id in numbers_of(display, root, "_NET_SUPPORTING_WM_CHECK"):
            return None
    except BadWindow:
        return None
    return App(windows[0].id, answers_pings=False)


def exists(display: Display, app: App) -> bool:
    try:
        display.create_resource_object("window", app.window).get_property(Xatom.WM_NAME, X.AnyPropertyType, 0, 0)
    except BadWindow:
        return False
    return True


def takes_drops(display: Display, app: App) -> bool:
    with suppress(BadWindow):
        return bool(numbers_of(display, display.create_resource_object("window", app.window), "XdndAware"))
    return False


def is_java_focused(display: Display) -> bool:
    """Java gives the focus to a hidden window of this class."""
    focus = display.get_input_focus().focus
    with suppress(BadWindow):
        return not isinstance(focus, int) and "FocusProxy" in text_of(display, focus, "WM_CLASS")
    return False


def _lineage(window: Window, root: Window) -> list[Window]:
    windows = []
    while window and window != root:
        windows.append(window)
        window = window.query_tree().parent
    return windows


def _under_pointer(window: Window) -> list[Window]:
    """Innermost first."""
    windows: list[Window] = []
    while (window := window.query_pointer().child) != X.NONE:
        windows.insert(0, window)
    return windows
