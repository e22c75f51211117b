"""Running the application on a listener."""

import asyncio
import logging
import socket
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from contextlib import asynccontextmanager, contextmanager, suppress
from functools import partial
from typing import Any, cast

import uvicorn
from starlette.routing import BaseRoute, WebSocketRoute

from deskspec._util.concurrency import TaskScope
from deskspec.generated.view import MAX_MESSAGE_BYTES
from deskspec.server.access import Access, Tokens
from deskspec.server.dispatcher import Dispatcher
from deskspec.server.http import Application, DispatcherRoutes
from deskspec.server.limits import MAX_BODY_BYTES
from deskspec.server.listener import Listener

logger = logging.getLogger(__name__)

_KEEP_ALIVE_S = 120  # longer than clients keep an idle connection, so that we never close one that is being reused
_SHUTDOWN_S = 2  # for the replies to interrupted calls to be sent
_CLOSING_POLL_S = 0.001


class _Server(uvicorn.Server):
    """uvicorn's server, without its signal handlers, and without the pauses that make it take 0.2 s to stop."""

    def __init__(self, config: uvicorn.Config) -> None:
        super().__init__(config)
        self.stopping = asyncio.Event()

    async def main_loop(self) -> None:
        while not self.stopping.is_set():
            await self.on_tick(0)  # It renews the Date header.
            with suppress(TimeoutError):
                async with asyncio.timeout(1):
                    await self.stopping.wait()

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        for server in self.servers:
            server.close()  # This closes its socket too.
        try:
            async with asyncio.timeout(_SHUTDOWN_S):
                await self._close_connections()
        except TimeoutError:
            logger.error("some replies weren't sent within %s s of the server's stop", _SHUTDOWN_S)
            for task in self.server_state.tasks:
                task.cancel()

    async def _close_connections(self) -> None:
        """Each closes once its reply is sent. One that has just been accepted shows up only after the first pause."""
        state, told = self.server_state, set[object]()
        while True:
            for connection in state.connections - told:
                told.add(connection)
                connection.shutdown()
            await asyncio.sleep(_CLOSING_POLL_S)
            if not (state.connections or state.tasks):
                return

    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        """Leave signals to the program that runs the server."""
        yield


class BulkSocketRoute(WebSocketRoute):
    """A WebSocket for a program, whose messages may be large and which may be paused for any time."""

    def __init__(self, path: str, endpoint: Callable[..., Any], *, max_message_bytes: int) -> None:
        super().__init__(path, endpoint)
        self.max_message_bytes = max_message_bytes


def _websocket_protocol(routes: Sequence[BaseRoute], **arguments: Any) -> asyncio.Protocol:
    """Stands in for the class, so that its library is imported at the first upgrade and not at every start."""
    from deskspec.server.sockets import SocketProtocol

    limits = {route.path_regex: route.max_message_bytes for route in routes if isinstance(route, BulkSocketRoute)}
    return SocketProtocol(limits, **arguments)


@asynccontextmanager
async def serve(
    dispatcher: Dispatcher,
    listener: Listener,
    access: Access,
    *,
    max_body_bytes: int = MAX_BODY_BYTES,
    routes: Sequence[BaseRoute] = (),
) -> AsyncIterator[None]:
    """Serve while the block runs. Leaving it cancels the calls under way."""
    dispatcher.add(Tokens(access))
    dispatcher.hides_tools = not access.behind_gateway
    own = DispatcherRoutes(dispatcher, access, max_body_bytes).routes()
    async with serve_routes([*routes, *own], listener, access, dispatcher.calls.interrupt):
        yield


@asynccontextmanager
async def serve_routes(
    routes: Sequence[BaseRoute], listener: Listener, access: Access, interrupt: Callable[[], None]
) -> AsyncIterator[None]:
    """Serve these routes alone, behind the Host and Origin guards. `interrupt` ends the calls under way."""
    application = Application(routes, access, bound_to_loopback=listener.is_loopback)
    has_sockets = any(isinstance(route, WebSocketRoute) for route in routes)
    config = uvicorn.Config(
        application,
        interface="asgi3",
        http="httptools",
        ws=cast("type[asyncio.Protocol]", partial(_websocket_protocol, routes)) if has_sockets else "none",
        ws_max_size=MAX_MESSAGE_BYTES,
        ws_per_message_deflate=False,  # Pictures are compressed already, and deflating would run on the event loop.
        lifespan="off",
        log_config=None,
        log_level="warning",
        access_log=False,
        server_header=False,
        proxy_headers=False,
        timeout_keep_alive=_KEEP_ALIVE_S,
    )
    server = _Server(config)
    async with TaskScope("serving HTTP") as tasks:
        serving = tasks.start(server.serve([listener.socket]), awaited=True)
        try:
            yield
        finally:
            server.stopping.set()
            interrupt()
            await serving
