"""Deciding when one action has finished."""

import asyncio
import time
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from typing import NamedTuple, get_args

from deskspec.computer.driver import Driver
from deskspec.computer.screen import Capture, Screen
from deskspec.computer.settling.drawing import MovingArea, ScreenWatcher
from deskspec.computer.settling.programs import LONGEST_TIMER_S, Baseline, IdleCheck, ProgramMonitor, Timers
from deskspec.computer.settling.work import WorkReport, WorkSource
from deskspec.contract import JsonObject
from deskspec.generated.computer import SETTLE_DRAWING_MS, SETTLE_LOOP_MS, SETTLE_QUIET_MS, BusyKind, Settings
from deskspec.imaging import Pixels
from deskspec.process.procfs import Process

_THREAD_POLL_S = 0.001
_SLOW_THREAD_POLL_S, _SLOW_AFTER_S = 0.004, 0.02
_ROUND_S = 0.1  # The longest wait for threads before the other evidence is looked at again.
# The least time between captures. They take processor time from the very app that is being waited for.
_AFTER_DRAWING_S, _POLL_S = 0.010, 0.020
_RESTING_POLL_S = 0.025
_REAL_WORK_S = 0.02  # Of processor time in one round. A spinner's or a caret's tick takes far less.
# A moving page never lets the screen rest, and the browser's own menus and dialogs appear within this.
_BESIDE_MOTION_S = 0.4

_DESCRIPTIONS: dict[BusyKind, str] = {
    "program": "a program was still running",
    "network": "something was still loading",
    "timer": "a timer was still pending",
    "animation": "an animation was still playing",
    "drawing": "the screen was still changing",
}


@dataclass(frozen=True)
class Outcome:
    """How a wait for an action ended."""

    busy: Sequence[BusyKind] = ()
    waited_s: float = 0
    advice: str | None = None
    capture: Capture | None = None
    """The last picture of the wait, if it needed one."""

    @property
    def settled(self) -> bool:
        return not self.busy

    def fields(self) -> JsonObject:
        """The fields that it adds to a tool's result."""
        return {"settled": self.settled, "busy": list(self.busy) or None}

    def describe(self) -> str:
        """Sentences for a summary, each after a space. Empty if it settled."""
        if self.settled:
            return ""
        going = " and ".join(_DESCRIPTIONS[kind] for kind in self.busy)
        advice = f" {self.advice}" if self.advice else ""
        return f" Not settled after {self.waited_s:.1f} s: {going} (busy: {', '.join(self.busy)}).{advice}"


@dataclass(eq=False, kw_only=True)
class Action:
    """Something that may set off work: an input, a controller's call, or an app's launch."""

    baseline: Baseline
    before: Pixels | None = None
    """The screen before it, where something was moving."""
    since: float
    """When it began, by `time.time`, which a browser's pages can read too."""
    limit_s: float
    """The longest wait for its known work."""
    is_input: bool = False
    is_awaited: bool = False
    """Whether somebody needs its own outcome, so that no later action may take its place."""
    wants_picture: bool = False
    ended_at: float = 0
    """When it had been delivered, by `time.monotonic`."""

    @property
    def deadline(self) -> float:
        return self.ended_at + self.limit_s


@dataclass(frozen=True)
class Observers:
    """The sources of information on an action's work. Without `programs`, pixels stand in for them."""

    driver: Driver
    screen: Screen
    programs: ProgramMonitor | None
    sources: list[WorkSource]
    moving_area: MovingArea


async def finish(action: Action, observers: Observers, settings: Settings) -> Outcome:
    """Wait until the action's work has ended and been drawn, or its time is up."""
    changes = observers.driver.changes
    is_still_required = settings.settle_quiet_ms is not None
    # A driver that can't tell of drawing may take long to capture, so its pixels are compared only if need be.
    needs_pixels = bool(changes) or not observers.programs or is_still_required
    # A notification of drawing arrives a moment late, which only a quiet time makes up for.
    async with changes.watch() if changes and not observers.programs else nullcontext() as drawn:
        ignored = None if is_still_required else observers.moving_area.tiles
        drawing = ScreenWatcher(observers.screen, ignored, drawn) if needs_pixels else None
        return await _SettleLoop(action, observers, settings, drawing).run()


