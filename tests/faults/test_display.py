"""The X server, the window manager or an app dies or stalls under a desktop that is being served."""

import asyncio
import io
import os
import re
import signal
import socket
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, asynccontextmanager, contextmanager, suppress
from functools import partial
from pathlib import Path

import av
import pytest
from PIL import Image
from Xlib import X

from deskspec.browser.control import Browser
from deskspec.computer import readiness
from deskspec.contract import CodedError
from deskspec.desktop import Desktop, DesktopClient
from deskspec.x11 import X11Driver, connection, window_manager, xvfb_supervisor
from deskspec.x11.input import InputTimeouts, x_input
from tests.apps.small_apps import latest_pid, launch_events, text_of, write_app
from tests.browser.driving import browsing
from tests.support.machine import reachable_folder
from tests.support.waiting import wait_until
from tests.x11.queries import ask

APP = """
[launch]
command = ["xterm", "-class", "Small", "-geometry", "30x5+200+300", "-e", "sh", "-c", "cat >> {{home}}/read"]
window = { class = "Small" }
ready = { window = true }
"""
BACK_WITHIN_S = 60  # The pause before a restart doubles while a slow machine gets through a test.


class BreakableDriver(X11Driver):
    """The real driver, with what a test needs to break its desktop and to look at it."""

    @asynccontextmanager
    async def running(self, session):
        self.session, self.heard = session, []
        session.env["PATH"] = f"{session.runtime_dir}:{session.env['PATH']}"
        with self.faults.listening(self.heard.append):
            async with super().running(session):
                yield

    def kill(self, name):
        """Return once the desktop has noticed."""
        earlier = self.faults_of(name)
        os.kill(self.services[name].pid, signal.SIGKILL)
        wait_until(lambda: self.faults_of(name) > earlier)

    def faults_of(self, name):
        return [fault.part for fault in self.heard].count(name)

    @contextmanager
    def broken(self, program, script="echo 'out of order' >&2; exit 3"):
        stand_in = self.session.write_runtime_file(program, f"#!/bin/sh\n{script}\n".encode(), mode=0o700)
        yield
        stand_in.unlink()

    def failed_checks(self):
        return {check.name: check.detail for check in self.client.computer_ready.status().checks if not check.ok}

    def wait_until_back(self):
        wait_until(lambda: "display" not in self.failed_checks(), BACK_WITHIN_S)

    def run(self, *argv):
        return self.client.computer_exec.run(argv=list(argv), request_id=uuid.uuid4().hex)

    def colour_at(self, x, y):
        return Image.open(io.BytesIO(self.client.computer.screenshot().image.data)).getpixel((x, y))

    def is_button_down(self):
        return bool(asyncio.run(ask(self, lambda display: display.screen().root.query_pointer().mask)) & X.Button1Mask)

    def wait_for_file(self, name, text):
        wait_until(lambda: text_of(self.session.home / name) == text)

    def assert_terminal_works(self):
        name = uuid.uuid4().hex
        assert self.client.computer.type_text(text=f"echo é $((6 * 7)) > {name}\n", screenshot=True).frame
        self.wait_for_file(name, "é 42\n")


@contextmanager
def breakable_desktop(*, app=None, display=None, sandbox=None):
    driver = BreakableDriver((800, 600), display)
    with reachable_folder() as parent:
        apps = [write_app(parent, "small", app)] if app else []
        with Desktop(
            driver=driver, apps=apps, keep_files=False, recording={"max_segment_s": 1}, sandbox=sandbox
        ) as driver.client:
            driver.client.computer.screenshot()
            yield driver


@contextmanager
def stopped(pid):
    os.kill(pid, signal.SIGSTOP)
    try:
        wait_until(lambda: ") T " in Path(f"/proc/{pid}/stat").read_text())
        yield
    finally:
        os.kill(pid, signal.SIGCONT)


def refusal(call, **arguments):
    with pytest.raises(CodedError) as caught:
        call(**arguments)
    return caught.value


def outcome(call, **arguments):
    error = refusal(call, **arguments)
    return error.code, error.applied


def width_of(video):
    with av.open(video) as container:
        return container.streams.video[0].width


