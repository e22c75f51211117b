"""A driver, served as a computer."""

import asyncio
import logging
from collections.abc import AsyncIterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from functools import partial

from deskspec.computer.context import ComputerContext
from deskspec.computer.driver import Driver, Keyboard
from deskspec.computer.guide import write_skill
from deskspec.computer.handlers import handlers_for
from deskspec.computer.host import detect_platform
from deskspec.contract import Handler
from deskspec.generated.computer import Settings
from deskspec.skills import ServedSkill

logger = logging.getLogger(__name__)

# Two, so that a small job needn't wait for a large one. More would only take cores from the apps.
PIXEL_THREADS = 2


@dataclass(frozen=True)
class Computer:
    """`handlers` go to the server. `parts` are for features that share the screen, the queue or the ready checks."""

    handlers: Sequence[Handler]
    parts: ComputerContext

    @property
    def settings(self) -> Settings:
        """The settings as they are now, with the controller's changes."""
        return self.parts.settings.current


@asynccontextmanager
async def open_computer(
    driver: Driver, settings: Settings, environ: Mapping[str, str], root: int | None = None
) -> AsyncIterator[Computer]:
    """Serve a driver that is running. Leaving releases held input and stops commands.

    `environ` is its session's, and `root` is the process from which the session's programs descend.
    """
    # A display that was already running keeps its layout unless the settings name one.
    if driver.keyboard and "layout" in settings.model_fields_set:
        settings = settings.model_copy(update={"layout": await _apply_layout(driver.keyboard, settings.layout)})
    async with AsyncExitStack() as stack:
        threads = ThreadPoolExecutor(PIXEL_THREADS, thread_name_prefix="deskspec-pixels")
        stack.push_async_callback(asyncio.to_thread, threads.shutdown)
        parts = ComputerContext(driver, settings, threads, root)
        stack.push_async_callback(parts.settler.forget)
        stack.enter_context(driver.faults.listening(parts.forget_what_was_lost))
        stack.push_async_callback(parts.runs.clear)
        stack.push_async_callback(parts.holding.release_all)
        # Not a task group, which would wrap the caller's own exceptions in a group.
        stack.push_async_callback(_stop, asyncio.create_task(parts.holding.watch()))
        platform = detect_platform(environ)
        skill = ServedSkill(partial(write_skill, parts, platform, environ))
        yield Computer([*handlers_for(parts, platform), skill], parts)


async def _apply_layout(keyboard: Keyboard, layout: str) -> str:
    """Return the layout that is in force."""
    if layout in keyboard.layouts:
        await keyboard.set_layout(layout)
        return layout
    logger.warning("the layout setting %r is ignored: this keyboard has %s", layout, ", ".join(keyboard.layouts))
    return keyboard.layouts[0]


async def _stop(task: asyncio.Task[None]) -> None:
    task.cancel()
    await asyncio.wait([task])
    if not task.cancelled():
        task.result()