class _Pending(NamedTuple):
    """The unfinished work that one round of checks found."""

    busy: set[BusyKind]
    deadline: float
    """Until when to wait for it."""
    still_at: float | None = None
    """When the screen will have been still for long enough, if only that is missing."""


class _SettleLoop:
    """Waits for one action, in rounds. Each checks the apps' reports, then the threads, then the screen.

    Work flows in that order, so the action has finished after a round that finds nothing, not even a new picture.
    """

    def __init__(self, action: Action, observers: Observers, settings: Settings, drawing: ScreenWatcher | None) -> None:
        self._action, self._observers, self._drawing = action, observers, drawing
        self._quiet_s = None if settings.settle_quiet_ms is None else settings.settle_quiet_ms / 1000
        is_limit_set = settings.settle_timeout_ms is not None
        self._loop_limit_s = action.limit_s if is_limit_set else SETTLE_LOOP_MS / 1000
        self._drawing_limit_s = action.limit_s if is_limit_set else SETTLE_DRAWING_MS / 1000 + (self._quiet_s or 0)
        self._reports: Sequence[WorkReport] = ()
        self._worked_at = self._slept_at = action.ended_at
        self._cpu_s = 0.0
        self._had_spare_frame = False
        self._idle_clocks: Mapping[Process, int] = {}

    async def run(self) -> Outcome:
        is_first = True
        while True:
            began = time.monotonic()
            if work := await self._known_work():
                self._worked_at = time.monotonic()
            busy, deadline, still_at = _Pending(work, self._action.deadline) if work else await self._after_work()
            # Only a look ends the wait. Time in which we weren't running is no proof of anything.
            if not is_first and (not busy or began >= min(deadline, self._action.deadline)):
                return await self._end(busy)
            if not is_first and still_at and self._drawing and self._is_browser_resting:
                await self._drawing.until_change(min(still_at, deadline, self._action.deadline), _RESTING_POLL_S)
            elif not is_first and (still_at or busy != {"drawing"} or not self._reports):
                next_round = began + (_AFTER_DRAWING_S if self._observers.driver.changes else _POLL_S)
                await asyncio.sleep(min(next_round, still_at or next_round) - time.monotonic())
            is_first = False

    async def _known_work(self) -> set[BusyKind]:
        action, programs = self._action, self._observers.programs
        self._reports = [await source.report(action.since, self._loop_limit_s) for source in self._observers.sources]
        busy = {kind for report in self._reports for kind in report.pending}
        if not programs:
            return busy
        programs.browsers = [report.pid for report in self._reports if report.pid]
        if (not busy or time.monotonic() >= action.deadline) and not await self._wait_until_idle(programs):
            busy.add("program")
        if not self._page_took_input:
            last, self._cpu_s = self._cpu_s, programs.cpu_s(action.baseline)
            if self._cpu_s - last > _REAL_WORK_S:
                self._worked_at = time.monotonic()
        return busy

    async def _wait_until_idle(self, programs: ProgramMonitor) -> bool:
        began = time.monotonic()
        has_loop = any(report.has_frame_loop for report in self._reports)
        check = IdleCheck(programs, self._action.baseline, browser_is_moving=self._page_is_moving or has_loop)
        while not check.is_idle() or self._observers.driver.is_working():
            if (waited_s := time.monotonic() - began) > _ROUND_S:
                return False
            await asyncio.sleep(_THREAD_POLL_S if waited_s < _SLOW_AFTER_S else _SLOW_THREAD_POLL_S)
        self._idle_clocks = check.clocks
        return True

    async def _after_work(self) -> _Pending:
        """What may yet follow, with no known work left."""
        programs, drawing = self._observers.programs, self._drawing
        timers = Timers()
        if programs and not self._page_took_input:
            is_screen_moving = self._observers.moving_area.tiles is not None and not self._page_is_moving
            timers = programs.timers(self._action.baseline, self._idle_clocks, is_screen_moving=is_screen_moving)
        now = time.monotonic()
        is_new = await self._look(drawing) if drawing else False
        if timers.has_sleep:
            self._slept_at = now
            return _Pending({"timer"}, self._worked_at + self._loop_limit_s)
        deadline = self._worked_at + self._drawing_limit_s
        if not all(report.is_drawn for report in self._reports) or await self._may_be_a_frame_late():
            return _Pending({"drawing"}, deadline)
        still_since = max(self._worked_at, self._slept_at, drawing.still_since if drawing else 0)
        if self._page_may_be_moving and self._quiet_s is None:
            is_new = is_new and not self._page_took_input and now < self._worked_at + _BESIDE_MOTION_S
            still_since = min(still_since, self._worked_at + _BESIDE_MOTION_S)
        if drawing and now < (still_at := still_since + self._quiet_time_s(timers)) and still_at > still_since:
            return _Pending({"drawing"}, deadline, still_at)
        if now < still_since + LONGEST_TIMER_S and (timers.has_timeout or await self._may_yet_react(timers)):
            keeps_drawing = still_since > self._worked_at + LONGEST_TIMER_S
            return _Pending({"timer", "drawing"} if keeps_drawing else {"timer"}, deadline)
        return _Pending({"drawing"} if is_new else set(), deadline)

    async def _may_be_a_frame_late(self) -> bool:
        """A moving page's frames can lag by one. So an input that shows no effect gets one more, once."""
        before, drawing = self._action.before, self._drawing
        if self._had_spare_frame or not (self._page_is_moving and self._page_took_input and before and drawing):
            return False
        self._had_spare_frame = True
        return not await drawing.differs_from(before)

    async def _may_yet_react(self, timers: Timers) -> bool:
        """A timer that we can't see is the likely reason why an input has had no effect so far."""
        before, drawing = self._action.before, self._drawing
        if not (timers.are_hidden and self._action.is_input and before and drawing):
            return False
        return not await drawing.differs_from(before)

    def _quiet_time_s(self, timers: Timers) -> float:
        if self._quiet_s is not None:
            return self._quiet_s
        # A browser's own menus and dialogs are in no report, and its threads' timers say nothing.
        has_browser = any(report.pid for report in self._reports)
        is_unsure = not self._observers.programs or timers.are_hidden or (has_browser and not self._page_took_input)
        return SETTLE_QUIET_MS / 1000 if is_unsure else 0

    async def _look(self, drawing: ScreenWatcher) -> bool:
        is_first = drawing.capture is None
        is_new = await drawing.look()
        if self._action.wants_picture and drawing.capture and (is_first or not is_new):
            self._observers.screen.encode_ahead(drawing.capture)  # It is likely to be the last.
        return is_new

    async def _end(self, busy: set[BusyKind]) -> Outcome:
        observers, drawing = self._observers, self._drawing
        is_current = drawing and drawing.looked_at >= self._worked_at
        busy |= {kind for report in self._reports for kind in report.overdue}
        if observers.programs:
            observers.programs.learn(self._action.baseline, was_cut_short=bool(busy))
        may_move = busy or self._page_may_be_moving
        if may_move and drawing and drawing.capture and (tiles := drawing.moving_tiles()) is not None:
            observers.moving_area.add(tiles, drawing.capture.pixels)
        return Outcome(
            [kind for kind in get_args(BusyKind) if kind in busy],
            time.monotonic() - self._action.ended_at,
            next((report.advice for report in self._reports if report.advice), None),
            drawing.capture if drawing and is_current else None,
        )

    @property
    def _is_browser_resting(self) -> bool:
        """Whether the screen alone will do until it changes. Each report costs the browser a frame."""
        has_browser = any(report.pid for report in self._reports)
        return has_browser and bool(self._observers.driver.changes) and not self._page_is_moving

    @property
    def _page_took_input(self) -> bool:
        return any(report.took_input for report in self._reports)

    @property
    def _page_is_moving(self) -> bool:
        """A frame loop over a screen that was still has drawn nothing, so what it draws now is the action's."""
        was_moving = self._observers.moving_area.tiles is not None
        return any(report.is_moving or (report.has_frame_loop and was_moving) for report in self._reports)

    @property
    def _page_may_be_moving(self) -> bool:
        """A page that has just loaded may move in ways that it hasn't yet reported."""
        return self._page_is_moving or any(report.has_loaded for report in self._reports)
