"""Pictures of the panel and the launcher."""

import struct
import zlib
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache
from itertools import product

from PIL import Image, ImageDraw, ImageFont

from deskspec.x11.panel.layout import Control, Layout

ICON_SIDE = 20
_TEXT_SIZE, _PADDING = 13, 8
_BACKGROUND, _EDGE, _BUTTON, _PRESSED = "#1c2029", "#4a5366", "#2b313e", "#465066"
_TEXT, _DIM, _ACCENT, _CHOSEN = "#f4f7fb", "#a3adbf", "#58a6ff", "#0969da"
_TILES = ("#1a7f37", "#8250df", "#bc4c00", "#1b7c83", "#bf3989", "#9a6700")
_ICONS = "/usr/share/icons/hicolor/48x48/apps"  # The one size that the Icon Theme Specification asks of every app.
_FIRST_CJK = "\u2e80"  # DejaVu has none of them.


def picture_of(layout: Layout) -> Image.Image:
    image = Image.new("RGB", (layout.box.width, layout.box.height), _BACKGROUND)
    for control in layout.controls:
        image.paste(_picture_of_control(control), (control.box.x - layout.box.x, control.box.y - layout.box.y))
    draw = ImageDraw.Draw(image)
    draw.line((0, 0, image.width, 0), _EDGE)
    if layout.controls[0].kind == "search":
        draw.rectangle((0, 0, image.width - 1, image.height), outline=_EDGE)
    return image


def icon_from(numbers: Sequence[int]) -> bytes:
    """The best fit among the icons of a _NET_WM_ICON: each is a width, a height and ARGB pixels. It may be garbage."""
    found, start = [], 0
    while start + 2 < len(numbers):
        width, height, start = numbers[start], numbers[start + 1], start + 2
        if not 0 < width * height <= len(numbers) - start:
            break
        found.append((width < ICON_SIDE, abs(width - ICON_SIDE), start, width, height))
        start += width * height
    if not found:
        return b""
    *_, start, width, height = min(found)
    pixels = struct.pack(f"<{width * height}I", *numbers[start : start + width * height])
    icon = Image.frombytes("RGBA", (width, height), pixels, "raw", "BGRA")
    return icon.resize((ICON_SIDE, ICON_SIDE), Image.Resampling.LANCZOS).tobytes()


@lru_cache
def installed_icon(name: str) -> bytes:
    """The icon that a package has installed for the program of this name. Empty if there is none."""
    for stem in (name, f"org.xfce.{name}"):
        with suppress(OSError, ValueError), Image.open(f"{_ICONS}/{stem}.png") as icon:
            return icon.convert("RGBA").resize((ICON_SIDE, ICON_SIDE), Image.Resampling.LANCZOS).tobytes()
    return b""


@lru_cache(maxsize=32)  # Most changes are to one control, and a reset brings the same ones back.
def _picture_of_control(control: Control) -> Image.Image:
    width, height = control.box.width, control.box.height
    image = Image.new("RGB", (width, height), _BACKGROUND)
    draw = ImageDraw.Draw(image)
    text, colour, left = control.text, _TEXT, 2 * _PADDING + ICON_SIDE
    top = (height - ICON_SIDE) // 2
    match control.kind:
        case "launcher":
            draw.rectangle((0, 0, width, height), _PRESSED if control.is_on else _BACKGROUND)
            for x, y in product(range(_PADDING + 1, _PADDING + ICON_SIDE, 7), range(top + 1, top + ICON_SIDE, 7)):
                draw.rectangle((x, y, x + 4, y + 4), _ACCENT)
        case "task":
            draw.rounded_rectangle((0, 4, width - 1, height - 3), 4, _PRESSED if control.is_on else _BUTTON)
            if control.is_on:
                draw.rectangle((2, height - 4, width - 3, height - 3), _ACCENT)
            _draw_icon(image, control, top)
        case "app":
            draw.rounded_rectangle((0, 0, width - 1, height - 1), 4, _CHOSEN if control.is_on else _BACKGROUND)
            _draw_icon(image, control, top)
        case "search":
            draw.rounded_rectangle((0, 0, width - 1, height - 1), 4, _BUTTON, _ACCENT)
            draw.ellipse((_PADDING + 2, top + 2, _PADDING + 13, top + 13), outline=_DIM, width=2)
            draw.line((_PADDING + 12, top + 12, _PADDING + 17, top + 17), _DIM, 2)
            text, colour = (text, _TEXT) if text else ("Type to search", _DIM)
        case "notice":
            colour = _DIM
        case "clock":
            draw.text((width - _PADDING, height // 2), text, colour, _font(is_cjk=False), anchor="rm")
            return image
    font = _font(is_cjk=max(text, default="") >= _FIRST_CJK)
    draw.text((left, height // 2), _shortened(text, font, width - left - _PADDING), colour, font, anchor="lm")
    return image


def _draw_icon(image: Image.Image, control: Control, top: int) -> None:
    """The window's or the app's own, or else a tile with the first letter."""
    is_terminal = control.text == "Terminal"
    if control.icon and not is_terminal:
        icon = Image.frombytes("RGBA", (ICON_SIDE, ICON_SIDE), control.icon)
        image.paste(icon, (_PADDING, top), icon)
        return
    draw, sign = ImageDraw.Draw(image), ">_" if is_terminal else control.text[:1].upper()
    fill = "#0d1117" if is_terminal else _TILES[zlib.crc32(sign.encode(errors="replace")) % len(_TILES)]
    draw.rounded_rectangle((_PADDING, top, _PADDING + ICON_SIDE, top + ICON_SIDE), 3, fill, _EDGE)
    font = _font(is_cjk=sign >= _FIRST_CJK, size=_TEXT_SIZE - 2)
    draw.text((_PADDING + ICON_SIDE // 2 + 1, top + ICON_SIDE // 2), sign, _TEXT, font, anchor="mm")


def _shortened(text: str, font: ImageFont.FreeTypeFont | ImageFont.ImageFont, width: int) -> str:
    if font.getlength(text) <= width:
        return text
    used = font.getlength("…")
    for count, character in enumerate(text):
        if (used := used + font.getlength(character)) > width:
            return f"{text[:count].rstrip()}…" if count else ""
    return text


@lru_cache
def _font(*, is_cjk: bool, size: int = _TEXT_SIZE) -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    for name in ("wqy-microhei.ttc", "DejaVuSans.ttf") if is_cjk else ("DejaVuSans.ttf",):
        with suppress(OSError):
            return ImageFont.truetype(name, size)
    return ImageFont.load_default(size)
