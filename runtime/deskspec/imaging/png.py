"""PNG for screens, of which little changes from one picture to the next.

The picture is cut into bands of rows. Each band is deflated by itself and is an IDAT chunk of its own, so the next
picture takes over the bands that stayed the same, and only the stream's checksum is worked out again.
"""

import struct
from concurrent.futures import Executor
from dataclasses import dataclass, field

import numpy as np
from isal import isal_zlib

from deskspec.imaging.bands import BAND_ROWS, BandEncoder
from deskspec.imaging.pixels import Layout, Pixels, Samples, copy_as_rgb

_DEFLATE_LEVEL = 1
_RAW_DEFLATE = -15
_FILTER_NONE, _FILTER_SUB, _FILTER_UP = 0, 1, 2
# Even in dense text over half of the pixels repeat their neighbour, in photos few do. Every 8th row tells them apart.
_FLAT_SHARE = 0.45
_SAMPLE_STEP = 8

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
    if not _is_flat(samples):
        samples[1:] = samples[1:] - samples[:-1]
        scanlines[1:, 0] = _FILTER_UP
        # The first row looks left instead, so that no band depends on the one above.
        samples[0, 3:] = samples[0, 3:] - samples[0, :-3]
        scanlines[0, 0] = _FILTER_SUB
    data = scanlines.data.cast("B")
    deflate = isal_zlib.compressobj(_DEFLATE_LEVEL, wbits=_RAW_DEFLATE)
    deflated = deflate.compress(data) + deflate.flush(isal_zlib.Z_FULL_FLUSH)
    return _Band(_chunk(b"IDAT", deflated), isal_zlib.adler32(data), scanlines.size)


def _is_flat(samples: Samples) -> bool:
    some = samples[::_SAMPLE_STEP]
    return bool(np.count_nonzero(some[:, 3:] == some[:, :-3]) >= _FLAT_SHARE * some.size)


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
