"""Reading the count from a screenshot's swatch."""

import numpy as np

from deskspec.imaging import Pixels

_MARK = 201  # The swatch's blue, which tells it from the rest of the screen.
_SIDE = 60


def colour(count: int) -> tuple[int, int, int]:
    return count % 256, count >> 8, _MARK


def corner(png: bytes) -> tuple[int, int]:
    """The top left corner of a swatch that is still at 0."""
    rows, columns = np.nonzero((Pixels.decode(png).rgb() == colour(0)).all(axis=2))
    if len(rows) < _SIDE * _SIDE:
        raise LookupError("the screenshot has no swatch")
    return int(columns.min()), int(rows.min())


def count_in(png: bytes, at: tuple[int, int]) -> int | None:
    """None if the swatch whose corner is `at` isn't all of one count's colour."""
    x, y = at
    patch = Pixels.decode(png).rgb()[y + 5 : y + _SIDE, x + 5 : x + _SIDE]
    red, green, blue = map(int, patch[0, 0])
    return red + (green << 8) if blue == _MARK and (patch == patch[0, 0]).all() else None
