"""The seven tools that every computer has."""

import asyncio
import math
from collections.abc import Awaitable, Callable, Sequence
from contextlib import nullcontext
from dataclasses import replace

from deskspec.computer.context import ComputerContext
from deskspec.computer.coordinates import CheckedCoordinates, PointRequest
from deskspec.computer.driver import KeyTiming, Point
from deskspec.computer.inputs import Steps
from deskspec.computer.keys import canonical_keys, chord, typeable
from deskspec.computer.settling.finishing import Outcome
from deskspec.contract import Context
from deskspec.generated import computer as wire
from deskspec.generated.core import InvalidArgumentError

_AFTER_WAIT_MS = 3000  # Of the time that a caller will wait, this much is kept for settling and the picture.


class ComputerTools(wire.ComputerHandler):
    """Serves screenshot, click, drag, scroll, type, key and wait."""

    def __init__(self, computer: ComputerContext, platform: wire.Platform) -> None:
        self._computer = computer
        self._driver = computer.driver
        features = computer.driver.features
        self._params = features.model_copy(
            update={
                "platform": features.platform or platform,
                "default_data_paths": computer.settings.current.data_paths,
            }
        )

    def card_params(self) -> wire.Params:
        return self._params

    def live_values(self) -> wire.LiveValues:
        return wire.LiveValues(default_space=self._computer.coordinates.default_space())

    async def screenshot(self, request: wire.ScreenshotRequest, context: Context) -> wire.ScreenshotResponse:
        await self._computer.readiness.require()
        if request.quality is not None and request.format != "jpeg":
            raise InvalidArgumentError("quality: a png has none", hint='leave it out, or set format to "jpeg"')
        quality = (request.quality or wire.DEFAULT_JPEG_QUALITY) if request.format == "jpeg" else None
        screen, outcome = self._computer.screen, None
        if request.region is not None:
            coordinates = (await self._computer.coordinates.frame(context.role, request)).coordinates
            part = coordinates.to_box(request.region)
            frame, image = await screen.crop(context.role, coordinates.frame, part, quality)
            summary = (
                f"Frame {frame}, cut from {frame.parent_id} at ({part.x0}, {part.y0}). "
                "Points are now relative to this cut, unless you pass frame_id."
            )
        elif request.frame_id is not None:
            raise InvalidArgumentError(
                "frame_id: it only names the frame to cut a region from", hint="leave it out, or give region too"
            )
        else:
            outcome = await self._computer.settler.finished()
            frame, image = await screen.keep(
                context.role, (outcome and outcome.capture) or await screen.grab(), quality
            )
            summary = await screen.remarked(f"Frame {frame}.{outcome.describe() if outcome else ''}")
        settling = outcome.fields() if outcome else {}
        return wire.ScreenshotResponse(summary=summary, image=image, **dict(frame.to_wire()), **settling)

    async def click(self, request: wire.ClickRequest, context: Context) -> wire.InputResult:
        await self._computer.readiness.require()
        button, modifiers = request.button or "left", self._modifiers(request.modifiers)
        checked, locate = await self._target(request, context)

        async def click(steps: Steps) -> str:
            await steps.send(self._driver.click(await locate(), button, request.count, modifiers))
            return f"Clicked {button}{_times(request.count)}."

        return await self._computer.inputs.perform(context, click, screenshot=request.screenshot, checked=checked)

    async def drag(self, request: wire.DragRequest, context: Context) -> wire.InputResult:
        await self._computer.readiness.require()
        button, modifiers = request.button or "left", self._modifiers(request.modifiers)
        checked = await self._computer.coordinates.frame(context.role, request)
        path = [
            checked.coordinates.to_screen(x, y, (f"path[{index}][0]", f"path[{index}][1]"))
            for index, (x, y) in enumerate(request.path)
        ]

        async def drag(steps: Steps) -> str:
            await steps.send(self._computer.drag(path, button, modifiers, request.duration_ms))
            return f"Dragged {button} through {len(path)} points."

        return await self._computer.inputs.perform(context, drag, screenshot=request.screenshot, checked=checked)

    async def scroll(self, request: wire.ScrollRequest, context: Context) -> wire.InputResult:
        await self._computer.readiness.require()
        modifiers = self._modifiers(request.modifiers)
        checked, locate = await self._target(request, context)

        async def scroll(steps: Steps) -> str:
            await steps.send(self._driver.scroll(await locate(), request.direction, request.amount, modifiers))
            return f"Scrolled {request.direction} by {request.amount}."

        return await self._computer.inputs.perform(context, scroll, screenshot=request.screenshot, checked=checked)

    async def type_text(self, request: wire.TypeTextRequest, context: Context) -> wire.InputResult:
        await self._computer.readiness.require()
        text = typeable(request.text)

        async def type_text(steps: Steps) -> str:
            await steps.send(self._driver.type_text(text, self._key_timing()))
            return f"Typed {len(text)} character{'' if len(text) == 1 else 's'}."

        return await self._computer.inputs.perform(context, type_text, screenshot=request.screenshot, keys=len(text))

    async def key(self, request: wire.KeyRequest, context: Context) -> wire.InputResult:
        await self._computer.readiness.require()
        keys = canonical_keys(request.keys, "keys", self._params.keys)

        async def press(steps: Steps) -> str:
            for _ in range(request.repeat):
                await steps.send(self._driver.press(keys, self._key_timing()))
            await self._computer.shortcut_hooks.after(keys)
            return f"Pressed {chord(keys)}{_times(request.repeat)}."

        return await self._computer.inputs.perform(context, press, screenshot=request.screenshot, keys=request.repeat)

    async def wait(self, request: wire.WaitRequest, context: Context) -> wire.WaitResponse:
        await self._computer.readiness.require()
        screen, settler = self._computer.screen, self._computer.settler
        available_ms = math.inf if context.patience_s is None else context.patience_s * 1000
        ms = int(min(request.ms, available_ms - _AFTER_WAIT_MS))
        async with (
            settler.action(int(min(wire.SETTLE_WORK_MS, available_ms - ms))) if request.screenshot else nullcontext()
        ):
            await asyncio.sleep(ms / 1000)
        summary = f"Waited {ms} ms."
        if ms < request.ms:
            summary += f" That is the most in one call: call again for the other {request.ms - ms} ms."
        if not request.screenshot:
            return wire.WaitResponse(summary=await screen.remarked(summary), waited_ms=ms)
        outcome = await settler.finished() or Outcome()
        frame, image = await screen.keep(context.role, outcome.capture or await screen.grab())
        summary = await screen.remarked(f"{summary} Frame {frame}.{outcome.describe()}")
        return wire.WaitResponse(summary=summary, waited_ms=ms, frame=frame.to_wire(), image=image, **outcome.fields())

    def _key_timing(self) -> KeyTiming:
        return replace(self._computer.settings.key_timing, keep_up=self._computer.settler.keep_up)

    def _modifiers(self, names: Sequence[str] | None) -> list[str]:
        return canonical_keys(names or (), "modifiers", self._params.keys)

    async def _target(
        self, request: PointRequest, context: Context
    ) -> tuple[CheckedCoordinates | None, Callable[[], Awaitable[Point]]]:
        """Where to act. It is asked for with the turn held, since until then others may move the pointer."""
        if self._driver.pointer and request.x is None and request.y is None and request.frame_id is None:
            return None, self._driver.pointer.position
        checked, point = await self._computer.coordinates.point(context.role, request)

        async def given() -> Point:
            return point

        return checked, given


def _times(count: int) -> str:
    return "" if count == 1 else f" {count} times"
