"""The machine: the outermost of a desktop's three scopes, which lasts from its start to its exit."""

import asyncio
import copy
import io
import json
import os
import secrets
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import dataclass, fields
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from deskspec._util.concurrency import entered_in_thread, in_background, run_blocking
from deskspec.computer import Driver, Fault
from deskspec.computer.settings import load_settings
from deskspec.contract import Handler, UsageError
from deskspec.data import Home
from deskspec.data.mirror import Folder, Link, Mirror, Source
from deskspec.desktop.config import DesktopConfig
from deskspec.desktop.drivers import DriverAndApps, load_driver_apps, make_driver, twin_driver
from deskspec.desktop.homes import FreshHome, adopt_home, scratch_folder
from deskspec.desktop.preloading import preload
from deskspec.desktop.state import StateFolder, open_state, require_outside
from deskspec.generated.computer import Display, Settings
from deskspec.hosting.loading import load_handlers
from deskspec.process import Child, Session, SpawnError, User
from deskspec.process.clock import read_clock
from deskspec.process.confinement import NoSandboxError, confined
from deskspec.process.quotas import QuotaEnforcer, Quotas, enforced
from deskspec.process.sandbox import Sandbox
from deskspec.process.session import open_session
from deskspec.process.user import session_user
from deskspec.server.listener import Listener

if TYPE_CHECKING:
    from deskspec.process.faketime import FakedTime

_SHARED_MODE = 0o1777
_CLEAN_UP_S = 30

UntilGone = Callable[[], Awaitable[None]]


@dataclass(frozen=True, kw_only=True)
class SharedParts:
    """What a machine has in common with its twin."""

    config: DesktopConfig
    settings: Settings
    """Those with which each lease begins."""
    own_handlers: Sequence[Handler]
    listener: Listener
    home: Home
    """At the path that callers know, where the home of the machine in use is."""
    state: StateFolder
    locked_files: Mapping[Path, bytes] | None


@dataclass(frozen=True, kw_only=True)
class Machine(SharedParts):
    """A desktop's socket, folders, session, sandbox and running driver."""

    driver_and_apps: DriverAndApps
    fresh_home: FreshHome | None
    """The session's home, if we made it and so may restore it."""
    session: Session
    quotas: QuotaEnforcer | None
    faked_time: "FakedTime | None"
    app_baselines: Path | None
    """Holds a copy of each app's first data."""
    first_display: Display | None
    """For a screen that can change its size."""
    kept_children: Sequence[Child]
    """What a driver without `resetting` has started, and couldn't start again. `kept_files` are its runtime files."""
    kept_files: Sequence[str]

    @property
    def driver(self) -> Driver:
        return self.driver_and_apps.driver

    @property
    def has_movable_home(self) -> bool:
        """Whether its programs know the home by a mount, and so don't notice if it is renamed."""
        return bool(self.session.sandbox and self.session.sandbox.home)

    @property
    def reaches_network(self) -> bool:
        """Whether its programs can connect to anything outside the sandbox."""
        sandbox = _choose_sandbox(self.config, self.driver, self.listener.port)
        return sandbox is None or sandbox.network or bool(sandbox.ports)

    @asynccontextmanager
    async def stopped(self, *, gently: bool) -> AsyncIterator[None]:
        """`halted`, and the programs' temporary files are gone."""
        async with self.halted(gently=gently):
            await self.empty_scratch()
            yield

    @asynccontextmanager
    async def halted(self, *, gently: bool, unawaited: Sequence[Child] = ()) -> AsyncIterator[UntilGone]:
        """In this block no program runs. The driver starts afresh after it.

        Halting `gently` is for reading the home: programs get time to end, and the quota of files isn't renewed.
        The `unawaited` have been killed, but may hold files until the function that this gives has been awaited.
        """
        driver, session = self.driver, self.session
        async with driver.resetting() as spared:
            end_all = partial(session.guardian.end_all, [*self.kept_children, *spared], grace_s=None if gently else 0)
            await end_all(unawaited=unawaited)
            yield end_all
            if self.faked_time:
                await self.faked_time.restart(rewind=not gently)
            if self.quotas and not gently:
                self.quotas.count_files_from_now()
        if driver.modes and self.first_display and await driver.display() != self.first_display:
            await driver.modes.set(self.first_display)

    async def empty_scratch(self) -> None:
        """While the machine is halted: remove its programs' temporary files."""
        await run_blocking(Mirror(self.session.runtime_dir, self.session.user).empty, spare=self.kept_files)
        await self._empty_sandbox()

    def restore_home(self, home: FreshHome, image: Folder, source: Source) -> None:
        """While the machine is halted. This blocks."""
        home.rescue_recordings(self.state.recordings)
        home.mirror.restore(image, source)

    def hand_home_to(self, twin: "Machine") -> None:
        """While the machine is halted: put the twin's home at the path that callers know. This blocks."""
        assert self.fresh_home
        assert twin.fresh_home
        self.fresh_home.rescue_recordings(self.state.recordings)
        self.fresh_home.change_places(twin.fresh_home)
        self.session.home, twin.session.home = twin.session.home, self.session.home

    async def _empty_sandbox(self) -> None:
        session = self.session
        # What a driver keeps running may need its files.
        if not (session.sandbox and session.sandbox.init) or self.kept_children:
            return
        for folder, mounts in session.sandbox.scratch.items():
            links = {name: Link(str(target)) for name, target in session.sandbox.links[folder].items()}
            mirror, empty = Mirror(session.sandbox.reach(folder), None), Folder(links, _SHARED_MODE, time.time_ns())
            await run_blocking(mirror.restore, empty, lambda path, file: io.BytesIO(), mounts)
        with suppress(SpawnError):  # System V shared memory outlives its programs.
            await session.run(["ipcrm", "--all"], timeout_s=_CLEAN_UP_S, output_limit=0)


