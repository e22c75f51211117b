"""The boot: the innermost scope, with the apps, frames, held keys and commands. A reset enters a new one."""

import asyncio
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import AbstractAsyncContextManager, AsyncExitStack, ExitStack, asynccontextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING

from deskspec._util.concurrency import TaskScope
from deskspec.apps import App, AppDriver, AppHost
from deskspec.apps.cdp import CdpRoutes
from deskspec.computer.computer import Computer
from deskspec.computer.readiness import Readiness
from deskspec.contract import Handler, JsonObject
from deskspec.data.connections import TransferSettings
from deskspec.data.handler import HomeData
from deskspec.data.streams import HomeStreams
from deskspec.desktop.machine import Machine
from deskspec.desktop.sites import Sites
from deskspec.elements.handler import ElementService
from deskspec.episodes.activity import Activity
from deskspec.process import Child
from deskspec.server.dispatcher import Dispatcher

if TYPE_CHECKING:  # A desktop without apps starts sooner for not importing them.
    from deskspec.apps.declaration import AppDefinition
    from deskspec.apps.running import RunningApp


@dataclass(frozen=True)
class LeaseServices:
    """The parts of a lease that each of its boots uses."""

    computer: Computer
    dispatcher: Dispatcher
    activity: Activity
    files: HomeData
    transfers: TransferSettings
    elements: ElementService
    cdp: CdpRoutes
    sites: Sites


