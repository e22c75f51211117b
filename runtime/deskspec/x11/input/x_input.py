"""The parts of input, put together on one connection."""

from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import asynccontextmanager, contextmanager, suppress
from functools import partial
from typing import Self

from deskspec._util.concurrency import run_shielded
from deskspec.computer.driver import KeyTiming, Point, UntilIdle
from deskspec.generated.computer import Button, Direction, Effect
from deskspec.generated.core import DeviceUnavailableError
from deskspec.process import Session
from deskspec.x11.connection import Connection, DisplayAddress, OnStall, XlibDisplay
from deskspec.x11.input.barrier import Barrier, InputTimeouts, OnManagerStall, manager_caught_up
from deskspec.x11.input.devices import Devices
from deskspec.x11.input.key_binder import KeyBinder
from deskspec.x11.input.keyboard import DialogEnter, XKeyboard
from deskspec.x11.input.keys import Keys
from deskspec.x11.input.libreoffice import LibreOfficeQueue
from deskspec.x11.input.pointer import XPointer
from deskspec.x11.input.text import TextInput
from deskspec.x11.input.xkb import Xkb

_CLOSE_TIMEOUT_S = 1  # A stalled server must not hold up the exit.


class XInput:
    """The input half of a `Driver`. Like a driver, it takes one action at a time."""

    def __init__(self, pointer: XPointer, keyboard: XKeyboard, text_input: TextInput, devices: Devices) -> None:
        self.pointer = pointer
        self.keyboard = keyboard
        self._text_input = text_input
        self._devices = devices

    @contextmanager
    def acting(self) -> Iterator[Self]:
        """Around one action. If the server is lost after its first event, the error doesn't say that none was sent."""
        sent_before = self._devices.events_sent
        try:
            yield self
        except DeviceUnavailableError as error:
            if self._devices.events_sent == sent_before:
                raise
            raise DeviceUnavailableError(error.message, hint=error.hint, applied="unknown") from error

    async def click(self, point: Point, button: Button, count: int, modifiers: Sequence[str]) -> None:
        async with self.keyboard.holding(modifiers):
            await self.pointer.click(point, button, count)

    async def drag(
        self, path: Sequence[Point], button: Button, pace: int | UntilIdle, modifiers: Sequence[str]
    ) -> None:
        async with self.keyboard.holding(modifiers):
            await self.pointer.drag(path, button, pace)

    async def scroll(self, point: Point, direction: Direction, amount: int, modifiers: Sequence[str]) -> None:
        async with self.keyboard.holding(modifiers):
            await self.pointer.scroll(point, direction, amount)

    async def type_text(self, text: str, timing: KeyTiming) -> Effect | None:
        return await self._text_input.type_text(text, timing)

    async def press(self, keys: Sequence[str], timing: KeyTiming) -> Effect | None:
        return await self.keyboard.press(keys, timing)


@asynccontextmanager
async def open_input(
    address: DisplayAddress,
    session: Session,
    timeouts: InputTimeouts | None = None,
    on_stall: OnStall | None = None,
    on_manager_stall: OnManagerStall | None = None,
) -> AsyncIterator[XInput]:
    """Connect to a display. On the way out, held keys and buttons go up and the keymap is put back."""
    timeouts = timeouts or InputTimeouts()
    async with Connection.open(address, on_stall) as connection:
        xkb = await connection.call(Xkb)
        devices = await connection.call(Devices)
        keys = await connection.call(lambda display: Keys(display, devices, xkb))
        libreoffice = LibreOfficeQueue(connection, session.guardian.pid)
        barrier = await connection.call(lambda display: Barrier(display, connection, libreoffice))
        for part in (xkb, devices, keys, barrier):
            connection.on_reconnect(part.attach)
        binder = KeyBinder(connection, keys, barrier, timeouts)
        dialogs = DialogEnter(connection, binder)
        ask_manager = partial(manager_caught_up, connection, timeouts.manager_s, on_manager_stall)
        pointer = XPointer(connection, devices, barrier, timeouts, ask_manager)

        def close(display: XlibDisplay) -> None:
            pointer.close(display)
            keys.close()

        try:
            yield XInput(
                pointer,
                XKeyboard(connection, keys, binder, dialogs, session, timeouts, ask_manager),
                TextInput(connection, devices, keys, barrier, binder, dialogs, timeouts),
                devices,
            )
        finally:
            with suppress(DeviceUnavailableError):
                await run_shielded(connection.call(close, timeout_s=_CLOSE_TIMEOUT_S))
