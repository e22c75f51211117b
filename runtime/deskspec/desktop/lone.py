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
    config: DesktopConfig, *, on_imported: Callable[[], None] = lambda: None
) -> "AsyncIterator[Lease]":
    """A lone desktop, ready and served. Leaving the block ends its processes."""
    async with open_machine(config) as machine:
        from deskspec.desktop.lease import open_lease  # Preloaded while the machine started.

        on_imported()
        async with open_lease(machine, machine.state.snapshots) as lease:
            yield lease
