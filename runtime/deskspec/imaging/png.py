"""PNG for screens, of which little changes from one picture to the next.

The picture is cut into bands of rows. Each band is deflated by itself and is an IDAT chunk of its own, so the next
picture takes over the bands that stayed the same, and only the stream's checksum is worked out again.
"""

import struct
from concurrent.futures import Executor
from dataclasses import dataclass, field
from typing import Literal

import numpy as np
from isal import isal_zlib
from zlib_ng import zlib_ng

from deskspec.imaging.bands import BandEncoder
from deskspec.imaging.pixels import BAND_ROWS, Layout, Pixels, Samples, copy_as_rgb

_QUICK_LEVEL, _SEARCHING_LEVEL = 2, 4  # Of ISA-L, and of zlib-ng.
_RAW_DEFLATE = -15
_FILTER_NONE, _FILTER_SUB, _FILTER_UP = 0, 1, 2

_SAMPLE_STEP = 8  # Every 8th row tells what a band shows. An edge is a sample that differs from the one to its left.
_PHOTO_EDGES = 0.55  # Even in dense text, over half of the samples repeat their neighbour.
_TEXT_EDGES = 0.03
_UPRIGHT_CHANGES = 0.5  # For each edge: in a grid or a box, most of them go on in the next row.
_FEW_SHADES = 8

_SIGNATURE = b"\x89PNG\r\n\x1a\n"
_TRUE_COLOUR = 2
_ZLIB_HEADER = b"\x78\x01"
_FINAL_BLOCK = b"\x03\x00"
_ADLER_MODULUS = 65521


@dataclass(frozen=True, slots=True)
class _Band:
    """One band of rows as an IDAT chunk, with what the stream's checksum needs of it."""

    chunk: bytes
    adler: int
    scanline_bytes: int


@dataclass(frozen=True, slots=True)
class Png:
    """An encoded picture. It holds no raw pixels, and shares unchanged bands with those encoded before it."""

    width: int
    height: int
    _bands: tuple[_Band, ...] = field(repr=False)

    def to_bytes(self) -> bytes:
        header = struct.pack(">IIBBBBB", self.width, self.height, 8, _TRUE_COLOUR, 0, 0, 0)
        return b"".join(
            (
                _SIGNATURE,
                _chunk(b"IHDR", header),
                _chunk(b"IDAT", _ZLIB_HEADER),
                *(band.chunk for band in self._bands),
                _chunk(b"IDAT", _FINAL_BLOCK + struct.pack(">I", _joined_adler(self._bands))),
                _chunk(b"IEND", b""),
            )
        )

    def pixels(self) -> Pixels:
        """Decode the picture again, as RGB."""
        rgb = np.empty((self.height, self.width * 3), np.uint8)
        for index, band in enumerate(self._bands):
            _decode_band(band, rgb[index * BAND_ROWS : (index + 1) * BAND_ROWS])
        return Pixels(rgb.reshape(self.height, self.width, 3), "RGB")


class PngEncoder:
    """Encodes the pictures of one screen, and keeps the last to compare with. Any thread may call it at any time."""

    def __init__(self) -> None:
        self._bands = BandEncoder(_encode_band)

    def encode(self, pixels: Pixels, helpers: Executor | None = None) -> Png:
        """When much has changed, a thread of `helpers` shares the work if one is free."""
        return Png(pixels.width, pixels.height, self._bands.encode(pixels, helpers))


def _encode_band(rows: Samples, layout: Layout) -> _Band:
    height, width, _ = rows.shape
    scanlines = np.empty((height, 1 + width * 3), np.uint8)
    scanlines[:, 0] = _FILTER_NONE
    samples = scanlines[:, 1:]
    copy_as_rgb(rows, layout, samples.reshape(height, width, 3))
    content = _content(samples)
    if content == "shapes":
        samples[1:] = samples[1:] - samples[:-1]
        scanlines[1:, 0] = _FILTER_UP
        # The first row looks left instead, so that no band depends on the one above.
        samples[0, 3:] = samples[0, 3:] - samples[0, :-3]
        scanlines[0, 0] = _FILTER_SUB
    elif content == "unsmoothed text":
        _filter_rows_like_the_last(scanlines)
    data = scanlines.data.cast("B")
    # ISA-L tries one earlier match only. Among so few shades that is seldom a long one, which doubles the size.
    library, level = (zlib_ng, _SEARCHING_LEVEL) if content == "unsmoothed text" else (isal_zlib, _QUICK_LEVEL)
    deflate = library.compressobj(level, wbits=_RAW_DEFLATE)
    deflated = deflate.compress(data) + deflate.flush(library.Z_FULL_FLUSH)
    return _Band(_chunk(b"IDAT", deflated), zlib_ng.adler32(data), scanlines.size)


def _content(samples: Samples) -> Literal["shapes", "text", "unsmoothed text"]:
    """Text is best left unfiltered, so that deflate finds each letter again. Photos, grids and boxes are not."""
    some, below = samples[:-1:_SAMPLE_STEP], samples[1::_SAMPLE_STEP]
    edges = np.count_nonzero(some[:, 3:] != some[:, :-3])
    if edges > _PHOTO_EDGES * some.size or np.count_nonzero(some != below) < _UPRIGHT_CHANGES * edges:
        return "shapes"
    if edges > _TEXT_EDGES * some.size and np.count_nonzero(np.bincount(some[:, 1::15].ravel())) <= _FEW_SHADES:
        return "unsmoothed text"
    return "text"


def _filter_rows_like_the_last(scanlines: Samples) -> None:
    samples = scanlines[:, 1:]
    green = samples[:, 1::3].copy()
    changes = (green[1:] != green[:-1]).sum(axis=1, dtype=np.uint16)
    edges = (green[1:, 1:] != green[1:, :-1]).sum(axis=1, dtype=np.uint16)
    above = np.flatnonzero(changes <= edges)
    samples[above + 1] -= samples[above]
    scanlines[above + 1, 0] = _FILTER_UP


def _decode_band(band: _Band, samples: Samples) -> None:
    inflated = isal_zlib.decompressobj(_RAW_DEFLATE).decompress(band.chunk[8:-4])
    scanlines = np.frombuffer(inflated, np.uint8).reshape(len(samples), -1)
    samples[:] = scanlines[:, 1:]
    if scanlines[0, 0] == _FILTER_SUB:
        samples[0] = samples[0].reshape(-1, 3).cumsum(axis=0, dtype=np.uint8).reshape(-1)
    for row in np.flatnonzero(scanlines[:, 0] == _FILTER_UP):
        samples[row] += samples[row - 1]


def _joined_adler(bands: tuple[_Band, ...]) -> int:
    """The Adler-32 of all scanlines, from that of each band."""
    low, high = 1, 0
    for band in bands:
        high = (high + (band.adler >> 16) + band.scanline_bytes * (low - 1)) % _ADLER_MODULUS
        low = (low + (band.adler & 0xFFFF) - 1) % _ADLER_MODULUS
    return high << 16 | low


def _chunk(kind: bytes, body: bytes) -> bytes:
    checksum = isal_zlib.crc32(body, isal_zlib.crc32(kind))
    return b"".join((struct.pack(">I", len(body)), kind, body, struct.pack(">I", checksum)))
