"""The windows that the window manager lists, and giving one the focus."""

import asyncio
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial

from Xlib import X
from Xlib.error import XError
from Xlib.protocol.event import ClientMessage

from deskspec.x11.connection import Connection, XlibDisplay

# A window manager may decline, or give the focus to the window's dialog.
_FOCUS_PATIENCE_S = 2
_POLL_S = 0.005
_FROM_A_PAGER = 2  # Counts as the user's own wish, so that it isn't taken for focus stealing.


class X11Windows:
    def __init__(self, connection: Callable[[], Connection]) -> None:
        self._connection = connection

    async def listed(self) -> Mapping[int, Mapping[str, str]]:
        """Each window's `class`, `instance` and `title`, oldest first."""
        return await self._connection().call(_listed)

    async def focus(self, window: int) -> None:
        """Raise a window, and wait until it has the keyboard."""
        await self._connection().call(partial(_activate, window))
        with suppress(TimeoutError):
            async with asyncio.timeout(_FOCUS_PATIENCE_S):
                while not await self._connection().call(partial(_is_settled, window)):  # noqa: ASYNC110 - X has no call that waits
                    await asyncio.sleep(_POLL_S)


def _listed(display: XlibDisplay) -> dict[int, dict[str, str]]:
    windows = {}
    for window in _root_windows(display, "_NET_CLIENT_LIST"):
        with suppress(XError):  # It has been closed since.
            instance, class_, *_ = [*_text(display, window, "WM_CLASS").split("\0"), ""]
            title = _text(display, window, "_NET_WM_NAME") or _text(display, window, "WM_NAME")
            windows[window] = {"class": class_, "instance": instance, "title": title}
    return windows


def _activate(window: int, display: XlibDisplay) -> None:
    data = (32, [_FROM_A_PAGER, X.CurrentTime, 0, 0, 0])
    message = ClientMessage(window=window, client_type=display.get_atom("_NET_ACTIVE_WINDOW"), data=data)
    display.screen().root.send_event(message, event_mask=X.SubstructureRedirectMask | X.SubstructureNotifyMask)
    display.sync()


def _is_settled(window: int, display: XlibDisplay) -> bool:
    is_active = window in _root_windows(display, "_NET_ACTIVE_WINDOW")
    return is_active or window not in _root_windows(display, "_NET_CLIENT_LIST")


def _root_windows(display: XlibDisplay, name: str) -> list[int]:
    found = display.screen().root.get_full_property(display.get_atom(name), X.AnyPropertyType)
    return list(found.value) if found else []


def _text(display: XlibDisplay, window: int, name: str) -> str:
    resource = display.create_resource_object("window", window)
    found = resource.get_full_property(display.get_atom(name), X.AnyPropertyType)
    if not found or not isinstance(found.value, bytes):
        return ""
    is_utf8 = found.property_type == display.get_atom("UTF8_STRING")
    return found.value.decode("utf-8" if is_utf8 else "latin-1", errors="replace")
