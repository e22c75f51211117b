"""A picture of a dialog, which a headless browser doesn't draw."""

import textwrap

from PIL import Image, ImageDraw, ImageFont

from deskspec.imaging import Pixels

_FONT_SIZE, _LINE_HEIGHT, _MARGIN, _WIDTH = 16, 24, 20, 480
_LINE_LENGTH, _MAX_LINES = 52, 8


def draw_dialog(behind: Pixels, title: str, message: str, field: str | None, keys: str) -> Pixels:
    """The page, dimmed, under a box. It has no buttons, since clicks don't answer it. This blocks."""
    image = Image.fromarray(behind.rgb()).point(lambda level: level * 6 // 10)
    draw, font = ImageDraw.Draw(image), _font()
    lines = [(title, "#5f6368")]
    lines += [(line, "#000000") for line in textwrap.wrap(message, _LINE_LENGTH, max_lines=_MAX_LINES)]
    if field is not None:
        lines.append((f"> {' '.join(field[-_LINE_LENGTH:].splitlines())}_", "#000000"))
    lines.append((keys, "#0b57d0"))
    left = max(0, (image.width - _WIDTH) // 2)
    draw.rounded_rectangle((left, _MARGIN, left + _WIDTH, 3 * _MARGIN + len(lines) * _LINE_HEIGHT), 10, "#ffffff")
    for row, (line, colour) in enumerate(lines):
        draw.text((left + _MARGIN, 2 * _MARGIN + row * _LINE_HEIGHT), line, colour, font)
    return Pixels.from_image(image)


def _font() -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    try:
        return ImageFont.truetype("DejaVuSans.ttf", _FONT_SIZE)
    except OSError:
        return ImageFont.load_default(_FONT_SIZE)
