"""Asking the desktop whether it works, as an episode begins or ends."""

import asyncio
from contextlib import suppress

from deskspec.computer import Fault
from deskspec.computer.computer import Computer
from deskspec.computer.readiness import Readiness
from deskspec.episodes.running import RunningEpisode

_REPORT_WAIT_S = 2  # A check can fail a moment before the driver learns which part died.
# A program on the screen can fail these while the screen's own process is sound: it can crash the only tab, or cut
# other programs off from the X server.
_WITHIN_REACH = ("display", "capture", "window_manager")


async def failed_check(readiness: Readiness) -> Fault | None:
    """The first ready check that fails now."""
    for check in await readiness.check():
        if not check.ok:
            return Fault(part=check.name, message=f"the computer wasn't ready: {check.detail}")
    return None


async def check_before_end(computer: Computer, episode: RunningEpisode) -> None:
    """Give the episode the faults that nothing has noticed yet. Apps aren't asked, since an agent may close them."""
    if episode.invalidated.is_set() or computer.readiness.absence:  # A reset that fails reports that itself.
        return
    failed = [check for check in await computer.readiness.check(with_apps=False) if not check.ok]
    if not failed or computer.readiness.absence:
        return
    with suppress(TimeoutError):
        await asyncio.wait_for(episode.invalidated.wait(), _REPORT_WAIT_S)
        return
    tolerated_parts = {fault.part for fault in episode.tolerated}
    for check in failed:
        is_in_reach = check.name in _WITHIN_REACH and (computer.driver.runs_in_session or "display" in tolerated_parts)
        message = f"the computer wasn't ready at the end: {check.detail}"
        could_cause = is_in_reach or check.name in tolerated_parts
        episode.fault(Fault(part=check.name, message=message, agent_could_cause=could_cause))
