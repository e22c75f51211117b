"""What a real screen can't show on demand: faults, exact calls, and a picture that tells where each pixel is."""

import asyncio

import pytest

from deskspec.adapters import Adapter, AsyncAdapter, SafetyCheckError
from deskspec.client import AsyncClient, Client
from deskspec.contract import UsageError
from deskspec.desktop import Desktop
from deskspec.generated.computer import KEPT_FRAMES
from deskspec.generated.core import DeliveryFailedError, DeviceUnavailableError, UnsupportedError
from tests.support.fake_driver import FakeDriver
from tests.support.models import TOOLSET, computer_calls, picture, tool_uses

SHOWN = (128, 80)
ZIGZAG = [{"x": step, "y": step % 2} for step in range(52)]


@pytest.fixture(scope="module")
async def shared():
    driver = FakeDriver()
    async with Desktop(driver=driver, settings={"settle_quiet_ms": 10}, recording=None) as desktop:
        yield desktop, driver


@pytest.fixture
def driver(shared):
    driver = shared[1]
    driver.resize(256, 160)
    driver.calls.clear()
    driver.on_input = lambda: None
    return driver


@pytest.fixture
def desktop(shared, driver):
    return shared[0]


@pytest.fixture
def sent(desktop, monkeypatch):
    """The names of the calls made."""
    names, call = [], desktop.transport.call

    def noting(operation, request):
        names.append(operation.python_name)
        return call(operation, request)

    monkeypatch.setattr(desktop.transport, "call", noting)
    return names


def turns(desktop, tool):
    adapter = AsyncAdapter(desktop, tool, size=SHOWN)
    items = computer_calls if tool in ("computer", "computer_use_preview") else tool_uses
    return lambda *actions: adapter.respond(items(tool, *actions))


def points(driver, name):
    return [(call[1].x, call[1].y) for call in driver.inputs if call[0] == name]


async def test_an_action_and_its_screenshot_are_one_call(desktop, driver, sent):
    turn = turns(desktop, TOOLSET)
    await turn(("screenshot", {}))
    driver.on_input = lambda: driver.paint((0, 0, 256, 160), 200)
    _, shot, zoom = await turn(
        ("left_click", {"coordinate": [1, 1]}), ("screenshot", {}), ("zoom", {"region": [0, 0, 9, 9]})
    )
    assert sent == ["screenshot", "click"]
    assert picture(shot).getpixel((5, 5))[2] == picture(zoom).getpixel((5, 5))[2] == 200


async def test_a_zoom_shows_the_screen_as_it_is_now_and_leaves_points_alone(desktop, driver):
    turn = turns(desktop, "computer_20251124")
    await turn(("screenshot", {}))
    driver.paint((0, 0, 256, 160), 77)
    [zoom] = await turn(("zoom", {"region": [10, 20, 74, 60]}))
    assert [picture(zoom).getpixel(corner) for corner in ((0, 0), (127, 79))] == [(20, 40, 77), (147, 119, 77)]
    await turn(("left_click", {"coordinate": [100, 70]}))
    assert points(driver, "click") == [(201, 141)]


async def test_the_tool_states_the_size_that_the_model_last_saw(desktop, driver):
    adapter = AsyncAdapter(desktop, "computer_use_preview", size=SHOWN)
    assert (await adapter.tool())["display_width"] == 128
    driver.resize(80, 80, scale=2)
    click = computer_calls("computer_use_preview", ("click", {"x": 40, "y": 10, "button": "left"}))
    shot, note = await adapter.respond(click)
    assert "changed size" in note["content"][0]["text"]
    assert picture(shot).size == (80, 80)
    assert (await adapter.tool())["display_width"] == 80
    await adapter.respond(click)
    assert points(driver, "click") == [(40, 10)]


async def test_another_callers_screenshots_do_not_spoil_the_aim(desktop, driver):
    turn = turns(desktop, TOOLSET)
    await turn(("screenshot", {}))
    for _ in range(KEPT_FRAMES):
        await desktop.computer.screenshot(region=[0, 0, 4, 4])
    await turn(("left_click", {"coordinate": [100, 70]}))
    assert points(driver, "click") == [(201, 141)]


