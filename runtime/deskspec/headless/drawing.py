"""Pictures of what a headless browser doesn't draw: dialogs and suggestions.

Their text may be in any script. Pillow uses one font at a time, so fontconfig says which has each letter.
"""

import functools
import itertools
import re
import subprocess
import unicodedata
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

from PIL import Image, ImageDraw, ImageFont

from deskspec.headless.lists import ROW_HEIGHT, Suggestions
from deskspec.imaging import Pixels

_LINE_HEIGHT, _MARGIN, _WIDTH = 24, 20, 480
_TEXT_WIDTH, _MAX_LINES = _WIDTH - 2 * _MARGIN, 8
_MAX_CHARACTERS = 2000  # More than the lines can hold.
_SIZE, _ASCENT, _HEIGHT = 16, 15, 20
_EMOJI_SIZE = 109  # Noto Color Emoji is bitmaps, of this size only.
_LIST_FONTS = ("fc-match", "--sort", "--format=%{file}\t%{index}\t%{charset}\n", "DejaVu Sans")
_LIST_TIMEOUT_S = 10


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


@dataclass(frozen=True, eq=False)
class _Face:
    """An installed font, and the ranges of code points that it has."""

    path: str
    index: int
    ranges: tuple[range, ...]

    def has(self, text: str) -> bool:
        return all(any(ord(letter) in span for span in self.ranges) for letter in text if not _is_invisible(letter))


def draw_text(image: Image.Image, left: int, top: int, text: str, colour: str) -> None:
    draw, x = ImageDraw.Draw(image), float(left)
    for face, run in _runs(text):
        font, width = _font(face), _run_width(face, run)
        if font.size == _SIZE:
            draw.text((x, top + _ASCENT), run, colour, font, anchor="ls")
        elif width >= 1:
            large = Image.new("RGBA", (round(font.getlength(run)), sum(font.getmetrics())), "#ffffff00")
            ImageDraw.Draw(large).text((0, 0), run, colour, font, embedded_color=True)
            small = large.resize((round(width), _HEIGHT), Image.Resampling.LANCZOS)
            image.paste(small, (round(x), top), small)
        x += width


def wrap(text: str, width: int, max_lines: int) -> list[str]:
    """Lines of at most `width` pixels. A word that is wider, as in scripts without spaces, is broken."""
    lines = [""]
    for word in text.split():
        pieces = [word] if len(word) < width and _width(word) <= width else _clusters(word)
        for at, piece in enumerate(pieces):
            longer = f"{lines[-1]} {piece}" if lines[-1] and at == 0 else lines[-1] + piece
            if _width(longer) <= width:
                lines[-1] = longer
            elif len(lines) == max_lines:
                return [*lines[:-1], f"{lines[-1][:-5]} [...]"]
            else:
                lines.append(piece)
    return [line for line in lines if line]


def _width(text: str) -> float:
    return sum(_run_width(face, run) for face, run in _runs(text))


def _run_width(face: _Face | None, run: str) -> float:
    font = _font(face)
    return font.getlength(run) * _SIZE / font.size


def _runs(text: str) -> list[tuple[_Face | None, str]]:
    """The parts that each have one font, from left to right. A word keeps to one if it can, so its letters join."""
    pieces: list[tuple[_Face | None, str]] = []
    for word in re.findall(r"\S+|\s+", text):
        if word.isspace() and pieces and (last := pieces[-1][0]) and last.has(word) and _font(last).size == _SIZE:
            pieces.append((last, word))
        elif face := _face_for(word):
            pieces.append((face, word))
        else:
            pieces += [(_face_for(cluster) or _face_for(cluster[0]), cluster) for cluster in _clusters(word)]
    runs = [(face, "".join(part for _, part in same)) for face, same in itertools.groupby(pieces, lambda each: each[0])]
    ordered: list[tuple[_Face | None, str]] = []
    for is_reversed, neighbours in itertools.groupby(runs, lambda each: _is_right_to_left(each[1])):
        # Pillow would put a reversed run's last space on its left, even where the next run is on its right.
        group = list(neighbours)
        if is_reversed and group[-1][1].endswith(" "):
            ordered += [(group[-1][0], group[-1][1][:-1]), *group[-2::-1], (_face_for(" "), " ")]
        else:
            ordered += group[::-1] if is_reversed else group
    return ordered


def _clusters(word: str) -> list[str]:
    """Each letter with its marks, and with whatever a joiner ties to it."""
    clusters: list[str] = []
    for letter in word:
        if clusters and (unicodedata.category(letter) in ("Mn", "Mc", "Me", "Cf") or clusters[-1][-1] == "\u200d"):
            clusters[-1] += letter
        else:
            clusters.append(letter)
    return clusters


def _is_invisible(letter: str) -> bool:
    return letter in "\u200c\u200d\u200e\u200f\ufe0e\ufe0f"


def _is_right_to_left(text: str) -> bool:
    directions = set(map(unicodedata.bidirectional, text))
    return "L" not in directions and not directions.isdisjoint({"R", "AL"})


@functools.lru_cache(maxsize=4096)
def _face_for(text: str) -> _Face | None:
    return next((face for face in _faces() if face.has(text)), None)


@functools.cache
def _faces() -> list[_Face]:
    """The best first, and none on a machine without fontconfig."""
    try:
        listed = subprocess.run(_LIST_FONTS, capture_output=True, check=True, timeout=_LIST_TIMEOUT_S).stdout
    except (OSError, subprocess.SubprocessError):
        return []
    faces = []
    for path, index, charset in re.findall(r"(.+)\t(\d+)\t(.*)", listed.decode(errors="surrogateescape")):
        spans = (span.split("-") for span in charset.split())
        faces.append(_Face(path, int(index), tuple(range(int(ends[0], 16), int(ends[-1], 16) + 1) for ends in spans)))
    return faces


@functools.cache
def _font(face: _Face | None) -> ImageFont.FreeTypeFont:
    path, index = (face.path, face.index) if face else ("DejaVuSans.ttf", 0)
    for size in (_SIZE, _EMOJI_SIZE):
        with suppress(OSError):
            return ImageFont.truetype(path, size, index)
    default = ImageFont.load_default(_SIZE)
    assert isinstance(default, ImageFont.FreeTypeFont)  # As it always is with a size.
    return default