@contextmanager
def in_mid_drag(driver):
    """Give the future of a long drag's outcome, once the pointer is on its way."""
    with DesktopClient(driver.client.info) as other, ThreadPoolExecutor(1) as thread:
        driver.client.computer_pointer.move(x=0, y=0)
        drag = thread.submit(outcome, other.computer.drag, path=[[100, 300], [700, 300]], duration_ms=5000)
        wait_until(lambda: driver.client.computer_pointer.position().screen.x > 100)
        yield drag


def test_a_killed_x_server_comes_back_with_all_that_depends_on_it(caplog):
    with breakable_desktop(app=APP) as driver:
        desktop, app = driver.client, driver.client.app("small")
        desktop.computer_display.set(width=640, height=480)
        desktop.computer_keyboard.set(layout="de")
        recording = desktop.computer_recording.start(request_id="through")
        old = desktop.computer.screenshot()
        desktop.computer_keyboard.down(keys=["Shift"])
        desktop.computer_pointer.down(x=5, y=470)

        driver.kill("x_server")
        driver.wait_until_back()

        assert "environment fault: the X server was ended by SIGKILL" in caplog.text
        assert driver.faults_of("window_manager") == 0
        assert outcome(desktop.computer.click, x=5, y=5, frame_id=old.frame_id) == ("stale_frame", "no")
        assert desktop.computer.screenshot().width == 640
        driver.assert_terminal_works()
        assert "Shift" not in desktop.computer_keyboard.down(keys=["Control"]).summary
        desktop.computer_keyboard.up()
        desktop.computer_pointer.move(x=7, y=9)
        assert desktop.computer_pointer.position().screen.y == 9
        assert re.search(r"layout: +de", driver.run("setxkbmap", "-query").stdout)

        wait_until(lambda: len(launch_events(app)) == 2)
        assert launch_events(app)[1].startswith("exit")
        assert list(driver.failed_checks()) == ["app small"]
        wallpaper = driver.colour_at(25, 37)
        desktop.computer.click(x=5, y=5, button="right")
        wait_until(lambda: driver.colour_at(25, 37) != wallpaper)
        desktop.computer.click(x=25, y=37)
        wait_until(lambda: not driver.failed_checks())
        assert launch_events(app)[2:] == ["launch launch"]

        desktop.computer_display.set(width=800, height=600)
        wait_until(lambda: 800 in map(width_of, driver.session.home.rglob("*[0-9].mp4")))
        manifest = desktop.computer_recording.end(recording_id=recording.recording_id)
        assert (manifest.ended_by, manifest.segments[0].width, manifest.segments[-1].width) == ("end", 640, 800)


@pytest.mark.slow
def test_the_browser_ends_with_the_x_server_and_can_be_launched_on_the_new_one(monkeypatch):
    driver = BreakableDriver((800, 600))
    with browsing(driver=driver) as agent:
        driver.client = agent.desktop
        agent.wait_for_title("start")

        driver.kill("x_server")
        assert not agent.app.computer_app.ready().ready
        driver.wait_until_back()
        wait_until(lambda: len(launch_events(agent.app)) == 2)
        assert list(driver.failed_checks()) == ["app chromium"]
        record = agent.record()
        assert (record.tabs, [(tab.title, tab.closed_by) for tab in record.closed_tabs]) == ([], [("start", "exit")])
        assert refusal(agent.app.browser.navigate, url=agent.site.url).code == "device_unavailable"
        driver.client.computer.screenshot()
        agent.press("Control", "Alt", "t")
        driver.assert_terminal_works()

        agent.app.computer_app.launch()
        wait_until(lambda: not driver.failed_checks())
        agent.press_until_reported("a", "key a")
        agent.type("ж")
        agent.wait_for_report("key ж")
        agent.visit("next")
        assert launch_events(agent.app)[2:] == ["launch launch"]

        # The display can be back before the browser has gone. Here it goes just as it is asked for a new window.
        old_pid, open_tab = latest_pid(agent.app), Browser.open_tab

        async def die_and_open_tab(browser, **options):
            os.kill(old_pid, signal.SIGKILL)
            return await open_tab(browser, **options)

        with monkeypatch.context() as patch:
            patch.setattr(Browser, "open_tab", die_and_open_tab)
            assert agent.app.computer_app.launch().pid != old_pid
        wait_until(lambda: not driver.failed_checks())
        agent.press_until_reported("b", "key b")
        assert launch_events(agent.app)[3:] == ["exit SIGKILL", "launch launch"]