async def test_a_long_drag_keeps_its_shape_in_the_fewest_calls(desktop, driver, sent):
    turn = turns(desktop, "computer")
    await turn(("drag", {"path": [{"x": step, "y": 5} for step in range(100)]}))
    assert sent == ["screenshot", "drag"]
    await turn(("drag", {"path": ZIGZAG}))
    assert points(driver, "pointer.move") == [(2 * point["x"] + 1, 2 * point["y"] + 1) for point in ZIGZAG]
    assert not driver.buttons_down


async def test_a_cancelled_drag_leaves_nothing_down(desktop, driver):
    stall = driver.stall("pointer.down")
    task = asyncio.create_task(turns(desktop, "computer")(("drag", {"path": ZIGZAG, "keys": ["SHIFT"]})))
    await stall.reached.wait()
    assert driver.keys_down
    task.cancel()
    with pytest.raises(asyncio.CancelledError):
        await task
    assert (driver.keys_down, driver.buttons_down) == ([], set())


async def test_a_drag_that_fails_halfway_leaves_nothing_down(desktop, driver):
    driver.fail("pointer.move", DeliveryFailedError("it broke"), after=3)
    with pytest.raises(DeliveryFailedError):
        await turns(desktop, "computer")(("drag", {"path": ZIGZAG, "keys": ["SHIFT"]}))
    assert (driver.keys_down, driver.buttons_down) == ([], set())


@pytest.mark.parametrize(
    ("listed", "chords"),
    [
        (["DOWN", "DOWN"], ["ArrowDown", "ArrowDown"]),
        (["SHIFT", "TAB", "TAB"], ["Shift+Tab", "Shift+Tab"]),
        (["CTRL", "K", "CTRL", "C"], ["Control+k", "Control+c"]),
        (["CTRL", "CONTROL", "C"], ["Control+c"]),
    ],
)
async def test_a_key_that_is_listed_twice_is_pressed_twice(desktop, driver, listed, chords):
    await turns(desktop, "computer")(("keypress", {"keys": listed}))
    assert ["+".join(call[1]) for call in driver.inputs] == chords


async def test_a_long_scroll_is_split(desktop, driver):
    await turns(desktop, TOOLSET)(("scroll", {"scroll_direction": "left", "scroll_amount": 130}))
    assert [call[2:4] for call in driver.inputs] == [("left", 100), ("left", 30)]


@pytest.mark.parametrize("tool", [TOOLSET, "computer"])
@pytest.mark.parametrize("fault", [DeviceUnavailableError("lost"), DeliveryFailedError("halfway", applied="unknown")])
async def test_the_environments_fault_is_raised(desktop, driver, tool, fault):
    driver.fail("type_text", fault)
    with pytest.raises(type(fault)):
        await turns(desktop, tool)(("type", {"text": "a"}))


@pytest.mark.parametrize("tool", [TOOLSET, "computer"])
async def test_a_refusal_after_some_input_is_told_to_the_model(desktop, driver, tool):
    driver.fail("type_text", UnsupportedError("no address bar", hint="use browser_navigate", applied="unknown"))
    told = str((await turns(desktop, tool)(("type", {"text": "a"})))[-1])
    assert "no address bar; some of the input may have arrived" in told


@pytest.mark.parametrize("tool", [TOOLSET, "computer", "qwen-3"])
async def test_a_reply_that_does_nothing_costs_a_step(desktop, sent, tool):
    if tool == "qwen-3":
        await AsyncAdapter(desktop, tool).respond({"tool_calls": [{"id": "1", "function": {"name": "bash"}}]})
    else:
        await turns(desktop, tool)(("dance", {}), ("dance", {}))
    assert sent.count("wait") == 1


async def test_a_mistake_is_told_to_the_model(desktop, driver):
    turn = turns(desktop, TOOLSET)
    for name, arguments, told in [
        ("fly", {}, "'fly' is not an action. There are: screenshot, zoom"),
        ("left_click", {"coordinate": [1]}, "coordinate.1: Field required"),
        ("left_click", {"coordinate": [-1, 0]}, "outside the screen, which is 128x80"),
        ("left_click", {"coordinate": [float("nan"), 0]}, "finite number"),
        ("left_click", "here", "must be an object"),
        ("zoom", {"region": [5, 5, 5, 9]}, "0 <= x0 < x1 <= 128"),
        ("type", {"text": "a\0"}, "U+0000 at index 1 can't be typed."),
        ("type", {"text": "\ud800"}, "text: "),
        ("key", {"text": "a", "repeat": 101}, "more than 100 presses"),
        ("hold_key", {"text": "a", "duration": 11}, "11000 is more than 10000"),
        ("wait", {"duration": 1e9}, "less than or equal to 300"),
        ("scroll", {"scroll_direction": "up", "scroll_amount": 1001}, "at most 1000 notches"),
    ]:
        [result] = await turn((name, arguments))
        assert result["is_error"]
        assert told in result["content"][0]["text"]
    assert not driver.inputs


