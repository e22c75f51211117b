"""Whether the session's programs are still working on an action, judged by their threads.

A starved thread is still runnable, so a busy machine makes the answer later and not wrong.
"""

import time
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field

from deskspec.process.procfs import Process, ProcessTree, Timeout, machine_is_idle

Thread = tuple[Process, int]

LONGEST_SLEEP_S = 1.05
LONGEST_TIMER_S = 0.45  # Just below the blink of a caret, which an event loop's timeout can't be told from.
_LONGEST_TICK_S = 0.26
_JITTER_S, _TICK_CPU_NS = 0.005, 2_000_000  # A tick that nothing disturbs stays within these.
_FRAME_CLOCK_S = 0.012, 0.018  # What is left of a frame at 60 Hz, after such a tick.
_BUSY_SHARE = 0.1  # Of one processor.
# A third of Chromium's threads. They do nothing that shows, and to ask a thread is most of a busy machine's settling.
_HOUSEKEEPERS = frozenset(
    b"HangWatcher GpuWatchdog PerfettoTrace MemoryInfra CrShutdownDetec ThreadPoolAudio inotify_reader".split()
)
# Under load, a moving page's picture may wait its turn in each of the raster, compositor, GPU and X server threads.
_HANDOVERS = 4
_SHORTEST_SAMPLE_S = 0.1  # Over less, the last action's final frames would pass for a busy program.


@dataclass(eq=False)
class Baseline:
    """What the programs were doing before an action. An empty one makes all that they do the action's."""

    cpu_ns: Mapping[Process, int] = field(default_factory=dict)
    busy: Collection[Process] = ()
    """Those that were using the processor, and may never have all their threads asleep at once."""
    spinning: set[Thread] = field(default_factory=set)
    """The threads that were running, and haven't been seen asleep since."""
    ticking: dict[Thread, float] = field(default_factory=dict)
    """The threads that wake on a repeating timer, with its period. That of one that was running is 0."""
    active: Collection[Process] = ()
    """The processes that were running, or sleeping between the steps of a loop."""
    _successors: dict[Process, bool] = field(default_factory=dict)

    def is_busy(self, process: Process) -> bool:
        """A process that merely had a thread running counts only until that has been seen asleep.

        On a loaded machine, an idle program's tick is often found waiting for a processor.
        """
        return process in self.busy or any(process is owner for owner, _ in self.spinning)

    def continues(self, process: Process) -> bool:
        """Whether a new process goes on with earlier work, as the next command of a shell's loop does."""
        if process in self.cpu_ns or not self.active:
            return False
        if process not in self._successors:
            starter = next((each for each in process.lineage() if each in self.cpu_ns), None)
            live_ancestors = [next(filter(Process.cpu_ns, each.lineage()), None) for each in self.active]
            self._successors[process] = starter is not None and starter in live_ancestors
        return self._successors[process]


@dataclass(frozen=True)
class Timers:
    """The short timers of the programs that an action has woken."""

    has_sleep: bool = False
    has_timeout: bool = False
    """Whether an event loop has one, which may be the action's or a caret's."""
    are_hidden: bool = False
    """Whether one could be pending unseen: behind a spinner's, or in a program that we may not inspect."""


