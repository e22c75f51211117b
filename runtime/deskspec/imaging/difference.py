"""Where two pictures differ."""

import numpy as np
from numpy.typing import NDArray

from deskspec.imaging.encoded import EncodedPixels
from deskspec.imaging.pixels import BAND_ROWS, Box, Pixels

TILE = 32
"""The side of a tile, in pixels."""

_COLOUR_BITS = np.uint32(0x00FFFFFF)


def changed_box(before: Pixels, after: Pixels) -> Box | None:
    """The bounds of the pixels whose colour differs: all of `after` if the sizes do, None if nothing does."""
    if before is after:
        return None
    if (before.width, before.height) != (after.width, after.height):
        return Box(0, 0, after.width, after.height)
    packed = before.layout == after.layout != "RGB"
    if packed:
        old, new = (pixels.array.view("<u4").reshape(after.height, -1) for pixels in (before, after))
    else:
        old, new = (pixels.rgb().reshape(after.height, -1) for pixels in (before, after))

    by_row = np.zeros(after.height, old.dtype)
    by_column = np.zeros(old.shape[1], old.dtype)
    for strip in _bands_to_compare(before, after):
        flipped = old[strip] ^ new[strip]
        by_row[strip] = np.bitwise_or.reduce(flipped, axis=1)
        if by_row[strip].any():
            by_column |= np.bitwise_or.reduce(flipped, axis=0)

    if packed:
        rows, columns = np.flatnonzero(by_row & _COLOUR_BITS), np.flatnonzero(by_column & _COLOUR_BITS)
    else:
        rows, columns = np.flatnonzero(by_row), np.flatnonzero(by_column) // 3
    if not rows.size:
        return None
    return Box(int(columns[0]), int(rows[0]), int(columns[-1]) + 1, int(rows[-1]) + 1)


def differ(before: Pixels, after: Pixels) -> bool:
    """Whether any colour does. It stops at the first strip that differs, so it seldom takes a millisecond."""
    if before is after:
        return False
    if isinstance(before, EncodedPixels) and isinstance(after, EncodedPixels):
        return before.png != after.png
    if before.array.shape[:2] != after.array.shape[:2]:
        return True
    for strip in _bands_to_compare(before, after):
        old, new = (Pixels(each.array[strip], each.layout) for each in (before, after))
        if changed_box(old, new):
            return True
    return False


def changed_tiles(before: Pixels | None, after: Pixels) -> NDArray[np.bool_]:
    """For each row and column of tiles, whether it differs. All do if the pictures can't be compared."""
    rows, columns = range(0, after.height, TILE), range(0, after.width, TILE)
    if before is None or before.array.shape != after.array.shape or before.layout != after.layout:
        return np.ones((len(rows), len(columns)), np.bool_)
    changed = np.zeros((len(rows), len(columns)), np.bool_)
    if bounds := changed_box(before, after):
        for row in range(bounds.y0 // TILE, (bounds.y1 - 1) // TILE + 1):
            strip = slice(row * TILE, (row + 1) * TILE)
            by_column = np.bitwise_or.reduce(before.array[strip] ^ after.array[strip], axis=0)[:, :3].any(axis=1)
            changed[row] = np.logical_or.reduceat(by_column, columns)
    return changed


def _bands_to_compare(before: Pixels, after: Pixels) -> list[slice]:
    return [
        slice(band * BAND_ROWS, (band + 1) * BAND_ROWS)
        for band, is_same in enumerate(after.known_same(before))
        if not is_same
    ]
