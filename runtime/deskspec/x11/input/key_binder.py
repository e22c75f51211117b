"""Making keys ready for an app, and keeping their meaning until it has read them.

An app looks a key up in the keymap when it gets to the event, not when we send it. So a spare key that was sent to an
app is not rebound until a barrier shows that the app has caught up.
"""

import time
from collections.abc import Sequence

from deskspec.generated.core import DeliveryFailedError, UnsupportedError
from deskspec.x11.connection import Connection
from deskspec.x11.input.barrier import Barrier, InputTimeouts
from deskspec.x11.input.keys import Keys
from deskspec.x11.input.planner import Plan, Stroke
from deskspec.x11.properties import AppWindow

UNCONFIRMED = "The keys are queued for the focused window, which has not confirmed reading them. It may be busy."
_RESERVE_S = 60  # An app that never answers must not keep the spare keys for ever.


class KeyBinder:
    """Binds spare keys to the keysyms that the layout lacks, and reserves them until the app has read them."""

    def __init__(self, connection: Connection, keys: Keys, barrier: Barrier, timeouts: InputTimeouts) -> None:
        self._connection = connection
        self._keys = keys
        self._barrier = barrier
        self._timeouts = timeouts
        self._unread: dict[
            tuple[AppWindow, int], float
        ] = {}  # When each spare key was last sent to an app that is behind.
        self._informed: AppWindow | None = None  # The app that was last told of the present keymap.

    async def fits(self, keysyms: Sequence[int]) -> bool:
        """Whether all this text can be typed without taking back a key that an app may not have read."""
        distinct = list(dict.fromkeys(keysyms))
        return len((await self._plan(distinct, as_text=True)).strokes) == len(distinct)

    async def prepare(self, keysyms: Sequence[int], app: AppWindow | None, *, as_text: bool) -> Sequence[Stroke]:
        """Strokes for a whole chord, or for as much of a text as the spare keys allow. Nothing is pressed."""
        needed = 1 if as_text else len(keysyms)
        planned = await self._plan(keysyms, as_text=as_text)
        if len(planned.strokes) < needed:
            for behind in {behind for behind, _ in self._unread}:
                await self.caught_up(behind, self._timeouts.brief_s)
            planned = await self._plan(keysyms, as_text=as_text)
        if len(planned.strokes) < needed:
            if self._unread:
                raise DeliveryFailedError(
                    "A window has yet to read earlier keys, and they take up the keymap's spare keys.",
                    hint="Wait for it, or close it.",
                    applied="no",
                )
            raise UnsupportedError("The keyboard layout lacks some of these keys, and has too few spare keys for them.")
        if planned.bindings:
            self._informed = None
        used = await self._connection.call(lambda _: self._keys.bind(planned))
        if app is not None:
            if used and app.answers_pings and app != self._informed:
                # Chromium doesn't subscribe to keymap changes, and its input method hears of them on a second
                # connection, which the keys could overtake.
                await self._connection.call(lambda _: self._keys.announce_keymap(app.window))
                await self.require_caught_up(app)
                self._informed = app
            self._unread.update({(app, keycode): time.monotonic() for keycode in used})
        return planned.strokes

    def is_awaited(self, app: AppWindow) -> bool:
        """Whether a barrier is worth its wait: the app may answer, or it holds up spare keys."""
        return self._barrier.is_worth_asking(app) or any(behind == app for behind, _ in self._unread)

    async def caught_up(self, app: AppWindow, timeout_s: float | None = None) -> bool:
        """Without a timeout, this is the wait at the end of an input."""
        barrier = self._barrier
        if not await (barrier.passed(app, timeout_s) if timeout_s else barrier.took_all(app, self._timeouts)):
            return False
        self._unread = {key: sent for key, sent in self._unread.items() if key[0] != app}
        return True

    async def require_caught_up(self, app: AppWindow) -> None:
        if not await self.caught_up(app, self._timeouts.stall_s):
            raise DeliveryFailedError(
                f"The focused window has not responded for {self._timeouts.stall_s:g} s.",
                hint="Wait for it, or click another window.",
                applied="no",
            )

    async def _plan(self, keysyms: Sequence[int], *, as_text: bool) -> Plan:
        oldest = time.monotonic() - _RESERVE_S
        self._unread = {key: sent for key, sent in self._unread.items() if sent > oldest}
        reserved = {keycode for _, keycode in self._unread}
        return await self._connection.call(lambda _: self._keys.plan(keysyms, reserved, as_text=as_text))
