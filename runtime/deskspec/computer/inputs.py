"""What every input tool does around its driver calls: queue for a turn, wait for the apps, and report the result."""

import asyncio
import logging
import re
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass

from deskspec.computer.coordinates import CheckedCoordinates, CoordinateResolver
from deskspec.computer.holding import HeldInput
from deskspec.computer.queue import InputQueue
from deskspec.computer.screen import Frames, Screen
from deskspec.computer.settling.finishing import Outcome
from deskspec.computer.settling.settler import Settler
from deskspec.contract import CodedError, Context
from deskspec.generated.computer import Effect, InputResult
from deskspec.generated.core import DeviceUnavailableError
from deskspec.imaging import Pixels
from deskspec.imaging.difference import differ

logger = logging.getLogger(__name__)

_HOOK_TIMEOUT_S = 1.0  # An app that is stuck, and may not even have the focus, must not hold up all input.
_FUNCTION_KEY = re.compile(r"F[0-9]+")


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


InputAction = Callable[[Steps], Awaitable[str]]
"""Sends an input's steps, with the turn held, and says in a sentence what it did."""


@dataclass(frozen=True)
class InputRunner:
    """Runs an input action in its turn, starts its settling, and builds its result."""

    queue: InputQueue
    frames: Frames
    screen: Screen
    coordinates: CoordinateResolver
    holding: HeldInput
    settler: Settler

    async def perform(
        self,
        context: Context,
        action: InputAction,
        *,
        screenshot: bool,
        checked: CheckedCoordinates | None = None,
        keys: int = 0,
    ) -> InputResult:
        """`keys` is how many it presses, if that is many."""
        caller, steps = context.role, Steps()
        async with self.queue.turn(caller):
            # This call may have been ahead of the release in the queue, and must not meet a key that should be up.
            await self.holding.release_due()
            if checked:
                await self.coordinates.confirm(checked)
            seen = checked.coordinates.frame if checked else self.frames.latest(caller)
            others = self.queue.others_since(seen.stamp.inputs, caller) if seen else 0
            before = await self._picture_before() if screenshot else None
            generation = self.frames.generation
            try:
                async with self.settler.input(before=before, was_delivered=lambda: steps.delivered) as begun:
                    sentences = [await action(steps)]
                    if not await self.settler.is_taken(begun, keys):
                        sentences.append("The page is busy, and may not have taken all of it yet.")
            finally:
                if steps.delivered:
                    self.queue.count_input(caller)
            if self.frames.generation != generation:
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
            return await self.screen.before_input()
        except CodedError:
            return None

    async def _with_frame(self, result: InputResult, context: Context, before: Pixels | None) -> InputResult:
        try:
            outcome = await self.settler.finished() or Outcome()
            capture = outcome.capture or await self.screen.grab()
            frame, image = await self.screen.keep(context.role, capture)
            changed = differ(before, capture.pixels) if before else None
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


class ShortcutHooks:
    """The apps' `catch_up` hooks, which are awaited after each chord or function key."""

    def __init__(self) -> None:
        self._hooks: list[Callable[[], Awaitable[None]]] = []

    def add(self, catch_up: Callable[[], Awaitable[None]]) -> None:
        self._hooks.append(catch_up)

    async def after(self, keys: Sequence[str]) -> None:
        """The keys were delivered, so nothing here may fail the call."""
        if not self._hooks or (len(keys) == 1 and not _FUNCTION_KEY.fullmatch(keys[0])):
            return
        with suppress(TimeoutError):
            async with asyncio.timeout(_HOOK_TIMEOUT_S):
                outcomes = await asyncio.gather(*(catch_up() for catch_up in self._hooks), return_exceptions=True)
            for error in filter(None, outcomes):
                logger.warning("an app failed to catch up with a shortcut: %r", error)
