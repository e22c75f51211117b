"""Waiting until an app, or the window manager, has read every event sent to it so far.

X has no such request. So we put a numbered question at the end of the app's queue, which it answers on getting there:

- `_NET_WM_PING`, if the app offers it, as Chromium, GTK and Qt do.
- Otherwise a request for a selection that it doesn't own, which the ICCCM tells it to refuse. Tk does.
- With that, an Editres message, on which an Athena app such as xterm asks us for a command. We give it none.
- With that, if the window takes drops, an empty drag past its corner, which it turns down. Java answers only this.

The selection is a private one, so the clipboard is not involved.

The window manager is asked for the frame size of a window that is never shown. That matters after a change of the
keymap, when it grabs its shortcuts anew: one that is pressed meanwhile goes to the app.
"""

import asyncio
import os
import select
import time
from collections import deque
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeAlias, TypeVar

from Xlib import X
from Xlib.display import Display
from Xlib.error import CatchError
from Xlib.protocol import event, rq
from Xlib.xobject.drawable import Window

from deskspec._util.concurrency import run_shielded
from deskspec.x11.connection import Connection
from deskspec.x11.input.libreoffice import LibreOfficeQueue, libreoffice_pid
from deskspec.x11.properties import AppWindow, exists, focused_app, numbers_of, takes_drops

T = TypeVar("T")

_FIRST_PAUSE_S, _LONGEST_PAUSE_S = 0.001, 0.02
_LISTEN_S = 0.01  # The longest that the connection's thread waits in one go, and so the delay of a cancellation.
_REMEMBERED_APPS = 64  # More windows than a desktop has open.
_EDITRES_VERSION = _XDND_VERSION = 5
_BUTTONS = X.Button1Mask | X.Button2Mask | X.Button3Mask
_ASK_AGAIN_S = 0.25  # An app ignores our drag while it is finishing a real one.
OnManagerStall: TypeAlias = Callable[[float], None]
"""Is told when, by `time.monotonic`, the window manager was asked a question that it has not answered in time."""


@dataclass(frozen=True, kw_only=True)
class InputTimeouts:
    """How long to wait for other programs. No wait lasts longer than the program takes."""

    brief_s: float = 0.5
    """For what may never come: the focus, the end of a grab, the first answer of an unknown app."""
    manager_s: float = 2
    """For the window manager to answer, before it counts as stalled."""
    stall_s: float = 10
    """For an app to read what it was sent, before the call fails or its result says that it hasn't."""


async def poll(probe: Callable[[], Awaitable[T]], timeout_s: float) -> T:
    """The first true result, or the last one. For state that X announces with no event."""
    deadline = time.monotonic() + timeout_s
    pause_s = 0.0
    while not (result := await probe()) and time.monotonic() < deadline:
        await asyncio.sleep(pause_s)
        pause_s = min(max(pause_s * 1.5, _FIRST_PAUSE_S), _LONGEST_PAUSE_S)
    return result


