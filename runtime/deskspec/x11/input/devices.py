"""The server's keyboard and pointer, by raw extension requests: fake events in, real state out. Every method blocks."""

import struct
from typing import NamedTuple

from Xlib import X
from Xlib.display import Display
from Xlib.protocol import rq

from deskspec.computer.driver import Point
from deskspec.generated.core import DeviceUnavailableError

_HEADER = struct.Struct("=BBH")  # The two opcodes, and the whole length in words of four bytes.
_FAKE_INPUT = 2
_QUERY_POINTER, _QUERY_VERSION = 40, 47
_CORE_POINTER = 2
# A release and a press of one key within a millisecond are how X shows auto-repeat, which LibreOffice drops.
_REPRESS_MS = 3
_EVENT = struct.Struct("=BB2xII8xhh8x")


class _Layout:
    """In place of an `rq.Struct`, which is slow: typing sends two requests for each character."""

    @staticmethod
    def to_binary(major: int, minor: int, body: bytes) -> bytes:
        padded = body + bytes(-len(body) % 4)
        return _HEADER.pack(major, minor, 1 + len(padded) // 4) + padded


class _Request(rq.Request):
    """A request that has no reply."""

    _request = _Layout


class _ReplyRequest(rq.ReplyRequest):
    """A request whose reply is kept as bytes."""

    _request = _Layout
    _reply = rq.Struct(rq.Pad(2), rq.Card16("sequence_number"), rq.ReplyLength(), rq.Binary("body"))


class XExtension:
    """Raw requests to an extension that python-xlib lacks. They are in this machine's byte order, as are replies."""

    def __init__(self, display: Display, name: str) -> None:
        found = display.query_extension(name)
        if found is None:
            raise DeviceUnavailableError(f"The X server lacks the {name} extension, which input needs.")
        self._display = display
        self._opcode: int = found.major_opcode

    def send(self, minor: int, body: bytes) -> None:
        _Request(self._display.display, major=self._opcode, minor=minor, body=body)

    def request(self, minor: int, body: bytes) -> bytes:
        """The reply, after the eight bytes that every reply starts with."""
        return bytes(_ReplyRequest(self._display.display, major=self._opcode, minor=minor, body=body).body)


class PointerState(NamedTuple):
    """Where the pointer is, and which buttons are down."""

    point: Point
    buttons: int
    """Bit n is set while button n is down."""


class Devices:
    """Sends key, button and motion events through XTEST, and reads the devices' state."""

    def __init__(self, display: Display) -> None:
        self.events_sent = 0
        self._released: int | None = None  # The key of the last key event, if that was a release.
        self.attach(display)

    def attach(self, display: Display) -> None:
        self._xtest = XExtension(display, "XTEST")
        self._xinput = XExtension(display, "XInputExtension")
        self._xinput.request(_QUERY_VERSION, struct.pack("=HH", 2, 0))
        self._root = display.screen().root
        self._unmapped = self._root.create_window(0, 0, 1, 1, 0, 0, X.InputOnly)

    def key(self, keycode: int, *, down: bool) -> None:
        is_again = down and keycode == self._released
        self._released = None if down else keycode
        self._fake(X.KeyPress if down else X.KeyRelease, keycode, _REPRESS_MS if is_again else 0)

    def button(self, number: int, *, down: bool) -> None:
        self._fake(X.ButtonPress if down else X.ButtonRelease, number)

    def move(self, point: Point) -> None:
        self.events_sent += 1
        self._xtest.send(_FAKE_INPUT, _EVENT.pack(X.MotionNotify, 0, X.CurrentTime, self._root.id, *point))

    def pointer(self) -> PointerState:
        """The state after the events that were delivered. Those that a grab holds back don't count yet."""
        reply = self._xinput.request(_QUERY_POINTER, struct.pack("=IH2x", self._root.id, _CORE_POINTER))
        x, y = struct.unpack_from("=ii", reply, 8)
        return PointerState(Point(x >> 16, y >> 16), int.from_bytes(reply[48:52], "little"))

    def keyboard_is_grabbed(self) -> bool:
        """A grab on an unmapped window always fails, so it disturbs nobody, and the reason tells."""
        status = self._unmapped.grab_keyboard(False, X.GrabModeAsync, X.GrabModeAsync, X.CurrentTime)
        return bool(status == X.AlreadyGrabbed)

    def _fake(self, kind: int, detail: int, delay_ms: int = 0) -> None:
        self.events_sent += 1
        self._xtest.send(_FAKE_INPUT, _EVENT.pack(kind, detail, delay_ms, X.NONE, 0, 0))
