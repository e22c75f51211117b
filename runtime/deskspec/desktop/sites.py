"""The `sites` extension, which gives a desktop's programs a port for a site outside their sandbox."""

import asyncio
import errno
import itertools
import os
import socket
from collections.abc import Callable
from contextlib import AsyncExitStack
from pathlib import Path

from deskspec._util.concurrency import in_background
from deskspec.contract import Context
from deskspec.generated import sites as wire
from deskspec.generated.core import InvalidArgumentError, LimitExceededError
from deskspec.process import Session
from deskspec.process.bubblewrap import LOOPBACK, forward


class Sites(wire.SitesHandler):
    """Relays ports of the session's loopback to Unix sockets, until it is closed."""

    def __init__(self, session: Callable[[], Session]) -> None:
        self._session = session
        self._open: dict[str, AsyncExitStack] = {}
        self._lock = asyncio.Lock()

    @property
    def needs_sandbox(self) -> bool:
        """Whether a site is open on a network that only the present sandbox has."""
        sandbox = self._session().sandbox
        return bool(self._open and sandbox and sandbox.has_own_network)

    async def open(self, request: wire.OpenRequest, context: Context) -> wire.Site:
        target = await asyncio.to_thread(_site_socket, request.socket)
        async with self._lock, AsyncExitStack() as stack:
            if len(self._open) == wire.MAX_SITES:
                raise LimitExceededError(f"{wire.MAX_SITES} sites are open", hint="serve more pages from one site")
            listener = stack.enter_context(await self._bound_socket())
            listener.setblocking(False)
            listener.listen()
            await stack.enter_async_context(in_background(forward(listener, target), "relaying to a site"))
            url = _url_of(listener)
            self._open[url] = stack.pop_all()
        return wire.Site(url=url)

    async def close(self, request: wire.Site, context: Context) -> wire.CloseResponse:
        async with self._lock:
            if stack := self._open.pop(request.url, None):
                await stack.aclose()
        return wire.CloseResponse()

    async def aclose(self) -> None:
        while self._open:
            await self._open.popitem()[1].aclose()

    async def _bound_socket(self) -> socket.socket:
        sandbox = self._session().sandbox
        for spare in sandbox.spare_listeners if sandbox else ():
            if _url_of(spare) not in self._open:
                return spare.dup()
        made = await self._session().new_socket()
        made.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        # A fixed port makes a seed's prompt the same on every desktop. On a shared network, it would lead a program of
        # an earlier attempt to another desktop's site.
        is_own_network = bool(sandbox and sandbox.has_own_network)
        for port in itertools.count(wire.FIRST_SITE_PORT) if is_own_network else [0]:
            try:
                made.bind((LOOPBACK, port))
                break
            except OSError as error:
                if error.errno != errno.EADDRINUSE or not port:
                    made.close()
                    raise
        return made


def _site_socket(given: str) -> str:
    path = Path(os.path.realpath(given.replace("\0", "")))
    if not path.parent.name.startswith(wire.SITE_FOLDER_PREFIX) or not path.is_socket():
        raise InvalidArgumentError(
            f"socket: {given[:200]!r} isn't a socket in a folder named {wire.SITE_FOLDER_PREFIX}*",
            hint="listen there first, on the server's machine",
        )
    return str(path)


def _url_of(listener: socket.socket) -> str:
    return f"http://{LOOPBACK}:{listener.getsockname()[1]}"
