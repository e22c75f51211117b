"""Reading a browser's page, cookies and storage for a grader, even after the browser has closed or hung.

A browser that is killed has yet to write its newest cookies and storage, and one that is closed drops its session
cookies. So a copy is kept here, out of the session's reach, and answers when the browser can't.
"""

import asyncio
import contextlib
import secrets
import time
from collections.abc import AsyncIterator, Sequence
from datetime import datetime, timedelta

from deskspec._util.concurrency import TaskScope, run_shielded
from deskspec.browser import flags, operations
from deskspec.browser.control import BLANK, Browser
from deskspec.browser.devtools import NO_ANSWER, Event
from deskspec.browser.operations import LocalStorage
from deskspec.browser.operations.cookies import applies_to, as_cookies, every_cookie
from deskspec.browser.operations.errors import coded_errors, require_answer
from deskspec.browser.operations.storage import normalised_origin
from deskspec.computer.driver import Pace
from deskspec.computer.settling.work import WorkReport, WorkSource
from deskspec.contract import CodedError, JsonObject
from deskspec.generated import core
from deskspec.generated.browser import Cookie, OriginStorage, PageState
from deskspec.process import Session

_UNREACHABLE = (core.DeviceUnavailableError, core.TimeoutError)
_COOKIES_S = 5.0  # They come from a process of their own, which may be stopped while the browser answers.
_BEFORE_ACTION_S = 0.25  # A stalled browser must not hold up the agent's input.
_WINDOW_CLOSING = timedelta(seconds=5)
_POLL_S = 1.0  # No event tells of a cookie, and a page may set one between actions.
_POLL_SHARE = 0.01  # Of the time, however many cookies there are.
_COPY_S = 60
_STORAGE = "Default/Local Storage"


