"""Assembles a running app from its definition: its host, services, lifecycle and handlers."""

import io
import tempfile
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import AsyncExitStack, aclosing, asynccontextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from deskspec._util.concurrency import entered_in_thread, run_blocking
from deskspec.apps.app import App, AppHost, Command, Hook, Program
from deskspec.apps.baseline import DataBaseline
from deskspec.apps.checks import ReadyChecks
from deskspec.apps.data import AppData, PathHooks
from deskspec.apps.declaration import AppDefinition
from deskspec.apps.files import as_arguments, require_files
from deskspec.apps.lifecycle import Lifecycle
from deskspec.apps.log import LaunchLog
from deskspec.apps.programs import AppProcess, AppPrograms
from deskspec.computer.driver import Windows
from deskspec.computer.faults import Fault, Faults
from deskspec.computer.settling.settler import Settler
from deskspec.contract import Context, Handler, JsonObject, UsageError
from deskspec.data import Home
from deskspec.data.connections import Connections, TransferSettings
from deskspec.data.handler import DataObjects, FileTreeIntake, HomeData
from deskspec.data.incoming import IncomingFile
from deskspec.data.streams import HomeStreams
from deskspec.generated import computer_app as wire
from deskspec.generated import core
from deskspec.generated.app_files import Declaration
from deskspec.generated.computer_app import LaunchEntry
from deskspec.process import Session, SpawnError
from deskspec.process.guardian import GRACE_S
from deskspec.server.dispatcher import Dispatcher
from deskspec.skills import ServedSkill

_DATA_HOOKS: Mapping[core.Capability, Hook] = {"reset": "reset_data", "add": "add_data", "get": "get_data"}


class ComputerHost(AppHost):
    """The `AppHost` of an app that runs in the server's own process."""

    def __init__(
        self,
        definition: AppDefinition,
        session: Session,
        programs: AppPrograms,
        log: LaunchLog,
        transfers: TransferSettings,
        on_event: Callable[[JsonObject], None],
    ) -> None:
        self.name, self.folder = definition.name, definition.folder
        self.settings, self.build_settings = definition.settings, definition.build_settings
        self.session, self.home = session, Home(session.home, session.user, session.inner_home)
        self._programs, self._log, self.transfers = programs, log, transfers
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
        incoming, content = await run_blocking(IncomingFile.from_part, part, "part"), io.BytesIO()
        async with aclosing(Connections(self.transfers or TransferSettings())) as connections:
            await incoming.write_to(content, connections)
        return content.getvalue()


class ServedApp(wire.ComputerAppHandler):
    """The `computer-app/v1` extension."""

    def __init__(self, declaration: Declaration, host: AppHost, lifecycle: Lifecycle, log: LaunchLog) -> None:
        self._host = host
        self._declaration, self._lifecycle, self._log = declaration, lifecycle, log

    def card_params(self) -> wire.Params:
        return wire.Params(launch=self._declaration.launch, paths=self._declaration.paths)

    async def launch(self, request: wire.LaunchRequest, context: Context) -> wire.LaunchResponse:
        paths = await run_blocking(require_files, self._host.home, request.files) if request.files else []
        files = as_arguments(self._host.session, paths)
        return wire.LaunchResponse(pid=await self._lifecycle.launch(files, wait=request.wait))

    async def ready(self, request: wire.ReadyRequest, context: Context) -> wire.ReadyResponse:
        return await self._lifecycle.ready()

    async def launches(self, request: wire.LaunchesRequest, context: Context) -> wire.LaunchesResponse:
        return wire.LaunchesResponse(launches=await self._log.entries())


@dataclass(frozen=True)
class RunningApp:
    """An open app, with its lifecycle and the dispatcher that serves it."""

    definition: AppDefinition
    app: App
    lifecycle: Lifecycle
    dispatcher: Dispatcher
    log: LaunchLog