async def test_a_computer_without_a_free_pointer_says_what_it_can_do():
    async with Desktop(driver=FakeDriver(without=("pointer", "keyboard")), recording=None) as desktop:
        _, note = await turns(desktop, "computer")(("drag", {"path": ZIGZAG}))
    assert "can only click, scroll" in note["content"][0]["text"]


async def test_nothing_is_done_until_every_safety_check_is_acknowledged(desktop, driver):
    adapter = AsyncAdapter(desktop, "computer")
    checks = [{"id": "one", "code": "malicious_instructions", "message": "Look first."}, {"id": "two"}]
    calls = computer_calls("computer", ("type", {"text": "a"}), checks=checks)
    with pytest.raises(SafetyCheckError, match="one: Look first"):
        await adapter.respond(calls)
    with pytest.raises(SafetyCheckError) as pending:
        await adapter.respond(calls, acknowledged=["one"])
    assert (pending.value.checks, driver.inputs) == (checks[1:], [])
    [result] = await adapter.respond(calls, acknowledged=["one", "two"])
    assert (result["acknowledged_safety_checks"], len(driver.inputs)) == (checks, 1)


async def test_other_tools_calls_are_left_to_the_caller(desktop, sent):
    others = [
        {"type": "tool_use", "id": "a", "name": "type", "input": {}},
        {"type": "tool_use", "id": "b", "name": "computer", "toolset_name": "browser", "input": {}},
        {"type": "function_call", "call_id": "c"},
    ]
    for tool in (TOOLSET, "computer_20250124", "computer"):
        assert await AsyncAdapter(desktop, tool).respond(others) == []
    assert sent == []


async def test_a_sync_client_gets_the_same_results(desktop, driver):
    blocks = tool_uses("computer_20250124", ("left_click", {"coordinate": [3, 4]}), ("key", {"text": "a\0"}))
    with Client(desktop.info.url, token=desktop.info.agent_token) as client:
        results = await asyncio.to_thread(Adapter(client, "computer_20250124").respond, blocks)
    assert results == await AsyncAdapter(desktop, "computer_20250124").respond(blocks)
    assert points(driver, "click") == [(3, 4)] * 2


async def test_a_callers_mistake_is_raised(desktop):
    with pytest.raises(UsageError, match="choose one of computer_toolset_20260801"):
        AsyncAdapter(desktop, "claude")
    with pytest.raises(UsageError, match="size can't be"):
        AsyncAdapter(desktop, TOOLSET, size=(0, 5))
    with pytest.raises(UsageError, match="use AsyncAdapter"):
        Adapter(desktop, TOOLSET)
    with pytest.raises(TypeError, match="list of items"):
        await AsyncAdapter(desktop, TOOLSET).respond({"content": []})


@pytest.mark.parametrize(
    ("tool", "field", "call"),
    [
        (TOOLSET, "id", {"type": "tool_use", "toolset_name": "computer", "name": "type", "input": {"text": "a"}}),
        ("computer", "call_id", {"type": "computer_call", "actions": [{"type": "type", "text": "a"}]}),
    ],
)
async def test_a_call_without_its_id_is_refused_before_anything_is_done(desktop, driver, tool, field, call):
    with pytest.raises(UsageError, match=f"has no '{field}'"):
        await AsyncAdapter(desktop, tool).respond([call | {field: "a"}, call])
    assert not driver.inputs


@pytest.mark.slow
async def test_a_shortcut_that_the_headless_browser_lacks_is_told_to_the_model_and_costs_one_step():
    async with Desktop(driver="browser", recording=None) as desktop:
        await desktop.episodes.begin()
        turn = await desktop.episodes.begin_turn(max_steps=9)
        async with AsyncClient(desktop.info.url, token=turn.token) as agent:
            for name, arguments in (("key", {"text": "ctrl+l"}), ("key", {"text": "ctrl+f"}), ("dance", {})):
                [result] = await turns(agent, TOOLSET)((name, arguments))
                assert result["is_error"]
        assert (await desktop.episodes.end()).turn.steps == 3