class Evidence(WorkSource):
    """Reads the page, cookies and storage, or our copy of them. It wraps `PageWork` to copy around each action."""

    def __init__(self, browser: Browser, session: Session) -> None:
        self._browser, self._session = browser, session
        self._argv: Sequence[str] = ()
        self.storage = operations.LocalStorage(browser)
        self._cookies: list[JsonObject] = []
        self._front: str | None = None
        self._is_following = False
        self._tasks = TaskScope("copying the browser's state")
        self._looking: asyncio.Task[None] | None = None
        self._copying: set[asyncio.Task[None]] = set()

    @contextlib.asynccontextmanager
    async def following(self, argv: Sequence[str]) -> AsyncIterator[None]:
        """For the length of one launch, of this program with these given flags."""
        self._argv = argv
        async with contextlib.aclosing(self._tasks):
            self._tasks.start(self._poll())
            try:
                with self._browser.devtools.listening(self._on_event):
                    yield
            finally:
                self._is_following = False

    async def page_state(self) -> PageState:
        try:
            state = await operations.page_state(self._browser)
        except _UNREACHABLE:
            closed = self._browser.closed_tabs
            if not closed:
                raise
            # A window's tabs close in their order, and not with the one in front last.
            together = datetime.fromisoformat(closed[-1].closed_at) - _WINDOW_CLOSING
            last = [
                tab
                for tab in closed
                if tab.closed_by != "agentenv" and datetime.fromisoformat(tab.closed_at) > together
            ]
            tab = next((each for each in last if each.id == self._front), closed[-1])
            return PageState(tab=tab.id, url=tab.url, title=tab.title, condition="closed")
        self._front = state.tab
        return state

    async def cookies(self, urls: Sequence[str] | None = None) -> list[Cookie]:
        try:
            async with coded_errors(self._browser), asyncio.timeout(_COOKIES_S):
                found = await operations.get_cookies(self._browser, urls)
                if self._has_ordinary_tab():
                    return found
                await self.copy_cookies()
        except _UNREACHABLE:
            if not self._browser.version:  # It has never run, so there is no copy.
                raise
        return as_cookies([each for each in self._cookies if urls is None or any(applies_to(each, u) for u in urls)])

    async def local_storage(self, origins: Sequence[str] | None = None) -> list[OriginStorage]:
        try:
            async with coded_errors(self._browser):
                await require_answer(self._browser)
            return await self.storage.get(origins)
        except _UNREACHABLE:
            if not self._browser.version:
                raise
        copy = self._browser.storage
        wanted = self._browser.origins if origins is None else map(normalised_origin, origins)
        if unseen := [origin for origin in wanted if origin not in copy.items]:
            for entry in await read_stored(self._session, self._browser, self._argv, unseen):
                copy.replace(entry.origin, [(item.name, item.value) for item in entry.local_storage])
        return self.storage.copied(origins)

    async def copy_cookies(self, *, were_changed: bool = False) -> None:
        """The browser drops its session cookies with its last ordinary tab, and may still answer."""
        with contextlib.suppress(*NO_ANSWER):
            found = await every_cookie(self._browser)
            if self._has_ordinary_tab() or were_changed:
                self._cookies = found
            elif self._browser.incognito.sessions():
                kept = [cookie for cookie in self._cookies if "incognito" not in cookie]
                self._cookies = kept + [cookie for cookie in found if "incognito" in cookie]

    async def watch(self) -> None:
        copying = [] if self._browser.work.was_just_quiet else self._refresh()
        await self._browser.work.watch()
        if waiting := [task for task in copying if not task.done()]:
            await asyncio.wait(waiting, timeout=_BEFORE_ACTION_S)

    async def keep_up(self, events: int) -> Pace:
        return await self._browser.work.keep_up(events)

    async def take_input(self, since: float, keys: int) -> bool:
        return await self._browser.work.take_input(since, keys)

    async def report(self, since: float, loop_limit_s: float) -> WorkReport:
        return await self._browser.work.report(since, loop_limit_s)

    async def stop_watching(self) -> None:
        await self._browser.work.stop_watching()
        if self._browser.work.was_eventful:
            self._refresh()

    def _has_ordinary_tab(self) -> bool:
        return any(not self._browser.incognito.has(session) for session in self._browser.sessions.values())

    def _refresh(self) -> list[asyncio.Task[None]]:
        started = self._start_copying()
        if self._is_following and (self._looking is None or self._looking.done()):
            self._looking = self._tasks.start(self._look())
            started.append(self._looking)
        return started

    def _start_copying(self) -> list[asyncio.Task[None]]:
        """One that is under way may be too early, so a second may join it. More would pile up on a stalled browser."""
        self._copying = {task for task in self._copying if not task.done()}
        if not self._is_following or len(self._copying) > 1:
            return []
        self._copying.add(task := self._tasks.start(self.copy_cookies()))
        return [task]

    async def _look(self) -> None:
        with contextlib.suppress(*NO_ANSWER):
            front, _ = await asyncio.gather(self._browser.front_tab(), self._browser.refresh_titles())
            self._front = front or self._front

    async def _poll(self) -> None:
        with contextlib.suppress(*NO_ANSWER):
            await self._browser.started()
        self._is_following = True
        self._refresh()
        if uncopied := self._browser.storage.take_stale():
            with contextlib.suppress(CodedError):
                await self.storage.get(uncopied)
        while self._browser.devtools.is_connected:
            began = time.monotonic()
            await self.copy_cookies()
            await asyncio.sleep(min(max(_POLL_S, (time.monotonic() - began) / _POLL_SHARE), 10 * _POLL_S))

    def _on_event(self, event: Event) -> None:
        if event.method in ("Page.loadEventFired", "Target.detachedFromTarget"):
            self._start_copying()


async def read_stored(
    session: Session, of: Browser, argv: Sequence[str], origins: Sequence[str]
) -> list[OriginStorage]:
    """Read local storage from disk, with a headless browser on a copy of the profile.

    `argv` is the browser's program and its given flags.
    """
    folder, (executable, *given) = session.runtime_dir / f"r{secrets.token_hex(4)}", argv
    settings = of.settings.model_copy(update={"start_urls": [BLANK]})
    browser = Browser(settings, of.home, profile=None, headless=True)
    line = flags.command_line(given, settings, folder, "profile", headless=True)
    script = f'mkdir -p "$2/Default" && cp -R "$1/{_STORAGE}" "$2/Default"'
    async with contextlib.AsyncExitStack() as stack:
        stack.push_async_callback(
            lambda: run_shielded(session.run(["rm", "-rf", folder], timeout_s=_COPY_S, output_limit=0))
        )
        copying = ["sh", "-c", script, "sh", f"./{of.profile}", str(folder / "profile")]
        if (await session.run(copying, timeout_s=_COPY_S, output_limit=0)).exit_code != 0:
            return []  # The profile has no storage.
        async with browser.new_pipes(stack) as fds:
            child = await session.spawn([executable, *line, BLANK], env={"HOME": str(folder)}, fds=fds)
        stack.push_async_callback(lambda: run_shielded(child.stop(grace_s=1)))
        return await LocalStorage(browser).get(origins)
