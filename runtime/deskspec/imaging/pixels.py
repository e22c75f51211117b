"""A picture in memory, in the byte order that its source gave it.

numpy is imported at first use, so that a desktop can start its programs before it pays for that.
"""

import io
from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Literal, NamedTuple, Self, TypeAlias

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray
    from PIL.Image import Image

Layout = Literal["RGB", "RGBA", "BGRA", "BGRX"]
Samples: TypeAlias = "NDArray[np.uint8]"

# Taller bands compress slightly better; shorter ones make a small change cheaper, and fit the processor's cache.
BAND_ROWS = 64

_LAYOUTS = ("RGB", "RGBA", "BGRA", "BGRX")


class Box(NamedTuple):
    """A rectangle of pixels. The far edges are exclusive."""

    x0: int
    y0: int
    x1: int
    y1: int

    @property
    def width(self) -> int:
        return self.x1 - self.x0

    @property
    def height(self) -> int:
        return self.y1 - self.y0


@dataclass(frozen=True, eq=False)
class Pixels:
    """Height x width x channels bytes, which nobody may write to again. Screens are opaque: alpha is ignored."""

    array: Samples
    layout: Layout

    def __post_init__(self) -> None:
        import numpy as np

        channels = _channels(self.layout)
        if self.array.dtype != np.uint8 or self.array.shape[2:] != (channels,) or not self.array.size:
            raise ValueError(
                f"{self.layout} pixels need a uint8 array of height x width x {channels} that isn't empty, "
                f"not {self.array.dtype} of shape {self.array.shape}"
            )
        # The encoders read rows as plain memory.
        frozen = np.ascontiguousarray(self.array).view()
        frozen.flags.writeable = False
        object.__setattr__(self, "array", frozen)

    @classmethod
    def from_bytes(cls, data: bytes | bytearray | memoryview, width: int, height: int, layout: Layout) -> Self:
        """Wrap rows without padding, top first. The data is not copied."""
        import numpy as np

        samples = np.frombuffer(data, np.uint8)
        if min(width, height) < 1 or samples.size != width * height * _channels(layout):
            raise ValueError(f"{samples.size} bytes are not a {width}x{height} {layout} picture")
        return cls(samples.reshape(height, width, -1), layout)

    @classmethod
    def from_image(cls, image: "Image") -> Self:
        """Copy a Pillow image of any mode."""
        import numpy as np

        if image.mode != "RGB":
            image = image.convert("RGBA")
        return cls(np.asarray(image), "RGB" if image.mode == "RGB" else "RGBA")

    @classmethod
    def decode(cls, data: bytes) -> Self:
        """Read a PNG or a JPEG. Raise `ValueError` for anything else."""
        from PIL import Image

        try:
            with Image.open(io.BytesIO(data), formats=("PNG", "JPEG")) as image:
                return cls.from_image(image)
        except (OSError, SyntaxError, Image.DecompressionBombError) as error:
            raise ValueError(f"not a readable PNG or JPEG: {error}") from error

    @property
    def width(self) -> int:
        return int(self.array.shape[1])

    @property
    def height(self) -> int:
        return int(self.array.shape[0])

    def crop(self, box: Box) -> "Pixels":
        x0, y0, x1, y1 = box
        if not (0 <= x0 < x1 <= self.width and 0 <= y0 < y1 <= self.height):
            raise ValueError(f"{tuple(box)} is not a part of a {self.width}x{self.height} picture")
        return Pixels(self.array[y0:y1, x0:x1].copy(), self.layout)

    def known_same(self, other: "Pixels") -> list[bool]:
        """For each band of rows, whether it is surely the same in `other`, which is as tall. Others may be too."""
        return [ours is theirs for ours, theirs in zip(self._versions, other._versions, strict=True)]

    def with_rows(self, top: int, rows: Samples, changed: Collection[int]) -> "Pixels":
        """A copy with `rows` from `top` down. The caller vouches that only the bands numbered `changed` differ."""
        import numpy as np

        array = np.concatenate((self.array[:top], rows, self.array[top + len(rows) :]))
        result = Pixels(array, self.layout)
        versions = tuple(object() if band in changed else old for band, old in enumerate(self._versions))
        object.__setattr__(result, "_versions", versions)
        return result

    def rgb(self) -> Samples:
        """Height x width x 3. Don't write to it."""
        import numpy as np

        if self.layout == "RGB":
            return self.array
        rgb = np.empty((self.height, self.width, 3), np.uint8)
        copy_as_rgb(self.array, self.layout, rgb)
        return rgb

    @cached_property
    def _versions(self) -> tuple[object, ...]:
        """One token for each band of `BAND_ROWS` rows. Pictures that share a token have the same pixels there."""
        return tuple(object() for _ in range(0, self.height, BAND_ROWS))


def copy_as_rgb(source: Samples, layout: Layout, target: Samples) -> None:
    if layout == "RGB":
        target[:] = source
        return
    # One channel and then a pair, as a number whose bytes may need a swap, is several times as fast as one slice.
    target[..., 0] = source[..., layout.index("R")]
    green_and_blue = source[..., 1:3].view(">u2") if layout == "RGBA" else source[..., :2].view("<u2")
    target[..., 1:].view(">u2")[:] = green_and_blue


def _channels(layout: Layout) -> int:
    if layout not in _LAYOUTS:
        raise ValueError(f"the layout must be one of {', '.join(_LAYOUTS)}, not {layout!r}")
    return len(layout)
