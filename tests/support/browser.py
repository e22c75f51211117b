"""A real Chromium under control, without the apps runtime."""

from contextlib import asynccontextmanager

from deskspec.apps.app import AppHost, Command
from deskspec.browser import BrowserApp
from deskspec.data import Home
from tests.support.x11 import fresh_session

# Whatever a test gets wrong, its browser finds no host but this one.
LOOPBACK_ONLY = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost"


class BareHost(AppHost):
    def __init__(self, session, settings):
        self.name, self.folder, self.session = "chromium", session.home, session
        self.settings = {**settings, "flags": [LOOPBACK_ONLY, *settings.get("flags", ())]}
        self.build_settings = {}
        self.home = Home(session.home, session.user)

    async def spawn(self, command):
        return await self.session.spawn(command.argv, env=command.env, fds=command.fds)

    async def launches(self):
        return []

    async def part_bytes(self, part):
        raise NotImplementedError


@asynccontextmanager
async def launched(app):
    """One launch of a `BrowserApp`, under control. It yields the process."""
    async with app.launched(Command(["chromium"])) as program:
        try:
            await app.browser.started()
            yield program
        finally:
            await program.stop()


@asynccontextmanager
async def controlled_browser(**settings):
    """A running, headless `BrowserApp`: see its `browser`, `handlers()` and `host.session`."""
    async with fresh_session() as session:
        app = BrowserApp(BareHost(session, settings), headless=True)
        async with launched(app):
            yield app


async def evaluate(browser, tab, expression):
    """The value of JavaScript in a tab, run as if the user had clicked."""
    params = {"expression": expression, "returnByValue": True, "awaitPromise": True, "userGesture": True}
    answer = await browser.devtools.call("Runtime.evaluate", params, session=browser.sessions[tab])
    assert "exceptionDetails" not in answer, answer
    return answer["result"].get("value")
