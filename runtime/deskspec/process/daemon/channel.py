"""Messages and descriptors over a Unix socket, without ever blocking."""

import marshal
import os
import socket
import struct
from collections import deque
from collections.abc import Iterator, Sequence

TYPE_CHECKING = False  # Importing `typing` would cost the guardian a megabyte.
if TYPE_CHECKING:
    from typing import Any

MAX_FDS = 64  # In one message; the kernel's own limit is 253.
READ_BYTES = 1 << 16
_HEADER = struct.Struct("=II")  # The size of the body, and the number of descriptors.


def close_all(fds: Sequence[int]) -> None:
    for fd in fds:
        os.close(fd)


class Channel:
    """One end of the socket. Both ends run the same interpreter, so messages are marshalled tuples."""

    def __init__(self, sock: socket.socket) -> None:
        sock.setblocking(False)
        sock.set_inheritable(False)
        self._socket = sock
        self._outbox: deque[tuple[memoryview, list[int]]] = deque()
        self._inbox = bytearray()
        self._inbox_fds: list[int] = []

    def fileno(self) -> int:
        return self._socket.fileno()

    def queue(self, message: tuple[object, ...], fds: Sequence[int] = ()) -> None:
        """Queue a message for `flush`. The descriptors are copied, so the caller may close its own at once."""
        body = marshal.dumps(message)  # type: ignore[arg-type, unused-ignore]
        copies: list[int] = []
        try:
            for fd in fds:
                copies.append(os.dup(fd))
        except OSError:
            close_all(copies)
            raise
        self._outbox.append((memoryview(_HEADER.pack(len(body), len(copies)) + body), copies))

    def flush(self) -> bool:
        """Send what fits, and say whether that was all. If the peer is gone, `receive` reports it."""
        while self._outbox:
            data, fds = self._outbox[0]
            try:
                sent = socket.send_fds(self._socket, [data], fds) if fds else self._socket.send(data)
            except BlockingIOError:
                return False
            except ConnectionError:
                sent = len(data)
            close_all(fds)
            self._outbox.popleft()
            if sent < len(data):
                self._outbox.appendleft((data[sent:], []))
        return True

    def receive(self) -> "Iterator[tuple[tuple[Any, ...], list[int]]]":
        """Yield the messages that have arrived, each with its descriptors. Raises EOFError if the peer is gone."""
        try:
            data, fds, _, _ = socket.recv_fds(self._socket, READ_BYTES, MAX_FDS)
        except BlockingIOError:
            return
        except ConnectionError:
            raise EOFError from None
        if not data:
            raise EOFError
        for fd in fds:
            os.set_inheritable(fd, False)
        self._inbox += data
        self._inbox_fds += fds
        while len(self._inbox) >= _HEADER.size:
            size, fd_count = _HEADER.unpack_from(self._inbox)
            end = _HEADER.size + size
            if len(self._inbox) < end:
                return
            message, fds = marshal.loads(self._inbox[_HEADER.size : end]), self._inbox_fds[:fd_count]
            del self._inbox[:end], self._inbox_fds[:fd_count]
            yield message, fds

    def close(self) -> None:
        while self._outbox:
            close_all(self._outbox.pop()[1])
        self._socket.close()
