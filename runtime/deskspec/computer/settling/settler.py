"""The actions of one computer that have yet to settle, and waiting for them."""

import asyncio
import contextvars
import logging
import time
from collections.abc import AsyncIterator, Callable
from contextlib import AbstractContextManager, asynccontextmanager, suppress

from deskspec._util.concurrency import TaskScope
from deskspec._util.listeners import registered
from deskspec.computer.driver import Driver, Pace, UntilIdle
from deskspec.computer.screen import Screen
from deskspec.computer.settings import LiveSettings
from deskspec.computer.settling.drawing import MovingArea
from deskspec.computer.settling.finishing import Action, Observers, Outcome, finish
from deskspec.computer.settling.programs import Baseline, IdleCheck, ProgramMonitor
from deskspec.computer.settling.work import WorkSource
from deskspec.contract import CodedError
from deskspec.generated.computer import SETTLE_WORK_MS
from deskspec.imaging import Pixels
from deskspec.process.procfs import ProcessTree

logger = logging.getLogger(__name__)

_OVERTIME_S = 5  # For the last round of a wait, on a machine that is very busy.
_IDLE_POLL_S, _LONGEST_IDLE_WAIT_S = 0.001, 1
_BROKEN_ADVICE = "The wait for it broke off, so take another screenshot."


