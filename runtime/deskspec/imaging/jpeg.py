"""JPEG for screens, straight from the pixels.

Each band of rows is compressed as a JPEG of its own. All have the same tables, so their scans join into one, with a
restart marker between them. It decodes to the very pixels of a JPEG made in one piece.
"""

import math
import struct
from concurrent.futures import Executor
from functools import partial

import simplejpeg

from deskspec.imaging.bands import BandEncoder
from deskspec.imaging.pixels import BAND_ROWS, Layout, Pixels, Samples

_UNIT_SIDE = 16  # With colour at half resolution, pixels are coded in squares of this side. It divides BAND_ROWS.
_BASELINE_FRAME, _RESTART_INTERVAL, _SCAN, _END = b"\xff\xc0", b"\xff\xdd", b"\xff\xda", b"\xff\xd9"
_RESTARTS = tuple(bytes((0xFF, 0xD0 + number)) for number in range(8))
_HEIGHT_IN_FRAME = 5
_FAST_DCT_QUALITY = 85  # Up to here, what the quick transform rounds off is lost in quantizing anyway.


class JpegEncoder:
    """Encodes the pictures of one screen, and keeps the last to compare with. Any thread may call it at any time."""

    def __init__(self) -> None:
        self._last: tuple[int, BandEncoder[bytes]] | None = None

    def encode(self, pixels: Pixels, quality: int, helpers: Executor | None = None) -> bytes:
        """`quality` is 1 to 100. When much has changed, a thread of `helpers` shares the work if one is free."""
        if not 1 <= quality <= 100:
            raise ValueError(f"the quality must be 1 to 100, not {quality}")
        last = self._last
        if not last or last[0] != quality:
            self._last = last = (quality, BandEncoder(partial(_encode_band, quality)))
        return _join(last[1].encode(pixels, helpers), pixels.width, pixels.height)


def _encode_band(quality: int, rows: Samples, layout: Layout) -> bytes:
    band: bytes = simplejpeg.encode_jpeg(
        rows, quality, layout, colorsubsampling="420", fastdct=quality <= _FAST_DCT_QUALITY
    )
    return band


def _join(bands: tuple[bytes, ...], width: int, height: int) -> bytes:
    first = bands[0]
    scan_at = _find(first, _SCAN)
    data_at = _after(first, scan_at)
    tables = bytearray(first[:scan_at])
    struct.pack_into(">H", tables, _find(first, _BASELINE_FRAME) + _HEIGHT_IN_FRAME, height)
    units_per_band = math.ceil(width / _UNIT_SIDE) * (BAND_ROWS // _UNIT_SIDE)
    parts: list[bytes | bytearray | memoryview] = [
        tables,
        _RESTART_INTERVAL + struct.pack(">HH", 4, units_per_band),
        first[scan_at:data_at],
    ]
    for index, band in enumerate(bands):
        parts += memoryview(band)[data_at : -len(_END)], _RESTARTS[index % len(_RESTARTS)]
    parts[-1] = _END
    return b"".join(parts)


def _find(jpeg: bytes, marker: bytes) -> int:
    """Where a segment of the header starts."""
    offset = 2
    while jpeg[offset : offset + 2] != marker:
        offset = _after(jpeg, offset)
    return offset


def _after(jpeg: bytes, segment_at: int) -> int:
    length: int = struct.unpack_from(">H", jpeg, segment_at + 2)[0]
    return segment_at + 2 + length
