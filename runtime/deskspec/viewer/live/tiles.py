"""Which parts of the screen have changed since any earlier picture, without keeping that picture."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from deskspec.imaging import Pixels
from deskspec.imaging.difference import TILE, changed_tiles
from deskspec.imaging.pixels import Box

MAX_BOXES = 48  # Each is a message and a PNG to decode. Beyond this, one box around them all is quicker.


@dataclass(frozen=True, eq=False)
class Tiles:
    """A picture, and for each of its tiles the serial number of the picture in which that last changed."""

    pixels: Pixels
    changed_in: NDArray[np.int64]

    def boxes_since(self, serial: int) -> list[Box]:
        """Boxes that don't overlap, and cover all that is newer than picture `serial`."""
        boxes: list[Box] = []
        for row, changed in enumerate(self.changed_in > serial):
            edges = np.flatnonzero(np.diff(changed, prepend=False, append=False)) * TILE
            for left, right in edges.reshape(-1, 2).tolist():
                _add(boxes, Box(left, row * TILE, right, (row + 1) * TILE))
        if len(boxes) > MAX_BOXES:
            lefts, tops, rights, bottoms = zip(*boxes, strict=True)
            boxes = [Box(min(lefts), min(tops), max(rights), max(bottoms))]
        return [box._replace(x1=min(box.x1, self.pixels.width), y1=min(box.y1, self.pixels.height)) for box in boxes]


def advance(before: Tiles | None, pixels: Pixels, serial: int) -> Tiles:
    """The tiles of picture `serial`: `before` itself if nothing has changed."""
    changed = changed_tiles(before.pixels if before else None, pixels)
    if before is None or changed.all():
        return Tiles(pixels, np.full(changed.shape, serial, np.int64))
    return Tiles(pixels, np.where(changed, serial, before.changed_in)) if changed.any() else before


def _add(boxes: list[Box], box: Box) -> None:
    """Lengthen the box just above if it is as wide."""
    for index in reversed(range(max(0, len(boxes) - MAX_BOXES), len(boxes))):
        above = boxes[index]
        if (above.x0, above.x1, above.y1) == (box.x0, box.x1, box.y0):
            boxes[index] = above._replace(y1=box.y1)
            return
    boxes.append(box)
