"""The keyboard group's tools and settings."""

import asyncio

from deskspec.computer.context import ComputerContext
from deskspec.computer.driver import Keyboard
from deskspec.computer.holding import HeldKey
from deskspec.computer.inputs import Steps
from deskspec.computer.keys import canonical_keys, chord
from deskspec.contract import Context
from deskspec.generated import computer_keyboard as wire
from deskspec.generated.computer import InputResult
from deskspec.generated.core import InvalidArgumentError


class KeyboardTools(wire.ComputerKeyboardHandler):
    """Serves the tools that hold and release keys, and the keyboard's settings."""

    def __init__(self, computer: ComputerContext, keyboard: Keyboard) -> None:
        self._computer = computer
        self._keyboard = keyboard

    def card_params(self) -> wire.Params:
        pace, hold = wire.Range(min=0, max=wire.MAX_PACE_MS), wire.Range(min=0, max=wire.MAX_HOLD_MS)
        return wire.Params(tap_hold_ms=pace, type_delay_ms=pace, max_hold_ms=hold, layouts=list(self._keyboard.layouts))

    async def get(self, request: wire.GetRequest, context: Context) -> wire.KeyboardState:
        return self._state()

    async def set(self, request: wire.SetRequest, context: Context) -> wire.KeyboardState:
        if request.layout is not None:
            async with self._computer.queue.turn():
                await self._keyboard.set_layout(request.layout)
        self._computer.settings.change(**dict(request))
        return self._state()

    async def down(self, request: wire.DownRequest, context: Context) -> InputResult:
        await self._computer.readiness.require()
        keys = canonical_keys(request.keys, "keys", self._computer.driver.features.keys)
        caller, holding = context.role, self._computer.holding
        hold_ms, limit_ms = request.hold_ms, self._computer.settings.current.max_hold_ms
        if hold_ms is not None and hold_ms > limit_ms:
            raise InvalidArgumentError(f"hold_ms: {hold_ms} is more than {limit_ms}")
        pressed: list[HeldKey] = []

        async def press(steps: Steps) -> str:
            if hold_ms is not None:
                await steps.send(holding.keys_down_for(self._keyboard, caller, keys, hold_ms / 1000))
                return f"Held {chord(keys)} for {hold_ms} ms."
            await steps.send(holding.keys_down(self._keyboard, caller, keys, limit_ms / 1000))
            pressed.extend(HeldKey(caller, key) for key in keys)
            return f"Holding {chord(holding.keys_of(caller))} for at most {limit_ms} ms."

        try:
            return await self._computer.inputs.perform(context, press, screenshot=request.screenshot)
        except asyncio.CancelledError:
            # The caller will never hear that the keys are down.
            holding.abandon(pressed)
            raise

    async def up(self, request: wire.UpRequest, context: Context) -> InputResult:
        await self._computer.readiness.require()
        named = canonical_keys(request.keys or (), "keys", self._computer.driver.features.keys)
        holding = self._computer.holding

        async def release(steps: Steps) -> str:
            # Read with the turn held: a keyboard_down may be just ahead in the queue.
            keys = [holding.as_held(key) for key in named] or holding.keys_of(context.role)
            if not keys:
                raise InvalidArgumentError(
                    "keys: none are named, and you hold none",
                    hint=f"held keys go up by themselves after {self._computer.settings.current.max_hold_ms} ms",
                )
            await steps.send(holding.keys_up(self._keyboard, keys))
            return f"Released {chord(keys)}."

        return await self._computer.inputs.perform(context, release, screenshot=request.screenshot)

    def _state(self) -> wire.KeyboardState:
        settings = self._computer.settings.current
        return wire.KeyboardState(
            tap_hold_ms=settings.tap_hold_ms,
            type_delay_ms=settings.type_delay_ms,
            layout=settings.layout,
            max_hold_ms=settings.max_hold_ms,
        )
