"""Clicks, scrolls, drags and held buttons.

A window manager grabs the buttons, and the server then freezes the pointer until it has seen each press. Meanwhile
keys would overtake the click, and further clicks can be lost. So we wait for each press and release to land.
"""

import asyncio
import math
import time
from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from typing import Literal, TypeAlias

from Xlib.display import Display

from deskspec._util.concurrency import run_shielded
from deskspec.computer.dragging import FRAME_S, move_at_apps_pace, route
from deskspec.computer.driver import Point, Pointer, UntilIdle
from deskspec.generated.computer import Button, Direction
from deskspec.generated.core import DeliveryFailedError
from deskspec.x11.connection import Connection
from deskspec.x11.input.barrier import Barrier, InputTimeouts, poll
from deskspec.x11.input.devices import Devices
from deskspec.x11.properties import focused_app

_BUTTONS: dict[Button, int] = {"left": 1, "middle": 2, "right": 3, "back": 8, "forward": 9}
_WHEEL: dict[Direction, int] = {"up": 4, "down": 5, "left": 6, "right": 7}

# Apps need a few frames to start a drag and to accept the drop.
_FEWEST_STEPS = 8
_HOVER_STEPS = 4
_DROP_HOVER_STEPS = 8  # More, once a drag and drop is under way: the target has to agree before the release.

# A press this soon after another, and this near it, is a double click. Chromium starts no drag from one.
_DOUBLE_CLICK_S = 0.55
_DOUBLE_CLICK_PIXELS = 8

# X stamps events in whole milliseconds, and Chromium takes a press with the last one's stamp for the same press.
_PRESS_GAP_S = 0.002
_MANAGER_PAUSES_S = (0.0001, 0.0005, 0.002)

_Progress: TypeAlias = Literal["pressing", "releasing", "released", "read"]
"""How far a click has got. It has been read once the focused app has taken it from its queue."""


