"""Which origins have local storage in a profile. DevTools can't list them, so this reads the keys of its LevelDB."""

import contextlib
import io
import os
import re
from collections.abc import Iterator
from typing import BinaryIO

from deskspec.data import Home

_FOLDER = "Default/Local Storage/leveldb"
_ORIGIN = rb"https?://(?:[a-z0-9._-]+|\[[0-9a-f:]+\])(?::[0-9]{1,5})?"
_META = re.compile(rb"META:(%s)" % _ORIGIN)  # Chromium keeps one such key for each origin.
_ITEM = re.compile(rb"_(%s)\0" % _ORIGIN)  # How the key of an item begins.
_LOG_BLOCK, _LOG_HEADER, _FOOTER = 32768, 7, 48
_LARGEST = 32 << 20  # For all files together, since the session's programs can write them.


def stored_origins(home: Home, profile: str) -> list[str]:
    """Some may have been emptied since. A damaged file gives what precedes the damage. This blocks."""
    found: set[bytes] = set()
    bytes_left = _LARGEST
    for name in home.names_in(folder := f"{profile}/{_FOLDER}"):
        if re.fullmatch(r"[0-9]+\.(log|ldb)", name) and bytes_left > 0 and (file := home.open(f"{folder}/{name}")):
            with file, contextlib.suppress(IndexError, ValueError, OverflowError, OSError):
                for origin, cost in (_in_log if name.endswith(".log") else _in_table)(file):
                    found.update(origin)
                    if (bytes_left := bytes_left - cost) <= 0:
                        break
    return sorted(origin.decode() for origin in found)


def _in_log(file: BinaryIO) -> Iterator[tuple[list[bytes], int]]:
    """Each block's origins, and its size. A record that goes on in the next block has a new header there."""
    last = b""
    while block := file.read(_LOG_BLOCK):
        yield _ITEM.findall(last + block[_LOG_HEADER:]), len(block)
        last = block[-512:]


def _in_table(file: BinaryIO) -> Iterator[tuple[list[bytes], int]]:
    """As `_in_log`. Keys are sorted, and the ones that name origins come first."""
    file.seek(-_FOOTER, os.SEEK_END)
    footer = io.BytesIO(file.read(_FOOTER))
    _varint(footer), _varint(footer)  # The place of the meta index.
    yield [], len(index := _block(file, footer))
    for _, place in _entries(index):
        block = _block(file, io.BytesIO(place))
        keys = [key[:-8] for key, _ in _entries(block)]  # Each ends in a sequence number.
        yield [match[1] for key in keys if (match := _META.fullmatch(key))], len(block) + 1024
        if keys[-1] > b"META;":
            return


def _block(file: BinaryIO, place: BinaryIO) -> bytes:
    file.seek(_varint(place))
    content = file.read(min(_varint(place), _LARGEST))
    return _unsnappy(content) if file.read(1) == b"\1" else content


def _entries(block: bytes) -> Iterator[tuple[bytes, bytes]]:
    end = len(block) - 4 * (int.from_bytes(block[-4:], "little") + 1)
    stream, key = io.BytesIO(block), b""
    while stream.tell() < end:
        shared, own, size = _varint(stream), _varint(stream), _varint(stream)
        key = (key[:shared] + stream.read(own))[:512]  # No origin is longer.
        yield key, stream.read(size)


def _unsnappy(packed: bytes) -> bytes:
    stream, out = io.BytesIO(packed), bytearray()
    size = min(_varint(stream), _LARGEST)
    while len(out) < size:
        high, kind = divmod(stream.read(1)[0], 4)
        if kind == 0:
            out += stream.read(1 + (high if high < 60 else int.from_bytes(stream.read(high - 59), "little")))
            continue
        if kind == 1:
            length, back = 4 + high % 8, high // 8 * 256 + stream.read(1)[0]
        else:
            length, back = 1 + high, int.from_bytes(stream.read(2 if kind == 2 else 4), "little")
        if not 0 < back <= len(out):
            raise ValueError("a copy from outside the block")
        start = len(out) - back
        out += (out[start : start + length] * (length // back + 1))[:length]
    return bytes(out)


def _varint(stream: BinaryIO) -> int:
    value = 0
    for shift in range(0, 64, 7):
        byte = stream.read(1)[0]
        value |= (byte & 127) << shift
        if byte < 128:
            return value
    raise ValueError("a number of over 64 bits")
