"""The open models' formats on a desktop: where points land, what the model is told, and what it costs."""

import json
import runpy
import sys
from importlib.util import find_spec
from pathlib import Path
from unittest.mock import MagicMock

import pytest

from deskspec.adapters import AsyncAdapter
from deskspec.adapters.adapter import DIALECTS
from deskspec.adapters.screenshots import Scale
from deskspec.client import AsyncClient
from deskspec.contract import UsageError
from deskspec.desktop import Desktop
from deskspec.generated.core import TurnOverError, UnsupportedError
from tests.adapters.test_real_desktop import CONTROL, SHIFT, arrives, keys, watched_desktop
from tests.support import witnesses
from tests.support.fake_driver import FakeDriver
from tests.support.text_formats import TEXT_FORMATS, click, code, picture, qwen

SCREENS = [(200, 150), (1280, 800), (1367, 769), (1080, 1920), (3840, 2160)]
LIMITS = [(1280, 800), (4096, 4096)]


@pytest.fixture(scope="module")
async def shared():
    driver = FakeDriver(400, 300)
    async with Desktop(driver=driver, settings={"settle_quiet_ms": 0}, recording=None) as desktop:
        yield desktop, driver


@pytest.fixture
def driver(shared):
    shared[1].calls.clear()
    return shared[1]


@pytest.fixture
def desktop(shared, driver):
    return shared[0]


def landing(name, screen, limit, x, y):
    shown = DIALECTS[name].shown_size(screen, limit)
    [action] = DIALECTS[name].parse(click(name, x, y), shown)
    return Scale(screen, shown).to_frame(action.at)