@asynccontextmanager
async def open_app(
    definition: AppDefinition,
    session: Session,
    *,
    windows: Windows | None = None,
    transfers: TransferSettings | None = None,
    make_app: Callable[[AppHost], App] | None = None,
    faults: Faults | None = None,
    settler: Settler | None = None,
    initial: Path | None = None,
    on_event: Callable[[str, JsonObject], None] = lambda name, event: None,
) -> AsyncIterator[RunningApp]:
    """An app that is served but not yet launched: await `lifecycle.boot()` next. Leaving the block stops it.

    Without `windows` its window is not checked. `make_app` builds its `App` here, in place of the declared class.
    With a `settler`, it is ready only once its launch has settled.
    `initial` keeps the copy of its first data beyond the block, for the next opening.
    `on_event` is given its name and each of its events for an episode's log.
    """
    name, transfers = definition.name, transfers or TransferSettings()
    on_crash = partial(_report_crash, faults or Faults(), name)
    async with AsyncExitStack() as stack:
        state = await private_folder(stack, session)
        log = LaunchLog(state / "launches.v1.jsonl", on_event=partial(on_event, name))
        programs = AppPrograms(name, session, definition.folder, log, on_crash)
        stack.push_async_callback(programs.aclose, GRACE_S)  # For what an app spawns before it has been put together.
        host = ComputerHost(definition, session, programs, log, transfers, partial(on_event, name))
        lifecycle: Lifecycle | None = None

        async def on_restart() -> None:
            if lifecycle:
                await lifecycle.server_restarted()

        if definition.own_process and not make_app:
            from deskspec.apps.isolation.proxy import isolated_app

            app = await stack.enter_async_context(isolated_app(definition, host, on_crash, on_restart))
        else:
            app = definition.build(make_app or await run_blocking(definition.load_class), host)
        baseline = DataBaseline(host.home, definition.declaration.paths, (initial or state / "initial") / name)
        if not _hooked(app):
            await run_blocking(baseline.save)
        services = await _start_services(stack, definition, session)
        stack.push_async_callback(programs.aclose, GRACE_S)  # While the app and its services are still there.
        if settler and app.work_source:
            stack.enter_context(settler.asking(app.work_source))
        lifecycle = Lifecycle(
            definition, app, programs, ReadyChecks(definition, app, session, windows), services, settler
        )
        await stack.enter_async_context(aclosing(lifecycle))
        handlers = [
            ServedApp(definition.declaration, host, lifecycle, log),
            *_data_handlers(stack, definition, app, lifecycle, baseline, transfers),
            *_skill_handlers(definition, app),
            *app.handlers(),
        ]
        yield RunningApp(definition, app, lifecycle, Dispatcher(name, handlers), log)


def _report_crash(faults: Faults, name: str, message: str) -> None:
    faults.report(Fault(part=f"app {name}", message=message, agent_could_cause=True))


async def private_folder(stack: AsyncExitStack, session: Session) -> Path:
    """The server's own, outside the home and the session's runtime folder."""
    folder = tempfile.TemporaryDirectory(prefix="deskspec-app-", ignore_cleanup_errors=True)
    path = Path(await stack.enter_async_context(entered_in_thread(folder)))
    session.guardian.remove_on_abandon(path)
    return path


async def _start_services(stack: AsyncExitStack, definition: AppDefinition, session: Session) -> dict[str, AppProcess]:
    services = {}
    for service in definition.declaration.install.services:
        try:
            process = await AppProcess.start(
                session, definition.folder, definition.command(session.inner_home, service.command)
            )
        except SpawnError as error:
            raise UsageError(f"the service {service.name} of the app {definition.name} can't start: {error}") from None
        stack.push_async_callback(process.stop, GRACE_S)
        services[service.name] = process
    return services


def _hooked(app: App) -> list[core.Capability]:
    return [capability for capability, hook in _DATA_HOOKS.items() if hook in app.hooks()]


def _data_handlers(
    stack: AsyncExitStack,
    definition: AppDefinition,
    app: App,
    lifecycle: Lifecycle,
    baseline: DataBaseline,
    transfers: TransferSettings,
) -> list[Handler]:
    paths, timeout_s = definition.declaration.paths, definition.declaration.data_timeout_s
    if hooked := _hooked(app):
        return [AppData(app, hooked, lifecycle, timeout_s), *([DataObjects()] if "get" in hooked else [])]
    if not paths:
        return []
    files = HomeData(app.host.home, paths, add_only_under=paths, transfers=transfers)
    hooks = PathHooks(app, files, baseline)
    data = AppData(hooks, list(_DATA_HOOKS), lifecycle, timeout_s, check_parts=hooks.check_parts)
    streams = HomeStreams(files, takes_paths=False)
    stack.callback(streams.end_all)
    return [data, streams, FileTreeIntake(), DataObjects()]


def _skill_handlers(definition: AppDefinition, app: App) -> list[Handler]:
    skill = app.skill if "skill" in app.hooks() else definition.skill
    return [ServedSkill(skill)] if skill else []
