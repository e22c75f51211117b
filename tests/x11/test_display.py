"""Starting, sharing and losing an X server."""

import asyncio
import os
import signal
import subprocess
import sys
import threading
from contextlib import AsyncExitStack
from pathlib import Path

import mss
import psutil
import pytest
from Xlib.error import BadValue

from deskspec.contract import UsageError
from deskspec.generated.computer import Display
from deskspec.generated.core import DeviceUnavailableError
from deskspec.imaging.difference import changed_box
from deskspec.x11 import X11Driver, connection
from deskspec.x11.connection import Connection, DisplayAddress
from tests.support.waiting import eventually
from tests.support.x11 import fresh_session, x11_desktop
from tests.x11.queries import ask, hint_of

SMALL = (640, 480)
OPEN_A_WINDOW = ["xterm", "-e", "true"]


async def succeeds(session, argv):
    return (await session.run(argv, timeout_s=30, output_limit=1000)).exit_code == 0


async def test_two_desktops_start_at_once_and_admit_only_their_own_cookie(capfd):
    environment = dict(os.environ)
    both_up, addresses = asyncio.Barrier(2), {}

    async def run(width, other):
        async with x11_desktop(size=(width, 480)) as (driver, session):
            addresses[width] = driver.address
            await both_up.wait()
            assert (await driver.capture()).width == width
            assert await succeeds(session, OPEN_A_WINDOW)
            for authority in (None, addresses[other].authority):
                with pytest.raises(DeviceUnavailableError, match="refused"):
                    async with Connection.open(DisplayAddress(driver.address.name, authority)):
                        pass
            await both_up.wait()

    async with asyncio.TaskGroup() as group:
        group.create_task(run(640, 700))
        group.create_task(run(700, 640))
    assert addresses[640].name != addresses[700].name
    assert dict(os.environ) == environment
    assert capfd.readouterr().out == ""


async def test_what_a_killed_server_left_does_not_stop_the_next():
    async with x11_desktop(size=SMALL) as (driver, _), AsyncExitStack() as stack:
        lock = Path(f"/tmp/.X{driver.address.name[1:]}-lock")
        server = driver.services["x_server"]
        if not await asyncio.to_thread(lock.exists):  # Xvfb writes none when it picks the number itself.
            await asyncio.to_thread(lock.write_text, f"{server.pid:10}\n")
            stack.callback(lock.unlink, missing_ok=True)
        held = await asyncio.to_thread(lock.read_text)
        async with x11_desktop(size=SMALL) as (neighbour, _):
            assert neighbour.address.name != driver.address.name
            assert await asyncio.to_thread(lock.read_text) == held
        await server.send_signal(signal.SIGKILL)
        await server.wait()
        async with x11_desktop(size=SMALL) as (successor, _):
            assert (await successor.capture()).width == 640


async def test_a_running_display_is_driven_as_it_is(monkeypatch):
    async with x11_desktop(size=(800, 600)) as (owner, _):
        await owner.modes.set(Display(width=640, height=480, scale=1))
        monkeypatch.setenv("XAUTHORITY", str(owner.address.authority))
        async with x11_desktop(display=owner.address.name) as (external, session):
            assert (external.modes, external.services) == (None, {})
            assert changed_box(hint_of(await owner.capture()), hint_of(await external.capture())) is None
            assert session.env["XAUTHORITY"] != os.environ["XAUTHORITY"]
            done = await external.commands.run(OPEN_A_WINDOW, cwd=None, env={}, timeout_s=30, output_limit=1000)
            assert done.exit_code == 0
            await owner.modes.set(Display(width=800, height=600, scale=1))
            assert (await external.capture()).width == (await external.display()).width == 800
        assert (await owner.capture()).width == 800

        monkeypatch.setenv("XAUTHORITY", os.devnull)
        with pytest.raises(UsageError, match="refused the connection: check the display's name and XAUTHORITY"):
            async with x11_desktop(display=owner.address.name):
                pass


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"display": ":59000"}, "no X server answers on :59000"),
        ({"display": "first"}, "name one like :0"),
        ({"size": (0, 800)}, "can't be 0x800"),
        ({"size": (1280, 9000)}, "100 to 8192"),
    ],
)
async def test_a_bad_display_or_size_is_a_usage_error(options, message):
    with pytest.raises(UsageError, match=message):
        async with x11_desktop(**options):
            pass


async def test_missing_and_broken_programs_are_named():
    async with fresh_session() as session:
        system_path, session.env["PATH"] = session.env["PATH"], str(session.runtime_dir)
        with pytest.raises(UsageError, match="apt-get install xvfb openbox xterm"):
            async with X11Driver().running(session):
                pass
        session.env["PATH"] += f":{system_path}"
        session.write_runtime_file("openbox", b"#!/bin/sh\necho 'no\nluck' >&2; exit 3\n", mode=0o700)
        with pytest.raises(UsageError, match=r"^openbox exited with 3 \(no luck\)"):
            async with X11Driver().running(session):
                pass


async def test_a_stalled_server_is_an_error_until_it_resumes(monkeypatch):
    async with x11_desktop(size=SMALL) as (driver, _):
        server = driver.services["x_server"]
        await server.send_signal(signal.SIGSTOP)
        stat = Path(f"/proc/{server.pid}/stat")
        await eventually(lambda: ") T " in stat.read_text())
        with monkeypatch.context() as patch:
            patch.setattr(connection, "STALL_TIMEOUT_S", 0.2)
            for call in (driver.capture, driver.display):
                with pytest.raises(DeviceUnavailableError, match=r"did not answer within 0\.2 s"):
                    await call()
        await server.send_signal(signal.SIGCONT)
        assert (await driver.capture()).width == 640


async def test_a_protocol_error_is_raised_as_itself():
    async with x11_desktop(size=SMALL) as (driver, _):
        with pytest.raises(BadValue):
            await ask(driver, lambda display: display.get_keyboard_mapping(0, 1))


async def test_a_stopped_desktop_leaves_no_thread_or_process():
    threads = set(threading.enumerate())
    async with fresh_session() as session:
        driver = X11Driver(size=SMALL)
        async with driver.running(session):
            await driver.capture()
            services = list(driver.services.values())
            ours = [thread for thread in set(threading.enumerate()) - threads if thread.name.startswith("x11")]
        assert [child.returncode is None for child in services] == [False, False]
        assert ours
        await eventually(lambda: not any(thread.is_alive() for thread in ours))
        with pytest.raises(DeviceUnavailableError, match="not running"):
            await driver.capture()


def test_the_list_of_programs_needs_no_heavy_import():
    script = "import sys; import deskspec.x11.programs; print({'numpy', 'Xlib'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"


async def test_a_server_that_dies_during_a_capture_is_unavailable(monkeypatch):
    async with x11_desktop() as (driver, _):
        await driver.capture()
        server, grab = psutil.Process(driver.services["x_server"].pid), mss.MSS.grab

        def grab_from_a_dying_server(grabber, region):
            server.suspend()
            threading.Timer(0.2, server.kill).start()
            return grab(grabber, region)

        monkeypatch.setattr(mss.MSS, "grab", grab_from_a_dying_server)
        await driver.modes.set(Display(width=640, height=480, scale=1))  # Or the last picture would still do.
        with pytest.raises(DeviceUnavailableError):
            await driver.capture()


@pytest.mark.parametrize("size", ["800x600", 800, (800,), (800, 600, 24), ("800", "600"), (800.5, 600), None])
def test_a_size_that_is_not_two_integers_is_refused(size):
    with pytest.raises(UsageError, match=r"give \(width, height\)"):
        X11Driver(size=size)
