"""X cookies, in the file format of xauth."""

import io
import socket
import struct
from collections.abc import Iterator
from pathlib import Path

from deskspec.process import Session

SCHEME = b"MIT-MAGIC-COOKIE-1"
_THIS_HOST, _ANY_HOST = 256, 65535


def write_authority(session: Session, cookie: bytes) -> Path:
    """Give the session a file with this cookie, for whichever display number it turns out to be."""
    # python-xlib knows only the first kind of entry; the second still holds when the host name changes.
    hosts = ((_THIS_HOST, socket.gethostname().encode()), (_ANY_HOST, b""))
    entries = (struct.pack(">H", family) + _counted(host, b"", SCHEME, cookie) for family, host in hosts)
    return session.write_protected_file("Xauthority", b"".join(entries))


def read_cookie(authority: Path, display_number: int) -> bytes | None:
    """The cookie for one local display. The file's other cookies are none of the session's business."""
    try:
        data = authority.read_bytes()
    except OSError:
        return None
    for family, host, number, scheme, cookie in _entries(data):
        is_local = family == _ANY_HOST or (family, host) == (_THIS_HOST, socket.gethostname().encode())
        if is_local and scheme == SCHEME and number in (b"", b"%d" % display_number):
            return cookie
    return None


def _counted(*fields: bytes) -> bytes:
    return b"".join(struct.pack(">H", len(field)) + field for field in fields)


def _entries(data: bytes) -> Iterator[tuple[int, bytes, bytes, bytes, bytes]]:
    file = io.BytesIO(data)
    while family := file.read(2):
        host, number, scheme, cookie = (file.read(int.from_bytes(file.read(2))) for _ in range(4))
        yield int.from_bytes(family), host, number, scheme, cookie
