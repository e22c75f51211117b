"""The spare: a second machine that boots between resets, so that a reset only has to change machines.

The two take turns. The one that a reset leaves is restored and booted in the background, and is the next spare.
"""

import asyncio
import contextvars
import logging
import time
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack, ExitStack
from functools import partial

from deskspec._util.concurrency import TaskScope, run_blocking
from deskspec.computer import Fault, Keyboard
from deskspec.desktop.boot import BootScope, LeaseServices
from deskspec.desktop.drivers import HEADLESS
from deskspec.desktop.machine import Machine, UntilGone, open_twin

logger = logging.getLogger(__name__)

_IDLE_S = 0.25  # A caller that has been silent for this long is thinking, and a boot won't slow its steps.
_LONGEST_DELAY_S = 2  # For a caller that always has a call under way.
_POLL_S = 0.05


class SpareFailedError(Exception):
    """The spare didn't come up, or has had a fault since."""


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
        self._has_begun = self._has_fault = False
        self._listening = ExitStack()
        self._is_wanted = asyncio.Event()
        self._tasks = TaskScope("preparing the spare")
        self._preparing: asyncio.Task[bool] | None = None

    def prepare(self) -> None:
        """Begin on a spare, unless there is one."""
        if self._preparing is None:
            self._begin(partial(self._restore_failed, self._machine) if self._machine else self._open_twin)

    def hurry(self) -> bool:
        """A reset has begun, so finish the spare and check it. False if a plain reset would be quicker."""
        if self._preparing and self._preparing.done() and not self._preparing.result():
            self._preparing = None
        if not (self._preparing and self._machine and self._has_begun):
            return False
        self._is_wanted.set()
        return True

    async def exchange(self, old: BootScope) -> BootScope:
        """After `hurry`: kill the `old` boot's programs, keep its machine as the next spare, and give the spare's boot.

        After `SpareFailedError`, the old boot is still the caller's to close.
        """
        assert self._preparing
        async with AsyncExitStack() as halt:
            programs = await old.step_down()
            until_gone = await halt.enter_async_context(old.machine.halted(gently=False, unawaited=programs))
            is_ready = await self._preparing and not self._has_fault
            self._preparing = None
            self._is_wanted.clear()
            if not (is_ready and (new := self._boot)):
                raise SpareFailedError
            await run_blocking(old.machine.hand_home_to, new.machine)
            old.note_home_move()
            self._boot, self._layout = old, self._services.computer.settings.current.layout
            self._keep(old.machine)
            self._begin(partial(self._restore_used, old.machine, halt.pop_all(), until_gone))
        return new

    async def aclose(self) -> None:
        """Call this once the current boot has been closed, since that may be the twin's."""
        async with self._twin_scope:
            await self._tasks.aclose()
            await self._close_boot()

    def _begin(self, restoring: Callable[[], Awaitable[Machine]]) -> None:
        self._has_begun = False
        self._preparing = self._tasks.start(self._prepare(restoring), context=contextvars.Context())

    async def _prepare(self, restoring: Callable[[], Awaitable[Machine]]) -> bool:
        """It ends when the spare is wanted and has passed its checks, or has failed."""
        try:
            machine = await restoring()
            self._has_fault = False
            boot = self._boot = BootScope(machine, self._services, is_spare=True)
            await boot.start()
            await self._follow_layout(machine)
            logger.debug("the spare is ready")
            await self._is_wanted.wait()
            await self._follow_layout(machine)
            if not (problem := await boot.problems()):
                return True
        except Exception as error:
            problem = repr(error)
        logger.info("the spare has failed, so the next reset is a plain one: %s", problem)
        await self._close_boot()
        return False

    async def _open_twin(self) -> Machine:
        await self._until_idle()
        return self._keep(await self._twin_scope.enter_async_context(open_twin(self._first)))

    async def _restore_failed(self, machine: Machine) -> Machine:
        await self._until_idle()
        await self._close_boot()
        async with machine.stopped(gently=False):
            await _restore_seed(machine)
        return machine

    async def _restore_used(self, machine: Machine, halt: AsyncExitStack, until_gone: UntilGone) -> Machine:
        """`halt` holds the block in which the reset has `halted` it."""
        async with halt:
            await self._until_idle()
            await self._close_boot()
            await until_gone()
            await machine.empty_scratch()
            await _restore_seed(machine)
        return machine

    def _keep(self, machine: Machine) -> Machine:
        """From now on this is the idle machine, whose faults are ours alone."""
        self._machine, machine.driver.faults.is_logged = machine, False
        self._listening.close()
        self._listening.enter_context(machine.driver.faults.listening(self._note_fault))
        return machine

    def _note_fault(self, fault: Fault) -> None:
        logger.info("the spare has a fault: %s", fault.message)
        self._has_fault = True

    async def _until_idle(self) -> None:
        calls, latest = self._services.dispatcher.calls, time.monotonic() + _LONGEST_DELAY_S
        while calls.pause_reason or (calls.idle_s < _IDLE_S and time.monotonic() < latest):  # noqa: ASYNC110 (it moves)
            await asyncio.sleep(_POLL_S)
        self._has_begun = True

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


async def _restore_seed(machine: Machine) -> None:
    home = machine.fresh_home
    assert home
    await run_blocking(home.mirror.restore, home.seed.image, home.seed.open)
