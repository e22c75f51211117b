"""The live view's socket, on a driver in memory."""

import asyncio
import json
import socket
import subprocess
import sys
import threading
from contextlib import AsyncExitStack, asynccontextmanager
from importlib.resources import files

import httpx
import numpy as np
import pytest
from websockets.asyncio.client import connect
from websockets.exceptions import ConnectionClosed, InvalidStatus

from deskspec.contract import CodedError
from deskspec.contract.validation import Validator
from deskspec.desktop import Desktop
from deskspec.episodes import read_episode
from deskspec.generated import view, view_messages
from deskspec.generated.core import DeviceUnavailableError, InputBusyError
from deskspec.imaging import Pixels
from deskspec.viewer.live import history
from tests.support.fake_driver import GROUPS, FakeDriver
from tests.support.waiting import eventually

TO_VIEWER = Validator(view_messages.SCHEMAS["ToViewer"])


class Viewer:
    def __init__(self, connection):
        self.socket = connection
        self.heard = []
        self.canvas = np.zeros((0, 0, 3), np.uint8)

    async def send(self, kind, **fields):
        await self.socket.send(json.dumps({"type": kind, **fields}))

    async def next(self, kind, **fields):
        """The first such message that hasn't been asked for yet."""
        while True:
            for message in self.heard:
                if message.items() >= {"type": kind, **fields}.items():
                    self.heard.remove(message)
                    return message
            await self._receive()

    async def button(self, x, y, down, modifiers=()):
        await self.send("button", x=x, y=y, button="left", down=down, modifiers=modifiers)

    async def finished_call(self):
        while (event := (await self.next("action"))["event"])["outcome"] == "running":
            pass
        return event

    async def close_code(self):
        with pytest.raises(ConnectionClosed) as closed:
            await self.next("nothing")
        return closed.value.rcvd.code

    async def _receive(self):
        message = json.loads(await asyncio.wait_for(self.socket.recv(), 20))
        assert TO_VIEWER.fault(message) is None
        self.heard.append(message)
        if message["type"] == "picture":
            if self.canvas.shape[:2] != (message["height"], message["width"]):
                self.canvas = np.zeros((message["height"], message["width"], 3), np.uint8)
            message["area"] = 0
            for place in message["patches"]:
                patch = Pixels.decode(await self.socket.recv())
                self.canvas[place["y"] :, place["x"] :][: patch.height, : patch.width] = patch.rgb()
                message["area"] += patch.width * patch.height


def view_token(desktop):
    return desktop.info.view_url.partition("#token=")[2]


@asynccontextmanager
async def connected(desktop, **options):
    address = desktop.info.url.replace("http", "ws") + view.SOCKET_PATH
    async with connect(address, proxy=None, max_queue=None, **options) as connection:
        yield Viewer(connection)


@asynccontextmanager
async def watching(desktop, *, in_control=False):
    async with connected(desktop) as viewer:
        await viewer.send("hello", token=view_token(desktop))
        await viewer.next("picture")
        if in_control:
            await viewer.send("take_over", token=desktop.info.control_token)
            await viewer.next("company", control="you")
        yield viewer


@pytest.fixture
def driver(request):
    return FakeDriver(330, 250, **getattr(request, "param", {}))


@pytest.fixture
def with_elements(driver):
    """The driver can then tell that it shows no password field, so a person's typing is logged."""
    driver.has_elements = True


@pytest.fixture
async def desktop(driver):
    """Without settling, so that every capture is the view's."""
    async with Desktop(driver=driver, recording=None, keep_files=False, settings={"settle_quiet_ms": 0}) as client:
        yield client


def captures(driver):
    return driver.calls.count(("capture",))