class Barrier:
    """Waits until an app has read its events, and remembers which apps answer."""

    def __init__(self, display: Display, connection: Connection, libreoffice: LibreOfficeQueue) -> None:
        """This blocks: build it on the connection's thread."""
        self._connection = connection
        self._libreoffice = libreoffice
        self.attach(display)
        # A late answer to an earlier connection must not pass for one to ours.
        self._serial = int.from_bytes(os.urandom(3))
        self._answered: deque[int] = deque(maxlen=_REMEMBERED_APPS)
        self._behind: deque[int] = deque(maxlen=_REMEMBERED_APPS)

    def attach(self, display: Display) -> None:
        self._reply_window = display.screen().root.create_window(0, 0, 1, 1, 0, 0, X.InputOnly)
        self._selection = display.get_atom(f"_DESKSPEC_BARRIER_{self._reply_window.id:x}")
        self._drag_source: Window | None = None
        self._used_source: Window | None = None
        self._dragged_at = 0.0
        self._reply_window.set_selection_owner(self._selection, X.CurrentTime)

    def is_known_to_answer(self, app: AppWindow) -> bool:
        """If so, silence means that it is stalled. Any other app may just not know our questions."""
        return app.answers_pings or app.window in self._answered

    def is_worth_asking(self, app: AppWindow) -> bool:
        """False for an app that has been asked, and has never answered."""
        return self.is_known_to_answer(app) or app.window not in self._behind

    async def passed(self, app: AppWindow, timeout_s: float) -> bool:
        """Wait until the app has caught up, or has closed its window. False if the time runs out."""
        self._serial += 1
        deadline, answered = time.monotonic() + timeout_s, False
        try:
            answered = await self._connection.call(partial(self._ask, app, self._serial))
            while not answered:
                if not await self._connection.call(partial(exists, app=app)):
                    return True
                if time.monotonic() > deadline:
                    self._behind.append(app.window)
                    return False
                answered = await self._connection.call(partial(self._listen, app, self._serial))
        finally:
            if app.answers_pings and not answered:
                await run_shielded(self._connection.undo(_stop_watching_root))
        await self._libreoffice.emptied(app, deadline)
        if app.window not in self._answered:
            self._answered.append(app.window)
        while app.window in self._behind:
            self._behind.remove(app.window)
        return True

    def passes_at_once(self, display: Display) -> bool:
        """Whether the focused app, if any, has caught up within a moment. If not, use `took_all`. This blocks.

        It covers the usual case within the call that sent the input, since each call costs two changes of thread.
        """
        if (app := focused_app(display)) is None:
            return True
        if not app.answers_pings or app.window in self._behind or libreoffice_pid(display, app):
            return False
        self._serial += 1
        if not (answered := self._ask(app, self._serial, display)):
            _stop_watching_root(display)
        return answered

    async def took_all(self, app: AppWindow, timeouts: InputTimeouts) -> bool:
        """Wait for an app to read the end of an input. One that is stalled, or may never answer, gets only a moment."""
        is_reliable = self.is_known_to_answer(app) and app.window not in self._behind
        return await self.passed(app, timeouts.stall_s if is_reliable else timeouts.brief_s)

    def _ask(self, app: AppWindow, serial: int, display: Display) -> bool:
        message = partial(_message, display, app.window)
        self._drag_source = None
        if app.answers_pings:
            # The answer goes to the root window: Qt's under the first mask, and the others' under the second.
            display.screen().root.change_attributes(event_mask=X.StructureNotifyMask | X.SubstructureNotifyMask)
            _send(display, app.window, message("WM_PROTOCOLS", display.get_atom("_NET_WM_PING"), serial, app.window, 0))
        else:
            private: dict[str, Any] = dict.fromkeys(("selection", "target", "property"), self._selection)
            request = event.SelectionRequest(time=serial, owner=app.window, requestor=self._reply_window, **private)
            _send(display, app.window, request)
            _send(display, app.window, message("Editres", serial, self._selection, 0, _EDITRES_VERSION))
            if takes_drops(display, app):
                if display.screen().root.query_pointer().mask & _BUTTONS:
                    return True  # A real drag may be under way, which ours would disturb.
                # The answer has no number, so each question comes from a window of its own.
                self._drag_source = display.screen().root.create_window(0, 0, 1, 1, 0, 0, X.InputOnly)
                if self._used_source:
                    self._used_source.destroy()  # Only now, or the new one would get its id.
                self._used_source, self._dragged_at = self._drag_source, 0.0
        return self._listen(app, serial, display)

    def _listen(self, app: AppWindow, serial: int, display: Display) -> bool:
        source = self._drag_source
        if source and time.monotonic() > self._dragged_at + _ASK_AGAIN_S:
            self._dragged_at = time.monotonic()
            _drag_nothing(display, source.id, app.window)
        display.flush()
        if not display.pending_events():
            select.select([display], [], [], _LISTEN_S)
        events = [display.next_event() for _ in range(display.pending_events())]
        answers = [_serial_of(display, got) for got in events]
        if source and any(got.type == X.ClientMessage and got.window.id == source.id for got in events):
            answers.append(serial)
        if serial in answers:
            _stop_watching_root(display)
        display.flush()
        return serial in answers


def _serial_of(display: Display, got: Any) -> int | None:
    """The number of the question that this event answers, if any. An Editres request is turned down."""
    if got.type == X.SelectionRequest:
        asked = {name: getattr(got, name) for name in ("time", "requestor", "selection", "target")}
        _send(display, got.requestor, event.SelectionNotify(property=X.NONE, **asked))
    if got.type in (X.SelectionRequest, X.SelectionNotify):
        return int(got.time)
    if got.type == X.ClientMessage and got.data[1][0] == display.get_atom("_NET_WM_PING"):
        return int(got.data[1][1])
    return None


def _message(display: Display, window: int, name: str, *data: int) -> rq.Event:
    return event.ClientMessage(window=window, client_type=display.get_atom(name), data=(32, [*data, 0]))


def _drag_nothing(display: Display, source: int, window: int) -> None:
    """Offer no types and no action, at the screen's corner."""
    for name, flags in (("XdndEnter", _XDND_VERSION << 24), ("XdndPosition", 0), ("XdndLeave", 0)):
        _send(display, window, _message(display, window, name, source, flags, 0, 0))


def _send(display: Display, window: int, message: rq.Event) -> None:
    """The window may have gone, which is no error."""
    display.send_event(window, message, onerror=CatchError())


def _stop_watching_root(display: Display) -> None:
    display.screen().root.change_attributes(event_mask=X.NoEventMask)
    display.flush()


async def manager_caught_up(
    connection: Connection, timeout_s: float, on_manager_stall: OnManagerStall | None = None
) -> bool:
    """False if the time runs out. True at once if there is no window manager that takes the question."""
    asked_at = time.monotonic()
    window = await connection.read(_request_frame_extents)
    if window is None:
        return True

    def is_answered(display: Display) -> bool:
        return bool(numbers_of(display, window, "_NET_FRAME_EXTENTS"))

    try:
        answered = await poll(lambda: connection.read(is_answered), timeout_s)
    finally:
        await run_shielded(connection.undo(lambda _: window.destroy()))
    if on_manager_stall and not answered:
        on_manager_stall(asked_at)
    return answered


def _request_frame_extents(display: Display) -> Any:
    root, question = display.screen().root, display.get_atom("_NET_REQUEST_FRAME_EXTENTS")
    if question not in numbers_of(display, root, "_NET_SUPPORTED"):
        return None
    window = root.create_window(0, 0, 1, 1, 0, X.CopyFromParent)
    message = event.ClientMessage(window=window, client_type=question, data=(32, [0] * 5))
    root.send_event(message, event_mask=X.SubstructureRedirectMask | X.SubstructureNotifyMask)
    display.flush()
    return window