class Settler:
    """Settles each action in the background, in order, so that a later screenshot finds it done or waits for it.

    Nothing runs between actions. `root` is the process from which all the session's programs descend.
    """

    def __init__(self, driver: Driver, screen: Screen, settings: LiveSettings, root: int | None) -> None:
        self._settings = settings
        programs = (
            ProgramMonitor(root, driver.service_pids)
            if root and driver.runs_in_session and ProcessTree.is_available()
            else None
        )
        self._observers = Observers(driver, screen, programs, [], MovingArea())
        self._actions: list[Action] = []
        self._inputs_under_way = 0
        self._input_baseline = Baseline()
        self._open_action_blocks = 0
        self._tasks = TaskScope("settling")
        self._task: asyncio.Task[None] | None = None
        self._progress = asyncio.Event()
        self._outcome = Outcome()

    def asking(self, source: WorkSource) -> AbstractContextManager[None]:
        """In this block, an app's reports count as evidence."""
        return registered(source, self._observers.sources)

    @asynccontextmanager
    async def input(self, *, before: Pixels | None, was_delivered: Callable[[], bool]) -> AsyncIterator[Action]:
        """Around the delivery of an input. `before` is the screen, if a frame is wanted. End it with `is_taken`."""
        self._inputs_under_way += 1
        self._pause()
        action = None
        try:
            action = await self.begin(before=before)
            action.is_input, action.wants_picture = True, before is not None
            self._input_baseline = action.baseline
            yield action
        finally:
            self._inputs_under_way -= 1
            if action and was_delivered():
                self._drop_superseded()
                self.submit(action)
            else:
                self._resume()

    async def keep_up(self, events: int) -> Pace:
        """A `KeepUp` over all the apps. At most one has the focus, and the others ask for nothing."""
        paces = [await source.keep_up(events) for source in list(self._observers.sources)]
        return next((pace for pace in paces if pace != Pace()), Pace())

    def until_idle(self) -> UntilIdle | None:
        """The wait between the parts of the input that is being delivered. None if programs aren't watched."""
        programs, baseline = self._observers.programs, self._input_baseline
        if not programs or self._is_off:
            return None

        async def wait() -> None:
            check = IdleCheck(programs, baseline, browser_is_moving=self._observers.moving_area.tiles is not None)
            deadline = time.monotonic() + _LONGEST_IDLE_WAIT_S
            while not check.is_idle() and time.monotonic() < deadline:  # noqa: ASYNC110 (no event tells of it)
                await asyncio.sleep(_IDLE_POLL_S)

        return wait

    async def is_taken(self, action: Action, keys: int) -> bool:
        """Wait until the apps have taken all of an input, so that the next can't overtake it."""
        return all([await source.take_input(action.since, keys) for source in list(self._observers.sources)])

    @asynccontextmanager
    async def action(self, limit_ms: int = SETTLE_WORK_MS) -> AsyncIterator[None]:
        """Around anything else that may change the screen. Nobody waits for it before the block ends."""
        self._open_action_blocks += 1
        try:
            action = await self.begin(limit_ms)
            try:
                yield
            finally:
                self.submit(action)
        finally:
            self._open_action_blocks -= 1

    async def begin(self, limit_ms: int = SETTLE_WORK_MS, before: Pixels | None = None) -> Action:
        """Note what is going on, before an action that will be given to `submit` or `settle`."""
        observers, baseline = self._observers, Baseline()
        if not self._is_off:
            baseline = observers.programs.baseline() if observers.programs else baseline
            if observers.moving_area.tiles is not None or (baseline.ticking and observers.driver.changes):
                with suppress(CodedError):
                    before = before or (await observers.screen.grab()).pixels
                    observers.moving_area.see(before)
            for source in list(observers.sources):
                await source.watch()
        return Action(baseline=baseline, before=before, since=time.time(), limit_s=self._limit_s(limit_ms))

    def note_boot(self) -> None:
        """The desktop has just started. That counts as an input, so that the controller's reads wait for it too."""
        self.submit(
            Action(baseline=Baseline(), since=time.time(), limit_s=self._limit_s(SETTLE_WORK_MS), is_input=True)
        )

    def submit(self, action: Action) -> None:
        if not self._is_off:
            action.ended_at = time.monotonic()
            self._actions.append(action)
        self._resume()

    async def settle(self, action: Action) -> None:
        """Submit an action, and wait until it has settled or its time is up."""
        action.is_awaited = True
        self.submit(action)
        await self._until(lambda: action not in self._actions)

    async def finished(self) -> Outcome | None:
        """Wait for every action so far, before a picture is taken. None at once if there is none to wait for."""
        if self._is_off or not (self._actions or self._inputs_under_way):
            return None
        began = time.monotonic()
        if await self._until(lambda: not (self._actions or self._inputs_under_way)):
            return self._outcome
        return Outcome(["program"], time.monotonic() - began, "Other input was still being delivered.")

    async def inputs_finished(self) -> None:
        """Wait for the inputs that have been delivered, before their results are read."""
        await self._until(lambda: not any(action.is_input for action in self._actions))

    async def aclose(self) -> None:
        """Drop every action, and wake whoever waits."""
        self._pause()
        self._actions.clear()
        self._outcome = Outcome()  # The last one holds a whole screen.
        self._progress.set()
        await self._tasks.aclose()

    @property
    def _is_off(self) -> bool:
        return self._settings.current.settle_quiet_ms == 0

    def _limit_s(self, usual_ms: int) -> float:
        chosen_ms, quiet_ms = self._settings.current.settle_timeout_ms, self._settings.current.settle_quiet_ms
        return (usual_ms + (quiet_ms or 0) if chosen_ms is None else chosen_ms) / 1000

    async def _until(self, condition: Callable[[], bool]) -> bool:
        """False if later inputs keep it from coming true. Each action's own wait ends sooner than this."""
        with suppress(TimeoutError):
            async with asyncio.timeout(self._limit_s(SETTLE_WORK_MS) + _OVERTIME_S):
                while not condition():
                    self._progress.clear()
                    await self._progress.wait()
        return condition()

    def _drop_superseded(self) -> None:
        """Before a new input, keep only the oldest unsettled input, whose wait covers those after it.

        Work that the controller set off counts as the new input's background.
        """
        now = time.monotonic()
        inputs = [action for action in self._actions if action.is_input and action.deadline > now]
        self._actions = [action for action in self._actions if action.is_awaited or action in inputs[:1]]

    def _pause(self) -> None:
        if self._task:
            self._task.cancel()
        self._task = None

    def _resume(self) -> None:
        self._progress.set()
        if not (self._task or self._inputs_under_way or self._is_off):
            # It outlives the call that starts it, and must not log under that call's id.
            self._task = self._tasks.start(self._settle_all(), context=contextvars.Context())

    async def _settle_all(self) -> None:
        while self._actions:
            first, covered = self._actions[0], list(self._actions)
            first.wants_picture = any(action.wants_picture for action in covered)
            try:
                self._outcome = await finish(first, self._observers, self._settings.current)
            except Exception as error:  # Whoever waits goes on to look, and so learns what is wrong.
                logger.log(
                    logging.DEBUG if isinstance(error, CodedError) else logging.ERROR, "no settling", exc_info=error
                )
                self._outcome = Outcome(["drawing"], time.monotonic() - first.ended_at, _BROKEN_ADVICE)
            done = [action for action in covered if action.since >= first.since] if self._outcome.settled else [first]
            self._actions = [action for action in self._actions if action not in done]
            self._progress.set()
        self._task = None
        if not self._open_action_blocks:
            for source in list(self._observers.sources):
                await source.stop_watching()
