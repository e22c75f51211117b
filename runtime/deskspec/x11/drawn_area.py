"""Asking the X server which rows of the screen were drawn on. Every method blocks."""

import struct

from Xlib.error import XError
from Xlib.ext import damage, xfixes
from Xlib.protocol import request

from deskspec.imaging.pixels import BAND_ROWS
from deskspec.x11.connection import XlibDisplay
from deskspec.x11.input.devices import XExtension

_INPUT, _LIST_DEVICES = "XInputExtension", 2
_CREATE_REGION, _FETCH_REGION = 5, 19
_RECTANGLES_AT = 24  # In the reply's body. Each is x, y, width and height, in 16 bits.


def reports_all_drawing(display: XlibDisplay) -> bool:
    """Xvfb does, and names its devices after itself. With a graphics card, programs can draw past the server."""
    if not all(display.query_extension(name) for name in (damage.extname, xfixes.extname, _INPUT)):
        return False
    return b"Xvfb mouse" in XExtension(display, _INPUT).request(_LIST_DEVICES, b"")


class DrawnArea:
    """What has been drawn on since it was last taken. The server gathers it, so drawing costs us nothing."""

    def __init__(self, display: XlibDisplay) -> None:
        self._display = display
        self._fixes = XExtension(display, xfixes.extname)
        display.xfixes_query_version()
        display.damage_query_version()
        self._subscribe()

    def take(self) -> tuple[tuple[int, int], set[int]]:
        """The screen's size, and the numbers of the bands that were drawn on. It takes one round trip."""
        display = self._display
        geometry = request.GetGeometry(display.display, defer=True, drawable=display.screen().root)
        display.damage_subtract(self._damage, parts=self._region)
        try:
            reply = self._fixes.request(_FETCH_REGION, struct.pack("=I", self._region))
            rectangles = memoryview(reply)[_RECTANGLES_AT:].cast("h")
            spans = set(zip(rectangles[1::4], rectangles[3::4], strict=True))
        except XError:  # Any client can destroy the region.
            self._subscribe()
            display.sync()
            spans = {(0, geometry.height)}
        bands = {band for y, height in spans for band in range(y // BAND_ROWS, (y + height - 1) // BAND_ROWS + 1)}
        return (geometry.width, geometry.height), bands.intersection(range((geometry.height - 1) // BAND_ROWS + 1))

    def _subscribe(self) -> None:
        self._region = self._display.display.allocate_resource_id()
        self._fixes.send(_CREATE_REGION, struct.pack("=I", self._region))
        self._damage = damage.damage_create(self._display.screen().root, damage.DamageReportNonEmpty)
