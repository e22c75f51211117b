"""JPEG, straight from the pixels."""

import io

from deskspec.imaging.pixels import Pixels

_RAW_MODES = {"RGB": "RGB", "RGBA": "RGBX", "BGRA": "BGRX", "BGRX": "BGRX"}


def encode_jpeg(pixels: Pixels, quality: int) -> bytes:
    """`quality` is 1 to 100."""
    from PIL import Image

    if not 1 <= quality <= 100:
        raise ValueError(f"the quality must be 1 to 100, not {quality}")
    size = (pixels.width, pixels.height)
    image = Image.frombytes("RGB", size, pixels.array.data.cast("B"), "raw", _RAW_MODES[pixels.layout])
    output = io.BytesIO()
    image.save(output, "JPEG", quality=quality)
    return output.getvalue()
