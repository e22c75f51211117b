"""Every action of every tool, from the real SDKs to a real window. The model sees the screen at half its size."""

import os
from contextlib import asynccontextmanager
from typing import get_args

import pytest

from deskspec.adapters import AsyncAdapter, ToolType
from deskspec.desktop import Desktop
from deskspec.x11 import X11Driver
from tests.support import witnesses
from tests.support.models import (
    TOOLSET,
    computer_calls,
    conforms,
    picture,
    scripted_endpoint,
    sdk_options,
    steers_an_sdk,
    tool_uses,
)
from tests.support.waiting import eventually

SHOWN = (640, 400)
SHIFT, CONTROL, LEFT_BUTTON = 1, 4, 256  # X's state bits
ANTHROPIC_TOOLS = [TOOLSET, "computer_20251124", "computer_20250124"]
OPENAI_TOOLS = ["computer", "computer_use_preview"]
BETAS = {TOOLSET: None, "computer_20251124": "computer-use-2025-11-24", "computer_20250124": "computer-use-2025-01-24"}


class SharingDriver(X11Driver):
    def running(self, session):
        self.session = session
        return super().running(session)


@asynccontextmanager
async def watched_desktop(app, **settings):
    driver = SharingDriver()
    # The witnesses connect to the display from out here.
    async with Desktop(driver=driver, settings=settings, sandbox=False) as desktop, app(driver.session) as witness:
        yield desktop, witness


@pytest.fixture(scope="module")
async def desktop_and_witness():
    async with watched_desktop(witnesses.tk, settle_quiet_ms=0, drag_duration_ms=0, default_space="norm") as both:
        yield both


@pytest.fixture
def endpoint(monkeypatch):
    for variable in filter(steers_an_sdk, list(os.environ)):
        monkeypatch.delenv(variable)
    with scripted_endpoint() as endpoint:
        yield endpoint


@asynccontextmanager
async def claude(desktop, tool, endpoint):
    """`await turn(*actions)` has the model ask for them, and gives the results as its API received them."""
    import anthropic
    from anthropic.types import AnthropicBetaParam, beta

    adapter = AsyncAdapter(desktop, tool, size=SHOWN)
    async with anthropic.AsyncAnthropic(**sdk_options(anthropic, endpoint.url)) as sdk:

        async def ask(content, script):
            endpoint.script.append(script)
            options = {"tools": [await adapter.tool()], "betas": adapter.betas or anthropic.omit, "max_tokens": 9}
            return await sdk.beta.messages.create(model="m", messages=[{"role": "user", "content": content}], **options)

        async def turn(*actions):
            reply = await ask("Go.", [{"type": "text", "text": "I will."}, *tool_uses(tool, *actions)])
            await ask(await adapter.respond(reply.content), [])
            headers, body = endpoint.requests[-1]
            results = body["messages"][0]["content"]
            assert headers["anthropic-beta"] == BETAS[tool]
            assert conforms(adapter.betas, list[get_args(AnthropicBetaParam)[1]])
            assert conforms(body["tools"], list[beta.BetaToolUnionParam])
            assert conforms(results, list[beta.BetaToolResultBlockParam])
            assert [result["tool_use_id"] for result in results] == [f"toolu_{n}" for n in range(len(actions))]
            assert {result.get("toolset_name") for result in results} == {"computer" if tool == TOOLSET else None}
            return results

        yield turn


@asynccontextmanager
async def gpt(desktop, tool, endpoint):
    import openai
    from openai.types import responses
    from openai.types.responses.response_input_param import ComputerCallOutput, Message

    adapter = AsyncAdapter(desktop, tool, size=SHOWN)
    async with openai.AsyncOpenAI(**sdk_options(openai, f"{endpoint.url}/v1")) as sdk:

        async def ask(items, script):
            endpoint.script.append(script)
            return await sdk.responses.create(model="m", input=items, tools=[await adapter.tool()])

        async def turn(*actions):
            reply = await ask("Go.", computer_calls(tool, *actions))
            await ask(await adapter.respond(reply.output), [])
            _, body = endpoint.requests[-1]
            assert conforms(body["tools"], list[responses.ComputerToolParam | responses.ComputerUsePreviewToolParam])
            # OpenAI's guide sends `detail`, though the SDK's type lacks it.
            details = {item["output"].pop("detail", None) for item in body["input"] if "output" in item}
            assert details == {"original" if tool == "computer" else None}
            assert conforms(body["input"], list[ComputerCallOutput | Message])
            assert body["input"][0]["call_id"] == "call_0"
            return body["input"]

        yield turn


