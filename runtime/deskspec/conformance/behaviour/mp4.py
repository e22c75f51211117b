"""What an MP4's index says of its video. It is read as the protocol's own readers do, without a decoder."""

import struct
from collections.abc import Iterator
from dataclasses import dataclass


@dataclass(frozen=True)
class Track:
    width: int
    height: int
    frames: int
    duration_s: float


def video_track(content: bytes) -> Track:
    """The first video track. Raise ValueError if there is none, or the file is malformed."""
    try:
        _find(content, b"ftyp")
        for name, track in _boxes(_find(content, b"moov")):
            if name == b"trak" and _find(track, b"mdia", b"hdlr")[8:12] == b"vide":
                return _measure(track)
    except (struct.error, IndexError, ZeroDivisionError) as error:
        raise ValueError("a box that is cut short or malformed") from error
    raise ValueError("no video track")


def _measure(track: bytes) -> Track:
    header, media = _find(track, b"tkhd"), _find(track, b"mdia", b"mdhd")
    width, height = struct.unpack_from(">II", header, 88 if header[0] else 76)
    timescale, duration = struct.unpack_from(">IQ", media, 20) if media[0] else struct.unpack_from(">II", media, 12)
    times = _find(track, b"mdia", b"minf", b"stbl", b"stts")
    [entries] = struct.unpack_from(">I", times, 4)
    frames = sum(struct.unpack_from(">I", times, 8 + 8 * index)[0] for index in range(entries))
    return Track(width >> 16, height >> 16, frames, duration / timescale)


def _find(content: bytes, *path: bytes) -> bytes:
    for wanted in path:
        found = [payload for name, payload in _boxes(content) if name == wanted]
        if not found:
            raise ValueError(f"no {wanted.decode()} box")
        content = found[0]
    return content


def _boxes(content: bytes) -> Iterator[tuple[bytes, bytes]]:
    start = 0
    while start < len(content):
        size, name = struct.unpack_from(">I4s", content, start)
        header = 8
        if size == 1:
            [size], header = struct.unpack_from(">Q", content, start + 8), 16
        size = size or len(content) - start
        if size < header or start + size > len(content):
            raise ValueError(f"a {name.decode('latin-1')!r} box that overruns its parent")
        yield name, content[start + header : start + size]
        start += size
