"""The lease: the scope of one holder's use of a machine. A lone desktop has one, and a pool's has one after another."""

from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, aclosing, asynccontextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from deskspec.apps.cdp import CdpRoutes
from deskspec.client.local import announced
from deskspec.computer.computer import Computer, open_computer
from deskspec.data.connections import TransferSettings
from deskspec.data.handler import DataObjects, FileTreeIntake, HomeData
from deskspec.data.tree import is_under
from deskspec.desktop.boot import LeaseServices
from deskspec.desktop.current import CurrentMachine
from deskspec.desktop.hidden_tools import enable_groups
from deskspec.desktop.machine import Machine
from deskspec.desktop.reset import BootLoop, ResettableData, Snapshots
from deskspec.desktop.settled_calls import settled_call
from deskspec.desktop.sites import Sites
from deskspec.elements.handler import ElementService
from deskspec.episodes.activity import Activity
from deskspec.episodes.handler import Episodes, StandingFault, failed_check
from deskspec.episodes.steps import StepElements
from deskspec.episodes.turns import Turns
from deskspec.generated.launch import ServerInfo
from deskspec.hosting.running import server_info
from deskspec.recording.handler import HomeRecordings
from deskspec.recording.manager import open_recording_manager, recording_limits
from deskspec.server import Access
from deskspec.server.dispatcher import Dispatcher
from deskspec.server.serving import serve
from deskspec.viewer.live import LiveView, PasswordPrompts


@dataclass(frozen=True)
class Lease:
    """A served desktop. Its tokens, settings, tool access, recordings and episodes end with it."""

    info: ServerInfo
    computer: Computer
    dispatcher: Dispatcher
    activity: Activity
    recordings: HomeRecordings | None
    boots: BootLoop


@asynccontextmanager
async def open_lease(machine: Machine, snapshots: Path, *, has_spare: bool = False) -> AsyncIterator[Lease]:
    """Boot the machine, and serve it with new tokens. `snapshots` is the folder to keep them in."""
    current = CurrentMachine(machine, may_change=has_spare)
    config, driver, session = machine.config, current.driver, machine.session
    async with AsyncExitStack() as stack:
        opening = open_computer(driver, machine.settings, session.env, session.guardian.pid)
        computer, activity = await stack.enter_async_context(opening), Activity()
        dispatcher = Dispatcher(config.name, [FileTreeIntake(), DataObjects(), *machine.own_handlers])
        access = Access(config.control_token, is_open=config.open, behind_gateway=config.behind_gateway)
        turns = Turns(access.agent_token)
        dispatcher.watcher, dispatcher.gate = activity.watch, turns.gate
        computer.is_enabled, elements = dispatcher.is_enabled, ElementService()
        steps = StepElements(elements.current)
        dispatcher.around = lambda endpoint: steps.around(endpoint, settled_call(computer.context.settler, endpoint))

        transfers = TransferSettings(allow_private_urls=config.allow_private_urls)
        is_apps_own = partial(
            is_under, tops=[path for app in machine.driver_and_apps.apps for path in app.declaration.paths]
        )
        files = HomeData(machine.home, machine.settings.data_paths, get_skips=is_apps_own, transfers=transfers)
        cdp, sites = CdpRoutes(), Sites(lambda: current.machine.session)
        boots = BootLoop(current, LeaseServices(computer, dispatcher, activity, files, transfers, elements, cdp, sites))
        if machine.fresh_home and not driver.is_users_screen:
            dispatcher.add(ResettableData(files, boots))
            dispatcher.add(Snapshots(snapshots, boots))
            standing_fault: StandingFault = boots.unmended_fault
        else:
            dispatcher.add(files)
            standing_fault = partial(failed_check, computer.readiness)
        await stack.enter_async_context(boots.running())
        enable_groups(dispatcher, config.tools)

        if limits := recording_limits(driver, config.recording):
            manager = await stack.enter_async_context(open_recording_manager(driver, limits, transfers))
            session.guardian.remove_on_abandon(manager.scratch)
            boots.recordings = HomeRecordings(manager, machine.home)
            dispatcher.add(boots.recordings)
        logged_steps = steps if driver.has_elements else None
        episodes = Episodes(machine.state.episodes, activity, computer, limits, standing_fault, logged_steps, turns)
        dispatcher.mcp_headers = episodes.mcp_headers
        dispatcher.add(await stack.enter_async_context(aclosing(sites)))
        dispatcher.add(await stack.enter_async_context(aclosing(episodes)))
        prompts = PasswordPrompts(driver, elements.current, lambda: current.machine.session)
        view = LiveView(config.name, computer, activity, access, prompts)
        info = await stack.enter_async_context(_serving(machine, dispatcher, access, view, cdp))
        yield Lease(info, computer, dispatcher, activity, boots.recordings, boots)


@asynccontextmanager
async def _serving(
    machine: Machine, dispatcher: Dispatcher, access: Access, view: LiveView, cdp: CdpRoutes
) -> AsyncIterator[ServerInfo]:
    config, listener, session = machine.config, machine.listener, machine.session
    info = server_info(
        listener,
        access,
        home=str(machine.home.path),
        state=str(machine.state.path),
        display=session.env.get("DISPLAY"),
        view_url=view.url(listener.url),
    )
    routes = [*view.routes(), *cdp.routes()]
    with view.keeping_history():
        async with serve(dispatcher, listener, access, max_body_bytes=config.max_body_bytes, routes=routes):
            with announced(info):
                yield info
