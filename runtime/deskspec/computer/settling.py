"""Waiting for the screen to finish reacting to an input."""

import asyncio
from contextlib import nullcontext, suppress

from deskspec.computer.driver import Changes
from deskspec.computer.screen import Screen, Shot
from deskspec.computer.stillness import Stillness

# The least time between captures. They take processor time from the very app that is being waited for.
AFTER_DRAWING_S = 0.010
POLL_S = 0.020


async def settle(screen: Screen, changes: Changes | None, quiet_s: float, timeout_s: float) -> tuple[Shot, bool]:
    """The newest picture, and whether the screen had been still for `quiet_s` within `timeout_s`."""
    if not quiet_s:
        return await screen.grab(), True
    clock = asyncio.get_running_loop().time
    deadline = clock() + timeout_s
    async with changes.watch() if changes else nullcontext() as drawn:
        if drawn:
            drawn.clear()
        known_until = clock()
        shot = await screen.grab()
        stillness = Stillness(shot.pixels, known_until)
        while known_until < (wake := min(stillness.since + quiet_s, deadline)):
            await asyncio.sleep(min(known_until + (AFTER_DRAWING_S if drawn else POLL_S), wake) - clock())
            if drawn and not await _drawn_by(drawn, wake):
                known_until = wake
                break
            known_until = clock()
            shot = await screen.grab()
            await screen.off_loop(stillness.see, shot.pixels, known_until)
    return shot, known_until >= stillness.since + quiet_s


async def _drawn_by(drawn: asyncio.Event, deadline: float) -> bool:
    with suppress(TimeoutError):
        async with asyncio.timeout_at(deadline):
            await drawn.wait()
    was_drawn = drawn.is_set()
    drawn.clear()
    return was_drawn
