"""What every input tool does around its own steps: take a turn, account for it, and look at the result."""

import logging
from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from deskspec.computer.aiming import Aim, CoordinateResolver
from deskspec.computer.frames import Frames
from deskspec.computer.holding import Holding
from deskspec.computer.queue import InputQueue
from deskspec.computer.screen import Screen
from deskspec.computer.settling.finishing import Outcome
from deskspec.computer.settling.settler import Settler
from deskspec.contract import CodedError, Context
from deskspec.generated.computer import Effect, InputResult
from deskspec.generated.core import DeviceUnavailableError
from deskspec.imaging import Pixels
from deskspec.imaging.difference import differ

logger = logging.getLogger(__name__)


class Steps:
    """The driver calls of one input. It knows whether any of them reached the screen."""

    def __init__(self) -> None:
        self.delivered = False
        self.effect: Effect | None = None

    async def send(self, step: Awaitable[Effect | None]) -> None:
        earlier, self.delivered = self.delivered, True
        try:
            self.effect = await step
        except CodedError as error:
            if earlier:
                error.applied = "unknown"
            self.delivered = error.applied != "no"
            raise


Action = Callable[[Steps], Awaitable[str]]
"""Sends an input's steps, with the turn held, and says in a sentence what it did."""


@dataclass(frozen=True)
class Inputs:
    queue: InputQueue
    frames: Frames
    screen: Screen
    aiming: CoordinateResolver
    holding: Holding
    settler: Settler

    async def perform(
        self, context: Context, action: Action, *, screenshot: bool, aim: Aim | None = None, keys: int = 0
    ) -> InputResult:
        """`keys` is how many it presses, if that is many."""
        caller, steps = context.role, Steps()
        async with self.queue.turn(caller):
            # This call may have been ahead of the release in the queue, and must not meet a key that should be up.
            await self.holding.release_due()
            if aim:
                await self.aiming.confirm(aim)
            seen = aim.coordinates.frame if aim else self.frames.latest(caller)
            others = self.queue.others_since(seen.moment.inputs, caller) if seen else 0
            before = await self._picture_before() if screenshot else None
            era = self.frames.era
            try:
                async with self.settler.input(before=before, was_delivered=lambda: steps.delivered) as begun:
                    sentences = [await action(steps)]
                    if not await self.settler.is_taken(begun, keys):
                        sentences.append("The page is busy, and may not have taken all of it yet.")
            finally:
                if steps.delivered:
                    self.queue.count_input(caller)
            if self.frames.era != era:
                raise DeviceUnavailableError(
                    "the screen was lost during this input", hint="take a new screenshot", applied="unknown"
                )

        effect = steps.effect if steps.effect and steps.effect.to_wire() else None
        if effect and effect.detail:
            sentences.append(" ".join(effect.detail.split()).rstrip(".") + ".")
        if seen and others:
            sentences.append(f"Inputs by others since frame {seen.id}: {others}.")
        result = InputResult(
            summary=" ".join(sentences), applied="yes", delivery="foreground", others_since_frame=others, effect=effect
        )
        if screenshot:
            result = await self._with_frame(result, context, before)
        return result.model_copy(update={"summary": await self.screen.remarked(result.summary)})

    async def _picture_before(self) -> Pixels | None:
        try:
            return (await self.screen.grab()).pixels
        except CodedError:
            return None

    async def _with_frame(self, result: InputResult, context: Context, before: Pixels | None) -> InputResult:
        try:
            outcome = await self.settler.finished() or Outcome()
            shot = outcome.shot or await self.screen.grab()
            frame, image = await self.screen.keep(context.role, shot)
            changed = differ(before, shot.pixels) if before else None
        except Exception as error:
            # The input was delivered. An error would make the caller send it again.
            coded = isinstance(error, CodedError)
            logger.warning("no frame after the input [%s]: %r", context.correlation_id, error, exc_info=not coded)
            cause = error.code if isinstance(error, CodedError) else "internal"
            summary = f"{result.summary} The input was delivered, but the screenshot after it failed ({cause})."
            return result.model_copy(update={"summary": summary})

        summary = f"{result.summary} Frame {frame}.{outcome.describe()}"
        if changed is False:
            summary += " The screen did not change."
        return result.model_copy(
            update={
                "summary": summary,
                "frame": frame.to_wire(),
                "image": image,
                **outcome.fields(),
                "changed": changed,
            }
        )
