"""The size and the pixels of the screen."""

from contextlib import suppress
from typing import Any

import mss
import numpy as np
from mss.exception import ScreenShotError
from Xlib.ext import damage

from deskspec.generated.core import DeviceUnavailableError
from deskspec.imaging import Pixels
from deskspec.imaging.pixels import Samples
from deskspec.x11.connection import Connection, XlibDisplay

_FAILURES = (ScreenShotError, AssertionError)  # mss asserts that it got a reply, which a dying server doesn't send.


def screen_size(display: XlibDisplay) -> tuple[int, int]:
    """Asked of the server each time, since any client can resize the screen."""
    geometry = display.screen().root.get_geometry()
    return geometry.width, geometry.height


class ScreenGrabber:
    """Captures through one kept mss instance, which lives on the connection's thread."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._mss: mss.MSS | None = None
        connection.on_close(self._close_mss)

    async def size(self) -> tuple[int, int]:
        return await self._connection.read(screen_size)

    async def capture(self) -> Pixels:
        return Pixels(await self._connection.read(self.grab), "BGRX")

    def grab(self, display: XlibDisplay) -> Samples:
        """A new BGRX picture, which the caller may write to. Call it on the connection's thread."""
        with suppress(*_FAILURES):
            return self._grab_once(display)
        # The screen may have outgrown mss's buffer, or shrunk since we asked.
        self._close_mss()
        try:
            return self._grab_once(display)
        except _FAILURES as error:
            reason = " ".join(str(error).split()) or "it gave no answer"
            raise DeviceUnavailableError(f"{self._connection.address.name} can't be captured: {reason}") from error

    def _grab_once(self, display: XlibDisplay) -> Samples:
        width, height = screen_size(display)
        if self._mss is None:
            with self._connection.connecting() as name:
                self._mss = mss.MSS(display=name)
        # mss copies each picture out of the shared memory, so the next one leaves it alone.
        return np.frombuffer(self._mss.grab((0, 0, width, height)).raw, np.uint8).reshape(height, width, 4)

    def _close_mss(self) -> None:
        instance, self._mss = self._mss, None
        if instance is not None:
            with suppress(ScreenShotError):  # It reports a lost connection once more, after freeing it.
                instance.close()


class CachingGrabber(ScreenGrabber):
    """Gives the very same pixels again while nothing has been drawn, which saves copying and comparing them."""

    def __init__(self, connection: Connection) -> None:
        super().__init__(connection)
        self._subscription: int | None = None
        self._last: Pixels | None = None
        self._is_damaged = False
        self._notice_type: int | None = None
        connection.on_event(self._notice)
        connection.on_reconnect(self._forget)
        connection.on_close(self._drop_picture)

    async def capture(self) -> Pixels:
        return await self._connection.read(self._capture)

    def _capture(self, display: XlibDisplay) -> Pixels:
        if self._subscription is None:
            display.damage_query_version()
            self._notice_type = display.extension_event.DamageNotify
            self._subscription = damage.damage_create(display.screen().root, damage.DamageReportNonEmpty)
        size = screen_size(display)  # The events of all earlier drawing come before its answer.
        self._connection.take_events()
        if self._last is None or self._is_damaged or size != (self._last.width, self._last.height):
            self._last, self._is_damaged = None, False
            display.damage_subtract(self._subscription)  # The grab's own round trip sees this through first.
            self._last = Pixels(self.grab(display), "BGRX")
        return self._last

    def _forget(self, display: XlibDisplay) -> None:
        self._subscription = self._last = None

    def _drop_picture(self) -> None:
        """The connection refers to us, and that cycle would keep it until the collector runs."""
        self._last = None

    def _notice(self, event: Any) -> None:
        self._is_damaged |= event.type == self._notice_type