@pytest.mark.parametrize("driver", [{}, {"without": GROUPS}], indirect=True)
async def test_only_changes_are_sent_through_an_outage_and_a_new_size(desktop, driver):
    async with watching(desktop) as viewer:
        assert np.array_equal(viewer.canvas, driver.picture)
        driver.paint((5, 5, 10, 40), 200)
        driver.paint((325, 245, 330, 250), 100)
        await viewer.send("shown")
        assert (await viewer.next("picture"))["area"] == 32 * 64 + 10 * 26
        assert np.array_equal(viewer.canvas, driver.picture)

        driver.fail("capture", DeviceUnavailableError("it is restarting"))
        driver.resize(200, 100)
        driver.paint((0, 0, 1, 1), 1)
        await viewer.send("shown")
        await viewer.next("no_picture", reason="it is restarting")
        await viewer.next("picture", width=200, height=100)
        assert np.array_equal(viewer.canvas, driver.picture)


async def test_a_stalled_viewer_holds_up_nobody_and_catches_up_in_one_picture(desktop, driver):
    async with watching(desktop) as stalled, watching(desktop) as one, watching(desktop) as other:
        for step in range(3):
            await desktop.computer.key(keys=["a"], screenshot=False)
            before = captures(driver)
            driver.paint((step * 70, 0, step * 70 + 9, 9), 255)
            for viewer in (one, other):
                await viewer.send("shown")
                await viewer.next("picture")
            assert captures(driver) == before + 1
        await stalled.send("shown")
        assert (await stalled.next("picture"))["area"] == 3 * 32 * 32
        assert np.array_equal(stalled.canvas, driver.picture)


async def test_nothing_is_left_running_when_nobody_watches(desktop, driver):
    def running():
        threads = [thread for thread in threading.enumerate() if thread.name.startswith("deskspec-view")]
        tasks = [task for task in asyncio.all_tasks() if "viewer/live" in repr(task.get_coro().cr_code)]
        return len(threads), len(tasks), len(driver.watchers)

    assert (running(), captures(driver)) == ((0, 0, 0), 0)
    async with watching(desktop):
        assert all(running())
    await eventually(lambda: not any(running()))


@pytest.mark.slow
def test_starting_imports_no_websocket_library():
    code = "import sys, deskspec.desktop.machine, deskspec.desktop.lease; print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert "deskspec.viewer.live" in modules
    assert not {"websockets", "deskspec.viewer.live.capture", "deskspec.generated.view_messages"} & set(modules)


def test_the_pages_scripts_agree_with_the_spec():
    scripts = "".join(
        files("deskspec.viewer.live").joinpath("page", name).read_text() for name in ("socket.js", "input.js")
    )
    in_spec = {
        "CLOSE_UNAUTHORIZED": view.CLOSE_UNAUTHORIZED,
        "CLOSE_STOPPED": view.CLOSE_STOPPED,
        "CLOSE_FULL": view.CLOSE_FULL,
        "MAX_TEXT": view_messages.SCHEMAS["Text"]["properties"]["text"]["maxLength"],
        "MAX_NOTCHES": view_messages.SCHEMAS["Scroll"]["properties"]["amount"]["maximum"],
    }
    assert [name for name, value in in_spec.items() if f"const {name} = {value};" not in scripts] == []


async def test_each_token_opens_only_its_own_part(desktop, driver):
    for token in ("", desktop.info.agent_token):
        async with connected(desktop) as viewer:
            await viewer.send("hello", token=token)
            assert await viewer.close_code() == view.CLOSE_UNAUTHORIZED
            assert not viewer.heard
    async with watching(desktop) as viewer:
        for token in (view_token(desktop), desktop.info.agent_token):
            await viewer.send("take_over", token=token)
            await viewer.next("refusal", code="unauthorized")
        await viewer.send("text", text="no")
        await viewer.next("refusal", code="permission_denied")
    assert not driver.inputs
    async with httpx.AsyncClient(headers={"Authorization": f"Bearer {view_token(desktop)}"}, trust_env=False) as http:
        assert (await http.post(desktop.info.mcp_url, json={})).status_code == 401
        assert (await http.post(desktop.info.url + "/agentenv/ext/deskspec/tokens/mint", json={})).status_code == 401


