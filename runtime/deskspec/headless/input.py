"""A keyboard and a mouse, as CDP input events. The browser keeps no state for them, so all of it is here."""

import asyncio
import math
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from itertools import pairwise

from deskspec._util.concurrency import run_shielded
from deskspec.computer import KeyTiming, Point
from deskspec.computer.pace import Pace, next_burst
from deskspec.generated.computer import Button, Direction
from deskspec.headless.keys import key_event, modifier_bits, needs_shift
from deskspec.headless.page import Interrupted, Page

# What Chromium on Linux scrolls for a notch of a real wheel.
NOTCH_PIXELS = 120
# The browser hands a page one move for each frame.
_MOVE_INTERVAL_MS = 16
# A drag starts only after the pointer has left the press, and a target must see it arrive before the drop.
_MIN_MOVES_PER_LEG = 3

_BUTTON_BITS = {"left": 1, "right": 2, "middle": 4, "back": 8, "forward": 16}
_WHEEL = {"up": (0, -1), "down": (0, 1), "left": (-1, 0), "right": (1, 0)}
_TYPED_KEYS = {"\n": "Enter", "\t": "Tab"}


class CdpInput:
    def __init__(self) -> None:
        self.forget()

    def forget(self) -> None:
        """For a new browser, in which nothing is down."""
        self.position = Point(0, 0)
        self.keys: list[str] = []
        self._buttons: list[Button] = []

    async def key_down(self, page: Page, key: str) -> None:
        if key not in self.keys:
            self.keys.append(key)
        await page.call("Input.dispatchKeyEvent", key_event(key, self.keys, pressed=True))

    async def key_up(self, page: Page, key: str) -> None:
        with suppress(ValueError):
            self.keys.remove(key)
        with suppress(Interrupted):
            await page.call("Input.dispatchKeyEvent", key_event(key, self.keys, pressed=False))

    @asynccontextmanager
    async def holding(self, page: Page, keys: Sequence[str]) -> AsyncIterator[None]:
        """Keep keys down for a block. A modifier that was down before it stays down."""
        async with AsyncExitStack() as stack:
            for key in with_shift(keys):
                if key not in self.keys:
                    stack.push_async_callback(self._surely_key_up, page, key)
                await self.key_down(page, key)
            yield

    async def press(self, page: Page, keys: Sequence[str], timing: KeyTiming) -> None:
        pace = await timing.keep_up(0)
        await self._tap(page, keys, timing, pace)
        if pace.is_polled:
            await timing.keep_up(1)

    async def type_text(self, page: Page, text: str, timing: KeyTiming) -> int:
        """Return how many characters were typed: a dialog, or the tab's end, stops the rest."""
        typed = events = 0
        while typed < len(text):
            pace = await timing.keep_up(events)
            # Until the first key, a frame may not know that it has the focus.
            burst = next_burst(text, typed, 1 if pace.is_polled or not typed else pace.burst or len(text))
            for character in burst:
                if typed:
                    await asyncio.sleep(timing.type_delay_ms / 1000)
                if page.is_blocked:
                    return typed
                with suppress(Interrupted):
                    await self._tap(page, [_TYPED_KEYS.get(character, character)], timing, pace)
                typed += 1
            events = 1 if pace.is_polled else 2 * len(burst)
        if text and pace.is_polled:
            await timing.keep_up(events)
        return typed

    async def move(self, page: Page, point: Point) -> None:
        self.position = point
        await self._mouse(page, "mouseMoved", button=self._buttons[0] if self._buttons else "none")

    async def button_down(self, page: Page, button: Button, click_count: int = 1) -> None:
        if button not in self._buttons:
            self._buttons.append(button)
        await self._mouse(page, "mousePressed", button=button, clickCount=click_count)

    async def button_up(self, page: Page, button: Button, click_count: int = 1) -> None:
        with suppress(ValueError):
            self._buttons.remove(button)
        with suppress(Interrupted):
            await self._mouse(page, "mouseReleased", button=button, clickCount=click_count)

    async def click(self, page: Page, point: Point, button: Button, count: int) -> None:
        await self.move(page, point)
        for click_count in range(1, count + 1):
            try:
                await self.button_down(page, button, click_count)
            finally:
                await run_shielded(self.button_up(page, button, click_count))

    async def drag(self, page: Page, path: Sequence[Point], button: Button, duration_ms: int) -> None:
        clock = asyncio.get_running_loop().time
        points = list(_along(path, duration_ms // _MOVE_INTERVAL_MS))
        await self.move(page, path[0])
        try:
            await self.button_down(page, button)
            started = clock()
            for index, point in enumerate(points, 1):
                await asyncio.sleep(started + duration_ms / 1000 * index / len(points) - clock())
                await self.move(page, point)
            # A target that was entered by the last move accepts a drop only after a `dragover`.
            await self.move(page, path[-1])
        except asyncio.CancelledError:
            await run_shielded(self._cancel_drag(page))
            raise
        finally:
            await run_shielded(self.button_up(page, button))

    async def scroll(self, page: Page, point: Point, direction: Direction, notches: int) -> None:
        await self.move(page, point)
        x, y = _WHEEL[direction]
        for _ in range(notches):
            await self._mouse(page, "mouseWheel", deltaX=x * NOTCH_PIXELS, deltaY=y * NOTCH_PIXELS)

    async def _tap(self, page: Page, keys: Sequence[str], timing: KeyTiming, pace: Pace) -> None:
        async with self.holding(page, keys):
            await asyncio.sleep(timing.tap_hold_ms / 1000)
            if pace.is_polled:
                await timing.keep_up(1)

    async def _cancel_drag(self, page: Page) -> None:
        """Or the release would drop the thing halfway."""
        with suppress(Interrupted):
            # The move in flight may be starting the drag, which can't be cancelled until the browser knows of it.
            await self.move(page, self.position)
            await page.call("Input.cancelDragging")

    async def _surely_key_up(self, page: Page, key: str) -> None:
        await run_shielded(self.key_up(page, key))

    async def _mouse(self, page: Page, kind: str, **details: object) -> None:
        state = {"modifiers": modifier_bits(self.keys), "buttons": sum(_BUTTON_BITS[held] for held in self._buttons)}
        await page.call("Input.dispatchMouseEvent", {"type": kind, **self.position._asdict(), **state, **details})


def with_shift(keys: Sequence[str]) -> list[str]:
    """The keys with Shift before the first that needs it, and Super as Meta, which is its name on the web."""
    pressed: list[str] = []
    for key in keys:
        if needs_shift(key) and "Shift" not in pressed:
            pressed.append("Shift")
        pressed.append("Meta" if key == "Super" else key)
    return pressed


def _along(path: Sequence[Point], moves: int) -> Iterator[Point]:
    """About `moves` evenly spaced points after the path's first, among them all of its own."""
    length = sum(math.dist(start, end) for start, end in pairwise(path)) or 1
    for start, end in pairwise(path):
        steps = max(_MIN_MOVES_PER_LEG, round(moves * math.dist(start, end) / length))
        for step in range(1, steps + 1):
            yield Point(*(round(a + (b - a) * step / steps) for a, b in zip(start, end, strict=True)))