class BootScope(AsyncExitStack):
    """Holds all that one boot has opened, until it is closed. A spare's keeps out of the lease until `take_over`."""

    def __init__(self, machine: Machine, services: LeaseServices, *, is_spare: bool = False) -> None:
        super().__init__()
        self.machine, self._services, self._is_spare = machine, services, is_spare
        self._computer = services.computer.new_context(machine.driver, machine.session.guardian.pid)
        self._apps: list[RunningApp] = []
        self._in_lease = AsyncExitStack()
        self._held_blocks: list[AbstractAsyncContextManager[None]] = []
        self._held_events: list[tuple[str, JsonObject]] = []

    async def start(self) -> None:
        """Return once the boot apps are ready, with the window of the last one in front."""
        machine, computer, shown = self.machine, self._computer, self.machine.driver_and_apps.shown_app
        self.push_async_callback(self._leave_lease)
        await self._join_lease(self._serving_computer())
        computer.settler.note_boot()
        if shown and isinstance(machine.driver, AppDriver):
            await self._show(shown, machine.driver)
        if others := [app for app in machine.driver_and_apps.apps if app is not shown]:
            await self._launch(others)
        self.push_async_callback(self._leave_lease)  # While the apps that it acts on are still there.
        if self._is_spare:
            await computer.settler.finished()
            computer.screen.encode_ahead(await computer.screen.grab())
        elif others:
            # Tools stay shut until the checks have passed once, and an app may be closed before the first is called.
            await computer.readiness.check()

    async def problems(self) -> str:
        """The ready checks that a spare fails, in one line."""
        readiness = Readiness(lambda: self._computer.screen, self.machine.driver.checks)
        with ExitStack() as checked:
            for app in self._apps:
                checked.enter_context(readiness.checking_app(app.definition.name, app.lifecycle.check))
            return await readiness.problems()

    async def take_over(self) -> None:
        """Serve a spare whose home has moved into place, as if it had started just now."""
        self._is_spare, self.machine.driver.faults.is_logged = False, True
        if self.machine.quotas:
            self.machine.quotas.count_files_from_now()
        self.note_home_move()
        for app in self._apps:
            app.log.begin_now()
        for block in self._held_blocks:
            await self._in_lease.enter_async_context(block)
        for name, event in self._held_events:
            self._report_event(name, event)
        if steps := [step for app in self._apps if (step := app.app.release_start())]:
            settler = self._computer.settler
            action = await settler.begin()
            for step in steps:
                await step()
            await self._focus(self._apps)
            await settler.settle(action)

    async def step_down(self) -> list[Child]:
        """Leave the lease for good, and give the apps' programs, for the caller to kill. It is closed later."""
        await self._leave_lease()
        programs = await asyncio.gather(*(app.lifecycle.give_up() for app in self._apps))
        self._is_spare = True
        return [program for of_app in programs for program in of_app]

    def note_home_move(self) -> None:
        for app in self._apps:
            app.app.host.home.note_move(self.machine.session.home)

    async def quit_apps(self) -> None:
        """Give the apps time to save their files."""
        await self._computer.stop_work()
        await asyncio.gather(*(app.lifecycle.quit() for app in self._apps))

    async def _show(self, definition: "AppDefinition", driver: AppDriver) -> None:
        build = await self.enter_async_context(driver.building(self.machine.session))
        running = await self._open_app(definition, build)
        handlers = await self.enter_async_context(driver.showing(running.app, self._computer))
        await self._join_lease(self._serving_handlers(handlers))
        await running.lifecycle.boot()

    async def _launch(self, definitions: "Sequence[AppDefinition]") -> None:
        computer = self._computer
        apps = [await self._open_app(definition) for definition in definitions]
        for running in apps:
            if "catch_up" in running.app.hooks():
                computer.shortcut_hooks.add(running.app.catch_up)
        if openers := [(app.definition, app.lifecycle.launch) for app in apps if app.definition.opens]:
            from deskspec.apps.associations import opening_files

            await self.enter_async_context(opening_files(self.machine.session, openers))
        if menu := computer.driver.menu:
            await menu.set([await self._menu_entry(app) for app in apps if app.definition.declaration.launch])
        async with TaskScope("launching the apps") as tasks:  # The first failure is raised as it is, not in a group.
            await asyncio.gather(*(tasks.start(app.lifecycle.boot(), awaited=True) for app in apps))
        async with computer.settler.action():
            await self._focus(apps)

    async def _focus(self, apps: "Sequence[RunningApp]") -> None:
        for app in apps:
            await app.lifecycle.focus()

    async def _menu_entry(self, app: "RunningApp") -> tuple[str, Sequence[str]]:
        from deskspec.apps.menu import menu_entry

        name, label = app.definition.name, app.definition.label
        entry = menu_entry(self.machine.session, name, label, app.lifecycle.launch)
        return label, await self.enter_async_context(entry)

    async def _open_app(
        self, definition: "AppDefinition", build: Callable[[AppHost], App] | None = None
    ) -> "RunningApp":
        """An app that is not yet launched. One that a driver builds has no window."""
        from deskspec.apps.running import open_app

        driver = self.machine.driver
        opening = open_app(
            definition,
            self.machine.session,
            windows=None if build else driver.windows,
            transfers=self._services.transfers,
            make_app=build,
            faults=driver.faults,
            settler=self._computer.settler,
            initial=self.machine.app_baselines,
            on_event=self._report_event,
        )
        self._apps.append(app := await self.enter_async_context(opening))
        if self._is_spare:
            app.app.hold_start()
        await self._join_lease(self._serving_app(app))
        return app

    def _report_event(self, app: str, event: JsonObject) -> None:
        if self._is_spare:
            self._held_events.append((app, event))
        else:
            self._services.activity.app_event(app, event)

    async def _join_lease(self, block: AbstractAsyncContextManager[None]) -> None:
        """Enter a block through which callers reach this boot: now, or for a spare when it takes over."""
        if self._is_spare:
            self._held_blocks.append(block)
        else:
            await self._in_lease.enter_async_context(block)

    async def _leave_lease(self) -> None:
        async with self._in_lease:
            await self._computer.stop_work()

    @asynccontextmanager
    async def _serving_computer(self) -> AsyncIterator[None]:
        services, fresh = self._services, self.machine.fresh_home
        async with AsyncExitStack() as stack:
            handlers = await stack.enter_async_context(services.computer.booted(self._computer))
            streams = HomeStreams(services.files, was_seeded=fresh.was_seeded) if fresh else HomeStreams(services.files)
            stack.callback(streams.end_all)
            if self.machine.driver.has_elements:
                listing = services.elements.booted(self._computer, lambda: [running.app for running in self._apps])
                handlers.append(await stack.enter_async_context(listing))
            with services.dispatcher.serving([*handlers, streams]):
                yield

    @asynccontextmanager
    async def _serving_handlers(self, handlers: Sequence[Handler]) -> AsyncIterator[None]:
        with self._services.dispatcher.serving(handlers):
            yield

    @asynccontextmanager
    async def _serving_app(self, app: "RunningApp") -> AsyncIterator[None]:
        services, name = self._services, app.definition.name
        with (
            services.dispatcher.mounted(name, app.dispatcher),
            services.cdp.serving(name, app.app.cdp_target),
            services.computer.readiness.checking_app(name, app.lifecycle.check),
        ):
            yield
