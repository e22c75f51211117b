"""The parts of one computer, wired together."""

from concurrent.futures import Executor

from deskspec.computer.aiming import CoordinateResolver
from deskspec.computer.command_cache import CommandCache
from deskspec.computer.driver import Driver
from deskspec.computer.faults import Fault
from deskspec.computer.frames import Frames
from deskspec.computer.holding import Holding
from deskspec.computer.inputs import Inputs
from deskspec.computer.queue import InputQueue
from deskspec.computer.readiness import Readiness
from deskspec.computer.screen import Screen
from deskspec.computer.settings import LiveSettings
from deskspec.computer.settling.settler import Settler
from deskspec.computer.shortcut_hooks import ShortcutHooks
from deskspec.generated.computer import Settings


class ComputerContext:
    """What the handlers share. A handler of another extension that looks at the screen or sends input uses it too."""

    def __init__(self, driver: Driver, settings: Settings, threads: Executor, root: int | None) -> None:
        self.driver = driver
        self.settings = LiveSettings(settings)
        self.queue = InputQueue(settings.queue_wait_s)
        self.frames = Frames()
        self.screen = Screen(driver, self.frames, self.queue, threads)
        self.aiming = CoordinateResolver(self.screen, self.frames, self.queue, self.settings)
        self.holding = Holding(driver, self.queue)
        self.settler = Settler(driver, self.screen, self.settings, root)
        self.inputs = Inputs(self.queue, self.frames, self.screen, self.aiming, self.holding, self.settler)
        self.followers = ShortcutHooks()
        self.runs = CommandCache()
        self.readiness = Readiness(self.screen)
        self.readiness.add("driver", driver.checks)

    def forget_what_was_lost(self, fault: Fault) -> None:
        if fault.spoils_frames:
            self.frames.drop_all()
        if fault.drops_input:
            self.holding.forget_all()
