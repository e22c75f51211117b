"""Tabs, their dialogs and file choosers, and saving them for a snapshot."""

import asyncio
import contextlib
from collections.abc import Sequence

from deskspec.browser.control import BLANK, Browser
from deskspec.browser.devtools import DevToolsError
from deskspec.browser.operations.cookies import stored_cookies
from deskspec.browser.operations.errors import coded_errors, find_tab, refuse_crashed, unless_dialog_opens
from deskspec.browser.operations.storage import LocalStorage
from deskspec.browser.profile import save_session
from deskspec.contract import CodedError
from deskspec.data import Home, PathError
from deskspec.generated.browser import (
    SCHEMAS,
    UPLOADS,
    NewCookie,
    PageState,
    PageStateDialog,
    PageStateFileChooser,
    SavedSession,
    Tab,
)
from deskspec.generated.core import DeviceUnavailableError, InvalidArgumentError


async def list_tabs(browser: Browser) -> Sequence[Tab]:
    async with coded_errors(browser):
        return await browser.list_tabs()


async def activate_tab(browser: Browser, tab: str) -> None:
    async with coded_errors(browser):
        await browser.activate_tab(await find_tab(browser, tab))


async def close_tab(browser: Browser, tab: str) -> None:
    async with coded_errors(browser):
        await browser.close_tab(await find_tab(browser, tab))


async def page_state(browser: Browser) -> PageState:
    async with coded_errors(browser):
        tab = await browser.front_tab()
        if tab is None:
            raise DeviceUnavailableError("no tab is open")
        described = await browser.describe_tab(tab)
    state = PageState(tab=tab, url=described.url, title=described.title)
    if tab in browser.crashed:
        last = next((crash for crash in reversed(browser.crashes) if crash.tab == tab), described)
        return PageState(tab=tab, url=last.url, title=last.title, condition="crashed")
    if dialog := browser.dialog(tab):
        state.dialog = PageStateDialog(type=dialog.type, message=dialog.message, default_text=dialog.default_text or "")
    if chooser := browser.file_choosers.get(tab):
        state.file_chooser = PageStateFileChooser(multiple=chooser.multiple)
    return state


async def answer_dialog(browser: Browser, *, accept: bool, text: str | None = None, tab: str | None = None) -> None:
    async with coded_errors(browser):
        tab = await find_tab(browser, tab)
        refuse_crashed(browser, tab)
        if browser.dialog(tab) is None:
            raise InvalidArgumentError("the tab shows no dialog")
        await browser.answer_dialog(tab, accept=accept, text=text)


async def choose_files(browser: Browser, paths: Sequence[str]) -> None:
    """Give files of ~/Uploads to the active tab's chooser. A relative path starts in that folder."""
    async with coded_errors(browser):
        tab = await find_tab(browser, None)
        refuse_crashed(browser, tab)
        chooser = browser.file_choosers.get(tab)
        if chooser is None:
            hint = "click a file input first" if browser.headless else "on a desktop, the chooser is a window"
            raise InvalidArgumentError("no file chooser is waiting", hint=hint)
        if browser.dialog(tab):
            raise InvalidArgumentError("the tab shows a dialog", hint="answer it first")
        if len(paths) > 1 and not chooser.multiple:
            raise InvalidArgumentError(f"paths has {len(paths)} files, and the chooser takes one")
        session = chooser.session or browser.sessions[tab]
        files = await asyncio.to_thread(lambda: [_upload(browser.home, path) for path in paths])
        params = {"files": files, "backendNodeId": chooser.node}
        try:
            await unless_dialog_opens(
                browser, tab, browser.devtools.call("DOM.setFileInputFiles", params, session=session)
            )
        except DevToolsError as error:
            raise InvalidArgumentError(f"the chooser's input is gone: {error.reason}") from error
        finally:
            if browser.file_choosers.get(tab) is chooser:
                del browser.file_choosers[tab]


def _upload(home: Home, path: str) -> str:
    """The real path of a file in the folder, so that the browser has no link to follow."""
    root = home.real_path(home.inner_path)
    folder = root / UPLOADS  # Not resolved: if it is a link itself, nothing lies inside it.
    with contextlib.suppress(OSError, RuntimeError, ValueError, PathError):
        real = home.real_path(root / path[2:] if path.startswith("~/") else folder / path)
        if real.is_relative_to(folder) and (file := home.open(str(real.relative_to(root)))):
            file.close()
            return str(real)
    # One answer for every cause, which tells nothing of what lies outside.
    raise InvalidArgumentError(f"paths: {path[:200]!r} is not a readable file inside ~/{UPLOADS}")


async def save_and_quit(browser: Browser, profile: str) -> None:
    """Keep what its profile wouldn't, and tell it to end. Unlike a signal, this asks no page whether it may be left."""
    async with coded_errors(browser):
        cookies, tabs = await asyncio.gather(stored_cookies(browser), browser.list_tabs())
        front = next((tab.id for tab in tabs if tab.active), None) or await browser.front_tab()
        fields = SCHEMAS["NewCookie"]["properties"]
        crashed = {crash.tab: crash.url for crash in browser.crashes if crash.tab in browser.crashed}
        session = SavedSession(
            urls=[crashed.get(tab.id) or browser.addresses.get(tab.id) or BLANK for tab in tabs],
            active=next((index for index, tab in enumerate(tabs) if tab.id == front), 0),
            cookies=[NewCookie.from_wire({key: each[key] for key in fields if key in each}) for each in cookies],
            origins=[origin for origin, items in browser.storage.items.items() if items],
        )
        await asyncio.to_thread(save_session, browser.home, profile, session)
        with contextlib.suppress(CodedError):  # The storage's process may be stopped, and the rest is saved.
            await LocalStorage(browser).until_written()
        browser.devtools.send("Browser.close")