async def test_sockets_that_break_the_rules_are_turned_away(desktop, monkeypatch):
    with pytest.raises(InvalidStatus, match="403"):
        async with connected(desktop, origin="http://localhost:1"):
            pass
    own_server = socket.create_connection(("127.0.0.1", httpx.URL(desktop.info.url).port))
    with pytest.raises(InvalidStatus, match="403"):
        await connect(f"ws://another-name.invalid{view.SOCKET_PATH}", sock=own_server, proxy=None)
    too_large = "x" * (view.MAX_MESSAGE_BYTES + 1)
    for message in ("{", "[]", b"{}", '{"type": []}', '{"type": "move", "x": -1, "y": 0}', too_large):
        async with watching(desktop) as viewer:
            await viewer.socket.send(message)
            assert await viewer.close_code() == (1009 if message is too_large else view.CLOSE_BAD_MESSAGE)
    async with AsyncExitStack() as stack:
        for _ in range(view.MAX_VIEWERS):
            await stack.enter_async_context(watching(desktop))
        async with connected(desktop) as viewer:
            await viewer.send("hello", token=view_token(desktop))
            assert await viewer.close_code() == view.CLOSE_FULL
    monkeypatch.setattr(view, "HELLO_WITHIN_S", 0.01)
    async with connected(desktop) as viewer:
        assert await viewer.close_code() == view.CLOSE_NO_HELLO


@pytest.mark.usefixtures("with_elements")
async def test_a_persons_input_waits_its_turn_and_is_counted_and_told(desktop, driver):
    await desktop.computer.screenshot()
    stall = driver.stall("press")
    agents_key = asyncio.create_task(desktop.computer.key(keys=["a"], screenshot=False))
    await stall.reached.wait()
    async with watching(desktop, in_control=True) as viewer:
        await viewer.send("text", text="né")
        await viewer.send("text", text="日本")
        for x in range(50):
            await viewer.send("move", x=x, y=7)
        await viewer.button(49, 7, True)
        await viewer.button(49, 7, False)
        await viewer.send("take_over", token="a refusal shows that the rest has arrived")
        await viewer.next("refusal")
        assert [call[0] for call in driver.inputs] == ["press"]
        stall.release()
        await agents_key
        calls = [await viewer.finished_call() for _ in range(4)][2:]  # After the agent's two.
        assert [(call["role"], call["name"], call["arguments"]) for call in calls] == [
            ("person", "computer_type", {"text": "né日本"}),
            ("person", "computer_click", {"x": 49, "y": 7, "button": "left"}),
        ]
        assert {call[1] for call in driver.inputs if call[0] == "pointer.move"} == {(49, 7)}
        await viewer.send("give_back")
        assert (await desktop.computer.key(keys=["a"], screenshot=False)).others_since_frame == 5
        assert "result" not in await viewer.finished_call()
        await viewer.send("shown")
        await viewer.next("picture", pointer={"x": 49, "y": 7})


async def test_a_persons_scrolling_reaches_the_screen_and_is_logged(desktop, driver):
    async with watching(desktop, in_control=True) as viewer:
        await viewer.send("scroll", x=20, y=30, direction="down", amount=3, modifiers=["Shift"])
        call = await viewer.finished_call()
    assert driver.inputs == [("scroll", (20, 30), "down", 3, ["Shift"])]
    assert (call["role"], call["name"], call["outcome"]) == ("person", "computer_scroll", "ok")
    assert call["arguments"] == {"x": 20, "y": 30, "direction": "down", "amount": 3, "modifiers": ["Shift"]}


async def test_an_agents_input_waits_until_all_of_the_persons_is_delivered(desktop, driver):
    await desktop.computer_keyboard.down(keys=["Shift"])
    async with watching(desktop, in_control=True) as viewer:
        await desktop.episodes.begin()
        await eventually(lambda: not driver.keys_down)
        agents = asyncio.create_task(desktop.computer.type_text(text="agent", screenshot=False))
        await viewer.next("action")
        stall = driver.stall("type_text")
        for text in "abc":
            await viewer.send("text", text=text)
        await viewer.send("give_back")
        await viewer.next("company", control="nobody", viewers=1)
        await viewer.next("company", control="nobody", viewers=1)
        stall.release()
        await agents
    assert [call[1] for call in driver.inputs if call[0] == "type_text"] == ["a", "b", "c", "agent"]
    assert (await desktop.episodes.end()).taken_over
    await desktop.episodes.begin()
    assert not (await desktop.episodes.end()).taken_over


