"""Lends httpx clients that each have one connection.

httpx's own pool compares its connections with each other at every request, which makes hundreds of calls at once slow.
"""

import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Generic, TypeVar

from deskspec.contract import UsageError

_Client = TypeVar("_Client")


class Pool(Generic[_Client]):
    """Safe to share between threads. It does no I/O: the caller closes the clients that it gives up."""

    def __init__(self, new_client: Callable[[], _Client], idle_s: float) -> None:
        self._new_client, self._idle_s = new_client, idle_s
        self._lock = threading.Lock()
        self._clients: set[_Client] = set()
        self._idle: deque[tuple[float, _Client]] = deque()  # With the time of its last use, the oldest first.
        self._is_closed = False

    @contextmanager
    def borrowed(self) -> Iterator[_Client]:
        with self._lock:
            if self._is_closed:
                raise UsageError("the client is closed; call it inside its `with` block, or make a new one")
            client = self._idle.pop()[1] if self._idle else self._new_client()
            self._clients.add(client)
        try:
            yield client
        finally:
            with self._lock:
                if not self._is_closed:
                    self._idle.append((time.monotonic(), client))

    def take_expired(self) -> _Client | None:
        """Give up a client that has been idle for too long, as after a burst of calls."""
        with self._lock:
            if len(self._idle) < 2 or time.monotonic() - self._idle[0][0] < self._idle_s:
                return None
            _, client = self._idle.popleft()
            self._clients.remove(client)
            return client

    def take_all(self) -> set[_Client]:
        """Give up every client, borrowed or not, and lend no more."""
        with self._lock:
            self._is_closed = True
            self._idle.clear()
            clients, self._clients = self._clients, set()
            return clients
