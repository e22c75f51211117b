"""The pointer group's tools."""

import asyncio

from deskspec.computer.context import ComputerContext
from deskspec.computer.coordinates import CheckedCoordinates, to_frame
from deskspec.computer.driver import Point, Pointer
from deskspec.computer.holding import HeldButton
from deskspec.computer.inputs import Steps
from deskspec.contract import Context
from deskspec.generated import computer_pointer as wire
from deskspec.generated.computer import InputResult


class PointerTools(wire.ComputerPointerHandler):
    """Serves the tools that move the pointer, hold and release its buttons, and say where it is."""

    def __init__(self, computer: ComputerContext, pointer: Pointer) -> None:
        self._computer = computer
        self._pointer = pointer

    def card_params(self) -> wire.Params:
        return wire.Params(buttons=self._computer.driver.features.buttons)

    def live_values(self) -> wire.LiveValues:
        return wire.LiveValues(default_space=self._computer.coordinates.default_space())

    async def move(self, request: wire.MoveRequest, context: Context) -> InputResult:
        await self._computer.readiness.require()
        checked, point = await self._computer.coordinates.point(context.role, request)

        async def move(steps: Steps) -> str:
            await steps.send(self._pointer.move(point))
            return "Moved the pointer."

        return await self._computer.inputs.perform(context, move, screenshot=request.screenshot, checked=checked)

    async def down(self, request: wire.ButtonRequest, context: Context) -> InputResult:
        await self._computer.readiness.require()
        button, holding = request.button or "left", self._computer.holding
        checked, point = await self._optional_point(request, context)
        pressed: list[HeldButton] = []

        async def press(steps: Steps) -> str:
            if point:
                await steps.send(self._pointer.move(point))
            await steps.send(holding.button_down(self._pointer, button))
            pressed.append(HeldButton(button))
            return f"Holding the {button} button."

        try:
            return await self._computer.inputs.perform(context, press, screenshot=request.screenshot, checked=checked)
        except asyncio.CancelledError:
            # The caller will never hear that the button is down.
            holding.abandon(pressed)
            raise

    async def up(self, request: wire.ButtonRequest, context: Context) -> InputResult:
        await self._computer.readiness.require()
        button, holding = request.button or "left", self._computer.holding
        checked, point = await self._optional_point(request, context)

        async def release(steps: Steps) -> str:
            late = holding.timed_out(button)
            if point:
                await steps.send(self._pointer.move(point))
            await steps.send(holding.button_up(self._pointer, button))
            if late:
                return (
                    f"The {button} button had already gone up by itself, "
                    f"as it does after {wire.MAX_BUTTON_HOLD_S} s or when the call that pressed it is cut short."
                )
            return f"Released the {button} button."

        return await self._computer.inputs.perform(context, release, screenshot=request.screenshot, checked=checked)

    async def position(self, request: wire.PositionRequest, context: Context) -> wire.PositionResponse:
        await self._computer.readiness.require()
        frames = self._computer.frames
        frame = frames.find(context.role, request.frame_id) if request.frame_id else frames.latest(context.role)
        point = await self._pointer.position()
        screen = wire.ScreenPoint(x=point.x, y=point.y)
        if frame is None:
            return wire.PositionResponse(
                summary=f"The pointer is at ({point.x}, {point.y}) on the screen.", screen=screen
            )
        x, y = to_frame(frame, point)
        inside = 0 <= x < frame.box.width and 0 <= y < frame.box.height
        summary = f"The pointer is at pixel ({x}, {y}) of frame {frame.id}{'' if inside else ', which is outside it'}."
        return wire.PositionResponse(summary=summary, screen=screen, frame_id=frame.id, x=x, y=y, inside_frame=inside)

    async def list_pointers(self, request: wire.ListPointersRequest, context: Context) -> wire.ListPointersResponse:
        only = wire.PointerEntry(id="default", kind="foreground", label="System pointer", default=True)
        return wire.ListPointersResponse(summary="There is one pointer, the system's own.", pointers=[only])

    async def _optional_point(
        self, request: wire.ButtonRequest, context: Context
    ) -> tuple[CheckedCoordinates | None, Point | None]:
        if request.x is None and request.y is None:
            return None, None
        return await self._computer.coordinates.point(context.role, request)
