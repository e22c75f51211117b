"""Where an X server is, and how our client libraries come to present its cookie."""

import os
import re
import socket
import struct
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from deskspec.generated.core import DeviceUnavailableError
from deskspec.x11 import worker
from deskspec.x11.authority import SCHEME, read_cookie

_LOCAL_DISPLAY = re.compile(r":([0-9]{1,9})(\.[0-9]+)?")
_NO_AUTHORITY = f"{os.devnull}/none"
_ACCEPTED = b"\x01"
# The environment belongs to the process, so its lock does too.
_ENVIRONMENT_LOCK = threading.Lock()


@dataclass(frozen=True)
class DisplayAddress:
    """A display on this machine, such as ":3", and the file with its cookie if it wants one."""

    name: str
    authority: Path | None


def display_number(name: str) -> int | None:
    """The N of ":N" or ":N.S". None for anything else."""
    match = _LOCAL_DISPLAY.fullmatch(name)
    return int(match[1]) if match else None


def callers_authority() -> Path:
    """The file in which X clients of this process would look for a cookie. It may block."""
    with _ENVIRONMENT_LOCK:
        return Path(os.environ.get("XAUTHORITY") or Path(os.environ.get("HOME", "/"), ".Xauthority"))


@contextmanager
def connecting_to(address: DisplayAddress) -> Iterator[None]:
    """Connect within this block, which blocks. Neither python-xlib nor mss takes a cookie but through XAUTHORITY."""
    with socket.socket(socket.AF_UNIX) as scout, ExitStack() as turn:
        # Both libraries would wait for ever on a stalled server, and hold up every other desktop's turn. The scout
        # stays connected meanwhile, since a server may reset when its last client leaves.
        _require_welcome(scout, address)
        turn.enter_context(_ENVIRONMENT_LOCK)
        previous = os.environ.get("XAUTHORITY")
        os.environ["XAUTHORITY"] = str(address.authority or _NO_AUTHORITY)
        try:
            yield
        finally:
            if previous is None:
                del os.environ["XAUTHORITY"]
            else:
                os.environ["XAUTHORITY"] = previous


def _require_welcome(scout: socket.socket, address: DisplayAddress) -> None:
    number = display_number(address.name)
    if number is None:
        raise DeviceUnavailableError(f"{address.name!r} is not a display on this machine")
    cookie = address.authority and read_cookie(address.authority, number)
    credentials = (SCHEME, cookie) if cookie else (b"", b"")
    set_up = struct.pack("<cxHHHHxx", b"l", 11, 0, *map(len, credentials))
    set_up += b"".join(field + bytes(-len(field) % 4) for field in credentials)
    path = f"/tmp/.X11-unix/X{number}"
    scout.settimeout(worker.STALL_TIMEOUT_S)
    try:
        if scout.connect_ex(f"\0{path}") != 0:
            scout.connect(path)
        scout.sendall(set_up)
        answer = scout.recv(1)
    except OSError as error:
        raise DeviceUnavailableError(f"no X server answers on {address.name}") from error
    if answer != _ACCEPTED:
        raise DeviceUnavailableError(f"the X server on {address.name} refused the connection")
