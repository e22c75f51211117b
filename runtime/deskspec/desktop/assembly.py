"""Putting a home, a session, a driver and a server together."""

import asyncio
import json
import secrets
from collections.abc import AsyncIterator, Sequence
from contextlib import AsyncExitStack, aclosing, asynccontextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from deskspec._util.concurrency import entered_in_thread, run_blocking
from deskspec.computer import Driver, Fault
from deskspec.computer.computer import open_computer
from deskspec.computer.context import ComputerContext
from deskspec.computer.settings import load_settings
from deskspec.contract import UsageError
from deskspec.data import Home
from deskspec.data.connections import TransferSettings
from deskspec.data.declarations import DataObjects, FileTreeIntake
from deskspec.data.handler import HomeData
from deskspec.data.streams import HomeStreams
from deskspec.data.tree import is_under
from deskspec.desktop.config import DesktopConfig
from deskspec.desktop.front import Front
from deskspec.desktop.homes import FreshHome, adopt_home, scratch_folder
from deskspec.desktop.reset import OpenApps, Resetter
from deskspec.desktop.settled_calls import settled_call
from deskspec.desktop.snapshots import ResettableData, Snapshots
from deskspec.desktop.state import State, open_state, require_outside
from deskspec.episodes.activity import Activity
from deskspec.episodes.checks import failed_check
from deskspec.episodes.handler import Episodes, StandingFault
from deskspec.generated.launch import ServerInfo
from deskspec.hosting.loading import load_handlers, load_instance
from deskspec.process import Session, User
from deskspec.process.confinement import NoSandboxError, confined
from deskspec.process.quotas import Quotas, enforced
from deskspec.process.sandbox import Sandbox
from deskspec.process.session import open_session
from deskspec.process.user import session_user
from deskspec.recording.handler import HomeRecordings
from deskspec.recording.limits import recording_limits
from deskspec.recording.manager import open_recording_manager
from deskspec.server.dispatcher import Dispatcher
from deskspec.server.listener import Listener

if TYPE_CHECKING:
    from deskspec.apps.declaration import AppDefinition
    from deskspec.apps.running import RunningApp
    from deskspec.desktop.stage import Stage


@dataclass(frozen=True)
class RunningDesktop:
    info: ServerInfo
    dispatcher: Dispatcher
    state: State
    session: Session
    parts: ComputerContext
    activity: Activity
    front: Front


@asynccontextmanager
async def run_desktop(config: DesktopConfig, *, snapshots: Path | None = None) -> AsyncIterator[RunningDesktop]:
    """A desktop that is ready and served. Leaving the block ends its processes.

    `snapshots` is a folder to keep them in, in place of the state folder's.
    """
    settings = load_settings(json.dumps(dict(config.settings), default=str))
    own_handlers = load_handlers(config.handlers)
    user = session_user(config.user)
    apps = await asyncio.to_thread(config.load_apps, user)
    driver = _driver(config, await asyncio.to_thread(config.screen_size, apps))
    async with AsyncExitStack() as stack:
        listener = stack.enter_context(Listener(config.host, config.port))
        home, fresh = await stack.enter_async_context(_home(config, user))
        opening = open_state(config.state, home.path, keep_files=config.keep_files)
        state = await stack.enter_async_context(entered_in_thread(opening))
        session = await stack.enter_async_context(_session(home, driver))
        session.needs_confinement = config.sandbox is not False
        if sandbox := _sandbox(config, driver, listener.port):
            await _confine(stack, session, sandbox, config, apps, state)
        quotas = Quotas(memory_mib=config.max_memory_mib, files_mib=config.max_files_mib, threads=config.max_threads)
        enforcer = await stack.enter_async_context(
            enforced(quotas, session, driver.service_pids, partial(_report_breach, driver))
        )
        await stack.enter_async_context(driver.running(session))
        computer = await stack.enter_async_context(open_computer(driver, settings, session.env, session.guardian.pid))
        parts, activity = computer.parts, Activity()
        dispatcher = Dispatcher(config.name, [*computer.handlers, FileTreeIntake(), DataObjects(), *own_handlers])
        dispatcher.watch_with(activity.watch)
        dispatcher.around = partial(settled_call, parts.settler)
        stack.enter_context(driver.faults.listening(activity.fault))

        transfers = TransferSettings(allow_private_urls=config.allow_private_urls)
        is_apps_own = partial(is_under, tops=[path for app in apps for path in app.declaration.paths])
        files = HomeData(home, settings.data_paths, get_skips=is_apps_own, transfers=transfers)
        streams = HomeStreams(files, was_seeded=fresh.was_seeded) if fresh else HomeStreams(files)
        dispatcher.add(streams)
        stack.callback(streams.end_all)
        dispatcher.pause.on_begin.append(streams.end_all)
        resetter = Resetter(session, parts, dispatcher, state, activity)
        resetter.quotas = enforcer
        if fresh and config.display is None:
            dispatcher.add(ResettableData(files, fresh, resetter))
            dispatcher.add(Snapshots(snapshots or state.snapshots, fresh, resetter))
            standing_fault: StandingFault = resetter.unmended_fault
        else:
            dispatcher.add(files)
            standing_fault = partial(failed_check, parts.readiness)

        open_apps: OpenApps | None = None
        if apps:
            from deskspec.apps.running import private_folder
            from deskspec.desktop.stage import Stage

            stage = Stage(session, parts, dispatcher, transfers, activity, await private_folder(stack, session))
            open_apps = partial(_open_apps, config, apps, stage)
        try:
            await stack.enter_async_context(resetter.running(open_apps))
        except UsageError:
            if enforcer and enforcer.last_report:
                raise UsageError(f"the apps couldn't start: {enforcer.last_report}; raise that quota") from None
            raise

        if limits := recording_limits(driver, config.recording):
            studio = await stack.enter_async_context(open_recording_manager(driver, limits, transfers))
            session.guardian.remove_on_abandon(studio.scratch)
            resetter.recordings = HomeRecordings(studio, home)
            dispatcher.add(resetter.recordings)

        new_episodes = partial(Episodes, state.episodes, activity, parts, limits, standing_fault)
        front = Front(config, listener, session, state, dispatcher, parts, activity, new_episodes)
        await stack.enter_async_context(aclosing(front))
        yield RunningDesktop(await front.open(), dispatcher, state, session, parts, activity, front)


