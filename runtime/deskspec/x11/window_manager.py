"""Running openbox with our own bindings, look and menu, and noticing when it stops answering."""

import asyncio
import logging
import os
import shlex
import time
from collections.abc import AsyncIterator, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager, suppress
from functools import partial
from importlib.resources import files
from string import Template
from xml.sax.saxutils import escape, quoteattr

from deskspec.computer.faults import Fault, Faults
from deskspec.generated.core import DeviceUnavailableError
from deskspec.process import Child, Session
from deskspec.process.launch_requests import launch_requests
from deskspec.process.procfs import is_stopped
from deskspec.x11.connection import Connection
from deskspec.x11.input import InputTimeouts
from deskspec.x11.input.barrier import manager_caught_up
from deskspec.x11.launch import launched
from deskspec.x11.supervisor import WINDOW_MANAGER

logger = logging.getLogger(__name__)

MenuEntry = tuple[str, Sequence[str]]
"""A label, and the command that it starts."""

_ITEMS_FILE = "menu-items.xml"
_READY_FILE = "openbox-ready"

_SERVER_GRACE_S = 1  # For the X server's share of a check, and between tries while that is stalled too.


class WindowManager:
    """Configures and starts openbox. `terminal` is the command for a terminal.

    openbox starts no program itself, since one that it started could reach it.
    """

    def __init__(self, session: Session, terminal: Sequence[str]) -> None:
        self._session = session
        self._terminal = terminal
        self._entries: Sequence[MenuEntry] = ()
        self._asking: Sequence[str] = ()
        self.menu: Sequence[MenuEntry] = ()
        """All that the menu lists, and the panel's launcher too."""

    @asynccontextmanager
    async def opening_terminals(self) -> AsyncIterator[None]:
        """Enter this before `running`. A locked desktop has no way to ask for one."""
        if self._session.is_locked:
            self.set_menu(self._entries)
            yield
            return
        async with launch_requests(self._session, "terminal", partial(self._session.spawn, self._terminal)) as asking:
            self._asking = asking
            self.set_menu(self._entries)
            yield

    def running(self, panel_height: int) -> AbstractAsyncContextManager[Child]:
        session = self._session
        folder = session.write_protected_file("themerc", _config("themerc").encode()).parent
        # openbox runs this command each time that the menu opens, so new entries need no reload.
        list_items = quoteattr(_command_line(["cat", str(folder / _ITEMS_FILE)]))
        menu = f'<openbox_menu><menu id="root-menu" label="Apps" execute={list_items}/></openbox_menu>'
        settings = Template(_config("openbox.xml")).substitute(
            theme=escape(str(folder)),
            menu=escape(str(session.write_protected_file("menu.xml", menu.encode()))),
            panel_height=panel_height,
            terminal=escape(_command_line(self._asking or ["true"])),
        )
        settings_file = session.write_protected_file("openbox.xml", settings.encode())

        # openbox announces itself on the display too early: it may overlook a window that is mapped just then.
        ready = session.runtime_dir / _READY_FILE
        ready.unlink(missing_ok=True)

        async def is_ready() -> bool:
            return ready.exists()

        announce = shlex.join(["touch", str(ready)])
        argv = ["openbox", "--sm-disable", "--config-file", str(settings_file), "--startup", announce]
        # It takes no text, and parsing the locale's table of compose sequences is a sixth of its start.
        return launched(session, argv, is_ready, env={"XCOMPOSEFILE": os.devnull}, is_service=True)

    def set_menu(self, entries: Sequence[MenuEntry]) -> None:
        shown = entries if self._session.is_locked else [("Terminal", self._asking), *entries]
        items = "".join(_menu_item(*entry) for entry in shown)
        self._session.write_protected_file(_ITEMS_FILE, f"<openbox_pipe_menu>{items}</openbox_pipe_menu>".encode())
        self._entries, self.menu = entries, shown


def _config(name: str) -> str:
    return files("deskspec.x11").joinpath("config", name).read_text(encoding="utf-8")


def _menu_item(label: str, argv: Sequence[str]) -> str:
    if not label or not argv or isinstance(argv, str):
        raise ValueError(f"a menu entry needs a label and a list of arguments, not {(label, argv)!r}")
    if any(character < " " and character not in "\t\n" for character in "".join([label, *argv])):
        raise ValueError(f"the menu entry {label!r} holds a control character")
    shown = quoteattr(label.replace("_", "__"))  # A single one marks a shortcut.
    return (
        f'<item label={shown}><action name="Execute"><command>{escape(_command_line(argv))}</command></action></item>'
    )


def _command_line(argv: Sequence[str]) -> str:
    # openbox expands a tilde after a space even within quotes. An empty pair of them parts the two.
    return shlex.join(argv).replace("~", "''~")


class StallReporter:
    """Reports one fault each time that the window manager stops answering, however many calls run into that."""

    def __init__(self, faults: Faults) -> None:
        self._faults = faults
        self._timeout_s = InputTimeouts().manager_s
        self._stalled = asyncio.Event()
        self._watched_since: float | None = None
        self._pid = 0

    def notice(self, asked_at: float) -> None:
        """A question that went to a window manager which has died since says nothing of the present one."""
        if self._watched_since is not None and asked_at >= self._watched_since and not self._stalled.is_set():
            self._stalled.set()
            message, is_by_client = f"the window manager {self._complaint}", not is_stopped(self._pid)
            self._faults.report(Fault(part=WINDOW_MANAGER, message=message, agent_could_cause=is_by_client))

    async def problem(self, connection: Connection) -> str | None:
        """Ask now. An X server that is gone or stalled has a check of its own."""
        with suppress(DeviceUnavailableError, TimeoutError):
            async with asyncio.timeout(self._timeout_s + _SERVER_GRACE_S):
                if not await manager_caught_up(connection, self._timeout_s, self.notice):
                    return self._complaint
        return None

    async def watch(self, connection: Connection, pid: int) -> None:
        """Run this for as long as one window manager lives."""
        self._watched_since, self._pid = time.monotonic(), pid
        try:
            while True:
                await self._stalled.wait()
                try:
                    if await manager_caught_up(connection, self._timeout_s):
                        self._stalled.clear()
                        logger.warning("the window manager answers again")
                except DeviceUnavailableError:
                    await asyncio.sleep(_SERVER_GRACE_S)
        finally:
            self._watched_since = None
            self._stalled.clear()

    @property
    def _complaint(self) -> str:
        return f"did not answer within {self._timeout_s:g} s"
