"""A person's mouse and keyboard, delivered in order through the queue that agents use."""

import asyncio
import logging
import math
import time
from collections import deque
from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from deskspec.computer import Point, Pointer
from deskspec.computer.computer import Computer
from deskspec.computer.holding import HeldButton, HeldKey, Hold
from deskspec.computer.inputs import Steps
from deskspec.computer.keys import canonical_keys, typeable
from deskspec.contract import CodedError, Context, JsonObject
from deskspec.generated import computer as wire
from deskspec.generated import core
from deskspec.generated.computer_pointer import MAX_BUTTON_HOLD_S
from deskspec.generated.view import PERSON_ROLE
from deskspec.generated.view_messages import ButtonChange, Chord, LetGo, Move, Scroll, Text
from deskspec.viewer.live.input_log import InputLog

logger = logging.getLogger(__name__)

Input = Move | ButtonChange | Scroll | Chord | Text | LetGo

MAX_WAITING = 256  # About half a minute of fast typing, while an agent's long input has the turn.
PAUSE_S = 1.0  # Ends a run of typing or scrolling. Pointer moves count as one input in this time.
CLICK_SLACK = 4  # A hand that moves no further than this between press and release meant a click.


@dataclass(frozen=True)
class _Press:
    """A mouse button that is down."""

    button: wire.Button
    modifiers: list[str]
    point: Point
    holds: list[Hold]
    """Empty if the driver can't hold them, in which case the whole click or drag is sent on release."""


