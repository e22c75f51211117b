"""Our connections to one X server."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass

from deskspec.computer.driver import Changes
from deskspec.process import Session
from deskspec.x11.connection import Connection, DisplayAddress
from deskspec.x11.damage import open_changes
from deskspec.x11.input import XInput, open_input
from deskspec.x11.input.manager import OnSilence
from deskspec.x11.screen import CachedScreen, Screen
from deskspec.x11.worker import OnStall


@dataclass(frozen=True)
class Attachment:
    """All that lasts only as long as one X server does."""

    connection: Connection
    screen: Screen
    input: XInput
    changes: Changes | None


@asynccontextmanager
async def attached(
    session: Session,
    address: DisplayAddress,
    on_stall: OnStall,
    on_silence: OnSilence | None = None,
) -> AsyncIterator[Attachment]:
    """Connect, and make this the display of whatever the session starts from now on."""
    async with Connection.open(address, on_stall) as connection:
        connection.ignore_events()
        # With a graphics card or a compositor, not all drawing need be reported.
        screen = CachedScreen(connection) if address.is_ours else Screen(connection)
        session.env["DISPLAY"] = address.name
        if address.authority:
            session.env["XAUTHORITY"] = str(address.authority)
        async with (
            open_input(address, session, on_stall=on_stall, on_silence=on_silence) as x_input,
            open_changes(address) as changes,
        ):
            yield Attachment(connection, screen, x_input, changes)
