"""`Computer`, which builds the handlers of the computer extensions on a driver."""

import asyncio
import logging
import platform
import sys
from collections.abc import AsyncIterator, Callable, Mapping
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import asynccontextmanager
from functools import partial

from deskspec._util.memory import release_memory
from deskspec.computer.context import ComputerContext
from deskspec.computer.driver import Driver, Keyboard
from deskspec.computer.guide import write_skill
from deskspec.computer.handlers import handlers_for
from deskspec.computer.queue import InputQueue
from deskspec.computer.readiness import Readiness
from deskspec.computer.screen import Frames
from deskspec.computer.settings import LiveSettings
from deskspec.contract import Handler
from deskspec.generated.computer import Platform, Settings
from deskspec.skills import ServedSkill

logger = logging.getLogger(__name__)

# Two, so that a small job needn't wait for a large one. More would only take cores from the apps.
PIXEL_THREADS = 2
_SYSTEMS = {"darwin": "macos", "win32": "windows"}
_ARCHITECTURES = {"x86_64": "amd64", "aarch64": "arm64"}


class Computer:
    """A driver with the settings, the input queue and the ready checks that outlast a reset."""

    context: ComputerContext
    """That of the latest boot."""

    def __init__(
        self, driver: Driver, settings: Settings, environ: Mapping[str, str], threads: Executor, root: int | None
    ) -> None:
        self.driver = driver
        self.settings = LiveSettings(settings)
        self.queue = InputQueue(settings.queue_wait_s)
        self.readiness = Readiness(lambda: self.context.screen, lambda: self.context.driver.checks())
        self._environ, self._threads, self._root = environ, threads, root
        self._frames = Frames()
        self.is_enabled: Callable[[str], bool] = lambda tool: False
        """Whether agents have a hidden tool, which the skill then tells of."""

    def new_context(self, driver: Driver, root: int | None) -> ComputerContext:
        """For a boot on this driver, whose programs descend from `root`. Nothing uses it before `booted`."""
        return ComputerContext(driver, self.settings, self.queue, self.readiness, Frames(), self._threads, root)

    @asynccontextmanager
    async def booted(self, context: ComputerContext | None = None) -> AsyncIterator[list[Handler]]:
        """Make this or a new one the `context`, and give the handlers that serve it."""
        if self._frames.generation:  # The last boot's pictures have been freed.
            self._threads.submit(release_memory)
        context = self.context = context or self.new_context(self.driver, self._root)
        context.frames.follow(self._frames)
        self._frames = context.frames
        platform = detect_platform(self._environ)
        async with context.running():
            yield [
                *handlers_for(context, platform),
                ServedSkill(partial(write_skill, context, platform, self._environ, self.is_enabled)),
            ]


@asynccontextmanager
async def open_computer(
    driver: Driver, settings: Settings, environ: Mapping[str, str], root: int | None = None
) -> AsyncIterator[Computer]:
    """The computer of a driver that is running.

    `environ` is its session's, and `root` is the process from which the session's programs descend.
    """
    # A display that was already running keeps its layout unless the settings name one.
    if driver.keyboard and "layout" in settings.model_fields_set:
        settings = settings.model_copy(update={"layout": await _apply_layout(driver.keyboard, settings.layout)})
    threads = ThreadPoolExecutor(PIXEL_THREADS, thread_name_prefix="deskspec-pixels")
    try:
        yield Computer(driver, settings, environ, threads, root)
    finally:
        await asyncio.to_thread(threads.shutdown)


async def _apply_layout(keyboard: Keyboard, layout: str) -> str:
    """Return the layout that is in force."""
    if layout in keyboard.layouts:
        await keyboard.set_layout(layout)
        return layout
    logger.warning("the layout setting %r is ignored: this keyboard has %s", layout, ", ".join(keyboard.layouts))
    return keyboard.layouts[0]


def detect_platform(environ: Mapping[str, str]) -> Platform:
    """`environ` is the session's."""
    system, machine = _SYSTEMS.get(sys.platform, sys.platform), platform.machine().lower()
    arch = _ARCHITECTURES.get(machine, machine) or None
    if system != "linux":
        return Platform(os=system, arch=arch)
    try:
        release = platform.freedesktop_os_release()
    except OSError:
        release = {}
    return Platform(
        os=system,
        arch=arch,
        distribution=release.get("ID"),
        version=release.get("VERSION_ID"),
        display=_display_server(environ),
    )


def _display_server(environ: Mapping[str, str]) -> str | None:
    if (declared := environ.get("XDG_SESSION_TYPE")) in ("x11", "wayland"):
        return declared
    if environ.get("DISPLAY"):
        return "x11"
    return "wayland" if environ.get("WAYLAND_DISPLAY") else None