class ProgramMonitor:
    """Reads the threads and timers of the descendants of `root`. The timers of `service_pids` are ignored."""

    def __init__(self, root: int, service_pids: Callable[[], Collection[int]]) -> None:
        self.browsers: Collection[int] = ()
        """The ids of programs that report their own timers."""
        self._service_pids = service_pids
        self._tree = ProcessTree(root)
        self._sampled_at, self._sample = time.monotonic(), self.clocks()
        self._busy: set[Process] = set()
        self._tickers: set[Thread] = set()
        self._workers: dict[Process, tuple[list[int], list[int]]] = {}  # A listing of threads, and those that count.
        self._timeouts: dict[Process, tuple[int, Mapping[int, Timeout] | None]] = {}

    def baseline(self) -> Baseline:
        clocks = self.clocks()
        elapsed_s, working = self._working(clocks)
        if elapsed_s >= _SHORTEST_SAMPLE_S:
            self._busy = working
        suspects = () if machine_is_idle() else working | self._busy | (clocks.keys() - self._sample.keys())
        spinning = set(self.runnable(suspects))
        self._timeouts = {process: known for process, known in self._timeouts.items() if process in clocks}
        self._workers = {process: known for process, known in self._workers.items() if process in clocks}
        ticking, active = dict.fromkeys(spinning, 0.0), self._busy | {process for process, _ in spinning}
        for process, timeouts in self._all_timeouts(clocks):
            for thread, timeout in timeouts.items():
                if timeout.is_sleep or ((process, thread) in self._tickers and timeout.seconds <= _LONGEST_TICK_S):
                    ticking[process, thread] = timeout.seconds
                if timeout.is_sleep:
                    active.add(process)
        return Baseline(clocks, set(self._busy), spinning, ticking, [p for p in active if not self.is_browser(p)])

    def cpu_s(self, baseline: Baseline) -> float:
        """The processor time that the action has taken so far, outside the browser."""
        own = (p for p in self._woken(baseline) if not baseline.is_busy(p) and not self.is_browser(p))
        return sum(max(process.cpu_ns() - baseline.cpu_ns.get(process, 0), 0) for process in own) / 1e9

    def timers(self, baseline: Baseline, idle_clocks: Mapping[Process, int], *, is_screen_moving: bool) -> Timers:
        """`rested` are the clocks from when the programs were last at rest."""
        has_sleep = has_timeout = are_hidden = False
        for process in self._woken(baseline):
            if not self._has_timers(process):
                continue
            cpu_ns, is_busy = process.cpu_ns(), baseline.is_busy(process)
            timeouts = self._timeouts_of(process, cpu_ns)
            are_hidden |= timeouts is None
            # One may have gone off a moment ago.
            has_timeout |= not is_busy and process.cpu_ns() != idle_clocks.get(process)
            for thread, timeout in (timeouts or {}).items():
                period_s = baseline.ticking.get((process, thread))
                if is_busy and not timeout.seconds:
                    are_hidden |= bool(period_s)
                elif period_s is None:
                    has_sleep |= timeout.is_sleep
                    has_timeout |= not timeout.is_sleep
                elif timeout.is_sleep:
                    continue
                elif is_screen_moving:
                    are_hidden = True
                elif not _is_undisturbed(timeout, period_s, cpu_ns - baseline.cpu_ns[process]):
                    # A tick that draws nothing, as LibreOffice has. The action has roused its program, so may have set
                    # a timer behind it.
                    del baseline.ticking[process, thread]
                    has_timeout = True
        return Timers(has_sleep, has_timeout, are_hidden)

    def learn(self, baseline: Baseline, *, was_cut_short: bool) -> None:
        """Note what is still going on at the end of an action, which is the next one's background."""
        clocks = self.clocks()
        _, working = self._working(clocks)
        running = self.runnable(clocks) if was_cut_short else baseline.spinning
        self._busy = (working if was_cut_short else self._busy & working) | {process for process, _ in running}
        self._tickers = {(process, thread) for process, timeouts in self._all_timeouts(clocks) for thread in timeouts}
        self._sampled_at, self._sample = time.monotonic(), clocks

    def clocks(self) -> dict[Process, int]:
        """Each process, and the nanoseconds of processor time that it has used."""
        return {process: process.cpu_ns() for process in self._tree.processes()}

    def runnable(self, processes: Iterable[Process]) -> Iterator[Thread]:
        return ((p, thread) for p in processes for thread in self._workers_of(p) if p.is_runnable(thread))

    def _workers_of(self, process: Process) -> list[int]:
        """Its threads, less a browser's housekeepers."""
        threads = process.threads()
        if not self.is_browser(process):
            return threads
        listed, workers = self._workers.get(process, ([], []))
        if threads != listed:
            workers = [
                thread
                for thread in threads
                if thread in workers or (thread not in listed and process.thread_name(thread) not in _HOUSEKEEPERS)
            ]
            self._workers[process] = threads, workers
        return workers

    def _working(self, clocks: Mapping[Process, int]) -> tuple[float, set[Process]]:
        """The time since the last action ended, and who used much of it."""
        elapsed_s = time.monotonic() - self._sampled_at
        least_ns = _BUSY_SHARE * elapsed_s * 1e9
        return elapsed_s, {p for p, cpu_ns in clocks.items() if cpu_ns - self._sample.get(p, 0) > least_ns}

    def _woken(self, baseline: Baseline) -> list[Process]:
        clocks = self.clocks()
        return [p for p, cpu_ns in clocks.items() if cpu_ns != baseline.cpu_ns.get(p) and not baseline.continues(p)]

    def is_browser(self, process: Process) -> bool:
        return process.pid in self.browsers or (process.parent is not None and self.is_browser(process.parent))

    def _has_timers(self, process: Process) -> bool:
        """Whether its timers are ours to read."""
        return not self.is_browser(process) and process.pid not in self._service_pids()

    def _all_timeouts(self, clocks: Mapping[Process, int]) -> list[tuple[Process, Mapping[int, Timeout]]]:
        return [(p, timeouts) for p, cpu_ns in clocks.items() if (timeouts := self._timeouts_of(p, cpu_ns))]

    def _timeouts_of(self, process: Process, cpu_ns: int) -> Mapping[int, Timeout] | None:
        """The short ones, by thread, or None if we may not look. They change only when the process runs."""
        if not self._has_timers(process):
            return {}
        if process not in self._timeouts or self._timeouts[process][0] != cpu_ns:
            try:
                found = {thread: timeout for thread in process.threads() if (timeout := process.timeout(thread))}
                short = {thread: timeout for thread, timeout in found.items() if _is_short(timeout)}
            except PermissionError:
                short = None
            self._timeouts[process] = cpu_ns, short
        return self._timeouts[process][1]


