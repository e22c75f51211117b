"""The state that a computer's handlers share, from one reset to the next."""

from collections.abc import AsyncIterator, Sequence
from concurrent.futures import Executor
from contextlib import asynccontextmanager

from deskspec._util.concurrency import in_background
from deskspec.computer.command_cache import CommandCache
from deskspec.computer.coordinates import CoordinateResolver
from deskspec.computer.driver import USUAL_DRAG_MS, Driver, Point
from deskspec.computer.faults import Fault
from deskspec.computer.holding import HeldInput
from deskspec.computer.inputs import InputRunner, ShortcutHooks
from deskspec.computer.queue import InputQueue
from deskspec.computer.readiness import Readiness
from deskspec.computer.screen import Frames, Screen
from deskspec.computer.settings import LiveSettings
from deskspec.computer.settling.settler import Settler
from deskspec.generated.computer import Button, Effect


class ComputerContext:
    """The frames, held keys, commands and unsettled actions of one boot, with the longer-lived parts that they use.

    A handler of another extension that looks at the screen or sends input uses it too.
    """

    def __init__(
        self,
        driver: Driver,
        settings: LiveSettings,
        queue: InputQueue,
        readiness: Readiness,
        frames: Frames,
        threads: Executor,
        root: int | None,
    ) -> None:
        self.driver, self.settings, self.queue, self.readiness = driver, settings, queue, readiness
        self.frames = frames
        self.screen = Screen(driver, frames, queue, threads)
        self.coordinates = CoordinateResolver(self.screen, frames, queue, settings)
        self.holding = HeldInput(driver, queue)
        self.settler = Settler(driver, self.screen, settings, root)
        self.inputs = InputRunner(queue, frames, self.screen, self.coordinates, self.holding, self.settler)
        self.shortcut_hooks = ShortcutHooks()
        self.commands = CommandCache()

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        """In this block, held input is released when its time is up. Leaving it calls `stop_work`."""
        try:
            with self.driver.faults.listening(self._on_fault):
                async with in_background(self.holding.watch(), "releasing held input"):
                    yield
        finally:
            await self.stop_work()
            # Handlers refer to us in cycles, which would keep whole screens until the collector runs.
            self.frames.drop_all()
            self.screen.drop_pictures()

    async def drag(
        self, path: Sequence[Point], button: Button, modifiers: Sequence[str], duration_ms: int | None = None
    ) -> Effect | None:
        """A step of an input. Unless the caller or the settings name a duration, it goes at the app's pace."""
        if duration_ms is None:
            chosen_ms = self.settings.current.drag_duration_ms
            if chosen_ms is None and (until_idle := self.settler.until_idle()):
                return await self.driver.drag_at_apps_pace(path, button, until_idle, modifiers)
            duration_ms = min(USUAL_DRAG_MS if chosen_ms is None else chosen_ms, self.driver.features.max_duration_ms)
        return await self.driver.drag(path, button, duration_ms, modifiers)

    async def stop_work(self) -> None:
        """Stop settling, stop the commands, and release held input."""
        await self.settler.aclose()
        await self.commands.aclose()
        await self.holding.release_all()

    def _on_fault(self, fault: Fault) -> None:
        if fault.spoils_frames:
            self.frames.drop_all()
        if fault.drops_input:
            self.holding.forget_all()
