"""Making the picture that a model is shown from a frame, in a way that an export can repeat. Everything here blocks."""

import io
import zlib
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal

import pybase64

from deskspec.client.frames import frame_path
from deskspec.contract import Image
from deskspec.generated.episode_format import Picture

if TYPE_CHECKING:
    import PIL.Image

Filter = Literal["lanczos", "box"]

# A model is charged by the pixel, not the byte, and harder packing takes several times as long.
_COMPRESS_LEVEL = 1


@dataclass(frozen=True)
class ShownPicture:
    """A frame, and how the picture that a model was shown was made from it. Without a filter it is the frame itself."""

    frame: bytes = field(repr=False)
    size: tuple[int, int]
    box: tuple[int, int, int, int] | None = None
    filter: Filter | None = None
    crc32: int | None = None
    base64: str = field(default="", repr=False)
    """The picture as a PNG, if it was sent as one."""
    padded_to: tuple[int, int] | None = None

    def stored(self) -> Picture:
        return Picture(
            frame=frame_path(Image(self.frame, "image/png")),
            width=self.size[0],
            height=self.size[1],
            box=list(self.box) if self.box else None,
            filter=self.filter,
            padded_to=list(self.padded_to) if self.padded_to else None,
            crc32=self.crc32,
        )


def render(
    frame: bytes,
    size: tuple[int, int],
    box: tuple[int, int, int, int] | None = None,
    padded_to: tuple[int, int] | None = None,
) -> ShownPicture:
    """The frame, or a box of it, as a PNG of that size, with any padding added to that."""
    padded_to = None if padded_to == size else padded_to
    if box is None and padded_to is None and size_of(frame) == size:
        return ShownPicture(frame, size, base64=pybase64.b64encode_as_string(frame))
    picture = resized(frame, size, box, "lanczos", padded_to)
    base64 = pybase64.b64encode_as_string(encoded(picture))
    return ShownPicture(frame, size, box, "lanczos", checksum(picture.tobytes()), base64, padded_to)


def size_of(frame: bytes) -> tuple[int, int]:
    import PIL.Image

    with PIL.Image.open(io.BytesIO(frame)) as picture:
        return picture.size


def resized(
    frame: bytes,
    size: tuple[int, int],
    box: tuple[int, int, int, int] | None,
    resampling: Filter,
    padded_to: tuple[int, int] | None = None,
) -> "PIL.Image.Image":
    import PIL.Image

    with PIL.Image.open(io.BytesIO(frame)) as picture:
        part = picture.crop(box) if box else picture
        made = part.convert("RGB").resize(size, PIL.Image.Resampling[resampling.upper()])
    return made.crop((0, 0, *padded_to)) if padded_to else made


def encoded(picture: "PIL.Image.Image") -> bytes:
    out = io.BytesIO()
    picture.save(out, "PNG", compress_level=_COMPRESS_LEVEL)
    return out.getvalue()


def checksum(rgb: bytes | memoryview) -> int:
    return zlib.crc32(rgb)
