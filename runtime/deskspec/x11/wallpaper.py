"""The wallpaper, which tells a newcomer to the desktop how to open a terminal."""

import struct
from functools import lru_cache
from typing import TYPE_CHECKING

from Xlib import X

from deskspec.x11.connection import XlibDisplay
from deskspec.x11.screen import screen_size

if TYPE_CHECKING:
    from PIL import Image, ImageFont

HINT_WIDTH, HINT_HEIGHT = 620, 112
"""The hint takes the middle of the screen's top edge."""

_TOP_COLOUR, _BOTTOM_COLOUR = (24, 38, 66), (38, 104, 128)
_BRIGHT, _DIM, _KEY_FILL, _KEY_EDGE = "#f4f7fb", "#b4c4dc", "#33476e", "#7189b5"
_SHADES = 64
_ROWS_PER_REQUEST = 64  # A request holds 256 KiB.


def paint_wallpaper(display: XlibDisplay, *, has_hint: bool = True) -> None:
    """Paint it for the screen's present size. The server keeps it and repaints it by itself."""
    width, height = screen_size(display)
    screen = display.screen()
    pixmap = screen.root.create_pixmap(width, height, screen.root_depth)
    column = screen.root.create_pixmap(1, height, screen.root_depth)
    pen = pixmap.create_gc()
    column.put_image(pen, 0, 0, 1, height, X.ZPixmap, screen.root_depth, 0, _gradient(height))
    pen.change(fill_style=X.FillTiled, tile=column)
    pixmap.fill_rectangle(pen, 0, 0, width, height)

    hint = _hint(min(width, HINT_WIDTH))
    for top in range(0, hint.height if has_hint else 0, _ROWS_PER_REQUEST):
        rows = hint.crop((0, top, hint.width, min(top + _ROWS_PER_REQUEST, hint.height)))
        left, data = (width - hint.width) // 2, rows.tobytes("raw", "BGRX")
        pixmap.put_image(pen, left, top, rows.width, rows.height, X.ZPixmap, screen.root_depth, 0, data)

    screen.root.change_attributes(background_pixmap=pixmap)
    screen.root.clear_area()
    for resource in (pen, column, pixmap):
        resource.free()
    display.sync()


@lru_cache(maxsize=4)
def _gradient(height: int) -> bytes:
    """One column of pixels. Beside the hint it has the hint's own background."""
    below = max(height - HINT_HEIGHT, 1)
    shades = [struct.pack("<I", _blend(shade / _SHADES)) for shade in range(_SHADES)]
    return b"".join(shades[max(y - HINT_HEIGHT, 0) * _SHADES // below] for y in range(height))


def _blend(share: float) -> int:
    channels = (round(a + (b - a) * share) for a, b in zip(_TOP_COLOUR, _BOTTOM_COLOUR, strict=True))
    return int.from_bytes(bytes(channels))


@lru_cache(maxsize=4)
def _hint(final_width: int) -> "Image.Image":
    from PIL import Image, ImageDraw

    image = Image.new("RGB", (HINT_WIDTH, HINT_HEIGHT), _TOP_COLOUR)
    draw = ImageDraw.Draw(image)
    large, small = _font(20), _font(15)
    padding, middle = 10, 44
    parts = [("To open a terminal, press", False), ("Control", True), ("+", False)]
    parts += [("Alt", True), ("+", False), ("T", True)]
    widths = [round(draw.textlength(text, large)) + 2 * padding for text, _ in parts]
    left = (HINT_WIDTH - sum(widths) - padding) // 2
    for (text, is_key), width in zip(parts, widths, strict=True):
        if is_key:
            draw.rounded_rectangle((left, middle - 17, left + width, middle + 17), 6, _KEY_FILL, _KEY_EDGE)
        draw.text((left + padding, middle), text, _BRIGHT, large, anchor="lm")
        left += width
    draw.text((HINT_WIDTH // 2, 86), "or right-click the desktop for a menu of apps", _DIM, small, anchor="mm")
    return image.resize((final_width, HINT_HEIGHT * final_width // HINT_WIDTH))


def _font(size: int) -> "ImageFont.FreeTypeFont | ImageFont.ImageFont":
    from PIL import ImageFont

    try:
        return ImageFont.truetype("DejaVuSans.ttf", size)
    except OSError:
        return ImageFont.load_default(size)
