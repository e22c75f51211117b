"""Screen-change notifications from the DAMAGE extension. They let callers wait without polling."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from Xlib.ext import damage

from deskspec._util.concurrency import in_background
from deskspec.computer.driver import Changes
from deskspec.generated.core import DeviceUnavailableError
from deskspec.x11.connection import Connection, DisplayAddress, XlibDisplay

# The server gathers what is drawn meanwhile into one report, so a busy app can't keep us busy too.
_REPORT_INTERVAL_S = 0.004
_RETRY_S = 0.1


class DamageWatch(Changes):
    """Tells watchers of drawing. They share one subscription, which ends at the first drawing that nobody watches."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._watchers: set[asyncio.Event] = set()
        self._wanted = asyncio.Event()
        self._subscription: int | None = None
        connection.on_reconnect(self._forget)

    @asynccontextmanager
    async def watch(self) -> AsyncIterator[asyncio.Event]:
        drawn = asyncio.Event()
        self._watchers.add(drawn)
        self._wanted.set()
        try:
            yield drawn
        finally:
            self._watchers.remove(drawn)
            if not self._watchers:
                self._wanted.clear()

    async def relay(self) -> None:
        while True:
            await self._wanted.wait()
            try:
                await self._relay_while_watched()
            except DeviceUnavailableError:
                self._tell_watchers()  # Their next capture says what is wrong.
                await asyncio.sleep(_RETRY_S)
            except asyncio.CancelledError:
                self._tell_watchers()  # Or they would take a lost screen for a still one.
                raise

    async def _relay_while_watched(self) -> None:
        while self._watchers:
            if await self._connection.call(self._take_report):
                self._tell_watchers()
                await asyncio.sleep(_REPORT_INTERVAL_S)
            else:
                await self._connection.readable()
        await self._connection.call(self._unsubscribe)

    def _tell_watchers(self) -> None:
        for drawn in self._watchers:
            drawn.set()

    def _take_report(self, display: XlibDisplay) -> bool:
        """Whether anything may have been drawn since the last call. Before a subscription, anything may."""
        if self._subscription is None:
            display.damage_query_version()
            self._subscription = damage.damage_create(display.screen().root, damage.DamageReportNonEmpty)
        else:
            events = [display.next_event() for _ in range(display.pending_events())]
            if not any(event.type == display.extension_event.DamageNotify for event in events):
                return False
        display.damage_subtract(self._subscription)
        # Until the server has seen this it reports nothing new, so nobody may capture before then.
        display.sync()
        return True

    def _forget(self, display: XlibDisplay) -> None:
        self._subscription = None

    def _unsubscribe(self, display: XlibDisplay) -> None:
        subscription, self._subscription = self._subscription, None
        if subscription is not None:
            display.damage_destroy(subscription)
            display.sync()


@asynccontextmanager
async def open_changes(address: DisplayAddress) -> AsyncIterator[Changes | None]:
    """None if the server lacks the extension."""
    async with Connection.open(address) as connection:
        if not await connection.call(lambda display: display.has_extension(damage.extname)):
            yield None
            return
        changes = DamageWatch(connection)
        async with in_background(changes.relay(), "watching the screen for drawing"):
            yield changes
