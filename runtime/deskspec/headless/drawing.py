"""Pictures of what a headless browser doesn't draw: dialogs and suggestions."""

from collections.abc import Sequence

from PIL import Image, ImageDraw

from deskspec.headless.suggestions import ROW_HEIGHT, Suggestions
from deskspec.headless.text import draw_text, wrap
from deskspec.imaging import Pixels

_LINE_HEIGHT, _MARGIN, _WIDTH = 24, 20, 480
_TEXT_WIDTH, _MAX_LINES = _WIDTH - 2 * _MARGIN, 8
_MAX_CHARACTERS = 2000  # More than the lines can hold.


def draw_dialog(behind: Pixels, title: str, message: str, fields: Sequence[str], keys: str) -> Pixels:
    """The page, dimmed, under a box. It has no buttons, since clicks don't answer it. This blocks."""
    image = Image.fromarray(behind.rgb()).point(lambda level: level * 6 // 10)
    draw = ImageDraw.Draw(image)
    lines = [(title, "#5f6368")]
    lines += [(line, "#000000") for line in wrap(message[:_MAX_CHARACTERS], _TEXT_WIDTH, _MAX_LINES)]
    lines += [(line, "#000000") for field in fields for line in wrap(field, _TEXT_WIDTH, _MAX_LINES)]
    lines.append((keys, "#0b57d0"))
    left = max(0, (image.width - _WIDTH) // 2)
    draw.rounded_rectangle((left, _MARGIN, left + _WIDTH, 3 * _MARGIN + len(lines) * _LINE_HEIGHT), 10, "#ffffff")
    for row, (line, colour) in enumerate(lines):
        draw_text(image, left + _MARGIN, 2 * _MARGIN + row * _LINE_HEIGHT, line, colour)
    return Pixels.from_image(image)


def draw_suggestions(behind: Pixels, shown: Suggestions) -> Pixels:
    """The page under the list. This blocks."""
    box = Image.new("RGB", (shown.width, shown.row_count * ROW_HEIGHT), "#ffffff")
    draw = ImageDraw.Draw(box)
    for row, text in enumerate(shown.rows):
        if shown.first + row == shown.marked:
            draw.rectangle((0, row * ROW_HEIGHT, box.width, (row + 1) * ROW_HEIGHT), "#d3e3fd")
        line = " ".join(text[:200].split())
        draw_text(box, 8, row * ROW_HEIGHT + 4, line, "#000000")
    if shown.row_count < (total := len(shown.options)):
        top, bottom = (box.height * row // total for row in (shown.first, shown.first + shown.row_count))
        draw.rectangle((box.width - 6, top, box.width, bottom), "#8b8b8b")
    draw.rectangle((0, 0, box.width - 1, box.height - 1), outline="#767676")
    image = Image.fromarray(behind.rgb())
    image.paste(box, (shown.left, shown.top))
    return Pixels.from_image(image)