@pytest.mark.parametrize("name", ["uitars-1.0", "qwen-3"])
def test_thousandths_land_on_the_screens_pixel_whatever_the_pictures_size(name):
    for width, height in SCREENS:
        for n in (*range(0, 999, 7), 500, 999):
            assert landing(name, (width, height), LIMITS[0], n, n) == (n * width // 1000, n * height // 1000)
        assert landing(name, (width, height), LIMITS[0], 1000, 1000) == (width - 1, height - 1)


@pytest.mark.parametrize("limit", LIMITS)
@pytest.mark.parametrize(("name", "model_type"), [("uitars-1.0", "qwen2vl"), ("uitars-1.5", "qwen25vl")])
def test_points_land_where_ui_tarss_own_parser_puts_them(name, model_type, limit):
    from ui_tars.action_parser import parse_action_to_structure_output, smart_resize

    for screen in SCREENS:
        width, height = shown = DIALECTS[name].shown_size(screen, limit)
        assert smart_resize(height, width) == (height, width)
        last = (1000, 1000) if name == "uitars-1.0" else (width - 1, height - 1)
        for point in [(0, 0), (101, 57), (last[0] - 1, last[1] - 1), last]:
            [parsed] = parse_action_to_structure_output(click(name, *point), 1000, height, width, model_type)
            fractions = json.loads(parsed["action_inputs"]["start_box"])[:2]
            found = landing(name, screen, limit, *point)
            for ours, fraction, full, side in zip(found, fractions, screen, shown, strict=True):
                # Theirs is the corner of the model's pixel, and ours the screen's pixel under its middle.
                middle = fraction * full + (0 if name == "uitars-1.0" else full / side / 2)
                assert ours - 1e-6 <= middle <= ours + 1 + 1e-6


def test_qwens_own_resizing_leaves_the_picture_alone(monkeypatch):
    # The package imports these for videos, and doesn't require them. `smart_resize` uses none.
    for module in ("torch", "torchvision", "torchvision.transforms"):
        monkeypatch.setitem(sys.modules, module, MagicMock())
    smart_resize = runpy.run_path(str(Path(find_spec("qwen_vl_utils").origin).with_name("vision_process.py")))[
        "smart_resize"
    ]
    for name, factor in [("qwen-3", 32), ("qwen-2.5", 28)]:
        for screen in [*SCREENS, (64, 48), (7680, 4320)]:
            for limit in [*LIMITS, (9000, 9000)]:
                width, height = DIALECTS[name].shown_size(screen, limit)
                assert smart_resize(height, width, factor) == (height, width)
                assert width <= limit[0]
                assert height <= limit[1]


@pytest.mark.parametrize("name", ["uitars-1.5", "qwen-2.5", "pyautogui"])
def test_a_pixel_lands_on_the_screens_pixel_under_its_middle(name):
    for screen in SCREENS:
        shown = DIALECTS[name].shown_size(screen)
        for point in [(0, 0), (101, 57), (shown[0] - 1, shown[1] - 1)]:
            under = tuple(int((n + 0.5) * full / side) for n, full, side in zip(point, screen, shown, strict=True))
            assert landing(name, screen, LIMITS[0], *point) == under


@pytest.mark.parametrize("name", TEXT_FORMATS)
async def test_a_conversation(desktop, driver, name):
    adapter, size = AsyncAdapter(desktop, name), DIALECTS[name].shown_size((400, 300))
    assert ("1000" if name in ("uitars-1.0", "qwen-3") else "{}x{}".format(*size)) in await adapter.system_prompt()
    assert picture(await adapter.observe()).size == size
    [shown] = await adapter.respond([{"role": "assistant", "content": click(name, 0, 0), "tool_calls": None}])
    assert (shown["role"], len(shown["content"]), picture(shown).size, adapter.ending) == ("user", 1, size, None)
    [told] = await adapter.respond(click(name, 1, 1) + click(name, 5000, 1).replace("Thought: There.\nAction: ", "\n"))
    assert "outside the screen" in told["content"][0]["text"]
    assert DIALECTS[name].form in told["content"][0]["text"]
    assert [call[0] for call in driver.inputs] == ["click"]
    last = {"u": "Action: call_user()", "q": qwen("terminate", status="failure"), "p": "FAIL"}[name[0]]
    assert (await adapter.respond(last), adapter.ending) == ([], "failed")


async def test_qwens_parsed_calls_are_answered_and_others_left(desktop, driver):
    def call(name, arguments):
        return {"id": name, "type": "function", "function": {"name": name, "arguments": arguments}}

    adapter, other = AsyncAdapter(desktop, "qwen-3"), call("bash", "{}")
    assert (await adapter.tool())["function"]["name"] == "computer_use"
    assert await adapter.respond({"tool_calls": [other]}) == []
    answer, shown = await adapter.respond({"tool_calls": [other, call("computer_use", '{"action": "left_click"}')]})
    assert (answer, shown["role"]) == ({"role": "tool", "tool_call_id": "computer_use", "content": "OK"}, "user")
    answer, _ = await adapter.respond({"tool_calls": [call("computer_use", '{"action": ')]})
    assert "not valid JSON" in answer["content"]
    [answer] = await adapter.respond({"tool_calls": [call("computer_use", '{"action": "answer", "text": "42"}')]})
    assert (answer["role"], adapter.ending, adapter.answer) == ("tool", "done", "42")
    with pytest.raises(UsageError, match="one message"):
        await adapter.respond({"choices": []})


async def test_nothing_stays_down_after_a_refusal(desktop, driver):
    driver.fail("type_text", UnsupportedError("no"))
    reply = code(
        "pyautogui.mouseDown()", "with pyautogui.hold('shift'):", "    pyautogui.write('a')", "pyautogui.mouseUp()"
    )
    [told] = await AsyncAdapter(desktop, "pyautogui").respond(reply)
    assert told["content"][0]["text"].startswith("Action 3 of 5 failed")
    assert (driver.keys_down, driver.buttons_down) == ([], set())


async def test_each_reply_that_does_nothing_costs_one_step():
    driver = FakeDriver(64, 48)
    driver.fail("click", UnsupportedError("no"))
    replies = ["Hm.", "", code("pyautogui.click(99, 99)"), code("pyautogui.write('')"), code("pyautogui.click(1, 1)")]
    replies += [code("pyautogui.moveRel(-5, -5)"), code("pyautogui.moveTo(1, 1)", "pyautogui.dragTo(5, 5)")]
    async with Desktop(driver=driver, settings={"settle_quiet_ms": 0}, recording=None) as desktop:
        await desktop.episodes.begin()
        turn = await desktop.episodes.begin_turn(max_steps=len(replies))
        async with AsyncClient(desktop.info.url, token=turn.token) as agent:
            adapter = AsyncAdapter(agent, "pyautogui")
            for reply in replies:
                await adapter.respond(reply)
            with pytest.raises(TurnOverError):
                await adapter.respond("Hm.")


@pytest.mark.slow
async def test_every_format_reaches_a_real_window():
    def down(button, x, y, state=0):
        return [("down", button, x, y, state)]

    typed = keys("a", "apostrophe", "Return")
    script = [
        ("uitars-1.0", click("uitars-1.0", 0, 0), down(1, 0, 0)),
        ("uitars-1.0", click("uitars-1.0", 999, 999), down(1, 1278, 799)),
        ("uitars-1.0", click("uitars-1.0", 1000, 1000), down(1, 1279, 799)),
        ("uitars-1.0", r"Action: type(content='a\'\n')", typed),
        ("uitars-1.5", "Action: right_single(point='<point>630 392</point>')", down(3, 640, 400)),
        ("uitars-1.5", "Action: scroll(point='<point>1259 783</point>', direction='down')", down(5, 1279, 799) * 5),
        ("qwen-3", click("qwen-3", 250, 750), down(1, 320, 600)),
        ("qwen-3", qwen("left_click_drag", coordinate=[500, 500]), down(1, 320, 600)),
        ("qwen-3", qwen("scroll", pixels=240), down(4, 640, 400) * 2),
        ("qwen-2.5", qwen("middle_click", coordinate=[1259, 0]), down(2, 1279, 0)),
        (
            "pyautogui",
            code("pyautogui.moveRel(-79, 50)", "pyautogui.dragRel(-9, 9, button='right')"),
            down(3, 1200, 50),
        ),
        ("pyautogui", code("pyautogui.scroll(-1)"), down(5, 1191, 59)),
        (
            "pyautogui",
            code("with pyautogui.hold('shift'):", "    pyautogui.press(['left', 'up'])", "    pyautogui.click(7, 8)"),
            keys("Shift_L", "Left", "Up") + down(1, 7, 8, SHIFT),
        ),
        (
            "pyautogui",
            code("with pyautogui.hold('ctrl'): pyautogui.click(70, 8)"),
            keys("Control_L") + down(1, 70, 8, CONTROL),
        ),
        ("pyautogui", code("for _ in range(2): pyautogui.hotkey('ctrl', 'c')"), keys("Control_L", "c") * 2),
    ]
    async with watched_desktop(witnesses.tk, settle_quiet_ms=0, drag_duration_ms=0) as (desktop, witness):
        for name, reply, expected in script:
            witness.forget()
            [shown] = await AsyncAdapter(desktop, name).respond(reply)
            assert len(shown["content"]) == 1, shown["content"][0]
            await arrives(witness, expected)
