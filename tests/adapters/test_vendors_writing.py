"""What `write` says in a vendor's format does, when it is carried out, what the actions themselves do."""

import pytest

from deskspec.adapters import AsyncAdapter
from deskspec.adapters.actions import (
    ButtonDown,
    ButtonUp,
    Click,
    Drag,
    Finish,
    Move,
    Press,
    Scroll,
    TypeText,
    Wait,
)
from deskspec.adapters.adapter import DIALECTS
from deskspec.adapters.errors import RefusalError
from deskspec.desktop import Desktop
from tests.support.fake_driver import FakeDriver
from tests.support.models import TOOLSET, conforms

SCREEN, SHOWN = (300, 240), (100, 80)
TOOLS = [TOOLSET, "computer_20250124", "computer", "computer_use_preview", "gemini", "gemini-2.5"]
COMMON = [
    Click((99, 79)),
    TypeText('é "a"\n'),
    Move((0, 0)),
    Drag(((1, 2), (30, 40))),
    Scroll((5, 6), "up", 1),
    Scroll((5, 6), "right", 2),
    Press(("Control", "+")),
    Press(("A",)),
    Press((" ",), 2),
    Press(("Meta", "PageDown")),
]


@pytest.fixture(scope="module")
async def shared():
    driver = FakeDriver(*SCREEN)
    async with Desktop(driver=driver, settings={"settle_quiet_ms": 0}, recording=None) as desktop:
        yield desktop, driver


async def carried_out(shared, tool, actions):
    desktop, driver = shared
    driver.calls.clear()
    assert DIALECTS[tool].shown_size(SCREEN, SHOWN) == SHOWN
    message = DIALECTS[tool].write(actions, SHOWN, "I will.", SCREEN)
    await AsyncAdapter(desktop, tool, size=SHOWN).respond(message.get("content") or message.get("output") or message)
    return [
        tuple(plain(value) for value in call[: 2 if call[0] in ("type_text", "press", "drag") else None])
        for call in driver.inputs
    ]


def plain(value):
    if isinstance(value, list):
        return [plain(each) for each in value]
    return (value.x, value.y) if hasattr(value, "x") else value


@pytest.mark.parametrize("tool", TOOLS)
async def test_written_actions_arrive_on_their_pixels(shared, tool):
    assert await carried_out(shared, tool, COMMON) == [
        ("click", (298, 238), "left", 1, []),
        ("type_text", 'é "a"\n'),
        ("pointer.move", (1, 1)),
        ("drag", [(4, 7), (91, 121)]),
        ("scroll", (16, 19), "up", 1, []),
        ("scroll", (16, 19), "right", 2, []),
        ("press", ["Control", "+"]),
        ("press", ["Shift", "a"]),
        *[("press", [" "])] * 2,
        ("press", ["Meta", "PageDown"]),
    ]


@pytest.mark.parametrize("tool", [TOOLSET, "computer", "gemini"])
async def test_other_buttons_and_held_keys_arrive(shared, tool):
    clicks = [Click((1, 1), "middle"), Click((1, 1), "left", 2), Click((1, 1), "right", held=("Shift",))]
    held = [("click", (4, 4), "right", 1, ["Shift"])]
    if tool == "gemini":
        held = [("keyboard.down", ["Shift"]), ("click", (4, 4), "right", 1, []), ("keyboard.up", ["Shift"])]
    expected = [("click", (4, 4), "middle", 1, []), ("click", (4, 4), "left", 2, []), *held]
    assert await carried_out(shared, tool, clicks) == expected


@pytest.mark.parametrize("tool", [TOOLSET, "gemini"])
async def test_a_drag_with_corners_is_written_as_its_moves(shared, tool):
    moves = [("pointer.move", (value, value)) for value in (4, 7, 10)]
    expected = [moves[0], ("pointer.down", "left"), *moves[1:], ("pointer.up", "left")]
    assert await carried_out(shared, tool, [Drag(((1, 1), (2, 2), (3, 3)))]) == expected
    assert await carried_out(shared, tool, [ButtonDown((1, 1)), Move((2, 2)), ButtonUp((3, 3))]) == expected


@pytest.mark.parametrize("tool", ["gemini", "gemini-2.5"])
async def test_a_scroll_past_geminis_most_is_split(shared, tool):
    scrolls = await carried_out(shared, tool, [Scroll((1, 1), "down", 9)])
    assert (len(scrolls) > 1, sum(scroll[3] for scroll in scrolls)) == (True, 9)


@pytest.mark.parametrize("tool", TOOLS)
def test_an_ending_is_words_alone_and_the_rest_is_refused(tool):
    write = DIALECTS[tool].write
    ending = str(write([Finish(answer="It is 7.")], SHOWN))
    assert "It is 7." in ending
    assert not any(word in ending for word in ("tool_use", "computer_call", "functionCall"))
    for actions in ([], [Click((1, 1)), Finish()], [Click((100, 0))], [Move((1, 1), is_relative=True)]):
        with pytest.raises(RefusalError):
            write(actions, SHOWN)


@pytest.mark.slow
def test_what_is_written_has_the_sdks_types():
    from anthropic.types.beta import BetaMessageParam
    from google.genai.types import Content
    from openai.types.responses import ResponseInputItemParam

    actions = [*COMMON, Click((1, 1), count=2), Wait(0), Wait(2)]
    written = {tool: DIALECTS[tool].write(actions, SHOWN, "I will.") for tool in TOOLS[:-1]}
    assert all(conforms(written[tool], BetaMessageParam) for tool in TOOLS[:2])
    assert all(conforms(written[tool]["output"], list[ResponseInputItemParam]) for tool in TOOLS[2:4])
    assert Content.model_validate(written["gemini"]).parts[1].function_call.args == {"x": 995, "y": 994}
