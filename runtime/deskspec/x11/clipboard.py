"""The clipboard. X keeps no text: the program that copied owns a selection, and hands its text to each who asks.

So each read, and each text that we wrote, has a connection of its own for just as long as it lasts. No other program
can hold up input or captures, nothing is held while idle, and nothing outlives its X server.
"""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress

from deskspec._util.concurrency import run_shielded
from deskspec.computer.driver import Clipboard
from deskspec.generated.clipboard import Content, Selection
from deskspec.generated.core import DeviceUnavailableError, LimitExceededError
from deskspec.x11.clipboard_owner import Owner
from deskspec.x11.clipboard_reader import Reader
from deskspec.x11.connection import Connection, DisplayAddress
from deskspec.x11.worker import STALL_TIMEOUT_S

_MAX_READS = 16  # Each takes one of the X server's few hundred places for clients.
_LAST_PASTE_S = 5  # Once the text is replaced, a paste under way is given up after this long a silence.


class X11Clipboard(Clipboard):
    selections = ("clipboard", "primary")

    def __init__(self, address: Callable[[], DisplayAddress]) -> None:
        self._address = address
        self._reads = asyncio.Semaphore(_MAX_READS)
        self._owners: set[asyncio.Task[None]] = set()

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        """What was written can be pasted until the block ends."""
        try:
            yield
        finally:
            for owner in self._owners:
                owner.cancel()
            await run_shielded(asyncio.gather(*self._owners, return_exceptions=True))

    async def read(self, selection: Selection, timeout_s: float) -> Content:
        if self._reads.locked():
            raise LimitExceededError(f"{_MAX_READS} reads of the clipboard are under way already")
        async with self._reads, Connection.open(self._address()) as connection:
            return await connection.call(
                lambda display: Reader(display, selection.upper(), timeout_s).content(),
                timeout_s=timeout_s + STALL_TIMEOUT_S,
            )

    async def write(self, selection: Selection, text: str) -> None:
        taken: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        owner = asyncio.create_task(_own(self._address(), selection.upper(), text, taken))
        self._owners.add(owner)
        owner.add_done_callback(self._owners.discard)
        try:
            await asyncio.wait([taken, owner], return_when=asyncio.FIRST_COMPLETED)
        finally:
            if not taken.done():  # A write that was given up must not land after a later one.
                owner.cancel()
        if owner.done():
            owner.result()


async def _own(address: DisplayAddress, selection: str, text: str, taken: asyncio.Future[None]) -> None:
    """Take a selection, and serve it until it is another's or the server is gone."""
    async with Connection.open(address) as connection:
        owner = await connection.call(lambda display: Owner(display, selection, text))
        taken.set_result(None)
        with suppress(DeviceUnavailableError, TimeoutError):
            while await connection.call(lambda _: owner.serve()):
                async with asyncio.timeout(None if owner.has_selection else _LAST_PASTE_S):
                    await connection.readable()
