"""The mouse cursor, which a capture leaves out: its shape from the XFIXES extension, and painting it in."""

from contextlib import suppress
from dataclasses import dataclass

import numpy as np
from Xlib.error import XError
from Xlib.ext import xfixes

from deskspec.imaging.pixels import Samples
from deskspec.x11.connection import XlibDisplay


@dataclass(frozen=True, eq=False)
class Shape:
    pixels: Samples
    """BGRA, with the colours already multiplied by alpha."""
    hot_x: int
    hot_y: int


@dataclass(frozen=True)
class Patch:
    """What a cursor covered."""

    area: tuple[slice, slice]
    pixels: Samples

    def restore(self, picture: Samples) -> None:
        picture[self.area] = self.pixels


@dataclass(frozen=True)
class Cursor:
    shape: Shape
    x: int
    y: int

    def paint(self, picture: Samples) -> Patch:
        """Blend as much of the cursor as lies on this BGRX picture into it."""
        rows, shape_rows = _overlap(self.y - self.shape.hot_y, self.shape.pixels.shape[0], picture.shape[0])
        columns, shape_columns = _overlap(self.x - self.shape.hot_x, self.shape.pixels.shape[1], picture.shape[1])
        covered = picture[rows, columns].copy()
        over = self.shape.pixels[shape_rows, shape_columns].astype(np.uint16)
        picture[rows, columns, :3] = np.minimum(over[..., :3] + covered[..., :3] * (255 - over[..., 3:]) // 255, 255)
        return Patch((rows, columns), covered)


class CursorWatch:
    """Fetches the shape only after the server has announced a new one. Used on the connection's thread."""

    def __init__(self, display: XlibDisplay) -> None:
        self._display = display
        self._root = display.screen().root
        self._shape: Shape | None = None
        display.xfixes_query_version()
        display.xfixes_select_cursor_input(self._root, xfixes.XFixesDisplayCursorNotifyMask)
        self.fetch_shape()

    def fetch_shape(self) -> None:
        with suppress(XError):  # The server refuses a cursor whose app has left. The last shape stands in for it.
            image = self._display.xfixes_get_cursor_image(self._root)
            pixels = np.array(image.cursor_image, "<u4").view(np.uint8).reshape(image.height, image.width, 4)
            self._shape = Shape(pixels, image.xhot, image.yhot)

    def cursor(self) -> Cursor | None:
        """None while the pointer is on another screen, or has no known shape."""
        pointer = self._root.query_pointer()
        return Cursor(self._shape, pointer.root_x, pointer.root_y) if self._shape and pointer.same_screen else None


def _overlap(start: int, length: int, room: int) -> tuple[slice, slice]:
    """The part of a span that lies within 0..room: counted from 0, and from the span's own start."""
    first = max(start, 0)
    last = max(min(start + length, room), first)
    return slice(first, last), slice(first - start, last - start)
