"""Keeping tabs out of local files. A check of the typed URL isn't enough: a folder's page links to its parent."""

import asyncio
import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path

from deskspec.browser.control import Browser
from deskspec.browser.devtools import Event
from deskspec.headless.addresses import local_path

# All pages and not only files, since only a request that is paused tells of a demand to sign in: see `logins`.
_PAGES = {"patterns": [{"urlPattern": "*", "resourceType": "Document"}], "handleAuthRequests": True}


@asynccontextmanager
async def restrict_file_urls(browser: Browser) -> AsyncIterator[None]:
    """A local page loads only from the home, or from the folder of a start URL."""
    devtools = browser.devtools
    paused: asyncio.Queue[Event] = asyncio.Queue()  # Each frame has one at most.

    def on_event(event: Event) -> None:
        if event.method == "Target.attachedToTarget":  # Each launch has one before any page loads.
            devtools.send("Fetch.enable", _PAGES)
        elif event.method == "Fetch.requestPaused" and event.session is None:
            if event.params["request"]["url"].startswith("file:"):
                paused.put_nowait(event)
            else:
                devtools.send("Fetch.continueRequest", {"requestId": event.params["requestId"]})

    async def judge() -> None:
        while True:
            params = (await paused.get()).params
            request = {"requestId": params["requestId"]}
            if await asyncio.to_thread(_is_allowed, browser, params["request"]["url"]):
                devtools.send("Fetch.continueRequest", request)
            else:
                devtools.send("Fetch.failRequest", {**request, "errorReason": "AccessDenied"})

    task = asyncio.create_task(judge())
    try:
        with devtools.listening(on_event):
            devtools.send("Fetch.enable", _PAGES)
            yield
    finally:
        task.cancel()
        await asyncio.wait([task])
        if not task.cancelled():
            task.result()


def _is_allowed(browser: Browser, url: str) -> bool:
    with suppress(ValueError):
        starts = [local_path(start) for start in browser.settings.start_urls if start.startswith("file:")]
        folders = [start if start.is_dir() else start.parent for start in starts]
        return any(map(local_path(url).is_relative_to, [Path(os.path.realpath(browser.home.path)), *folders]))
    return False
