"""The driver's optional groups. Their users keep them for good, so each call goes to the X server of its moment."""

import asyncio
from collections.abc import Sequence
from contextlib import AbstractAsyncContextManager

from deskspec.computer.driver import Changes, DisplayModes, Keyboard, Point, Pointer
from deskspec.generated.computer import Button, Display, Effect
from deskspec.generated.core import DeviceUnavailableError, UnsupportedError
from deskspec.x11.modes import sizes_within
from deskspec.x11.supervisor import DisplaySupervisor
from deskspec.x11.xvfb_supervisor import XvfbSupervisor


class PointerProxy(Pointer):
    def __init__(self, keeper: DisplaySupervisor) -> None:
        self._keeper = keeper

    async def move(self, point: Point) -> Effect | None:
        with self._keeper.attachment.input.acting() as x_input:
            return await x_input.pointer.move(point)

    async def down(self, button: Button) -> Effect | None:
        with self._keeper.attachment.input.acting() as x_input:
            return await x_input.pointer.down(button)

    async def up(self, button: Button) -> Effect | None:
        with self._keeper.attachment.input.acting() as x_input:
            return await x_input.pointer.up(button)

    async def position(self) -> Point:
        return await self._keeper.attachment.input.pointer.position()


class KeyboardProxy(Keyboard):
    def __init__(self, keeper: DisplaySupervisor) -> None:
        self._keeper = keeper
        self.layouts = keeper.attachment.input.keyboard.layouts

    async def down(self, keys: Sequence[str]) -> Effect | None:
        with self._keeper.attachment.input.acting() as x_input:
            return await x_input.keyboard.down(keys)

    async def up(self, keys: Sequence[str]) -> Effect | None:
        with self._keeper.attachment.input.acting() as x_input:
            return await x_input.keyboard.up(keys)

    async def set_layout(self, layout: str) -> None:
        await self._keeper.attachment.input.keyboard.set_layout(layout)
        self._keeper.layout = layout


class ChangesProxy(Changes):
    def __init__(self, keeper: DisplaySupervisor) -> None:
        self._keeper = keeper

    def watch(self) -> AbstractAsyncContextManager[asyncio.Event]:
        if changes := self._keeper.attachment.changes:
            return changes.watch()
        raise DeviceUnavailableError("the X server no longer reports drawing")


class ModesProxy(DisplayModes):
    def __init__(self, keeper: XvfbSupervisor, largest: tuple[int, int]) -> None:
        self._keeper = keeper
        self.sizes = sizes_within(largest)

    async def set(self, display: Display) -> None:
        if display.scale != 1:
            raise UnsupportedError(f"scale must be 1 on this display, not {display.scale:g}")
        await self._keeper.resize((display.width, display.height))