@asynccontextmanager
async def plain_dicts(desktop, tool, endpoint):
    adapter = AsyncAdapter(desktop, tool, size=SHOWN)
    items = tool_uses if tool in ANTHROPIC_TOOLS else computer_calls
    yield lambda *actions: adapter.respond(items(tool, *actions))


def every_way(sdk, tools):
    """Importing an SDK takes seconds, so the quick suite sends the newest tool's actions without it."""
    ways = [(plain_dicts, tools[0]), *(pytest.param(sdk, tool, marks=pytest.mark.slow) for tool in tools)]
    return pytest.mark.parametrize(("model", "tool"), ways)


def clicks(button, x, y, count=1, state=0):
    """Presses at the screen's pixel under the model's."""
    return [("down", button, 2 * x + 1, 2 * y + 1, state)] * count


def keys(*names):
    return [("keydown", name) for name in names]


def presses(witness):
    return [
        ("keydown", event["key"])
        if event["type"] == "keydown"
        else ("down", event["button"], event["x"], event["y"], event["state"] & (SHIFT | CONTROL))
        for event in witness.events("down", "keydown")
    ]


async def arrives(witness, expected):
    """Exactly these presses, and a release for each."""
    await eventually(lambda: len(witness.events("up", "keyup")) >= len(expected))
    assert presses(witness) == expected


def at(event):
    return event["x"], event["y"]


ANTHROPIC_PRESSES = [
    ("left_click", {"coordinate": [10, 20]}, clicks(1, 10, 20)),
    ("right_click", {"coordinate": [639, 399]}, clicks(3, 639, 399)),
    ("middle_click", {}, clicks(2, 639, 399)),
    ("double_click", {"coordinate": [0, 0]}, clicks(1, 0, 0, 2)),
    ("triple_click", {"coordinate": [50, 60]}, clicks(1, 50, 60, 3)),
    (
        "left_click",
        {"coordinate": [90, 9], "text": "ctrl+shift"},
        keys("Control_L", "Shift_L") + clicks(1, 90, 9, state=CONTROL | SHIFT),
    ),
    ("scroll", {"coordinate": [7, 8], "scroll_direction": "down", "scroll_amount": 4}, clicks(5, 7, 8, 4)),
    (
        "scroll",
        {"scroll_direction": "up", "scroll_amount": 1, "text": "ctrl"},
        keys("Control_L") + clicks(4, 7, 8, state=CONTROL),
    ),
    ("type", {"text": "a-5\n"}, keys("a", "minus", "5", "Return")),
    ("key", {"text": "ctrl+c"}, keys("Control_L", "c")),
    ("key", {"text": "Page_Down", "repeat": 2}, keys("Next", "Next")),
    ("key", {"text": "+"}, keys("Shift_L", "plus")),
]
OPENAI_PRESSES = [
    ("click", {"x": 10, "y": 20, "button": "left"}, clicks(1, 10, 20)),
    ("click", {"x": 639, "y": 399, "button": "right"}, clicks(3, 639, 399)),
    ("click", {"x": 5, "y": 6, "button": "wheel", "keys": ["SHIFT"]}, keys("Shift_L") + clicks(2, 5, 6, state=SHIFT)),
    ("click", {"x": 5, "y": 6, "button": "back"}, clicks(8, 5, 6)),
    ("click", {"x": 5, "y": 6, "button": "forward"}, clicks(9, 5, 6)),
    ("double_click", {"x": 0, "y": 0, "keys": None}, clicks(1, 0, 0, 2)),
    ("scroll", {"x": 7, "y": 8, "scroll_x": 0, "scroll_y": 200}, clicks(5, 7, 8, 3)),
    ("scroll", {"x": 7, "y": 8, "scroll_x": 0, "scroll_y": -1}, clicks(4, 7, 8)),
    # Tk reports a turn to the right as one down with Shift.
    ("scroll", {"x": 7, "y": 8, "scroll_x": 60, "scroll_y": 0}, clicks(5, 7, 8, state=SHIFT)),
    ("type", {"text": "a-5\n"}, keys("a", "minus", "5", "Return")),
    ("keypress", {"keys": ["CTRL", "C"]}, keys("Control_L", "c")),
    ("keypress", {"keys": ["ARROWLEFT"]}, keys("Left")),
]


