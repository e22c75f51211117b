"""The parts of a desktop that its apps are opened on."""

from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path

from deskspec.apps.app import App, AppHost
from deskspec.apps.declaration import AppDefinition
from deskspec.apps.running import RunningApp, open_app
from deskspec.computer.context import ComputerContext
from deskspec.data.connections import TransferSettings
from deskspec.episodes.activity import Activity
from deskspec.process import Session
from deskspec.server.dispatcher import Dispatcher


@dataclass(frozen=True)
class Stage:
    session: Session
    parts: ComputerContext
    dispatcher: Dispatcher
    transfers: TransferSettings
    activity: Activity
    initial: Path
    """Holds the copy of each app's first data, through every reset."""

    @asynccontextmanager
    async def serving(
        self, definition: AppDefinition, make_app: Callable[[AppHost], App] | None = None
    ) -> AsyncIterator[RunningApp]:
        """An app that is served and checked, but not yet launched. One that `make_app` builds has no window."""
        driver = self.parts.driver
        async with open_app(
            definition,
            self.session,
            windows=None if make_app else driver.windows,
            transfers=self.transfers,
            make_app=make_app,
            faults=driver.faults,
            settler=self.parts.settler,
            initial=self.initial,
            on_event=self.activity.app_event,
        ) as app:
            self.dispatcher.mount(definition.name, app.dispatcher)
            self.parts.readiness.add(f"app {definition.name}", app.lifecycle.check)
            yield app