@asynccontextmanager
async def open_machine(config: DesktopConfig) -> AsyncIterator[Machine]:
    """A machine whose driver runs, and which serves nothing yet. Leaving the block ends its processes."""
    config = copy.copy(config)  # The caller may change its own before a twin is made.
    settings = load_settings(json.dumps(dict(config.settings), default=str))
    own_handlers = load_handlers(config.handlers)
    user = session_user(config.user)
    driver = make_driver(config)
    driver_and_apps = await asyncio.to_thread(load_driver_apps, config, driver, user)
    locked_files = None
    if config.locked:
        from deskspec.desktop import locking

        locking.check_lockable(config, driver_and_apps.apps)
        # A headless browser has no address bar or tools to take away, and its driver refuses the addresses.
        if config.driver is None:
            locked_files = await asyncio.to_thread(locking.locked_files, driver_and_apps.apps)
    async with AsyncExitStack() as stack:
        await stack.enter_async_context(in_background(preload(), "importing modules"))
        listener = stack.enter_context(Listener(config.host, config.port))
        home, fresh_home = await stack.enter_async_context(_open_home(config, user))
        opening = open_state(config.state, home.path, keep_files=config.keep_files)
        state = await stack.enter_async_context(entered_in_thread(opening))
        shared = SharedParts(
            config=config,
            settings=settings,
            own_handlers=own_handlers,
            listener=listener,
            home=home,
            state=state,
            locked_files=locked_files,
        )
        yield await stack.enter_async_context(_running(shared, driver_and_apps, home, fresh_home))


@asynccontextmanager
async def open_twin(first: Machine) -> AsyncIterator[Machine]:
    """A machine like the first, with a session, a sandbox, a driver and a newly seeded home of its own."""
    assert first.fresh_home
    driver_and_apps = await asyncio.to_thread(twin_driver, first.config, first.driver_and_apps)
    driver_and_apps.driver.faults.is_logged = False
    fresh = FreshHome(first.home.user)
    # The two homes change places, so this path is always that of the one which nobody is using.
    first.session.guardian.remove_on_abandon(spare_path := fresh.home.path)
    try:
        await run_blocking(fresh.fill_like, first.fresh_home)
        async with _running(first, driver_and_apps, fresh.home, fresh) as twin:
            twin.session.guardian.remove_on_abandon(spare_path)
            if not twin.has_movable_home:
                raise NoSandboxError("the second sandbox has no namespaces")
            yield twin
    finally:
        await run_blocking(fresh.discard, keep_files=first.config.keep_files)