class ViewerInput:
    """Queues one viewer's input, and delivers it to the driver."""

    def __init__(self, computer: Computer, log: InputLog, refuse: Callable[[CodedError], None]) -> None:
        self._computer = computer
        self._driver = computer.driver
        self._log = log
        self._refuse = refuse
        self._waiting: deque[Input] = deque()
        self._offered = asyncio.Event()
        self._press: _Press | None = None
        self._move_counted_at = -math.inf

    def offer(self, message: Input) -> None:
        if self._waiting and isinstance(message, Move | LetGo) and type(self._waiting[-1]) is type(message):
            self._waiting.pop()
        if len(self._waiting) >= MAX_WAITING:
            self.drop()
            raise core.InputBusyError("too much of your input was waiting for a turn, so it was dropped")
        self._waiting.append(message)
        self._offered.set()

    def drop(self) -> None:
        """Discard queued input, and release what is held."""
        self._waiting.clear()
        self.offer(LetGo())

    async def run(self) -> None:
        """Deliver until cancelled, and then release what is held."""
        try:
            while True:
                await self._until_offered()
                with self._computer.queue.reserved_for_person():  # What was sent before giving back isn't interleaved.
                    while self._waiting:
                        await self._attempt(self._waiting.popleft())
        finally:
            self._release()
            self._log.finish()

    async def _until_offered(self) -> None:
        while not self._waiting:
            self._offered.clear()
            try:
                async with asyncio.timeout(PAUSE_S if self._log.is_running else None):
                    await self._offered.wait()
            except TimeoutError:
                await self._log.end_typing()
                self._log.finish()

    async def _attempt(self, message: Input) -> None:
        try:
            await self._deliver(message)
        except asyncio.CancelledError:
            self._log.finish(cancelled=not isinstance(message, Move))
            raise
        except Exception as error:
            if not isinstance(error, CodedError):
                logger.exception("a person's input failed")
                error = core.DeliveryFailedError(f"the driver failed with {type(error).__name__}")
            self._release()
            self._log.finish(None if isinstance(message, Move) else error)
            self._refuse(error)

    async def _deliver(self, message: Input) -> None:
        if (absence := self._computer.readiness.absence) and not isinstance(message, LetGo | Move):
            raise core.DeviceUnavailableError(absence)
        driver, timing = self._driver, self._computer.settings.key_timing
        if not isinstance(message, Text | Move):
            await self._log.end_typing()
        match message:
            case LetGo():
                self._release()
                self._log.finish()
            case Text():
                await self._log.begin_typing(message.text)
                text = typeable(message.text)
                await self._perform(lambda steps: steps.send(driver.type_text(text, timing)))
            case Chord():
                self._log.begin(wire.KEY.name, {"keys": message.keys})
                keys = canonical_keys(message.keys, "keys", driver.features.keys)
                await self._perform(lambda steps: steps.send(driver.press(keys, timing)))
                await self._computer.context.shortcut_hooks.after(keys)
            case Move():
                if driver.pointer:
                    await self._move(driver.pointer, message)
            case Scroll():
                await self._scroll(message)
            case ButtonChange(down=True):
                await self._button_down(message)
            case ButtonChange():
                await self._button_up(message)

    async def _move(self, pointer: Pointer, message: Move) -> None:
        queue = self._computer.queue
        async with queue.turn(PERSON_ROLE):
            await self._computer.context.holding.release_due()
            await pointer.move((await self._locate(message))[0])
            if time.monotonic() - self._move_counted_at >= PAUSE_S:
                self._move_counted_at = time.monotonic()
                queue.count_input(PERSON_ROLE)

    async def _scroll(self, message: Scroll) -> None:
        point, display = await self._locate(message)
        direction, amount, modifiers = message.direction, message.amount, self._modifiers(message)
        arguments = {**point._asdict(), "direction": direction, "amount": amount, **_named(modifiers)}
        self._log.begin(wire.SCROLL.name, arguments, [point], display)
        await self._perform(lambda steps: steps.send(self._driver.scroll(point, direction, amount, modifiers)))

    async def _button_down(self, message: ButtonChange) -> None:
        self._release()
        self._log.finish()
        pointer, keyboard, holding = self._driver.pointer, self._driver.keyboard, self._computer.context.holding
        button, modifiers = message.button, self._modifiers(message)
        if button not in self._driver.features.buttons:
            raise core.UnsupportedError(f"this computer has no {button} button")
        point, _ = await self._locate(message)
        press = self._press = _Press(button, modifiers, point, [])
        if pointer is None or (modifiers and keyboard is None):
            return

        async def hold(steps: Steps) -> None:
            press.holds.extend([HeldButton(button), *(HeldKey(PERSON_ROLE, key) for key in modifiers)])
            await steps.send(pointer.move(point))
            if keyboard and modifiers:
                await steps.send(holding.keys_down(keyboard, PERSON_ROLE, modifiers, MAX_BUTTON_HOLD_S))
            await steps.send(holding.button_down(pointer, button))

        await self._perform(hold)

    async def _button_up(self, message: ButtonChange) -> None:
        press, driver, holding = self._press, self._driver, self._computer.context.holding
        if press is None or press.button != message.button:
            return
        point, display = await self._locate(message)
        is_click = math.dist(press.point, point) <= CLICK_SLACK
        path, how = [press.point, point], {"button": press.button, **_named(press.modifiers)}
        if is_click:
            self._log.begin(wire.CLICK.name, {**press.point._asdict(), **how}, [press.point], display)
        else:
            self._log.begin(wire.DRAG.name, {"path": [list(end) for end in path], **how}, path, display)

        async def release(steps: Steps) -> None:
            if driver.pointer and press.holds:
                await steps.send(driver.pointer.move(point))
                await steps.send(holding.button_up(driver.pointer, press.button))
                if driver.keyboard and press.modifiers:
                    await steps.send(holding.keys_up(driver.keyboard, press.modifiers[::-1]))
            elif is_click:
                await steps.send(driver.click(press.point, press.button, 1, press.modifiers))
            else:
                await steps.send(self._computer.context.drag(path, press.button, press.modifiers))

        await self._perform(release)
        self._press = None

    def _release(self) -> None:
        press, self._press = self._press, None
        if press:
            self._computer.context.holding.abandon(press.holds)

    async def _perform(self, send: Callable[[Steps], Awaitable[None]]) -> None:
        async def action(steps: Steps) -> str:
            await send(steps)
            return ""

        await self._computer.context.inputs.perform(Context(PERSON_ROLE), action, screenshot=False)
        self._log.delivered()

    async def _locate(self, message: Move | ButtonChange | Scroll) -> tuple[Point, wire.Display]:
        display = await self._computer.context.screen.display()
        x, y = int(message.x / display.scale), int(message.y / display.scale)
        return Point(min(x, display.width - 1), min(y, display.height - 1)), display

    def _modifiers(self, message: ButtonChange | Scroll) -> list[str]:
        return canonical_keys(message.modifiers, "modifiers", self._driver.features.keys)


def _named(modifiers: list[str]) -> JsonObject:
    return {"modifiers": modifiers} if modifiers else {}
