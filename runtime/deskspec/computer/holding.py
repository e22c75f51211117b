"""Keys and buttons that stay down between calls, and releasing them when their time is up."""

import asyncio
import logging
import math
from collections.abc import Awaitable, Iterable, Sequence
from contextlib import suppress
from typing import NamedTuple

from deskspec.computer.driver import Driver, Keyboard, Pointer
from deskspec.computer.queue import InputQueue
from deskspec.contract import CodedError
from deskspec.generated.computer import Button, Effect
from deskspec.generated.computer_pointer import MAX_BUTTON_HOLD_S

logger = logging.getLogger(__name__)

# A stalled driver must not keep the queue, or an exit, waiting for a release.
RELEASE_TIMEOUT_S = 3.0
RETRY_RELEASE_S = 1.0


class HeldKey(NamedTuple):
    """A key that one caller holds down."""

    caller: str
    key: str


class HeldButton(NamedTuple):
    """A mouse button that is held down."""

    button: Button


Hold = HeldKey | HeldButton


class HoldTable:
    """Holds in the order pressed, each with the time at which it must end."""

    def __init__(self) -> None:
        self._deadlines: dict[Hold, float] = {}

    def __contains__(self, hold: Hold) -> bool:
        return hold in self._deadlines

    def hold(self, holds: Iterable[Hold], until: float) -> None:
        self._deadlines.update(dict.fromkeys(holds, until))

    def move_deadline(self, holds: Iterable[Hold], until: float) -> None:
        """Like `hold`, but what has gone up stays up."""
        self.hold([hold for hold in holds if hold in self], until)

    def forget(self, holds: Iterable[Hold]) -> None:
        for hold in holds:
            self._deadlines.pop(hold, None)

    def keys_of(self, caller: str) -> list[HeldKey]:
        return [hold for hold in self._deadlines if isinstance(hold, HeldKey) and hold.caller == caller]

    def holders(self, keys: Iterable[str]) -> list[HeldKey]:
        """Every caller's hold on these keys: there is one keyboard, so a key that goes up does so for all."""
        wanted = set(keys)
        return [hold for hold in self._deadlines if isinstance(hold, HeldKey) and hold.key in wanted]

    def due(self, now: float) -> list[Hold]:
        """What must go up by `now`, last pressed first."""
        return [hold for hold, deadline in reversed(self._deadlines.items()) if deadline <= now]

    def next_deadline(self) -> float | None:
        return min(self._deadlines.values(), default=None)


class HeldInput:
    """Presses and releases held keys and buttons. Its callers must have the input turn, but `watch` takes its own."""

    def __init__(self, driver: Driver, queue: InputQueue) -> None:
        self._driver = driver
        self._queue = queue
        self._held = HoldTable()
        self._deadlines_moved = asyncio.Event()
        self._timed_out: set[Button] = set()

    def keys_of(self, caller: str) -> list[str]:
        return [hold.key for hold in self._held.keys_of(caller)]

    def as_held(self, key: str) -> str:
        """A letter's two cases are one key, and a driver lets go only of the one that was pressed."""
        holds = self._held.holders([key]) or self._held.holders([key.swapcase()])
        return holds[0].key if holds else key

    def timed_out(self, button: Button) -> bool:
        """Whether the button went up by itself, and nobody has touched it since."""
        return button in self._timed_out

    async def keys_down(self, keyboard: Keyboard, caller: str, keys: Sequence[str], for_s: float) -> Effect | None:
        """Press the keys. All that the caller holds then have `for_s` left."""
        effect = await self._press([HeldKey(caller, key) for key in keys], keyboard.down(keys))
        self._end_in(for_s, self._held.keys_of(caller))
        return effect

    async def keys_down_for(
        self, keyboard: Keyboard, caller: str, keys: Sequence[str], seconds: float
    ) -> Effect | None:
        """Press the keys, wait, and release them in reverse."""
        holds = [HeldKey(caller, key) for key in keys]
        effect = await self._press(holds, keyboard.down(keys))
        try:
            await asyncio.sleep(seconds)
            await self.keys_up(keyboard, keys[::-1])
        except BaseException as error:
            if isinstance(error, CodedError):
                error.applied = "unknown"
            await self._undo(holds)
            raise
        return effect

    async def keys_up(self, keyboard: Keyboard, keys: Sequence[str]) -> Effect | None:
        effect = await keyboard.up(keys)
        self._held.forget(self._held.holders(keys))
        return effect

    async def button_down(self, pointer: Pointer, button: Button) -> Effect | None:
        effect = await self._press([HeldButton(button)], pointer.down(button))
        self._timed_out.discard(button)
        self._end_in(MAX_BUTTON_HOLD_S, [HeldButton(button)])
        return effect

    async def button_up(self, pointer: Pointer, button: Button) -> Effect | None:
        effect = await pointer.up(button)
        self._timed_out.discard(button)
        self._held.forget([HeldButton(button)])
        return effect

    def abandon(self, holds: Sequence[Hold]) -> None:
        """Have these released as soon as there is a turn. This needs none, and doesn't wait."""
        self._end_in(0, holds)

    def abandon_all(self) -> None:
        self.abandon(self._held.due(math.inf))

    async def release_all(self) -> None:
        await self._release(self._held.due(math.inf))
        self._timed_out.clear()

    def forget_all(self) -> None:
        """For when the device is gone, and all that was down with it."""
        self._held.forget(self._held.due(math.inf))
        self._timed_out.clear()

    async def watch(self) -> None:
        """Release what is due, until cancelled."""
        loop = asyncio.get_running_loop()
        while True:
            self._deadlines_moved.clear()
            if self._held.due(loop.time()):
                async with self._queue.untimed_turn():
                    await self.release_due()
                continue
            deadline = self._held.next_deadline()
            with suppress(TimeoutError):
                async with asyncio.timeout_at(None if deadline == math.inf else deadline):
                    await self._deadlines_moved.wait()

    async def release_due(self) -> None:
        await self._release(self._held.due(asyncio.get_running_loop().time()))

    async def _press(self, holds: Sequence[Hold], press: Awaitable[Effect | None]) -> Effect | None:
        # On record before the press, since one that fails or is cancelled may have got halfway.
        new = [hold for hold in holds if hold not in self._held]
        self._held.hold(new, math.inf)
        try:
            return await press
        except BaseException as error:
            if isinstance(error, CodedError) and error.applied == "no":
                self._held.forget(new)
            else:
                await self._undo(new)
            raise

    async def _undo(self, holds: Sequence[Hold]) -> None:
        # Abandoned first, so that `watch` finishes the job if a second cancellation cuts this short.
        self.abandon(holds)
        await self.release_due()

    def _end_in(self, seconds: float, holds: Sequence[Hold]) -> None:
        self._held.move_deadline(holds, asyncio.get_running_loop().time() + seconds)
        self._deadlines_moved.set()

    async def _release(self, holds: Sequence[Hold]) -> None:
        if not holds:
            return
        keyboard, pointer = self._driver.keyboard, self._driver.pointer
        keys = list(dict.fromkeys(hold.key for hold in holds if isinstance(hold, HeldKey)))
        try:
            async with asyncio.timeout(RELEASE_TIMEOUT_S):
                # Buttons first, so that a drop still sees its modifiers.
                for hold in holds:
                    if pointer and isinstance(hold, HeldButton):
                        await self.button_up(pointer, hold.button)
                        self._timed_out.add(hold.button)
                if keyboard and keys:
                    await self.keys_up(keyboard, keys)
        except Exception as error:
            logger.warning("could not release held input: %r", error)
            self._end_in(RETRY_RELEASE_S, holds)
