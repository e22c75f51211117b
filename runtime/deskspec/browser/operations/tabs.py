"""Tabs, and the dialogs that they show."""

from collections.abc import Sequence

from deskspec.browser.control import Browser
from deskspec.browser.operations.reaching import find_tab, reaching, refuse_crashed
from deskspec.generated.browser import PageState, PageStateDialog, PageStateFileChooser, Tab
from deskspec.generated.core import DeviceUnavailableError, InvalidArgumentError


async def list_tabs(browser: Browser) -> Sequence[Tab]:
    async with reaching(browser):
        return await browser.list_tabs()


async def activate_tab(browser: Browser, tab: str) -> None:
    async with reaching(browser):
        await browser.activate_tab(await find_tab(browser, tab))


async def close_tab(browser: Browser, tab: str) -> None:
    async with reaching(browser):
        await browser.close_tab(await find_tab(browser, tab))


async def page_state(browser: Browser) -> PageState:
    async with reaching(browser):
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
    async with reaching(browser):
        tab = await find_tab(browser, tab)
        refuse_crashed(browser, tab)
        if browser.dialog(tab) is None:
            raise InvalidArgumentError("the tab shows no dialog")
        await browser.answer_dialog(tab, accept=accept, text=text)
