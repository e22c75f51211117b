"""Where an X server is, and how our client libraries come to present its cookie."""

import os
import re
import socket
import struct
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from deskspec.generated.core import DeviceUnavailableError
from deskspec.x11 import worker

_LOCAL_DISPLAY = re.compile(r":([0-9]{1,9})(\.[0-9]+)?")
_NO_AUTHORITY = f"{os.devnull}/none"
# A connection set-up for protocol version 0. A live server turns it down, and that is all we want to know.
_GREETING = struct.pack("<cxHHHHxx", b"l", 0, 0, 0, 0)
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
    # Both would wait for ever on a stalled server, and hold up every other desktop's turn at the environment.
    _require_answer(address.name)
    with _ENVIRONMENT_LOCK:
        previous = os.environ.get("XAUTHORITY")
        os.environ["XAUTHORITY"] = str(address.authority or _NO_AUTHORITY)
        try:
            yield
        finally:
            if previous is None:
                del os.environ["XAUTHORITY"]
            else:
                os.environ["XAUTHORITY"] = previous


def _require_answer(name: str) -> None:
    path = f"/tmp/.X11-unix/X{display_number(name)}"
    with socket.socket(socket.AF_UNIX) as probe:
        probe.settimeout(worker.STALL_TIMEOUT_S)
        try:
            if probe.connect_ex(f"\0{path}") != 0:
                probe.connect(path)
            probe.sendall(_GREETING)
            probe.recv(1)
        except OSError as error:
            raise DeviceUnavailableError(f"no X server answers on {name}") from error
