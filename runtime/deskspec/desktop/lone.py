"""Running a desktop outside a pool: one machine with one lease."""

from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from typing import TYPE_CHECKING

from deskspec.desktop.config import DesktopConfig
from deskspec.desktop.machine import open_machine

if TYPE_CHECKING:
    from deskspec.desktop.lease import Lease


@asynccontextmanager
async def run_desktop(
    config: DesktopConfig, *, expects_resets: bool = False, on_imported: Callable[[], None] = lambda: None
) -> "AsyncIterator[Lease]":
    """A lone desktop, ready and served. Leaving the block ends its processes.

    Its first spare is made after its first reset or, if it `expects_resets`, after its start.
    """
    async with open_machine(config) as machine:
        from deskspec.desktop.lease import open_lease  # Preloaded while the machine started.
        from deskspec.desktop.spare import can_have_spare

        on_imported()
        async with open_lease(machine, machine.state.snapshots, has_spare=can_have_spare(machine)) as lease:
            if expects_resets:
                lease.boots.prepare_spare()
            yield lease
