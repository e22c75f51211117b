"""Ending the browser for a snapshot."""

import asyncio

from deskspec.browser.control import BLANK, Browser
from deskspec.browser.operations.cookies import stored_cookies
from deskspec.browser.operations.reaching import reaching
from deskspec.browser.resuming import keep_session
from deskspec.generated.browser import SCHEMAS, NewCookie, SavedSession


async def leave(browser: Browser, profile: str) -> None:
    """Keep what its profile wouldn't, and tell it to end. Unlike a signal, this asks no page whether it may be left."""
    async with reaching(browser):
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
        await asyncio.to_thread(keep_session, browser.home, profile, session)
        browser.devtools.send("Browser.close")
