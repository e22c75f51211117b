"""The listening socket. It is bound before anything slow starts, so that a taken port is reported at once."""

import errno
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Self

from deskspec.contract import UsageError
from deskspec.server.access import is_loopback

_BACKLOG = 1024
_PORTS = range(2**16)
_ANY_ADDRESS = {"0.0.0.0": "127.0.0.1", "::": "::1"}


class Listener:
    """A bound socket, and its URL. Port 0 takes any free one."""

    def __init__(self, host: str, port: int) -> None:
        self.socket = _listen(host, port)
        address, self.port = self.socket.getsockname()[:2]
        self.is_loopback = is_loopback(address)
        reachable = _ANY_ADDRESS.get(address, address)
        self.url = f"http://[{reachable}]:{self.port}" if ":" in reachable else f"http://{reachable}:{self.port}"

    @contextmanager
    def kept_open(self) -> Iterator[None]:
        """Keep the port for the next server, through a block in which one stops and so closes its socket."""
        spare = self.socket.dup()
        try:
            yield
        finally:
            self.socket.close()
            self.socket = spare

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.socket.close()


def _listen(host: str, port: int) -> socket.socket:
    if port not in _PORTS:  # getaddrinfo would wrap it around.
        raise UsageError(f"there is no port {port}; choose one up to {_PORTS[-1]}, or 0 for any free one")
    try:
        found = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM, flags=socket.AI_PASSIVE)
    except (OSError, UnicodeError):
        raise UsageError(f"can't find the address of {host!r}; give --host an address of this machine") from None
    # `localhost` may name ::1 first, which fewer clients try.
    family, kind, protocol, _, address = min(found, key=lambda entry: entry[0] != socket.AF_INET)
    # asyncio turns Nagle's delay off only on a socket that names its protocol.
    listening = socket.socket(family, kind, protocol)
    try:
        listening.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        if family == socket.AF_INET6:
            listening.setsockopt(socket.IPPROTO_IPV6, socket.IPV6_V6ONLY, 0)
        listening.bind(address)
        listening.listen(_BACKLOG)
    except OSError as error:
        listening.close()
        if error.errno == errno.EADDRINUSE:
            raise UsageError(f"port {port} is taken; choose another with --port, or 0 for any free one") from None
        raise UsageError(f"can't listen on {host} port {port}: {error.strerror}; check --host and --port") from None
    return listening