@every_way(claude, ANTHROPIC_TOOLS)
async def test_every_anthropic_action_arrives(desktop_and_witness, endpoint, model, tool):
    desktop, witness = desktop_and_witness
    async with model(desktop, tool, endpoint) as turn:

        async def act(name, **arguments):
            witness.forget()
            [result] = await turn((name, arguments))
            assert "is_error" not in result, result
            return result

        assert picture(await act("screenshot")).size == SHOWN
        for name, arguments, expected in ANTHROPIC_PRESSES:
            result = await act(name, **arguments)
            await arrives(witness, expected)
            assert result["content"][0]["type"] == ("text" if tool == TOOLSET else "image")

        await act("left_click_drag", start_coordinate=[100, 100], coordinate=[300, 150], text="shift")
        await arrives(witness, keys("Shift_L") + clicks(1, 100, 100, state=SHIFT))
        assert at(witness.events("up")[0]) == (601, 301)

        await act("left_mouse_down")
        assert at((await witness.wait_for("down"))[0]) == (601, 301)
        await act("mouse_move", coordinate=[33, 44])
        [moved] = await witness.wait_for("move")
        assert (at(moved), moved["state"] & LEFT_BUTTON) == ((67, 89), LEFT_BUTTON)
        await act("left_mouse_up")
        assert at((await witness.wait_for("up"))[0]) == (67, 89)
        assert (await act("cursor_position"))["content"] == [{"type": "text", "text": "X=33,Y=44"}]

        await act("hold_key", text="shift", duration=0.1)
        await arrives(witness, keys("Shift_L"))
        assert witness.events("keyup")[0]["time"] - witness.events("keydown")[0]["time"] >= 99

        witness.forget()
        await turn(("key", {"text": "a"}), ("wait", {"duration": 0.1}), ("key", {"text": "b"}))
        await arrives(witness, keys("a", "b"))
        first, second = witness.events("keydown")
        assert second["time"] - first["time"] >= 99

        [zoomed] = await turn(("zoom", {"region": [0, 0, 100, 100]}))
        if tool == "computer_20250124":
            assert "'zoom' is not an action" in zoomed["content"][0]["text"]
        else:
            assert picture(zoomed).getcolors() == [(400 * 400, (255, 255, 255))]

        witness.forget()
        batch = await turn(
            ("left_click", {"coordinate": [400, 300]}), ("left_click", {"coordinate": [640, 0]}), ("key", {"text": "a"})
        )
        assert [result["content"][0]["text"] for result in batch if result.get("is_error")] == [
            "Error: (640, 0) is outside the screen, which is 640x400.",
            "Not executed: an earlier computer action in this turn failed.",
        ]
        await turn(("key", {"text": "z"}))
        await arrives(witness, clicks(1, 400, 300) + keys("z"))


