"""Where an X server is, its cookie in the file format of xauth, and how our client libraries are given both."""

import io
import os
import re
import secrets
import socket
import stat
import struct
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from deskspec.generated.core import DeviceUnavailableError
from deskspec.process import Session
from deskspec.process.mounts import X_SOCKETS

_LOCAL_DISPLAY = re.compile(r":([0-9]{1,9})(\.[0-9]+)?")
_NO_AUTHORITY = f"{os.devnull}/none"
_ALIASES = range(10**8, 10**9)  # Display numbers that no X server takes.
_ACCEPTED = b"\x01"
# The environment belongs to the process, so its lock does too.
_ENVIRONMENT_LOCK = threading.Lock()
SCHEME = b"MIT-MAGIC-COOKIE-1"
_THIS_HOST, _ANY_HOST = 256, 65535


@dataclass(frozen=True)
class DisplayAddress:
    """A display on this machine, such as ":3", and the file with its cookie if it wants one."""

    name: str
    authority: Path | None
    socket: int | None = None
    """The `held_socket` on which it listens, if that is in a sandbox, whose `name` means nothing out here."""
    is_ours: bool = False
    """Whether it is our own Xvfb, whose cookie no later server of that name takes."""


def display_number(name: str) -> int | None:
    """The N of ":N" or ":N.S". None for anything else."""
    match = _LOCAL_DISPLAY.fullmatch(name)
    return int(match[1]) if match else None


def callers_authority() -> Path:
    """The file in which X clients of this process would look for a cookie. It may block."""
    with _ENVIRONMENT_LOCK:
        return Path(os.environ.get("XAUTHORITY") or Path(os.environ.get("HOME", "/"), ".Xauthority"))


@contextmanager
def connecting_to(address: DisplayAddress, timeout_s: float) -> Iterator[str]:
    """Connect to the name that this block gives. It blocks.

    Neither python-xlib nor mss takes a cookie but through XAUTHORITY.
    """
    with socket.socket(socket.AF_UNIX) as probe, ExitStack() as turn:
        name = turn.enter_context(_alias(address.name, address.socket)) if address.socket else address.name
        # Both libraries would wait for ever on a stalled server, and hold up every other desktop's turn. The probe
        # stays connected meanwhile, since a server may reset when its last client leaves.
        probe.settimeout(timeout_s)
        _require_handshake(probe, address, name)
        turn.enter_context(_ENVIRONMENT_LOCK)
        previous = os.environ.get("XAUTHORITY")
        os.environ["XAUTHORITY"] = str(address.authority or _NO_AUTHORITY)
        try:
            yield f"unix/{name}"  # Which rules out a second try over TCP, where anyone could be given the cookie.
        finally:
            if previous is None:
                del os.environ["XAUTHORITY"]
            else:
                os.environ["XAUTHORITY"] = previous


@contextmanager
def held_socket(path: Path) -> Iterator[int]:
    """A descriptor that leads to a sandbox's socket, whatever its programs then do to the name."""
    try:
        # One of them could have put a link to one of the machine's sockets in its place.
        held = os.open(path, os.O_PATH | os.O_NOFOLLOW)
    except OSError as error:
        raise DeviceUnavailableError("the X server has no socket") from error
    try:
        if not stat.S_ISSOCK(os.fstat(held).st_mode):
            raise DeviceUnavailableError("the X server has no socket")
        yield held
    finally:
        os.close(held)


def make_socket_folder() -> None:
    with suppress(FileExistsError):
        X_SOCKETS.mkdir()
        X_SOCKETS.chmod(0o1777)


@contextmanager
def _alias(name: str, held: int) -> Iterator[str]:
    """A display name for a socket, as neither library takes a path. Its link leads nowhere for another process."""
    number = secrets.choice(_ALIASES)
    link, target = X_SOCKETS / f"X{number}", Path(f"/proc/self/fd/{held}")
    if not target.is_socket():  # Its server has been stopped.
        raise DeviceUnavailableError(f"no X server answers on {name}")
    try:
        make_socket_folder()
        link.symlink_to(target)
    except OSError as error:
        raise DeviceUnavailableError(f"can't write to {X_SOCKETS}: {error.strerror}") from error
    try:
        if not os.access(target, os.W_OK):  # A program has closed it.
            target.chmod(0o777)
        yield f":{number}"
    finally:
        link.unlink(missing_ok=True)


def _require_handshake(probe: socket.socket, address: DisplayAddress, name: str) -> None:
    number = display_number(name)
    if number is None:
        raise DeviceUnavailableError(f"{address.name!r} is not a display on this machine")
    cookie = address.authority and read_cookie(address.authority, number)
    credentials = (SCHEME, cookie) if cookie else (b"", b"")
    set_up = struct.pack("<cxHHHHxx", b"l", 11, 0, *map(len, credentials))
    set_up += b"".join(field + bytes(-len(field) % 4) for field in credentials)
    path = f"{X_SOCKETS}/X{number}"
    try:
        if probe.connect_ex(f"\0{path}") != 0:
            probe.connect(path)
        probe.sendall(set_up)
        answer = probe.recv(1)
    except OSError as error:
        raise DeviceUnavailableError(f"no X server answers on {address.name}") from error
    if answer != _ACCEPTED:
        raise DeviceUnavailableError(f"the X server on {address.name} refused the connection")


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
