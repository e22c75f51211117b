"""What callers see of the two groups. tests/x11 has what X does with them."""

import asyncio
import logging

import pytest

from deskspec.client import AsyncClient
from deskspec.computer.computer import open_computer
from deskspec.computer.settings import load_settings
from deskspec.generated import clipboard, core, windows
from tests.computer.harness import harness
from tests.support.fake_driver import FakeDriver
from tests.support.lamp import list_tools
from tests.support.serving import served

TOOLS = {each.name for each in (*windows.EXTENSION.operations, *clipboard.EXTENSION.operations) if each.kind == "tool"}
WINDOW = 4194316


@pytest.fixture
def driver():
    return FakeDriver(200, 100)


@pytest.fixture
async def computer(driver):
    async with open_computer(driver, load_settings("{}"), {}) as computer:
        yield computer


@pytest.fixture
async def server(computer):
    async with computer.booted() as handlers, served(handlers) as server:
        yield server


async def test_agents_get_the_tools_only_by_name_and_the_methods_never(server):
    async with harness(FakeDriver(without=("windows", "clipboard"))) as plain:
        usual = {tool.operation.name for tool in plain.dispatcher.tools_for("default")}
    await server.client.enable_tool.enable(role="*", tools="*")
    assert set(await list_tools(server.http)) == usual

    async with AsyncClient(server.url, token=server.access.agent_token()) as agent:
        with pytest.raises(core.PermissionDeniedError):
            await agent.clipboard.agent_read()
        await server.client.enable_tool.enable(role="default", tools=sorted(TOOLS))
        assert set(await list_tools(server.http)) == usual | TOOLS
        await agent.clipboard.agent_write(text="да 日本")
        assert (await agent.clipboard.agent_read()).to_wire() == {"kind": "text", "text": "да 日本"}
        cut = await agent.clipboard.agent_read(max_length=2)
        assert (cut.text, cut.truncated) == ("да", True)
        for method in (agent.clipboard.read, agent.windows.list):
            with pytest.raises(core.UnauthorizedError):
                await method()


async def test_activating_and_writing_wait_for_their_turn_and_reading_does_not(server, driver):
    client = server.client
    await client.computer.screenshot()
    stall = driver.stall("press")
    async with asyncio.TaskGroup() as tasks:
        tasks.create_task(client.computer.key(keys=["a"]))
        await stall.reached.wait()
        tasks.create_task(client.windows.activate(id=WINDOW))
        tasks.create_task(client.clipboard.write(text="later"))
        assert [window.id for window in (await client.windows.list()).windows] == [WINDOW]
        assert (await client.clipboard.read()).kind == "empty"
        assert [call[0] for call in driver.inputs] == ["press"]
        stall.release()
    assert {call[0] for call in driver.inputs} == {"press", "windows.activate", "clipboard.write"}


async def test_text_that_cant_be_kept_is_refused_and_the_old_text_stays(server):
    await server.client.clipboard.write(text="old")
    with pytest.raises(clipboard.ClipboardTooLargeError):
        await server.client.clipboard.write(text="é" * (clipboard.MAX_TEXT_BYTES // 2) + "x")
    with pytest.raises(core.UnsupportedError):
        await server.client.clipboard.write(text="new", selection="primary")
    half = await server.http.post(clipboard.WRITE.path, content=rb'{"text": "\ud83d"}')
    assert half.json()["error"]["code"] == "invalid_params"
    assert (await server.client.clipboard.read()).text == "old"


async def test_the_text_is_not_logged(server, caplog):
    caplog.set_level(logging.DEBUG, "deskspec")
    await server.client.enable_tool.enable(role="*", tools=sorted(TOOLS))
    await server.client.clipboard.write(text="hunter2")
    await server.client.clipboard.agent_write(text="hunter2")
    await server.client.clipboard.read()
    await server.client.clipboard.agent_read()
    assert clipboard.WRITE.path in caplog.text
    assert "hunter2" not in caplog.text