class IdleCheck:
    """One wait for the programs to stop running. Ask it again and again, until they have.

    Most programs must have all their threads asleep at one moment, since work passes from thread to thread. That
    moment may never come for a busy one, so each of its threads need only have been seen asleep. A moving browser's
    are gone through again while any was awake, since it may have passed its work to one that had been seen asleep.
    """

    def __init__(self, programs: ProgramMonitor, baseline: Baseline, *, browser_is_moving: bool) -> None:
        self._programs, self._baseline, self._browser_is_moving = programs, baseline, browser_is_moving
        self._awake: set[Thread] = set()
        self._passes_left = _HANDOVERS if browser_is_moving else 1
        self._last_clocks: Mapping[Process, int] | None = None
        self._last_running: Thread | None = None
        self.clocks: Mapping[Process, int] = {}
        """Those from just before the latest answer."""

    def is_idle(self) -> bool:
        self.clocks = self._programs.clocks()
        if machine_is_idle():
            self._baseline.spinning.clear()
            return True
        busy, others = self._split(self.clocks)
        last, self._last_clocks = self._last_clocks, others
        # The clocks are far cheaper to read than the threads, and so is the one thread that ran last time.
        if last != others or (self._last_running and _is_runnable(self._last_running)):
            return False
        spinning, self._baseline.spinning = self._baseline.spinning, set(filter(_is_runnable, self._baseline.spinning))
        if spinning != self._baseline.spinning:
            return False  # A program may no longer count as busy.
        self._awake = set(filter(_is_runnable, self._awake))
        if not self._awake and self._passes_left:
            self._awake = set(self._programs.runnable(busy)) - self._baseline.spinning
            self._passes_left = self._passes_left - 1 if self._awake else 0
        if self._awake:
            return False
        self._last_running = next(self._programs.runnable(others), None)
        # The threads were read one by one, so work may have passed from a later one to an earlier one.
        return self._last_running is None and self._split(self._programs.clocks())[1] == others

    def _split(self, everyone: Mapping[Process, int]) -> tuple[list[Process], dict[Process, int]]:
        """The busy processes, and the clocks of the others."""
        clocks = {p: cpu_ns for p, cpu_ns in everyone.items() if not self._baseline.continues(p)}
        may_be_busy = self._baseline.busy or self._baseline.spinning or self._browser_is_moving
        busy = list(filter(self._is_busy, clocks)) if may_be_busy else []
        return busy, {process: cpu_ns for process, cpu_ns in clocks.items() if process not in busy}

    def _is_busy(self, process: Process) -> bool:
        return self._baseline.is_busy(process) or (self._browser_is_moving and self._programs.is_browser(process))


def _is_undisturbed(tick: Timeout, period_s: float, cpu_ns: int) -> bool:
    """Whether a tick goes on as before the action. Never a toolkit's frame clock, which runs only for an animation.

    A key can cost less than a tick may, and GTK shows a button as pressed for 250 ms before it acts on Enter.
    """
    is_frame_clock = _FRAME_CLOCK_S[0] < tick.seconds < _FRAME_CLOCK_S[1]
    return abs(tick.seconds - period_s) <= _JITTER_S and cpu_ns <= _TICK_CPU_NS and not is_frame_clock


def _is_short(timeout: Timeout) -> bool:
    return timeout.seconds <= (LONGEST_SLEEP_S if timeout.is_sleep else LONGEST_TIMER_S)


def _is_runnable(thread: Thread) -> bool:
    return thread[0].is_runnable(thread[1])
