"""Which processes and threads count as an action's work."""

import os
import signal
import subprocess
import sys
import threading
from contextlib import contextmanager

import pytest

from deskspec.computer.settling.programs import Baseline, IdleCheck, ProgramMonitor
from deskspec.process.procfs import Process, ProcessTree, Timeout
from tests.support.waiting import wait_until


@contextmanager
def shell():
    """One that runs the lines that it is given, and ends with all that it started."""
    with subprocess.Popen(["sh"], stdin=subprocess.PIPE, bufsize=0, start_new_session=True) as started:
        try:
            yield started
        finally:
            os.killpg(started.pid, signal.SIGKILL)


def test_a_tree_finds_its_own_new_processes_and_threads_among_those_of_others():
    script = "import sys, threading, time; input(); threading.Thread(target=time.sleep, args=[99]).start()"
    with shell() as root, shell() as other:
        tree = ProcessTree(root.pid)
        assert tree.processes() == []
        other.stdin.write(b"sleep 99 &\n")
        root.stdin.write(f"{sys.executable} -ISc '{script}'\n".encode())
        wait_until(lambda: [each for each in tree.processes() if each.name().startswith("python")])
        [python] = tree.processes()
        assert len(python.threads()) == 1
        (outsider := threading.Thread()).start()
        outsider.join()
        root.stdin.write(b"go\n")
        wait_until(lambda: tree.processes() == [python] and len(python.threads()) == 2)


def test_a_program_that_only_waited_for_a_processor_is_not_background(monkeypatch):
    with shell() as root:
        programs = ProgramMonitor(root.pid, tuple)
        root.stdin.write(b"sleep 99\n")
        [program] = wait_until(programs.clocks)
        with monkeypatch.context() as loaded:
            loaded.setattr("deskspec.computer.settling.programs.machine_is_idle", lambda: False)
            loaded.setattr("deskspec.computer.settling.programs._SHORTEST_SAMPLE_S", 3600)
            loaded.setattr(Process, "is_runnable", lambda *_: True)
            baseline = programs.baseline()
        assert baseline.is_busy(program)
        wait_until(IdleCheck(programs, baseline, browser_is_moving=False).is_idle)
        assert not baseline.is_busy(program)


@pytest.mark.parametrize(("period_s", "is_waited_for"), [(0.016, True), (0.1, False)], ids=["frame clock", "slow tick"])
def test_a_timer_may_be_pending_behind_a_frame_clock(monkeypatch, period_s, is_waited_for):
    with shell() as root:
        programs = ProgramMonitor(root.pid, tuple)
        root.stdin.write(b"sleep 99\n")
        [program] = wait_until(programs.clocks)
        monkeypatch.setattr(Process, "cpu_ns", lambda _: 1000)
        monkeypatch.setattr(Process, "timeout", lambda *_: Timeout(period_s, is_sleep=False))
        baseline = Baseline({program: 0}, ticking={(program, program.pid): period_s})
        assert programs.timers(baseline, {program: 1000}, is_screen_moving=False).has_timeout == is_waited_for