@asynccontextmanager
async def _session(home: Home, driver: Driver) -> AsyncIterator[Session]:
    runtime_dir = scratch_folder(home.user) / f"deskspec-run-{secrets.token_hex(6)}"
    async with open_session(home.path, runtime_dir, home.user) as session:
        death = Fault(part="server", message="the process guardian died")  # Nothing can mend that, not even a reset.
        session.guardian.on_death = partial(driver.faults.report, death)
        yield session


async def _open_apps(
    config: DesktopConfig, apps: "Sequence[AppDefinition]", stage: "Stage", stack: AsyncExitStack
) -> "list[RunningApp]":
    """At the start, and after each reset."""
    running, others = [], list(apps)
    if config.is_browser_alone:
        from deskspec.desktop.alone import browser_among, run_alone

        others.remove(browser := browser_among(apps))
        running.append(await stack.enter_async_context(run_alone(browser, stage, is_headful=config.open_web)))
    if others:
        from deskspec.desktop.apps import run_apps

        running += await stack.enter_async_context(run_apps(others, stage))
    return running


def _sandbox(config: DesktopConfig, driver: Driver, own_port: int) -> Sandbox | None:
    if config.sandbox is False or (config.sandbox is None and driver.is_users_screen):
        return None
    if config.sandbox is None:
        return Sandbox(network=True)
    sandbox = Sandbox() if config.sandbox is True else config.sandbox
    if not isinstance(sandbox, Sandbox):
        raise UsageError(f"sandbox takes True, False or a Sandbox, not {sandbox!r}")
    if driver.is_users_screen:
        raise UsageError("a running display is outside any sandbox; leave out --display or --sandbox")
    if own_port in sandbox.ports:
        raise UsageError(f"port {own_port} is the server's own, which the sandbox must not reach; name another")
    return sandbox


async def _confine(
    stack: AsyncExitStack,
    session: Session,
    sandbox: Sandbox,
    config: DesktopConfig,
    apps: "Sequence[AppDefinition]",
    state: State,
) -> None:
    shown, ports = [], []
    if apps:
        from deskspec.desktop.app_needs import needed_paths, own_ports

        shown, ports = await asyncio.to_thread(needed_paths, apps, [state.path]), own_ports(apps)
    try:
        await stack.enter_async_context(confined(session, sandbox, shown=shown, hidden=[state.path], own_ports=ports))
    except NoSandboxError:
        # An agent has no terminal in a headless browser, so the browser's own sandbox will do.
        if not (config.is_browser_alone and config.sandbox is None):
            raise


def _report_breach(driver: Driver, message: str) -> None:
    driver.faults.report(Fault(part="quota", message=message, agent_could_cause=True))


def _driver(config: DesktopConfig, size: tuple[int, int]) -> Driver:
    if config.open_web and not config.is_browser_alone:
        raise UsageError('open_web is for the browser alone; give driver="browser" too')
    if config.display is not None and config.is_chosen("size"):
        raise UsageError("a running display keeps its own size; leave out either --size or --display")
    if config.driver is None:
        from deskspec.x11 import X11Driver

        return X11Driver(size, config.display)
    if config.display is not None:
        raise UsageError("--display is for the X11 driver; leave out either it or --driver")
    if config.is_browser_alone:
        from deskspec.headless import HeadlessDriver

        return HeadlessDriver(size)
    if config.is_chosen("size"):
        raise UsageError("a driver of your own chooses its screen's size; leave out either --size or --driver")
    if isinstance(config.driver, Driver):
        return config.driver
    if not isinstance(config.driver, str):
        raise UsageError(f"{config.driver!r} isn't a Driver; give an instance of one, or module:Class")
    return load_instance(config.driver, Driver)  # type: ignore[type-abstract]


@asynccontextmanager
async def _home(config: DesktopConfig, user: User | None) -> AsyncIterator[tuple[Home, FreshHome | None]]:
    seed = None if config.seed is None else Path(config.seed)
    if seed and not await asyncio.to_thread(seed.is_dir):
        raise UsageError(f"the seed {str(seed)!r} isn't a folder; make it, or name a folder of files for the home")
    if seed and config.state is not None:
        await asyncio.to_thread(require_outside, Path(config.state), seed, "seed")
    if config.home is not None:
        yield await run_blocking(adopt_home, Path(config.home), user, seed), None
        return
    fresh = FreshHome(user)
    try:
        await run_blocking(fresh.fill, seed)
        yield fresh.home, fresh
    finally:
        await run_blocking(fresh.discard, keep_files=config.keep_files)
