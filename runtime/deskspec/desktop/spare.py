"""The spare: a second machine that boots between resets, so that a reset only has to change machines.

The two take turns. The one that a reset leaves is restored and booted in the background, and is the next spare.
"""

import asyncio
import contextvars
import logging
import time
from contextlib import AsyncExitStack, suppress

from deskspec._util.concurrency import TaskScope, run_blocking
from deskspec.computer import Fault, Keyboard
from deskspec.desktop.boot import BootScope, LeaseServices
from deskspec.desktop.drivers import HEADLESS
from deskspec.desktop.machine import Machine, open_twin

logger = logging.getLogger(__name__)

_IDLE_S = 0.25  # A caller that has been silent for this long is thinking, and a boot won't slow its steps.
_LONGEST_DELAY_S = 2  # For a caller that always has a call under way.
_POLL_S = 0.05


def can_have_spare(machine: Machine) -> bool:
    """Whether a second boot can run unnoticed, and later pass for one that has just started."""
    config, apps, home = machine.config, machine.driver_and_apps.apps, machine.fresh_home
    if not (config.spare and apps and home and machine.has_movable_home) or config.driver not in (None, HEADLESS):
        return False
    if machine.faked_time:  # A running program's clock can't be set back.
        return False
    # Settings in the home, such as a .bashrc, can make a stock program take a port or visit a site.
    if machine.reaches_network and any(name.startswith(".") for name in home.seed.image.entries):
        return False
    from deskspec.desktop.app_needs import can_start_early

    return all(map(can_start_early, apps))


class Spare:
    """Keeps the machine that isn't in use booted. Nothing of it reaches the lease until `exchange`."""

    def __init__(self, first: Machine, services: LeaseServices) -> None:
        self._first, self._services = first, services
        self._twin_scope = AsyncExitStack()
        self._machine: Machine | None = None
        self._boot: BootScope | None = None
        self._layout = Keyboard.layouts[0]
        self._has_fault = False
        self._listening = AsyncExitStack()
        self._is_wanted = asyncio.Event()
        self._tasks = TaskScope("preparing the spare")
        self._preparing: asyncio.Task[bool] | None = None

    def prepare(self) -> None:
        """Begin on a spare, unless there is one."""
        if self._preparing is None:
            self._begin(None)

    def hurry(self) -> bool:
        """A reset has begun, so finish the spare and check it. False if a plain reset would be quicker."""
        if self._preparing is None or self._machine is None:
            if self._preparing and self._preparing.done():
                self._preparing = None
            return False
        self._is_wanted.set()
        return True

    async def exchange(self, old: Machine, halt: AsyncExitStack) -> BootScope | None:
        """After `hurry`: take the `old` machine, with the block in which it is `halted`, and give the spare's boot.

        None if the spare has failed. Then both are still the caller's.
        """
        assert self._preparing
        is_ready = await self._preparing and not self._has_fault
        self._preparing = None
        self._is_wanted.clear()
        if not (is_ready and self._machine and self._boot):
            return None
        await run_blocking(old.hand_home_to, self._machine)
        boot, self._boot = self._boot, None
        await self._listening.aclose()
        self._keep(old)
        self._layout = self._services.computer.settings.current.layout
        self._begin(halt.pop_all())
        return boot

    async def aclose(self) -> None:
        """Call this once the current boot has been closed, since that may be the twin's."""
        async with self._twin_scope, self._listening:
            await self._tasks.aclose()
            await self._close_boot()

    def _begin(self, halt: AsyncExitStack | None) -> None:
        self._preparing = self._tasks.start(self._prepare(halt), context=contextvars.Context())

    async def _prepare(self, halt: AsyncExitStack | None) -> bool:
        """It ends when the spare is wanted and has passed its checks, or has failed."""
        try:
            machine = await self._restored_machine(halt)
            self._has_fault = False
            boot = self._boot = BootScope(machine, self._services, is_spare=True)
            await boot.start()
            await self._follow_layout(machine)
            await self._is_wanted.wait()
            await self._follow_layout(machine)
            if not (problem := await boot.problems()):
                return True
        except Exception as error:
            problem = repr(error)
        logger.info("the spare has failed, so the next reset is a plain one: %s", problem)
        await self._close_boot()
        return False

    async def _restored_machine(self, halt: AsyncExitStack | None) -> Machine:
        async with halt or AsyncExitStack() as stack:
            await self._until_idle()
            if (machine := self._machine) is None:
                return self._keep(await self._twin_scope.enter_async_context(open_twin(self._first)))
            if halt is None:
                await self._close_boot()
                await stack.enter_async_context(machine.halted(gently=False))
            await machine.empty_scratch()
            assert machine.fresh_home
            seed = machine.fresh_home.seed
            await run_blocking(machine.fresh_home.mirror.restore, seed.image, seed.open)
        return machine

    def _keep(self, machine: Machine) -> Machine:
        self._machine, machine.driver.faults.is_logged = machine, False
        self._listening.enter_context(machine.driver.faults.listening(self._note_fault))
        return machine

    def _note_fault(self, fault: Fault) -> None:
        logger.info("the spare has a fault: %s", fault.message)
        self._has_fault = True

    async def _until_idle(self) -> None:
        calls, latest = self._services.dispatcher.calls, time.monotonic() + _LONGEST_DELAY_S
        while not self._is_wanted.is_set():
            if not calls.pause_reason and (calls.idle_s >= _IDLE_S or time.monotonic() >= latest):
                return
            with suppress(TimeoutError):
                await asyncio.wait_for(self._is_wanted.wait(), _POLL_S)

    async def _follow_layout(self, machine: Machine) -> None:
        layout = self._services.computer.settings.current.layout
        if (keyboard := machine.driver.keyboard) and layout != self._layout:
            await keyboard.set_layout(layout)
            self._layout = layout

    async def _close_boot(self) -> None:
        if boot := self._boot:
            self._boot = None
            with boot.machine.session.guardian.without_grace():
                await boot.aclose()
