"""Chords, held keys and layouts."""

import asyncio
import shutil
from collections.abc import AsyncIterator, Awaitable, Callable, Hashable, Sequence
from contextlib import asynccontextmanager, nullcontext

from deskspec._util.concurrency import run_shielded
from deskspec.computer.driver import Keyboard, KeyTiming
from deskspec.generated.computer import Effect
from deskspec.generated.core import DeliveryFailedError, UnsupportedError
from deskspec.process import Session
from deskspec.x11.connection import Connection
from deskspec.x11.input.dialogs import ENTER, Dialogs
from deskspec.x11.input.focus import App, focused_app
from deskspec.x11.input.key_binder import UNCONFIRMED, KeyBinder
from deskspec.x11.input.keys import Keys
from deskspec.x11.input.keysyms import keysym_of
from deskspec.x11.input.timeouts import InputTimeouts

_LAYOUTS = ("us", "gb", "de", "fr", "es", "it", "br", "ru", "jp")
_COMPLAINT_LIMIT = 1024  # Bytes of setxkbmap's output to quote; its errors are a line or two.
_UNFOCUSED = "No window had the keyboard focus, so only the window manager or an open menu could see the keys."


@asynccontextmanager
async def without_repeat(connection: Connection, keys: Keys) -> AsyncIterator[None]:
    """A key that is tapped in this block counts once, however long it is down."""
    try:
        await connection.call(lambda _: keys.pause_repeat())
        yield
    finally:
        await run_shielded(connection.undo(lambda _: keys.resume_repeat()))


class XKeyboard(Keyboard):
    def __init__(
        self,
        connection: Connection,
        keys: Keys,
        courier: KeyBinder,
        dialogs: Dialogs,
        session: Session,
        patience: InputTimeouts,
        ask_manager: Callable[[], Awaitable[bool]],
    ) -> None:
        self._connection = connection
        self._keys = keys
        self._courier = courier
        self._dialogs = dialogs
        self._session = session
        self._patience = patience
        self._ask_manager = ask_manager
        self._held: set[int] = set()
        self._has_setxkbmap = shutil.which("setxkbmap", path=session.env["PATH"]) is not None
        if self._has_setxkbmap:
            self.layouts = _LAYOUTS

    async def press(self, keys: Sequence[str], timing: KeyTiming) -> Effect | None:
        chord = keys
        if tuple(keys) == ENTER:
            chord = await self._dialogs.ready_for_enter(await self._connection.read(focused_app))
        is_polled = (await timing.keep_up(0)).is_polled
        single = without_repeat(self._connection, self._keys) if timing.tap_hold_ms or is_polled else nullcontext()
        async with single, self.holding(chord) as app:
            await asyncio.sleep(timing.tap_hold_ms / 1000)
            if is_polled:
                await timing.keep_up(1)
        effect = await self._confirm(app)
        self._dialogs.note(app, keys)
        if is_polled:
            await timing.keep_up(1)
        return effect

    @asynccontextmanager
    async def holding(self, keys: Sequence[str]) -> AsyncIterator[App | None]:
        """Hold keys for the length of the block, and give the app that got them."""
        keysyms = [keysym_of(key) for key in keys]
        if not keysyms:
            yield None
            return
        holder = object()
        try:
            yield await self._hold(holder, keysyms)
        finally:
            await self._release(holder)

    async def down(self, keys: Sequence[str]) -> Effect | None:
        keysyms = [keysym for keysym in map(keysym_of, keys) if keysym not in self._held]
        try:
            effect = await self._confirm(await self._hold(self, keysyms))
        except BaseException:
            await self._release(self, keysyms[::-1])
            raise
        self._held.update(keysyms)
        return effect

    async def up(self, keys: Sequence[str]) -> Effect | None:
        keysyms = [keysym_of(key) for key in keys]
        self._held.difference_update(keysyms)
        await run_shielded(self._connection.call(lambda _: self._keys.release(self, keysyms)))
        return None

    async def set_layout(self, layout: str) -> None:
        if layout not in self.layouts:
            raise UnsupportedError(f"There is no layout {layout!r}.", hint=f"Use one of {', '.join(self.layouts)}.")
        if not self._has_setxkbmap:
            return
        # Keys that an app has yet to read would change their meaning.
        await self._confirm(await self._connection.read(focused_app))
        address = self._connection.address
        done = await self._session.run(
            ["setxkbmap", "-layout", layout, "-variant", ""],
            env={"DISPLAY": address.name} | ({"XAUTHORITY": str(address.authority)} if address.authority else {}),
            timeout_s=self._patience.stall_s,
            output_limit=_COMPLAINT_LIMIT,
        )
        if done.exit_code != 0:
            complaint = "it timed out" if done.timed_out else done.stderr.decode(errors="replace").strip()
            raise DeliveryFailedError(f"setxkbmap failed: {complaint}", applied="unknown" if done.timed_out else "no")

    async def _hold(self, holder: Hashable, keysyms: Sequence[int]) -> App | None:
        app = await self._connection.read(focused_app)
        strokes = await self._courier.prepare(keysyms, app, as_text=False)
        if len(keysyms) > 1:
            await self._ask_manager()
        await self._connection.call(lambda _: self._keys.hold(holder, keysyms, strokes))
        return app

    async def _release(self, holder: Hashable, keysyms: Sequence[int] | None = None) -> None:
        await run_shielded(self._connection.undo(lambda _: self._keys.release(holder, keysyms)))

    async def _confirm(self, app: App | None) -> Effect | None:
        """Shortcuts must work with no app, or a stalled one (to close it, say). So that is a remark, not an error."""
        if app is None:
            return Effect(detail=_UNFOCUSED)
        if self._courier.is_awaited(app) and not await self._courier.caught_up(app):
            return Effect(detail=UNCONFIRMED)
        return None
