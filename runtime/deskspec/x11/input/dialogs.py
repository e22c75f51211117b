"""Making Enter accept what was typed into a dialog."""

import asyncio
import time
from collections.abc import Sequence
from functools import partial

from Xlib.display import Display
from Xlib.error import BadWindow

from deskspec.x11.connection import Connection
from deskspec.x11.input.focus import App
from deskspec.x11.input.key_binder import KeyBinder
from deskspec.x11.properties import numbers_of, text_of

ENTER = ("Enter",)
_CHECK_S = 0.25  # GTK's file dialogs look at a name 150 ms after its last change, and ignore Enter until then.
# Chromium makes Cancel the default button of its file choosers. By title, these keys press the other one.
_CHOOSER_KEYS = {"Open File": ("Alt", "o"), "Open Files": ("Alt", "o"), "Select Folder to Upload": ("Alt", "u")}


class Dialogs:
    """Remembers the last keys that an app read, since they decide when and how an Enter after them is sent."""

    def __init__(self, connection: Connection, courier: KeyBinder) -> None:
        self._connection = connection
        self._courier = courier
        self._edited: App | None = None
        self._edited_at = 0.0

    def note(self, app: App | None, keys: Sequence[str]) -> None:
        """After an app has read a chord or some text. Tab or an arrow may have led to a button, which Enter is for."""
        is_edit = not any(key in ("\t", "\n", "Tab", "Enter") or key.startswith("Arrow") for key in keys)
        self._edited, self._edited_at = app if is_edit else None, time.monotonic()

    async def ready_for_enter(self, app: App | None) -> Sequence[str]:
        """Wait until a dialog has checked its text, and return the chord that stands for Enter there."""
        if app is None or app != self._edited:
            return ENTER
        chord = await self._connection.read(partial(_accepting_chord, app=app))
        if chord and (left_s := self._edited_at + _CHECK_S - time.monotonic()) > 0:
            await asyncio.sleep(left_s)
            if self._courier.is_awaited(app):
                await self._courier.caught_up(app)
        return chord or ENTER


def _accepting_chord(display: Display, app: App) -> Sequence[str] | None:
    """None if the window is no dialog."""
    window = display.create_resource_object("window", app.window)
    try:
        if display.get_atom("_NET_WM_WINDOW_TYPE_DIALOG") not in numbers_of(display, window, "_NET_WM_WINDOW_TYPE"):
            return None
        is_chromium = "chrom" in text_of(display, window, "WM_CLASS").lower()
        if is_chromium and text_of(display, window, "WM_WINDOW_ROLE") == "GtkFileChooserDialog":
            return _CHOOSER_KEYS.get(text_of(display, window, "WM_NAME"), ENTER)
    except BadWindow:
        return None
    return ENTER
