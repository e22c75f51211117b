"""The size and the pixels of the screen."""

from contextlib import suppress

import mss
from mss.exception import ScreenShotError

from deskspec.generated.core import DeviceUnavailableError
from deskspec.imaging import Pixels
from deskspec.imaging.pixels import BAND_ROWS
from deskspec.x11.connection import Connection, XlibDisplay
from deskspec.x11.drawn_area import DrawnArea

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
        return await self._connection.read(self._grab)

    def _grab(self, display: XlibDisplay) -> Pixels:
        with suppress(*_FAILURES):
            return self._grab_rows(*screen_size(display))
        # The screen may have outgrown mss's buffer, or shrunk since we asked.
        self._close_mss()
        try:
            return self._grab_rows(*screen_size(display))
        except _FAILURES as error:
            reason = " ".join(str(error).split()) or "it gave no answer"
            raise DeviceUnavailableError(f"{self._connection.address.name} can't be captured: {reason}") from error

    def _grab_rows(self, width: int, height: int, top: int = 0) -> Pixels:
        if self._mss is None:
            with self._connection.connecting() as name:
                self._mss = mss.MSS(display=name)
        # mss copies each picture out of the shared memory, so the next one leaves it alone.
        return Pixels.from_bytes(self._mss.grab((0, top, width, top + height)).raw, width, height, "BGRX")

    def _close_mss(self) -> None:
        instance, self._mss = self._mss, None
        if instance is not None:
            with suppress(ScreenShotError):  # It reports a lost connection once more, after freeing it.
                instance.close()


class CachingGrabber(ScreenGrabber):
    """Captures only the rows that were drawn on, and gives the very same pixels again while there are none."""

    def __init__(self, connection: Connection) -> None:
        super().__init__(connection)
        self._drawn: DrawnArea | None = None
        self._last: Pixels | None = None
        connection.on_reconnect(self._forget)
        connection.on_close(self._drop_picture)

    async def capture(self) -> Pixels:
        return await self._connection.read(self._capture)

    def _capture(self, display: XlibDisplay) -> Pixels:
        last, self._last = self._last, None  # After a failure, nothing is known of the screen.
        drawn = self._drawn = self._drawn or DrawnArea(display)
        with suppress(*_FAILURES):
            self._last = self._updated(last, drawn)
        self._last = self._last or self._grab(display)
        return self._last

    def _updated(self, last: Pixels | None, drawn: DrawnArea) -> Pixels | None:
        """None if the whole screen must be captured after all."""
        size, bands = drawn.take()
        if last is None or size != (last.width, last.height) or len(bands) * BAND_ROWS >= last.height:
            return self._grab_rows(*size)
        if not bands:
            return last
        top, bottom = min(bands) * BAND_ROWS, min((max(bands) + 1) * BAND_ROWS, last.height)
        rows = self._grab_rows(last.width, bottom - top, top)
        if drawn.take() != (size, set()):  # These rows may show a later moment than the rest.
            return None
        return last.with_rows(top, rows.array, bands)

    def _forget(self, display: XlibDisplay) -> None:
        self._drawn = self._last = None

    def _drop_picture(self) -> None:
        """The connection refers to us, and that cycle would keep it until the collector runs."""
        self._last = None
