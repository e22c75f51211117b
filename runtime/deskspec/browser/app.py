"""Chromium as an app: checking its settings, and launching it."""

import asyncio
import contextlib
import logging
import os
import signal
import zoneinfo
from collections.abc import AsyncIterator, Awaitable, Callable, Collection, Iterator, Mapping, Sequence
from pathlib import PurePosixPath
from typing import Any, Self

from deskspec.apps.app import App, AppHost, Command, Program
from deskspec.apps.settings import SettingError
from deskspec.apps.toml_file import check
from deskspec.browser import flags, operations, policies, profile
from deskspec.browser.control import BLANK, Browser
from deskspec.browser.devtools import NO_ANSWER, BrowserGoneError
from deskspec.browser.evidence import Evidence
from deskspec.browser.executable import find_browser, sandbox_fault
from deskspec.browser.handler import ServedBrowser
from deskspec.browser.operations.errors import coded_errors
from deskspec.browser.relay import Relay
from deskspec.contract import CodedError, Handler, UsageError
from deskspec.contract.fitting import fault_of
from deskspec.contract.validation import SchemaFault
from deskspec.generated.browser import (
    DOWNLOADS,
    HAR_FILE,
    LOG_FILE,
    PROXY_VARIABLE,
    SCHEMAS,
    STATE_FILE,
    UPLOADS,
    Settings,
)
from deskspec.skills import Skill

log = logging.getLogger(__name__)

NO_SANDBOX = "--no-sandbox"
READY_TIMEOUT_S = 5.0
LONGEST_TEMP_FOLDER = 55  # The browser puts a socket 46 bytes below it, and a socket's path may have 103.

SKILL = f"""\
Go to a site by its real name, as you would on any computer.

- Files for you to upload are in `~/{UPLOADS}`.
- What you download goes to `~/{DOWNLOADS}`.
"""