def test_a_display_that_cannot_start_says_so_and_is_tried_less_and_less_often(caplog):
    with breakable_desktop() as driver:
        computer = driver.client.computer
        with driver.broken("Xvfb"):
            with in_mid_drag(driver) as drag:
                driver.kill("x_server")
                assert drag.result() == ("device_unavailable", "unknown")
            wait_until(lambda: "the next try is in 0.5 s" in caplog.text)
            assert "the next try is in 0.25 s" in caplog.text
            for call in (computer.screenshot, partial(computer.click, x=5, y=5), partial(computer.key, keys=["a"])):
                assert outcome(call) == ("device_unavailable", "no")
            failed = driver.failed_checks()
            assert failed["x_server"] == "was ended by SIGKILL"
            assert "out of order" in failed["display"]
        driver.wait_until_back()
        driver.assert_terminal_works()
        assert driver.faults_of("x_server") == 1


def test_a_display_whose_number_is_taken_moves_and_commands_follow():
    with breakable_desktop() as driver, socket.socket(socket.AF_UNIX) as squatter:
        old_name = driver.address.name
        with driver.broken("Xvfb"):
            driver.kill("x_server")
            is_taken = False
            with suppress(OSError):  # Another test's desktop may have got there first.
                squatter.bind(f"\0/tmp/.X11-unix/X{old_name[1:]}")
                is_taken = True
        driver.wait_until_back()
        assert driver.address.name != old_name or not is_taken
        assert driver.run("printenv", "DISPLAY").stdout.strip() == driver.address.name
        assert driver.run("xterm", "-e", "true").exit_code == 0


def test_the_pause_grows_to_a_limit_and_a_steady_run_ends_it():
    pauses, taken = xvfb_supervisor.RestartBackoff("it"), []
    for now in range(10):
        taken.append(pauses.take(now))
        pauses.started(now)
    assert taken == [0, 0.25, 0.5, 1, 2, 4, 8, 16, 30, 30]
    assert [pauses.take(100), pauses.take(200)] == [0, 0.25]


def test_a_killed_window_manager_comes_back_to_the_same_windows(caplog):
    with breakable_desktop(app=APP) as driver:
        computer, server = driver.client.computer, driver.services["x_server"]
        computer.key(keys=["Control", "Alt", "t"])  # This terminal is the window manager's own child.

        def is_in_new_terminal():
            with suppress(CodedError):
                computer.type_text(text="kept=yes; echo $kept > marked\n")
            return text_of(driver.session.home / "marked")

        wait_until(is_in_new_terminal)
        with driver.broken("openbox"):
            driver.kill("window_manager")
            assert outcome(computer.key, keys=["a"]) == ("device_unavailable", "no")
            assert driver.failed_checks()["window_manager"] == "was ended by SIGKILL"
        wait_until(lambda: not driver.failed_checks(), BACK_WITHIN_S)

        assert "environment fault: the window manager was ended by SIGKILL" in caplog.text
        assert driver.services["x_server"] is server
        assert launch_events(driver.client.app("small")) == ["launch boot"]
        computer.type_text(text="echo $kept > still\n")
        driver.wait_for_file("still", "yes\n")


def test_someone_elses_display_is_reported_and_not_restarted(monkeypatch):
    with breakable_desktop(sandbox=False) as owner:
        monkeypatch.setenv("XAUTHORITY", str(owner.address.authority))
        with breakable_desktop(display=owner.address.name) as external:
            owner.kill("x_server")
            wait_until(lambda: external.faults_of("x_server"))
            owner.wait_until_back()
            assert "not ours to restart" in external.failed_checks()["display"]
            assert outcome(external.client.computer.click, x=5, y=5) == ("device_unavailable", "no")
            assert external.services == {}