class XPointer(Pointer):
    """Moves, clicks, scrolls and drags on one X server."""

    def __init__(
        self,
        connection: Connection,
        devices: Devices,
        barrier: Barrier,
        timeouts: InputTimeouts,
        ask_manager: Callable[[], Awaitable[bool]],
    ) -> None:
        self._connection = connection
        self._devices = devices
        self._barrier = barrier
        self._timeouts = timeouts
        self._ask_manager = ask_manager
        self._held: set[int] = set()  # Changed only on the connection's thread.
        self._last_press: dict[int, tuple[Point, float]] = {}

    async def position(self) -> Point:
        return (await self._connection.read(lambda _: self._devices.pointer())).point

    async def move(self, point: Point) -> None:
        def move(display: Display) -> None:
            self._devices.move(point)
            display.sync()

        await self._connection.call(move)

    async def down(self, button: Button) -> None:
        try:
            await self._set(_BUTTONS[button], down=True)
        except BaseException:
            await self._release(_BUTTONS[button])
            raise

    async def up(self, button: Button) -> None:
        await run_shielded(self._set(_BUTTONS[button], down=False))

    async def click(self, point: Point, button: Button, count: int) -> None:
        await self._tap(point, _BUTTONS[button], count)

    async def scroll(self, point: Point, direction: Direction, amount: int) -> None:
        await self._tap(point, _WHEEL[direction], amount)

    async def drag(self, path: Sequence[Point], button: Button, pace: int | UntilIdle) -> None:
        """`pace` is a duration in milliseconds, or the wait after each move."""
        number = _BUTTONS[button]
        await self._set(number, down=False)
        await self._outlast_double_click(number, path[0])
        try:
            await self.move(path[0])
            await self._set(number, down=True)
            if isinstance(pace, int):
                await self._move_in_time(path, pace)
            else:
                await move_at_apps_pace(path, self.move, pace)
            await self._set(number, down=False)
        except BaseException:
            await self._release(number)
            raise
        await self._confirm()

    def close(self, display: Display) -> None:
        """Release every held button. This blocks."""
        for number in list(self._held):
            self._send(number, down=False)
        display.sync()

    async def _tap(self, point: Point, number: int, count: int) -> None:
        def tap(display: Display, *, is_last: bool) -> _Progress:
            """Go as far as is possible without a long wait. Mostly, the whole click is this one call."""
            if number in self._held:
                self._send(number, down=False)
            self._devices.move(point)
            self._send(number, down=True)
            if not self._is_soon(number, down=True):
                return "pressing"
            self._send(number, down=False)
            if not self._is_soon(number, down=False):
                return "releasing"
            return "read" if is_last and self._barrier.passes_at_once(display) else "released"

        progress: _Progress = "released"
        try:
            for left in reversed(range(count)):
                progress = await self._connection.call(partial(tap, is_last=not left))
                if progress == "pressing":
                    await self._delivered(number, down=True)
                    await self._set(number, down=False)
                elif progress == "releasing":
                    await self._delivered(number, down=False)
        except BaseException:
            await self._release(number)
            raise
        if progress != "read":
            await self._confirm()

    async def _set(self, number: int, *, down: bool) -> None:
        await self._connection.call(lambda _: self._send(number, down=down))
        await self._delivered(number, down=down)

    async def _delivered(self, number: int, *, down: bool) -> None:
        if not await poll(lambda: self._connection.call(lambda _: self._is(number, down=down)), self._timeouts.stall_s):
            await self._ask_manager()  # Any program may hold a grab. Only the window manager's stall is a fault.
            raise DeliveryFailedError(
                f"The pointer has been frozen for {self._timeouts.stall_s:g} s by a program that grabbed it.",
                hint="The window manager may be stalled. The input is queued, and lands if it recovers.",
                applied="unknown",
            )

    async def _release(self, number: int) -> None:
        def release(display: Display) -> None:
            self._send(number, down=False)
            display.sync()

        await run_shielded(self._connection.undo(release))

    async def _outlast_double_click(self, number: int, start: Point) -> None:
        if number in self._last_press:
            point, pressed_at = self._last_press[number]
            if math.dist(point, start) <= _DOUBLE_CLICK_PIXELS:
                await asyncio.sleep(pressed_at + _DOUBLE_CLICK_S - time.monotonic())

    async def _move_in_time(self, path: Sequence[Point], duration_ms: int) -> None:
        duration_s = max(duration_ms / 1000, _FEWEST_STEPS * FRAME_S)
        await self._let_app_catch_up()
        start = time.monotonic()
        for progress, point in route(path, round(duration_s / FRAME_S)):
            await asyncio.sleep(start + progress * duration_s - time.monotonic())
            await self.move(point)
        await self._hover(path[-1], _HOVER_STEPS)
        if await self._connection.call(_is_dragging_data):
            await self._hover(path[-1], _DROP_HOVER_STEPS)

    async def _hover(self, point: Point, frame_count: int) -> None:
        for _ in range(frame_count):
            await self._let_app_catch_up()
            await asyncio.sleep(FRAME_S)
            await self.move(point)

    async def _confirm(self) -> None:
        """Wait until the app in front has read the input. A stalled one is no error: the click may be to close it."""
        app = await self._connection.call(focused_app)
        if app and self._barrier.is_worth_asking(app):
            await self._barrier.took_all(app, self._timeouts)

    async def _let_app_catch_up(self) -> None:
        app = await self._connection.call(focused_app)
        if app and app.answers_pings:
            await self._barrier.passed(app, self._timeouts.brief_s)

    def _send(self, number: int, *, down: bool) -> None:
        if down and number not in _WHEEL.values():
            latest = max((pressed_at for _, pressed_at in self._last_press.values()), default=-math.inf)
            if (rest_s := latest + _PRESS_GAP_S - time.monotonic()) > 0:
                time.sleep(rest_s)
        (self._held.add if down else self._held.discard)(number)
        self._devices.button(number, down=down)

    def _is_soon(self, number: int, *, down: bool) -> bool:
        """`_is`, after the moment that the window manager usually takes to pass a press on."""
        for pause_s in _MANAGER_PAUSES_S:
            if self._is(number, down=down):
                return True
            time.sleep(pause_s)
        return self._is(number, down=down)

    def _is(self, number: int, *, down: bool) -> bool:
        point, buttons = self._devices.pointer()
        is_down = bool(buttons >> number & 1)
        if is_down:
            self._last_press[number] = point, time.monotonic()
        return is_down == down


def _is_dragging_data(display: Display) -> bool:
    return bool(display.get_selection_owner(display.get_atom("XdndSelection")))
