"""A driver of the user's own whose screen is one app."""

from contextlib import asynccontextmanager

from deskspec import Desktop
from deskspec.apps import App, AppDriver
from tests.apps.small_apps import IDLE, launch_events, write_app
from tests.support.fake_driver import FakeDriver
from tests.support.machine import reachable_folder


class GameDriver(FakeDriver, AppDriver):
    def __init__(self, folder):
        super().__init__()
        self.folder, self.shown = folder, []

    def missing_apps(self, apps):
        return [] if apps else [str(self.folder)]

    def choose_app(self, apps):
        return apps[0]

    @asynccontextmanager
    async def building(self, session):
        yield App

    @asynccontextmanager
    async def showing(self, app, computer):
        self.shown.append(app)
        yield []


def test_its_app_is_added_and_built_anew_for_each_boot():
    with reachable_folder() as parent:
        driver = GameDriver(write_app(parent, "game", IDLE))
        with Desktop(driver=driver, keep_files=False) as desktop:
            desktop.reset()
            assert launch_events(desktop.app("game")) == ["launch boot"]
    first, second = driver.shown
    assert (first.host.name, second.host.name, first is second) == ("game", "game", False)