@every_way(gpt, OPENAI_TOOLS)
async def test_every_openai_action_arrives(desktop_and_witness, endpoint, model, tool):
    desktop, witness = desktop_and_witness
    async with model(desktop, tool, endpoint) as turn:

        async def act(name, **fields):
            witness.forget()
            [result] = await turn((name, fields))
            assert picture(result).size == SHOWN

        await act("screenshot")
        for name, fields, expected in OPENAI_PRESSES:
            await act(name, **fields)
            await arrives(witness, expected)

        await act("move", x=33, y=44, keys=["CTRL"])
        await arrives(witness, keys("Control_L"))
        assert [(at(event), event["state"] & CONTROL) for event in witness.events("move")] == [((67, 89), CONTROL)]

        await act("drag", path=[{"x": 100, "y": 100}, {"x": 200, "y": 50}, {"x": 300, "y": 150}])
        await arrives(witness, clicks(1, 100, 100))
        assert at(witness.events("up")[0]) == (601, 301)

        zigzag = [(200 + step, 200 + step % 2 * 9) for step in range(52)]
        await act("drag", path=[{"x": x, "y": y} for x, y in zigzag], keys=["SHIFT"])
        await arrives(witness, keys("Shift_L") + clicks(1, 200, 200, state=SHIFT))
        assert at(witness.events("up")[0]) == (503, 419)
        # Tk merges moves that it reads together, so only the fake driver's test sees each one.
        assert {at(event) for event in witness.events("move")} <= {(2 * x + 1, 2 * y + 1) for x, y in zigzag}

        witness.forget()
        *_, note = await turn(
            ("type", {"text": "a"}),
            ("wait", {}),
            ("type", {"text": "b"}),
            ("keypress", {"keys": ["HYPERSPACE"]}),
            ("type", {"text": "c"}),
        )
        assert "failed: 'HYPERSPACE' is not a key" in note["content"][0]["text"]
        await turn(("type", {"text": "z"}))
        await arrives(witness, keys("a", "b", "z"))
        first, second, _ = witness.events("keydown")
        assert second["time"] - first["time"] >= 999


@pytest.mark.slow
async def test_a_display_that_changes_size_is_looked_at_before_it_is_clicked(endpoint):
    async with watched_desktop(witnesses.tk) as (desktop, witness), claude(desktop, TOOLSET, endpoint) as turn:
        await turn(("screenshot", {}))
        await desktop.computer_display.set(width=1024, height=768)
        shot, refused = await turn(("screenshot", {}), ("left_click", {"coordinate": [1, 1]}))
        assert picture(shot).size == (533, 400)
        assert "changed size" in refused["content"][0]["text"]
        await turn(("left_click", {"coordinate": [532, 399]}))
        await arrives(witness, [("down", 1, 1023, 767, 0)])


@pytest.mark.slow
async def test_a_drag_of_many_points_drops_once_in_a_browser(endpoint):
    async with watched_desktop(witnesses.chromium) as (desktop, witness), gpt(desktop, "computer", endpoint) as turn:
        await turn(("drag", {"path": [{"x": 50 + step, "y": 50 + step % 2} for step in range(101)]}))
        assert len(await witness.wait_for("drop")) == 1


@pytest.mark.slow
def test_every_action_that_the_sdks_list_is_handled():
    from anthropic.types import ComputerToolUseBlock
    from anthropic.types.beta import BetaComputerToolUseBlock
    from openai.types.responses import ComputerAction
    from openai.types.responses.response_computer_tool_call import Action

    from deskspec.adapters import anthropic, openai

    def members(union, tag):
        return {get_args(member.model_fields[tag].annotation)[0]: member for member in get_args(get_args(union)[0])}

    for union in (ComputerToolUseBlock, BetaComputerToolUseBlock):
        blocks = members(union, "name")
        assert blocks.keys() == anthropic.ACTIONS.keys()
        for name, block in blocks.items():
            assert block.model_fields["input"].annotation.model_fields.keys() <= {*anthropic.ACTIONS[name].model_fields}
    for union in (ComputerAction, Action):
        actions = members(union, "type")
        assert actions.keys() == openai.ACTIONS.keys()
        for name, action in actions.items():
            assert action.model_fields.keys() <= {"type", *openai.ACTIONS[name].model_fields}


def test_every_tool_is_tested():
    assert get_args(ToolType)[:5] == (*ANTHROPIC_TOOLS, *OPENAI_TOOLS)
