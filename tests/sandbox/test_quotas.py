"""Small quotas. Each greedy program also stops by itself, at a few times its quota.

Should both fail, the kernel holds the whole desktop to an outer cap, which is above what any of them asks for.
"""

import itertools
from pathlib import Path

import pytest

from deskspec.contract import UsageError
from deskspec.desktop import Desktop
from tests.sandbox.probing import SMALL, STARTERS, run, starting_as, works
from tests.support.command import started
from tests.support.waiting import wait_until

KILLED = (-9, 137)
PYTHON = "exec /usr/bin/python3 -c"
GREEDY = {
    "memory": f"{PYTHON} 'import time; kept = [(b\"x\" * 2**23, time.sleep(0.02)) for _ in range(100)]'",
    "threads": f"{PYTHON} 'import threading as t, time; [t.Thread(target=time.sleep, args=[9]).start() for _ in range(400)]'",  # noqa: E501
    "processes": "for i in {1..400}; do sleep 9 & done; wait",
    "one file": f'{PYTHON} \'import time; f = open("big", "wb"); [(f.write(bytes(2**20)), time.sleep(0.01)) for _ in range(300)]\'',  # noqa: E501
    "many files": "for i in {1..300}; do head -c 1M /dev/zero > $i; sleep 0.005; done",
    "a deleted file": "exec 3> big; rm big; for i in {1..300}; do head -c 1M /dev/zero >&3; sleep 0.005; done",
    "files in memory": "for i in {1..400}; do head -c 1M /dev/zero > /tmp/$i; sleep 0.005; done",
}


def outer_cap():
    """The limit on threads counts all of a user's, so it starts from those that the machine has."""
    threads = int(Path("/proc/loadavg").read_text().split()[3].partition("/")[2]) + 2000
    # A thread's stack counts as data.
    return ["prlimit", f"--data={2 << 30}", f"--stack={2 << 20}", f"--fsize={512 << 20}", f"--nproc={threads}"]


@pytest.fixture(scope="module", params=[pytest.param(s, marks=[pytest.mark.slow] * (s == "root")) for s in STARTERS])
def desktops(request):
    quotas = ("--max-memory-mib", 200, "--max-files-mib", 40, "--max-threads", 150)
    with (
        starting_as(request.param) as wrapper,
        started(*SMALL, *quotas, wrapper=[*outer_cap(), *wrapper]) as small,
        started(*SMALL, wrapper=wrapper) as neighbour,
    ):
        yield small.client, neighbour.client


def test_the_greedy_programs_are_under_the_outer_cap(desktops):
    small, neighbour = desktops
    data_kib, file_kib, threads = run(small, "ulimit -Hd; ulimit -Hf; ulimit -Hu").stdout.split()
    assert (int(data_kib), int(file_kib)) == (2 << 20, 512 << 10)
    assert threads != run(neighbour, "ulimit -Hu").stdout.strip()


@pytest.mark.parametrize("script", GREEDY.values(), ids=GREEDY)
def test_a_program_that_passes_a_quota_fails_alone(desktops, script):
    small, neighbour = desktops
    small.core.data_reset()
    ended = run(small, script)
    assert ended.exit_code in KILLED or "File size limit exceeded" in ended.stderr
    assert [window.title for window in small.windows.list().windows] == ["Terminal"]
    assert works(small, "echo still works > note")
    assert small.computer_ready.status().ready
    assert works(neighbour, "head -c 50M /dev/zero > big && rm big")


def test_short_commands_cant_go_on_past_the_quota_and_nobody_else_is_killed(desktops):
    small, _ = desktops
    small.core.data_reset()
    names = itertools.count()
    wait_until(lambda: not works(small, f"sleep 0.2; head -c 15M /dev/zero > {next(names)}"))
    assert next(names) < 10
    assert [window.title for window in small.windows.list().windows] == ["Terminal"]
    assert works(small, "rm [0-9]*")
    wait_until(lambda: works(small, "head -c 2M /dev/zero > again"))


def test_an_app_that_a_quota_keeps_from_starting_names_it():
    with pytest.raises(UsageError, match="quota of 20 threads; raise"), Desktop(apps=["chromium"], max_threads=20):
        pass


def test_a_quota_is_a_whole_number():
    with pytest.raises(UsageError, match="max_threads"):
        Desktop(max_threads=0)
