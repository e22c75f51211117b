"""What CONTRIBUTING.md says of the reference's driver."""

import asyncio
import json
import shutil
import socket
from contextlib import asynccontextmanager

import pytest

from tests.support.command import CHECKOUT, deskspec
from tests.support.machine import reachable_folder
from tests.support.reference import reference_python
from tests.support.waiting import eventually
from tests.support.x11 import x11_desktop

DRIVER = "lib/python*/site-packages/agent_env/drivers/envs/reference/driver.py"
HOST = "127.0.0.1"  # Left to itself it listens on every interface, and it runs commands.
# It doesn't wait for the window manager or the app, so on a busy machine these may fail, and rightly.
ITS_OWN_RACES = {"click.concurrent", "click.double", "type.text"}


def listens(port):
    with socket.socket() as probe:
        return probe.connect_ex((HOST, port)) == 0


@asynccontextmanager
async def reference_served():
    """Its address. It runs as the session's user, who isn't root, on a display of its own."""
    with reachable_folder() as folder:  # The checkout may be closed to that user.
        venv = shutil.copytree(reference_python().parents[1], folder / "venv", symlinks=True)
        [driver] = venv.glob(DRIVER)
        async with x11_desktop() as (_, session):
            with socket.create_server((HOST, 0)) as free:  # At the last moment, since another test may take it.
                port = free.getsockname()[1]
            await session.spawn([venv / "bin/python", driver], env={"MCP_HOST": HOST, "MCP_PORT": str(port)})
            await eventually(lambda: listens(port), timeout_s=60)
            yield f"http://{HOST}:{port}"


@pytest.mark.slow
async def test_the_reference_s_driver_gets_the_documented_verdict(tmp_path):
    async with reference_served() as url:
        done = await asyncio.to_thread(deskspec, "check", url, "--json", tmp_path / "report.json", timeout_s=170)
    report = json.loads((tmp_path / "report.json").read_text())
    applicable = [each for each in report["checks"] if each["status"] != "not_applicable"]
    assert {each["check"] for each in applicable if each["status"] != "passed"} <= ITS_OWN_RACES, done.stdout
    assert (len(applicable), len(report["extensions"])) == (87, 11)
    docs = (CHECKOUT / "CONTRIBUTING.md").read_text()
    assert report["notes"]
    assert [note for note in report["notes"] if note not in docs] == []
