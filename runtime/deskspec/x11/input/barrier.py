"""Finding out that an app has read every event sent to it so far.

X has no such request. So we put one more event in the app's queue, which it answers once it gets there:

- `_NET_WM_PING`, for apps that offer it, such as Chromium, GTK and Qt.
- Otherwise a made-up `MappingNotify`. Xlib apps, such as xterm and Tk, answer it by fetching the keys that it names,
  and the RECORD extension shows us that request. The range of keys is the serial number.
"""

import select
import time
from collections import deque
from functools import partial
from typing import Any

from Xlib import X
from Xlib.display import Display
from Xlib.error import CatchError
from Xlib.ext import record
from Xlib.protocol import event, rq

from deskspec.x11.connection import Connection
from deskspec.x11.input.focus import App, exists
from deskspec.x11.input.waiting import to_the_end
from deskspec.x11.input.xkb import GET_MAP

_LISTEN_S = 0.01  # The longest that a connection's thread waits in one go, and so the delay of a cancellation.
_REMEMBERED_APPS = 64  # More windows than a desktop has open.
_GET_MAP_SIZE = 28
_MARKERS = tuple((first, count) for first in range(10, 42) for count in range(1, 17))


class Barrier:
    def __init__(self, connection: Connection, recorder: Connection, xkb_opcode: int) -> None:
        """`recorder` is a connection that does nothing else: RECORD takes it over."""
        self._connection = connection
        self._recorder = recorder
        self._xkb_opcode = xkb_opcode
        self._context: int | None = None
        self._serial = 0
        self._fetches: list[tuple[int, int]] = []
        self._recording = False
        self._answered: deque[int] = deque(maxlen=_REMEMBERED_APPS)

    async def start(self) -> None:
        self._context = await self._connection.call(_create_context)
        if self._context is not None:
            await self._recorder.call(self._start_recording)

    def is_known_to_answer(self, app: App) -> bool:
        """If so, silence means that it is stalled. Any other app may just speak neither protocol."""
        return app.answers_pings or app.window in self._answered

    async def passed(self, app: App, timeout_s: float) -> bool:
        """Wait until the app has caught up, or has closed its window. False if the time runs out."""
        self._serial += 1
        deadline = time.monotonic() + timeout_s
        if app.answers_pings:
            return await self._ping(app, deadline)
        if self._context is None or not await self._watch_fetch(app, deadline):
            return False
        if app.window not in self._answered:
            self._answered.append(app.window)
        return True

    async def _is_gone(self, app: App) -> bool:
        return not await self._connection.call(partial(exists, app=app))

    async def _ping(self, app: App, deadline: float) -> bool:
        def send(display: Display) -> bool:
            display.screen().root.change_attributes(event_mask=X.SubstructureNotifyMask)
            data = (32, [display.get_atom("_NET_WM_PING"), self._serial, app.window, 0, 0])
            protocols = display.get_atom("WM_PROTOCOLS")
            _send(display, app, event.ClientMessage(window=app.window, client_type=protocols, data=data))
            return listen(display)

        def listen(display: Display) -> bool:
            pong = [display.get_atom("_NET_WM_PING"), self._serial]
            return any(got.type == X.ClientMessage and list(got.data[1][:2]) == pong for got in _events(display))

        def stop(display: Display) -> None:
            display.screen().root.change_attributes(event_mask=X.NoEventMask)
            display.flush()

        try:
            answered = await self._connection.call(send)
            while not answered and not await self._is_gone(app):
                if time.monotonic() > deadline:
                    return False
                answered = await self._connection.call(listen)
            return True
        finally:
            await to_the_end(self._connection.call(stop))

    async def _watch_fetch(self, app: App, deadline: float) -> bool:
        marker = _MARKERS[self._serial % len(_MARKERS)]

        def send(display: Display) -> None:
            _send(
                display, app, event.MappingNotify(request=X.MappingKeyboard, first_keycode=marker[0], count=marker[1])
            )

        try:
            await self._connection.call(partial(self._watch, app=app))
            await self._connection.call(send)
            may_be_swallowed = False
            while marker not in (fetches := await self._recorder.call(self._take_fetches)):
                if await self._is_gone(app):
                    break
                if time.monotonic() > deadline:
                    return False
                # Xlib folds the marker into a real change that it has yet to fetch. Once it is quiet, ask again.
                if may_be_swallowed and not fetches:
                    await self._connection.call(send)
                may_be_swallowed = bool(fetches)
            return True
        finally:
            await to_the_end(self._connection.call(partial(self._unwatch, app=app)))

    def _watch(self, display: Display, app: App) -> None:
        nothing = (0, 0)
        get_map = {
            "ext_requests": (self._xkb_opcode, self._xkb_opcode, GET_MAP, GET_MAP),
            "ext_replies": (0, 0, 0, 0),
            **dict.fromkeys(("core_requests", "core_replies", "delivered_events", "device_events", "errors"), nothing),
            **dict.fromkeys(("client_started", "client_died"), False),
        }
        record.RegisterClients(**self._about(display, app), element_header=0, ranges=[get_map])

    def _unwatch(self, display: Display, app: App) -> None:
        record.UnregisterClients(**self._about(display, app))
        display.flush()

    def _about(self, display: Display, app: App) -> dict[str, Any]:
        """What both requests share. The app may have left, so errors are dropped."""
        return {
            "display": display.display,
            "onerror": CatchError(),
            "opcode": display.display.get_extension_major(record.extname),
            "context": self._context,
            "clients": [app.window & ~display.display.info.resource_id_mask],
        }

    def _start_recording(self, display: Display) -> None:
        opcode = display.display.get_extension_major(record.extname)
        record.EnableContext(self._on_record, display=display.display, defer=True, opcode=opcode, context=self._context)
        display.flush()
        while not self._recording:
            _events(display)

    def _on_record(self, reply: Any) -> None:
        self._recording = True
        if reply.category == record.FromClient:
            requests = bytes(reply.data)
            self._fetches += zip(requests[12::_GET_MAP_SIZE], requests[13::_GET_MAP_SIZE], strict=False)

    def _take_fetches(self, display: Display) -> list[tuple[int, int]]:
        """The first key and the key count of each fetch since the last call."""
        if not self._fetches:
            select.select([display], [], [], _LISTEN_S)
            while display.pending_events():
                display.next_event()
        fetches, self._fetches = self._fetches, []
        return fetches


def _create_context(display: Display) -> int | None:
    if not display.has_extension(record.extname):
        return None
    context: int = display.record_create_context(0, [], [])
    display.sync()
    return context


def _send(display: Display, app: App, message: rq.Event) -> None:
    display.send_event(app.window, message, onerror=CatchError())
    display.flush()


def _events(display: Display) -> list[Any]:
    if not display.pending_events():
        select.select([display], [], [], _LISTEN_S)
    return [display.next_event() for _ in range(display.pending_events())]
