import configparser
import io
import os
import shlex

from PIL import Image

from deskspec.apps.menu import menu_entry
from deskspec.process.session import open_session
from deskspec.process.user import session_user
from tests.apps.small_apps import IDLE, desktop_with, launch_events
from tests.support.machine import reachable_folder
from tests.support.waiting import eventually, wait_until
from tests.support.x11 import fresh_session

ON_DEMAND = 'label = "Small & \\\\ sweet"\n' + IDLE + 'at = "demand"\n'
ENTRY = ".local/share/applications/agentenv-app-small.desktop"


def read_entry(file):
    parser = configparser.ConfigParser(interpolation=None)
    parser.read_string(file.read_text())
    return parser["Desktop Entry"]


def test_the_menu_and_the_desktop_file_launch_the_app():
    with desktop_with(ON_DEMAND, driver=None, size=(640, 480)) as (desktop, app, home):

        def colour_at_second_entry():
            return Image.open(io.BytesIO(desktop.computer.screenshot().image.data)).getpixel((25, 37))

        wallpaper = colour_at_second_entry()
        desktop.computer.click(x=5, y=5, button="right")
        wait_until(lambda: colour_at_second_entry() != wallpaper)
        desktop.computer.click(x=25, y=37)
        wait_until(lambda: launch_events(app) == ["launch launch"])

        entry = read_entry(home / ENTRY)
        assert (entry["Type"], entry["Name"], entry["Terminal"]) == ("Application", "Small & \\\\ sweet", "false")
        command = shlex.split(entry["Exec"])
        assert desktop.computer_exec.run(argv=["env", "-i", *command], request_id="menu").exit_code == 0
        wait_until(lambda: launch_events(app) == ["launch launch"] * 2)


async def test_the_command_only_asks_for_a_launch_and_never_waits_for_a_server():
    launches = []

    async def launch():
        launches.append("asked")

    with reachable_folder() as home:
        if user := session_user(None):
            os.chown(home, user.uid, user.gid)
        async with open_session(home, home / 'it\'s 100% "$odd"', user) as session:

            async def run(*argv):
                return (await session.run(argv, timeout_s=20, output_limit=1000)).exit_code

            async with menu_entry(session, "small", "Small", launch) as command:
                assert read_entry(home / ENTRY)["Exec"] == rf'''/bin/sh "{home}/it's 100%% \\"\\$odd\\"/app-small.sh"'''
                [fifo] = session.runtime_dir.glob("*.fifo")
                assert await run("sh", "-c", 'seq 500 > draft; cat draft > "$0"', fifo) == 0
                await eventually(lambda: launches == ["asked"])
                assert await run(*command) == 0
                await eventually(lambda: launches == ["asked"] * 2)
            assert not (home / ENTRY).exists()
            assert await run(*command) == 1
            assert await run("mkfifo", fifo) == 0  # As a server that was killed leaves it.
            assert await run(*command) == 0


async def test_the_menu_outlasts_a_launch_that_crashes(caplog):
    launches = []

    async def launch():
        launches.append("asked")
        raise KeyError("window")

    async with fresh_session() as session, menu_entry(session, "small", "Small", launch) as command:
        for count in (1, 2):
            await session.run(command, timeout_s=20, output_limit=1000)
            await eventually(lambda count=count: len(launches) == count)
    assert "KeyError: 'window'" in caplog.text
