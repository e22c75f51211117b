"""A desktop that is only a browser."""

import asyncio
import os
from collections.abc import AsyncIterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import replace
from functools import partial

from deskspec.apps.declaration import AppDefinition
from deskspec.apps.running import RunningApp
from deskspec.apps.toml_file import check
from deskspec.browser import BrowserApp
from deskspec.contract import UsageError
from deskspec.desktop.config import BROWSER_APP, DesktopConfig
from deskspec.desktop.stage import Stage
from deskspec.generated.browser import PROXY_VARIABLE, SCHEMAS, Window
from deskspec.headless import BrowserTools, HeadlessDriver
from deskspec.process import Session


def lacking_browser(apps: Sequence[AppDefinition]) -> list[str]:
    """The stock browser, unless one of these apps is a browser."""
    return [] if any(map(_is_browser, apps)) else [BROWSER_APP]


def browser_among(apps: Sequence[AppDefinition]) -> AppDefinition:
    """The app that is the screen."""
    browser, *others = [app for app in apps if _is_browser(app)]
    if others:
        raise UsageError(f"the browser driver runs one browser: leave out {browser.name} or {others[0].name}")
    return browser


def page_size(config: DesktopConfig, apps: Sequence[AppDefinition]) -> tuple[int, int]:
    """The browser's setting `window`, or else the desktop's size."""
    browser = browser_among(apps)
    if (given := browser.settings.get("window")) is None:
        return config.size
    layer = next((layer for layer in reversed(browser.layers) if "window" in layer.values), browser.layers[0])
    check({"window": given}, SCHEMAS["Settings"], layer.source, layer.key)
    window = Window.from_wire(given)
    if config.is_chosen("size") and tuple(config.size) != (window.width, window.height):
        raise UsageError(f"the setting `window` of {browser.name} differs from --size; leave out one of the two")
    return window.width, window.height


def require_proxy(config: DesktopConfig, variable: str) -> None:
    """Whoever sets a mode's variable counts on the proxy to keep the browser to its sites."""
    if not (browser_among(config.load_apps()).settings.get("proxy") or os.environ.get(PROXY_VARIABLE)):
        raise UsageError(f"{variable} needs a proxy; set {PROXY_VARIABLE}, or unset it and give --driver browser")


@asynccontextmanager
async def run_alone(definition: AppDefinition, stage: Stage, *, is_headful: bool) -> AsyncIterator[RunningApp]:
    """Run the browser's app as the driver's screen. The block is entered once it is ready."""
    driver = stage.parts.driver
    assert isinstance(driver, HeadlessDriver)
    app_class = await asyncio.to_thread(definition.load_class)
    if not issubclass(app_class, BrowserApp):
        raise UsageError(f"the app {definition.folder} isn't a BrowserApp, which the browser driver needs: rename it")
    window = dict(zip(("width", "height"), driver.size, strict=True))
    definition = replace(definition, settings={**definition.settings, "window": window})
    async with AsyncExitStack() as stack:
        display = await stack.enter_async_context(_virtual_display(stage.session, driver.size)) if is_headful else None
        make_app = partial(app_class.running_alone, display=display)
        running = await stack.enter_async_context(stage.serving(definition, make_app))
        app = running.app
        assert isinstance(app, BrowserApp)
        for handler in (*app.handlers(), BrowserTools(driver, stage.parts)):
            stage.dispatcher.add(handler)
        await stack.enter_async_context(driver.showing(app.browser))
        await running.lifecycle.boot()
        yield running


def _is_browser(app: AppDefinition) -> bool:
    """A class that runs in a process of its own isn't imported here."""
    return app.name == BROWSER_APP or (not app.own_process and issubclass(app.load_class(), BrowserApp))


@asynccontextmanager
async def _virtual_display(session: Session, size: tuple[int, int]) -> AsyncIterator[dict[str, str]]:
    """The variables of an X server that only the browser uses."""
    from deskspec.x11.server import virtual_server

    async with virtual_server(session, size) as (address, _):
        yield {"DISPLAY": address.name, "XAUTHORITY": str(address.authority)}
