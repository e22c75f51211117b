"""A desktop's apps: serving them, listing them in its menu, and launching those that start with it."""

import asyncio
import sys
from collections.abc import AsyncIterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from typing import TYPE_CHECKING, TypeGuard

from deskspec._util.concurrency import run_shielded
from deskspec.apps.declaration import AppDefinition
from deskspec.apps.menu import menu_entry
from deskspec.apps.running import RunningApp
from deskspec.computer import Driver
from deskspec.desktop.stage import Stage
from deskspec.process import Session

if TYPE_CHECKING:
    from deskspec.x11 import X11Driver


@asynccontextmanager
async def run_apps(definitions: Sequence[AppDefinition], stage: Stage) -> AsyncIterator[Sequence[RunningApp]]:
    """The block is entered once the boot apps are ready, with the window of the last one in front."""
    parts, session = stage.parts, stage.session
    async with AsyncExitStack() as stack:
        apps = []
        for definition in definitions:
            app = await stack.enter_async_context(stage.serving(definition))
            if "catch_up" in app.app.hooks():
                parts.followers.add(app.app.catch_up)
                stack.callback(parts.followers.remove, app.app.catch_up)
            apps.append(app)
        if _is_x11(driver := parts.driver):
            await driver.set_menu([await _menu_item(stack, session, app) for app in apps if _has_program(app)])
        await _boot(apps)
        async with parts.settler.action():
            for app in apps:
                await app.lifecycle.focus()
        # Tools stay shut until the checks have passed once, and an app may be closed before the first is called.
        await parts.readiness.check()
        yield apps


def _is_x11(driver: Driver) -> TypeGuard["X11Driver"]:
    """Asked without importing X11, which other drivers do without."""
    x11 = sys.modules.get("deskspec.x11")
    return x11 is not None and isinstance(driver, x11.X11Driver)


def _has_program(app: RunningApp) -> bool:
    return app.definition.declaration.launch is not None


async def _menu_item(stack: AsyncExitStack, session: Session, app: RunningApp) -> tuple[str, Sequence[str]]:
    name, label = app.definition.name, app.definition.label
    return label, await stack.enter_async_context(menu_entry(session, name, label, app.lifecycle.launch))


async def _boot(apps: Sequence[RunningApp]) -> None:
    """All at once. The first failure is raised as it is, and not in a group."""
    boots = [asyncio.create_task(app.lifecycle.boot()) for app in apps]
    try:
        await asyncio.gather(*boots)
    finally:
        for boot in boots:
            boot.cancel()
        await run_shielded(asyncio.gather(*boots, return_exceptions=True))