class BrowserApp(App):
    """Launches the declared Chromium with our flags, and controls it. `headless` is without a desktop."""

    relaunch_with_server = True
    quit_signal = signal.SIGINT  # It takes SIGTERM for the end of the login session, and skips its orderly exit.
    report_names = (STATE_FILE, LOG_FILE, HAR_FILE)
    profile = ".config/chromium"
    own_settings: Collection[str] = ()
    """The names of the settings that a subclass adds."""
    _headless = False
    _display: Mapping[str, str] | None = None

    @classmethod
    def without_desktop(cls, host: AppHost, display: Mapping[str, str] | None = None) -> Self:
        """The app with no desktop, whatever a subclass's `__init__` takes besides its host.

        `display` has the variables of an X display, on which it is headful.
        """
        app = cls.__new__(cls)
        app._headless, app._display = True, display
        cls.__init__(app, host)
        return app

    def __init__(self, host: AppHost, *, headless: bool = False) -> None:
        super().__init__(host)
        given = {k: v for k, v in host.settings.items() if k not in self.own_settings and v is not None}
        self.settings = read_settings({"time_zone": host.session.clock.time_zone, **given})
        if host.session.is_locked:
            _refuse_blocked_starts(self.settings)
        self.browser = Browser(
            self.settings,
            host.home,
            profile=self.profile,
            headless=headless or self._headless,
            clock=host.session.clock,
            on_fault=host.report_fault,
            on_change=host.report_event,
        )
        self.work_source = self._evidence = Evidence(self.browser, host.session)
        self.cdp_target = relay = Relay(self.browser)
        # One for all its routes, since it holds a lock.
        self._served = ServedBrowser(
            self.browser, self._evidence, relay, host.launches, transfers=host.transfers, is_headful=bool(self._display)
        )
        self._sandbox_fails = False
        self._launch_is_over = asyncio.Event()

    def handlers(self) -> Sequence[Handler]:
        return [self._served]

    async def reports(self) -> Mapping[str, bytes]:
        return await self._served.reports()

    async def skill(self) -> Skill:
        return Skill("Use the web browser: sites, uploads and downloads.", SKILL)

    @contextlib.asynccontextmanager
    async def launched(self, command: Command) -> AsyncIterator[Program]:
        name, *declared = command.argv
        for flag in declared:
            if cure := flags.instead_of(flag):
                raise UsageError(f"the browser's flag {flag.partition('=')[0]} is set by deskspec: {cure}")
        executable = await asyncio.to_thread(find_browser, self.settings.executable or name)
        command = Command([executable, *declared, *self.settings.flags], command.env, command.fds)
        is_over = self._launch_is_over = asyncio.Event()
        async with contextlib.AsyncExitStack() as launch:
            launch.callback(is_over.set)
            stack = await launch.enter_async_context(contextlib.AsyncExitStack())
            program = await stack.enter_async_context(self._attempt(command))
            is_suspect = not self._sandbox_fails and await self._ends_at_once()
            if is_suspect and (fault := await sandbox_fault(self.host.session, executable)):
                if self.host.session.needs_confinement and not self.host.session.sandbox:
                    raise UsageError(
                        f"the browser's own sandbox can't start here ({fault}): allow it, or give --no-sandbox"
                    )
                log.warning("%s runs without its sandbox, which can't start here: %s", self.host.name, fault)
                self._sandbox_fails = True
                await stack.aclose()
                program = await stack.enter_async_context(self._attempt(command))
            if self.host.session.is_locked and not self.browser.headless:
                await self._require_policies(executable)
            yield program

    def hold_start(self) -> None:
        self.browser.hold_start()

    def release_start(self) -> Callable[[], Awaitable[None]] | None:
        return self.browser.release_start()

    async def launch_again(self) -> bool:
        """A second process would pass its window to the first and end, taking the new pipes with it."""
        try:
            await self.browser.open_tab(new_window=True)
        except BrowserGoneError:  # It is on its way out, as after the X server's death, so a new one is due.
            await self._launch_is_over.wait()
            return False
        return True

    async def open_files(self, files: Sequence[str]) -> None:
        async with coded_errors(self.browser):
            for file in files:
                await self.browser.open_tab(PurePosixPath(file).as_uri() if file.startswith("/") else file)

    async def ask_to_quit(self) -> bool:
        try:
            await operations.save_and_quit(self.browser, self.profile)
        except CodedError as error:
            log.warning("%s's tabs and session cookies aren't in the snapshot: %s", self.host.name, error.message)
            return False
        return True

    async def problems(self) -> Sequence[str]:
        silence = "the browser is still starting"
        try:
            async with asyncio.timeout(READY_TIMEOUT_S):
                await self.browser.started()
                silence = f"the browser didn't answer within {READY_TIMEOUT_S:g} s"
                await self.browser.devtools.call("Browser.getVersion")
        except NO_ANSWER as error:
            return [str(error) or silence]
        return []

    @contextlib.asynccontextmanager
    async def _attempt(self, command: Command) -> AsyncIterator[Program]:
        host, settings = self.host, self.settings
        await profile.prepare(host.session, host.home, self.profile, settings)
        executable, *given = command.argv
        given += flags.for_sandbox(host.session, given)
        given += [NO_SANDBOX] if self._sandbox_fails else []
        line = flags.command_line(given, settings, host.home.inner_path, self.profile, headless=self.browser.headless)
        # On Linux the browser takes its language from the environment, whatever --lang says.
        env = {**command.env, "TZ": settings.time_zone, "LANGUAGE": settings.locale.replace("-", "_")}
        env |= profile.without_syncing(host.session, env)
        if self._display:
            line, env = [flag for flag in line if not flag.startswith("--headless")], {**env, **self._display}
        if self.browser.headless:  # Lists and pickers stay on the screen, so it must end where the page does.
            line += ["--window-position=0,0", f"--screen-info={{{settings.window.width}x{settings.window.height}}}"]
        if len(os.fsencode(host.session.runtime_dir)) <= LONGEST_TEMP_FOLDER:
            env.setdefault("TMPDIR", str(host.session.runtime_dir))  # What a killed browser leaves goes with it.
        async with contextlib.AsyncExitStack() as stack:
            async with self.browser.new_pipes(stack) as fds:
                await stack.enter_async_context(self._evidence.following([executable, *given]))
                program = await host.spawn(Command([executable, *line, BLANK], env, {**command.fds, **fds}))
            self.browser.work.pid = program.pid
            yield program

    async def _require_policies(self, executable: str) -> None:
        if executable in (checked := self.host.session.locked_browsers):  # The check costs a renderer.
            return
        with contextlib.suppress(BrowserGoneError):  # The launch then fails, with the browser's own words.
            if not await policies.is_locked(self.browser):
                raise UsageError(f"{executable} ignores the policies that lock it: use Chromium or Chrome")
            checked.add(executable)

    async def _ends_at_once(self) -> bool:
        """A browser whose sandbox can't start ends before it answers a call."""
        try:
            await self.browser.devtools.call("Browser.getVersion")
        except NO_ANSWER as error:
            return isinstance(error, BrowserGoneError)
        return False


def read_settings(values: Mapping[str, Any]) -> Settings:
    given = {name: value for name, value in values.items() if value is not None}
    if "proxy" not in given and (proxy := os.environ.get(PROXY_VARIABLE)):
        check({"proxy": proxy}, SCHEMAS["Settings"], PROXY_VARIABLE)
        given["proxy"] = proxy
    if fault := fault_of(SCHEMAS["Settings"], given):
        raise SettingError(fault)
    settings = Settings.from_wire(given)
    if fault := next(_setting_faults(settings), None):
        raise SettingError(fault)
    return settings


def _refuse_blocked_starts(settings: Settings) -> None:
    for index, url in enumerate(settings.start_urls):
        if url != BLANK and not url.lower().startswith(tuple(f"{scheme}:" for scheme in policies.WEB_SCHEMES)):
            cure = "serve the page over http, or leave out --locked"
            raise SettingError(SchemaFault("value", ("start_urls", index), "can't be opened when locked", cure))


def _setting_faults(settings: Settings) -> Iterator[SchemaFault]:
    """What the schema can't say."""
    for index, flag in enumerate(settings.flags):
        if cure := flags.instead_of(flag):
            yield SchemaFault("value", ("flags", index), f"({flag.partition('=')[0]}) is set by deskspec", cure)
    if settings.time_zone != "UTC" and (zones := zoneinfo.available_timezones()) and settings.time_zone not in zones:
        yield SchemaFault("value", ("time_zone",), "is not a time zone", "give an IANA name, such as Europe/Berlin")