async def test_an_agents_input_is_refused_while_a_person_keeps_control(driver):
    settings = {"settle_quiet_ms": 0, "queue_wait_s": 0.1}
    async with Desktop(driver=driver, recording=None, keep_files=False, settings=settings) as desktop:
        await desktop.episodes.begin()
        async with watching(desktop, in_control=True):
            for attempt in (desktop.computer.key(keys=["a"]), desktop.clipboard.write(text="a")):
                with pytest.raises(InputBusyError, match="a person has taken over") as refused:
                    await attempt
                assert refused.value.applied == "no"
            assert (await desktop.computer.screenshot()).image
        summary = await desktop.episodes.end()
    assert (driver.inputs, summary.taken_over, summary.person_calls) == ([], True, 0)


@pytest.mark.parametrize("ending", ["let_go", "give_back", "disconnect", "displaced"])
async def test_what_a_person_holds_is_released(desktop, driver, ending):
    async with watching(desktop, in_control=True) as viewer, AsyncExitStack() as stack:
        await viewer.button(5, 5, True, ["Shift"])
        await eventually(lambda: driver.buttons_down and driver.keys_down)
        if ending == "disconnect":
            await viewer.socket.close()
        elif ending == "displaced":
            await stack.enter_async_context(watching(desktop, in_control=True))
            await viewer.next("company", control="another")
        else:
            await viewer.send(ending)
        await eventually(lambda: not driver.buttons_down and not driver.keys_down)


@pytest.mark.parametrize("driver", [{"without": GROUPS, "scale": 2}], indirect=True)
async def test_a_driver_without_a_pointer_gets_whole_gestures_and_an_episode_has_them(desktop, driver):
    await desktop.episodes.begin()
    async with watching(desktop, in_control=True) as viewer:
        await desktop.episodes.note(kind="grade", text="not for viewers")
        for x, y in ((20, 40), (9999, 100)):
            await viewer.button(20, 40, True)
            await viewer.button(x, y, False)
            await viewer.finished_call()
        episode = read_episode((await desktop.episodes.end()).folder)
    assert [(event.role, event.name, event.outcome) for event in episode.events[1:]] == [
        ("person", "computer_click", "ok"),
        ("person", "computer_drag", "ok"),
    ]
    assert ([call.call for call in episode.calls], episode.summary.person_calls) == ([1, 2], 2)
    assert [call[:2] for call in driver.inputs] == [("click", (10, 20)), ("drag", [(10, 20), (329, 50)])]


async def test_a_late_viewer_gets_the_latest_actions_without_the_controllers_secrets(desktop, monkeypatch):
    monkeypatch.setattr(history, "MAX_HISTORY", 2)
    for key in "ab":
        await desktop.computer.key(keys=[key], screenshot=False)
    with pytest.raises(CodedError, match="the-answer") as refused:
        await desktop.snapshots.restore(name="the-answer")
    async with watching(desktop) as viewer:
        first, second = await viewer.next("action"), await viewer.next("action")
    assert (first["missed"], first["event"]["arguments"]["keys"], first["event"]["outcome"]) == (1, ["b"], "ok")
    assert first["event"]["t"] < 0
    assert second["event"]["error"]["code"] == refused.value.code
    assert "the-answer" not in json.dumps(second)


@pytest.mark.usefixtures("with_elements")
async def test_a_late_viewer_does_not_see_what_a_person_typed(desktop):
    async with watching(desktop, in_control=True) as person:
        await person.send("text", text="hunter2")
        assert (await person.finished_call())["arguments"] == {"text": "hunter2"}
    async with watching(desktop) as viewer:
        call = await viewer.finished_call()
    assert (call["name"], "hunter2" in json.dumps(call)) == ("computer_type", False)
