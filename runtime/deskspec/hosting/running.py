"""A server of handlers, with no desktop."""

import os
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager

from deskspec.contract import UsageError
from deskspec.generated.core import MCP_PATH
from deskspec.generated.launch import ServerInfo
from deskspec.hosting.loading import HandlerSource, load_handlers
from deskspec.server import Access
from deskspec.server.dispatcher import Dispatcher
from deskspec.server.limits import MAX_BODY_BYTES
from deskspec.server.listener import Listener
from deskspec.server.serving import serve


@asynccontextmanager
async def run_handlers(
    handlers: Sequence[HandlerSource],
    *,
    name: str | None = None,
    host: str = "127.0.0.1",
    port: int = 0,
    access: Access | None = None,
    max_body_bytes: int = MAX_BODY_BYTES,
) -> AsyncIterator[ServerInfo]:
    """Serve while the block runs. Without `name`, the card has that of the first handler's extension."""
    if not (loaded := load_handlers(handlers)):
        raise UsageError("there is nothing to serve; give at least one handler")
    access = access or Access()
    dispatcher = Dispatcher(name or loaded[0].extension.name, loaded)
    with Listener(host, port) as listener:
        async with serve(dispatcher, listener, access, max_body_bytes=max_body_bytes):
            yield server_info(listener, access)


def server_info(
    listener: Listener,
    access: Access,
    *,
    home: str | None = None,
    state: str | None = None,
    display: str | None = None,
    view_url: str | None = None,
) -> ServerInfo:
    return ServerInfo(
        url=listener.url,
        mcp_url=listener.url + MCP_PATH,
        view_url=view_url,
        control_token=access.control_token,
        agent_token=access.agent_token(),
        home=home,
        state=state,
        display=display,
        pid=os.getpid(),
    )
