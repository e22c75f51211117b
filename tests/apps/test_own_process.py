"""Apps whose Python runs in a server process of its own."""

import base64
import os
import shutil
import signal
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

from deskspec.apps.catalog import find_app
from deskspec.codegen.generate import python_package
from deskspec.computer.driver import Pace
from deskspec.contract import CodedError, UsageError
from deskspec.desktop import Desktop
from deskspec.generated import core
from tests.apps.small_apps import IDLE, desktop_with
from tests.support.fake_driver import FakeDriver
from tests.support.machine import reachable_folder
from tests.support.waiting import wait_until

DECLARATION = """
class = "app.py:Lighting"
own_process = true
launch = { command = ["sleep", "600"] }
settings_schema = { properties = { greeting = { type = "string", default = "hello" } } }
"""

PYTHON = """
import os

from deskspec.apps import App
from deskspec.generated import core
from deskspec.skills import Skill

from .api import lamp


class Lamp(lamp.LampHandler):
    calls = 0

    def capabilities(self):
        return ()

    def live_values(self):
        return {"calls": self.calls}

    async def adjust(self, request, context):
        self.calls += 1
        if request.label == "burn":
            raise lamp.BurntOutError("the bulb has blown")
        if request.label == "die":
            os._exit(1)
        return lamp.Echo(arguments=lamp.Arguments(level=request.level, label=str(os.getpid())), role=context.role)

    get = set = unscrew = hold = adjust


class Lighting(App):
    notes = ()

    def handlers(self):
        return [Lamp()]

    async def skill(self):
        return Skill("Lighting.", self.host.settings["greeting"])

    async def add_data(self, request):
        self.notes = [(await self.host.part_bytes(part)).decode() for part in request.parts]

    async def get_data(self, request):
        user = await self.host.session.run(["id", "-u"], timeout_s=20, output_limit=100)
        return [core.TextPart(text=text) for text in (*self.notes, user.stdout.decode().strip())]
"""


@contextmanager
def lighting(python=PYTHON):
    with reachable_folder() as parent:
        folder = parent / "lighting"
        python_package(Path(__file__).parents[1] / "support/lamp.yaml", folder / "api").write()
        (folder / "app.toml").write_text(DECLARATION)
        (folder / "app.py").write_text(python)
        with Desktop(driver=FakeDriver(), apps=[folder], keep_files=False) as desktop:
            yield desktop


@pytest.fixture(scope="module")
def desktop():
    with lighting() as desktop:
        yield desktop


def server_pid(desktop):
    with suppress(core.DeliveryFailedError):
        return int(desktop.call("lamp.get").value["arguments"]["label"])


def test_its_methods_and_tools_are_served_from_another_process(desktop):
    assert server_pid(desktop) not in (None, os.getpid())
    assert desktop.call("lamp_adjust", level="3").value["arguments"]["level"] == 3
    (tool,) = (tool for tool in desktop.card().capabilities.tools if tool.name == "lamp_adjust")
    assert "called 0 times" not in tool.description
    for arguments, code in [({"level": 10}, "invalid_argument"), ({"label": "burn"}, "burnt_out")]:
        with pytest.raises(CodedError) as raised:
            desktop.call("lamp.set", **arguments)
        assert raised.value.code == code


def test_its_hooks_have_the_settings_the_data_and_the_session(desktop):
    app = desktop.app("lighting")
    assert app.skill.get(name="lighting").skill_md.endswith("hello")
    note = "a long note " * 100_000
    app.core.data_add(parts=[core.FilePart(file=core.FileWithBytes(bytes=base64.b64encode(note.encode()).decode()))])
    echoed, user = (part.text for part in app.core.data_get().parts)
    assert (echoed == note, user != "0") == (True, True)


def test_a_dead_server_is_restarted_and_the_program_is_left_alone(desktop, caplog):
    before, log = server_pid(desktop), desktop.app("lighting").computer_app.launches()
    with pytest.raises(core.DeliveryFailedError) as raised:
        desktop.call("lamp.set", label="die")
    assert raised.value.applied == "unknown"
    assert wait_until(lambda: server_pid(desktop)) != before
    assert "environment fault: the server of the app lighting ended" in caplog.text
    assert desktop.computer_ready.status().ready
    assert desktop.app("lighting").computer_app.launches() == log


def test_a_server_that_cannot_start_says_why():
    with pytest.raises(UsageError, match="No module named 'absent'"), lighting("import absent"):
        pass


def test_its_work_source_paces_the_keys():
    python = """
        from deskspec.computer.settling.work import WorkSource

        class Pacing(WorkSource):
            async def keep_up(self, events):
                from deskspec.computer.driver import Pace
                return Pace(burst=events + 1, is_polled=True)

            async def ignore(self, *arguments):
                pass

            watch = take_input = report = stop_watching = ignore

        work_source = Pacing()
    """
    paces = []

    class PacedDriver(FakeDriver):
        async def type_text(self, text, timing):
            paces.append(await timing.keep_up(len(text)))

    with desktop_with("own_process = true\n" + IDLE, python, driver=PacedDriver()) as (desktop, _, _):
        desktop.computer.type_text(text="abc", screenshot=False)
    assert paces == [Pace(burst=4, is_polled=True)]


def test_the_browser_is_relaunched_with_its_server():
    with reachable_folder() as parent:
        folder = shutil.copytree(find_app("chromium", {}), parent / "chromium")
        (folder / "app.toml").write_text("own_process = true\n" + (folder / "app.toml").read_text())
        with Desktop(apps=[folder], keep_files=False) as desktop:
            browser = desktop.app("chromium").browser
            first = browser.record()
            os.kill(process_in(folder), signal.SIGKILL)

            def relaunched():
                with suppress(core.DeliveryFailedError):
                    record = browser.record()
                    return record.launches[-1].cause == "server_restart" and record.tabs and record

            record = wait_until(relaunched, timeout_s=60)
            wait_until(lambda: desktop.computer_ready.status().ready)
            assert record.since > first.since
            desktop.computer.key(keys=["Control", "t"])
            wait_until(lambda: len(browser.record().tabs) == 2)


def process_in(folder):
    """The app server that this test started, which alone has that name and that working folder."""
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            if (process / "cwd").readlink() == folder and b"deskspec-app-" in (process / "cmdline").read_bytes():
                return int(process.name)
    raise AssertionError(f"no app server runs in {folder}")