def test_a_stalled_x_server_is_an_error_and_one_fault_and_leaves_no_button_down(monkeypatch, caplog):
    with breakable_desktop() as driver:
        computer = driver.client.computer
        with ExitStack() as stack:
            patch = stack.enter_context(monkeypatch.context())
            patch.setattr(connection, "STALL_TIMEOUT_S", 2)
            drag = stack.enter_context(in_mid_drag(driver))
            assert driver.is_button_down()
            stack.enter_context(stopped(driver.services["x_server"].pid))
            patch.setattr(connection, "STALL_TIMEOUT_S", 0.2)
            assert drag.result() == ("device_unavailable", "unknown")
            assert driver.faults_of("display") == 1
            for call in (computer.screenshot, partial(computer.click, x=5, y=5), partial(computer.type_text, text="a")):
                assert outcome(call) == ("device_unavailable", "no")
            assert "did not answer" in driver.failed_checks()["display"]
        wait_until(lambda: not driver.failed_checks())
        wait_until(lambda: not driver.is_button_down())
        driver.assert_terminal_works()
        [fault] = driver.heard
        assert (fault.spoils_frames, fault.drops_input) == (False, False)
        assert f"environment fault: the X server on {driver.address.name} did not answer" in caplog.text

        wait_until(lambda: "the X server answers again" in caplog.text)
        with stopped(driver.services["x_server"].pid), monkeypatch.context() as patch:
            patch.setattr(connection, "STALL_TIMEOUT_S", 0.3)
            patch.setattr(readiness, "CHECK_TIMEOUT_S", 0.1)  # This caller gives up first.
            wait_until(lambda: "display" in driver.failed_checks() and driver.faults_of("display") == 2)


def test_a_stalled_window_manager_fails_its_check_and_is_one_fault_for_each_stall(monkeypatch, caplog):
    for module in (x_input, window_manager):
        monkeypatch.setattr(module, "InputTimeouts", partial(InputTimeouts, stall_s=0.2, manager_s=0.2, brief_s=0.1))
    driver = BreakableDriver((800, 600))
    with Desktop(driver=driver, keep_files=False) as driver.client:
        computer = driver.client.computer
        wait_until(lambda: not driver.failed_checks())
        computer.screenshot()

        def check():
            assert driver.failed_checks() == {"window_manager": "did not answer within 0.2 s"}

        def click():
            assert outcome(computer.click, x=400, y=300) == ("delivery_failed", "unknown")

        for find_out in (check, partial(computer.key, keys=["Control", "e"]), click):
            # Counted against the log, as a loaded machine can cause stalls of its own with so short a timeout.
            def open_stalls():
                return driver.faults_of("window_manager") - caplog.text.count("the window manager answers again")

            wait_until(lambda: open_stalls() == 0)
            with stopped(driver.services["window_manager"].pid):
                find_out()
                assert open_stalls() == 1
                check()
                assert open_stalls() == 1
        wait_until(lambda: not driver.failed_checks())
        assert not any(fault.spoils_frames or fault.drops_input for fault in driver.heard)


def test_a_stalled_app_is_an_error_and_a_killed_one_waits_for_a_launch(monkeypatch, caplog):
    # Only an app that has answered once is taken for stalled, so its first answer is waited for.
    monkeypatch.setattr(x_input, "InputTimeouts", partial(InputTimeouts, brief_s=30, stall_s=2))
    with breakable_desktop(app=APP) as driver:
        computer, app = driver.client.computer, driver.client.app("small")
        computer.type_text(text="one\n")
        driver.wait_for_file("read", "one\n")
        with stopped(latest_pid(app)):
            error = refusal(computer.type_text, text="lost\n")
            assert (error.code, error.applied) == ("delivery_failed", "no")
            assert "has not responded for 2 s" in error.message
            assert computer.screenshot().width == 800
        computer.type_text(text="two\n")
        driver.wait_for_file("read", "one\ntwo\n")

        os.kill(latest_pid(app), signal.SIGKILL)
        wait_until(lambda: driver.faults_of("app small"))
        assert "environment fault: the app small was ended by SIGKILL" in caplog.text
        assert "was ended by SIGKILL" in driver.failed_checks()["app small"]
        assert launch_events(app) == ["launch boot", "exit SIGKILL"]
        app.computer_app.launch()
        wait_until(lambda: not driver.failed_checks())
