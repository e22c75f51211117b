"""openbox, with our own bindings, look and menu."""

import shlex
from collections.abc import AsyncIterator, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from functools import partial
from importlib.resources import files
from string import Template
from xml.sax.saxutils import escape, quoteattr

from deskspec.process import Child, Session
from deskspec.process.launch_requests import launch_requests
from deskspec.x11.launch import launched

MenuEntry = tuple[str, Sequence[str]]
"""A label, and the command that it starts."""

_ITEMS_FILE = "menu-items.xml"
_READY_FILE = "openbox-ready"


class WindowManager:
    """It starts no program itself, since one that it started could reach it. `terminal` is the command for one."""

    def __init__(self, session: Session, terminal: Sequence[str]) -> None:
        self._session = session
        self._terminal = terminal
        self._entries: Sequence[MenuEntry] = ()
        self._asking: Sequence[str] = ()

    @asynccontextmanager
    async def opening_terminals(self) -> AsyncIterator[None]:
        """Enter this before `running`."""
        async with launch_requests(self._session, "terminal", partial(self._session.spawn, self._terminal)) as asking:
            self._asking = asking
            self.set_menu(self._entries)
            yield

    def running(self) -> AbstractAsyncContextManager[Child]:
        session = self._session
        folder = session.write_protected_file("themerc", _config("themerc").encode()).parent
        # openbox runs this command each time that the menu opens, so new entries need no reload.
        list_items = quoteattr(_command_line(["cat", str(folder / _ITEMS_FILE)]))
        menu = f'<openbox_menu><menu id="root-menu" label="Apps" execute={list_items}/></openbox_menu>'
        settings = Template(_config("openbox.xml")).substitute(
            theme=escape(str(folder)),
            menu=escape(str(session.write_protected_file("menu.xml", menu.encode()))),
            terminal=escape(_command_line(self._asking)),
        )
        settings_file = session.write_protected_file("openbox.xml", settings.encode())

        # openbox announces itself on the display too early: it may overlook a window that is mapped just then.
        ready = session.runtime_dir / _READY_FILE
        ready.unlink(missing_ok=True)

        async def is_ready() -> bool:
            return ready.exists()

        announce = shlex.join(["touch", str(ready)])
        argv = ["openbox", "--sm-disable", "--config-file", str(settings_file), "--startup", announce]
        return launched(session, argv, is_ready, is_service=True)

    def set_menu(self, entries: Sequence[MenuEntry]) -> None:
        items = "".join(_menu_item(*entry) for entry in [("Terminal", self._asking), *entries])
        self._session.write_protected_file(_ITEMS_FILE, f"<openbox_pipe_menu>{items}</openbox_pipe_menu>".encode())
        self._entries = entries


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
