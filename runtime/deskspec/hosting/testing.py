"""Testing handlers over the real server, on a free loopback port."""

from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager

from deskspec._util.concurrency import entered_on_own_loop
from deskspec.client import AsyncClient, Client
from deskspec.hosting.loading import HandlerSource
from deskspec.hosting.running import run_handlers


@contextmanager
def served(*handlers: HandlerSource, role: str | None = None) -> Iterator[Client]:
    """The controller's client of a server that runs while the block does.

    with served(Lamp()) as server:
        assert LampClient(server.transport).set(level=3).level == 3
    """
    with (
        entered_on_own_loop(run_handlers(handlers)) as info,
        Client(info.url, token=info.control_token, role=role) as client,
    ):
        yield client


@asynccontextmanager
async def async_served(*handlers: HandlerSource, role: str | None = None) -> AsyncIterator[AsyncClient]:
    """`served` for asyncio. The handlers run on the caller's event loop."""
    async with run_handlers(handlers) as info, AsyncClient(info.url, token=info.control_token, role=role) as client:
        yield client
