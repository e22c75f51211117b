"""Commands in xterm. Each paints the terminal red when it is done."""

import os
from uuid import uuid4

import pytest

from deskspec.desktop import Desktop
from deskspec.imaging import Pixels
from deskspec.process.procfs import ProcessTree
from tests.support.command import started

RED = r"printf '\e[48;2;255;0;0m\e[2J'"
COUNT = "i=0; while ((i++ < 100000)); do :; done"
LATE = {
    "computing": COUNT,
    "sleeping": "sleep 0.8",
    "a pipeline": "head -c 30M /dev/urandom | gzip | sha256sum",
    "many short commands": "for i in {1..300}; do /bin/true; done",
    "sleeps in a row": "sleep 0.3; sleep 0.3; sleep 0.3",
}
BACKGROUND = {
    "a busy loop": "while :; do :; done",
    "a loop of commands": "while :; do /bin/true; done",
    "a loop that sleeps": "while sleep 0.1; do :; done",
    "a terminal that scrolls": "xterm -geometry 30x5+0+0 -e yes",
}


@pytest.fixture(scope="module")
def shared():
    with Desktop(keep_files=False) as desktop:
        yield desktop


@pytest.fixture
def desktop(shared):
    shared.reset()
    return shared


def is_red(result):
    return bool((Pixels.decode(result.image.data).rgb()[400, 640] == (255, 0, 0)).all())


def run(desktop, script):
    return desktop.computer_exec.run(argv=["bash", "-c", script], request_id=uuid4().hex).stdout


@pytest.mark.parametrize("command", LATE.values(), ids=LATE)
def test_a_command_is_waited_for(desktop, command):
    result = desktop.computer.type_text(text=f"{command}; {RED}\n", screenshot=True)
    assert (is_red(result), result.settled) == (True, True)


@pytest.mark.parametrize("script", BACKGROUND.values(), ids=BACKGROUND)
def test_earlier_work_is_not_waited_for(desktop, script):
    run(desktop, f"({script}) >/dev/null 2>&1 &")
    desktop.computer.wait(ms=300)
    desktop.computer.screenshot()
    desktop.computer.click(x=640, y=400)
    result = desktop.computer.type_text(text=f"{COUNT}; {RED}\n", screenshot=True)
    assert (is_red(result), result.settled) == (True, True)


def test_every_way_of_looking_waits_for_the_last_input(desktop):
    def begin(name):
        desktop.computer.type_text(text=f"{COUNT}; echo done > {name}; {RED}\n")

    begin("first")
    assert is_red(desktop.computer.wait(ms=0, screenshot=True))
    begin("second")
    assert run(desktop, "cat second") == "done\n"
    begin("third")
    assert desktop.settling.wait().settled
    assert run(desktop, "cat third") == "done\n"


def test_work_past_the_limit_is_named_and_then_becomes_background():
    with Desktop(keep_files=False, settings={"settle_timeout_ms": 1500}) as desktop:
        endless = desktop.computer.type_text(text="yes >/dev/null &\n", screenshot=True)
        assert (endless.settled, endless.busy) == (False, ["program"])
        assert "a program was still running (busy: program)" in endless.summary
        after = desktop.computer.type_text(text=f"{RED}\n", screenshot=True)
        assert (is_red(after), after.settled) == (True, True)


def test_a_sleep_is_seen_without_the_right_to_trace_that_docker_withholds():
    wrapper = ["setpriv", "--bounding-set", "-sys_ptrace,-sys_admin"] if os.geteuid() == 0 else []
    with started(wrapper=wrapper) as server:
        assert is_red(server.client.computer.type_text(text=f"sleep 0.8; {RED}\n", screenshot=True))


def test_without_proc_pixels_are_the_evidence(monkeypatch):
    monkeypatch.setattr(ProcessTree, "is_available", lambda: False)
    with Desktop(keep_files=False) as desktop:
        assert desktop.computer.type_text(text="yes >/dev/null\n", screenshot=True).settled
