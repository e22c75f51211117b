"""`Desktop`, which starts a desktop from Python, and the clients that it gives."""

import asyncio
import threading
from contextlib import AsyncExitStack, ExitStack
from dataclasses import dataclass, field
from typing import TypeVar

from deskspec._util.concurrency import entered_on_own_loop
from deskspec.client import AsyncClient, Client
from deskspec.desktop.config import DesktopConfig
from deskspec.desktop.lone import run_desktop
from deskspec.generated.launch import ServerInfo

_Stack = TypeVar("_Stack", ExitStack, AsyncExitStack)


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

    _blocks: list[tuple[object, ExitStack]] = field(default_factory=list, init=False, repr=False)
    _async_blocks: list[tuple[object, AsyncExitStack]] = field(default_factory=list, init=False, repr=False)

    def __enter__(self) -> DesktopClient:
        with ExitStack() as stack:
            running = stack.enter_context(entered_on_own_loop(run_desktop(self)))
            client = stack.enter_context(DesktopClient(running.info))
            self._blocks.append((threading.get_ident(), stack.pop_all()))
        return client

    def __exit__(self, *exception: object) -> None:
        _take_own(self._blocks, threading.get_ident()).close()

    async def __aenter__(self) -> AsyncDesktopClient:
        async with AsyncExitStack() as stack:
            running = await stack.enter_async_context(run_desktop(self))
            client = await stack.enter_async_context(AsyncDesktopClient(running.info))
            self._async_blocks.append((asyncio.current_task(), stack.pop_all()))
        return client

    async def __aexit__(self, *exception: object) -> None:
        await _take_own(self._async_blocks, asyncio.current_task()).aclose()


def _take_own(blocks: list[tuple[object, _Stack]], owner: object) -> _Stack:
    """Threads and tasks that share a `Desktop` leave in any order. One that entered none closes the latest."""
    block = ([block for block in tuple(blocks) if block[0] == owner] or blocks)[-1]
    blocks.remove(block)
    return block[1]
