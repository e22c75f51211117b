"""The Python entry point."""

from contextlib import AsyncExitStack, ExitStack
from dataclasses import dataclass, field

from deskspec.client import AsyncClient, Client
from deskspec.desktop.assembly import run_desktop
from deskspec.desktop.config import DesktopConfig
from deskspec.generated.launch import ServerInfo
from deskspec.hosting.thread import in_thread


class DesktopClient(Client):
    """The controller's client of a desktop. `info` has its addresses, its tokens and its home."""

    def __init__(self, info: ServerInfo) -> None:
        super().__init__(info.url, token=info.control_token)
        self.info = info


class AsyncDesktopClient(AsyncClient):
    """`DesktopClient` for asyncio."""

    def __init__(self, info: ServerInfo) -> None:
        super().__init__(info.url, token=info.control_token)
        self.info = info


@dataclass(kw_only=True)
class Desktop(DesktopConfig):
    """A desktop that runs for the length of a `with` or an `async with` block, which gives its typed client.

    with Desktop(size=(1280, 800)) as desktop:
        desktop.computer.screenshot().image.save("screen.png")
    """

    _exits: list[ExitStack] = field(default_factory=list, init=False, repr=False)
    _async_exits: list[AsyncExitStack] = field(default_factory=list, init=False, repr=False)

    def __enter__(self) -> DesktopClient:
        with ExitStack() as stack:
            running = stack.enter_context(in_thread(run_desktop(self)))
            client = stack.enter_context(DesktopClient(running.info))
            self._exits.append(stack.pop_all())
        return client

    def __exit__(self, *exception: object) -> None:
        self._exits.pop().close()

    async def __aenter__(self) -> AsyncDesktopClient:
        async with AsyncExitStack() as stack:
            running = await stack.enter_async_context(run_desktop(self))
            client = await stack.enter_async_context(AsyncDesktopClient(running.info))
            self._async_exits.append(stack.pop_all())
        return client

    async def __aexit__(self, *exception: object) -> None:
        await self._async_exits.pop().aclose()
