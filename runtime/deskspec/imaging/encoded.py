"""A picture that its source gave as a PNG, and that is decoded only if its pixels are read."""

import struct
from functools import cached_property

from deskspec.imaging.pixels import Pixels, Samples

_SIZE = struct.Struct(">16xII")  # After the signature and the start of the first chunk.


class EncodedPixels(Pixels):
    """Pixels that are held as `png`, which can be sent on as it is.

    All must come from one encoder, which gives the same bytes for the same picture.
    """

    png: bytes

    def __init__(self, png: bytes) -> None:
        vars(self).update(png=png, layout="RGB")  # A frozen class takes no assignment.

    @cached_property
    def array(self) -> Samples:
        return Pixels(Pixels.decode(self.png).rgb(), "RGB").array

    @property
    def width(self) -> int:
        return int(_SIZE.unpack_from(self.png)[0])

    @property
    def height(self) -> int:
        return int(_SIZE.unpack_from(self.png)[1])

    def pixels(self) -> Pixels:
        """Decode the picture, without keeping the result."""
        return Pixels.decode(self.png)
