"""What an app is given by the computer that it runs on."""

import io
from collections.abc import Callable, Sequence
from contextlib import aclosing

from deskspec._util.concurrency import run_blocking
from deskspec.apps.app import AppHost, Command, Program
from deskspec.apps.declaration import AppDefinition
from deskspec.apps.log import LaunchLog
from deskspec.apps.programs import Programs
from deskspec.contract import JsonObject
from deskspec.data import Home
from deskspec.data.connections import Connections, TransferSettings
from deskspec.data.incoming import Incoming
from deskspec.generated import core
from deskspec.generated.computer_app import LaunchEntry
from deskspec.process import Session


class ComputerHost(AppHost):
    def __init__(
        self,
        definition: AppDefinition,
        session: Session,
        programs: Programs,
        log: LaunchLog,
        transfers: TransferSettings,
        on_event: Callable[[JsonObject], None],
    ) -> None:
        self.name, self.folder = definition.name, definition.folder
        self.settings, self.build_settings = definition.settings, definition.build_settings
        self.session, self.home = session, Home(session.home, session.user)
        self._programs, self._log, self._transfers = programs, log, transfers
        self._on_event = on_event

    async def spawn(self, command: Command) -> Program:
        return await self._programs.spawn(command)

    async def launches(self) -> Sequence[LaunchEntry]:
        return await self._log.entries()

    def report_fault(self, message: str) -> None:
        self._programs.report_fault(message)

    def report_event(self, event: JsonObject) -> None:
        self._on_event(event)

    async def part_bytes(self, part: core.FilePart) -> bytes:
        incoming, content = await run_blocking(Incoming.from_part, part, "part"), io.BytesIO()
        async with aclosing(Connections(self._transfers)) as connections:
            await incoming.write_to(content, connections)
        return content.getvalue()