@asynccontextmanager
async def _running(
    shared: SharedParts, driver_and_apps: DriverAndApps, home: Home, fresh_home: FreshHome | None
) -> AsyncIterator[Machine]:
    config, driver = shared.config, driver_and_apps.driver
    async with AsyncExitStack() as stack:
        session = await stack.enter_async_context(_open_session(home, driver))
        session.needs_confinement = config.sandbox is not False
        session.is_locked = config.locked
        session.has_fresh_home = fresh_home is not None
        if sandbox := _choose_sandbox(config, driver, shared.listener.port):
            try:
                await stack.enter_async_context(_confined(session, sandbox, driver_and_apps, shared))
            except NoSandboxError:
                if config.sandbox is not None or not driver.has_own_sandbox:
                    raise
        home.show_at(session.inner_home)
        if shared.locked_files:
            from deskspec.desktop.locking import lock_session

            await asyncio.to_thread(lock_session, session)
        limits = Quotas(memory_mib=config.max_memory_mib, files_mib=config.max_files_mib, threads=config.max_threads)
        quotas = await stack.enter_async_context(
            enforced(limits, session, driver.service_pids, partial(_report_breach, driver))
        )
        session.clock = read_clock(config.clock, config.time_zone)
        if session.clock.time_zone:
            session.env["TZ"] = session.clock.time_zone
        faked = None
        if session.clock.start:
            from deskspec.process.faketime import faked_time

            faked = await stack.enter_async_context(faked_time(session, session.clock.start))
        if apps := [app for app in driver_and_apps.apps if app is not driver_and_apps.shown_app]:
            from deskspec.desktop.app_needs import prepare_for_apps

            await asyncio.to_thread(prepare_for_apps, apps, session, home)
        await stack.enter_async_context(driver.running(session))
        app_baselines = None
        if driver_and_apps.apps:
            from deskspec.apps.running import private_folder

            app_baselines = await private_folder(stack, session)
        can_restart = type(driver).resetting is not Driver.resetting
        yield Machine(
            **{each.name: getattr(shared, each.name) for each in fields(SharedParts)},
            driver_and_apps=driver_and_apps,
            fresh_home=fresh_home,
            session=session,
            quotas=quotas,
            faked_time=faked,
            app_baselines=app_baselines,
            first_display=await driver.display() if driver.modes else None,
            kept_children=() if can_restart else session.guardian.children,
            kept_files=() if can_restart else await run_blocking(os.listdir, session.runtime_dir),
        )


@asynccontextmanager
async def _open_home(config: DesktopConfig, user: User | None) -> AsyncIterator[tuple[Home, FreshHome | None]]:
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


@asynccontextmanager
async def _open_session(home: Home, driver: Driver) -> AsyncIterator[Session]:
    runtime_dir = scratch_folder(home.user) / f"deskspec-run-{secrets.token_hex(6)}"
    async with open_session(home.path, runtime_dir, home.user) as session:
        death = Fault(part="server", message="the process guardian died")  # Nothing can mend that, not even a reset.
        session.guardian.on_death = partial(driver.faults.report, death)
        yield session


def _choose_sandbox(config: DesktopConfig, driver: Driver, own_port: int) -> Sandbox | None:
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


@asynccontextmanager
async def _confined(
    session: Session, sandbox: Sandbox, driver_and_apps: DriverAndApps, shared: SharedParts
) -> AsyncIterator[None]:
    shown, ports, hidden = [], [], [shared.state.path, *map(Path, sandbox.hidden)]
    if apps := driver_and_apps.apps:
        from deskspec.desktop.app_needs import needed_paths, own_ports

        shown, ports = await asyncio.to_thread(needed_paths, apps, hidden), own_ports(apps)
    async with confined(
        session,
        sandbox,
        shown=shown,
        hidden=hidden,
        own_ports=ports,
        locked_files=shared.locked_files,
        home_alias=shared.home.path,
    ):
        yield


def _report_breach(driver: Driver, message: str) -> None:
    driver.faults.report(Fault(part="quota", message=message, agent_could_cause=True))
