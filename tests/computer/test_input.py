import asyncio

import pytest

from deskspec.computer import KeyTiming
from deskspec.generated.computer import Effect
from deskspec.generated.core import DeviceUnavailableError
from tests.computer.harness import cancel, harness
from tests.support.waiting import eventually


@pytest.mark.parametrize(
    ("name", "arguments", "code", "field"),
    [
        ("click", {"x": 200, "y": 0}, "out_of_bounds", "x"),
        ("click", {"x": 0, "y": -0.1}, "out_of_bounds", "y"),
        ("click", {"x": 1001, "y": 0, "space": "norm"}, "out_of_bounds", "x"),
        ("click", {"x": 1}, "invalid_argument", "y"),
        ("click", {"frame_id": "f1"}, "invalid_argument", "x"),
        ("click", {"x": 1, "y": 1, "frame_id": "f999"}, "stale_frame", "frame_id"),
        ("click", {"x": 1, "y": 1, "role": "new"}, "stale_frame", "frame_id"),
        ("click", {"count": 4}, "invalid_argument", "count"),
        ("click", {"button": "thumb"}, "unsupported", "button"),
        ("click", {"modifiers": ["ctrl"]}, "invalid_argument", "modifiers[0]"),
        ("drag", {"path": [[0, 0], [1, 100]]}, "out_of_bounds", "path[1][1]"),
        ("drag", {"path": [[0, 0]]}, "invalid_argument", "path"),
        ("type", {"text": "a\x1b"}, "invalid_argument", "text"),
        ("type", {"text": "a\rb"}, "invalid_argument", "text"),
        ("type", {"text": "a\ud800"}, "invalid_argument", "text"),
        ("keyboard_down", {"keys": ["a"], "hold_ms": 10001}, "invalid_argument", "hold_ms"),
        ("keyboard_up", {}, "invalid_argument", "keys"),
        ("keyboard_up", {"keys": []}, "invalid_argument", "keys"),
        ("screenshot", {"quality": 50}, "invalid_argument", "quality"),
        ("screenshot", {"frame_id": "f1"}, "invalid_argument", "frame_id"),
        ("screenshot", {"region": [5, 5, 5, 9]}, "out_of_bounds", "region"),
        ("screenshot", {"region": [0, 0, 201, 9]}, "out_of_bounds", "region[2]"),
        ("display/set", {"width": 9, "height": 9}, "invalid_argument", "width"),
        ("keyboard/set", {"layout": "xx"}, "unsupported", "layout"),
    ],
)
async def test_a_refusal_names_the_field_and_sends_nothing(desk, name, arguments, code, field):
    error = await desk.refusal(name, **arguments)
    assert (error.code, error.applied, desk.driver.inputs) == (code, "no", [])
    assert error.message.startswith(field)


@pytest.mark.parametrize(
    ("key", "hint"),
    [("ctrl", '"Control"'), ("Page_Down", '"PageDown"'), ("ctrl+c", '["Control", "c"]'), ("space", '" "'), ("", "W3C")],
)
async def test_a_wrong_key_gets_the_right_spelling(desk, key, hint):
    assert hint in (await desk.refusal("key", keys=[key])).hint


async def test_the_driver_gets_canonical_arguments(desk):
    await desk("type", text="a\r\nb\t日本")
    await desk("keyboard/set", tap_hold_ms=7)
    await desk("key", keys=["CONTROL", "A", "+"], repeat=2)
    await desk("drag", path=[[1, 2], [3, 4]], modifiers=["shift"], button="")
    await desk("scroll", direction="down")
    assert desk.driver.inputs == [
        ("type_text", "a\nb\t日本", KeyTiming()),
        *[("press", ["Control", "A", "+"], KeyTiming(tap_hold_ms=7))] * 2,
        ("drag", [(1, 2), (3, 4)], "left", 500, ["Shift"]),
        ("scroll", (3, 4), "down", 3, []),
    ]


async def test_a_click_asks_the_driver_for_no_more_than_it_needs(desk):
    desk.driver.calls.clear()
    desk.driver.effect = Effect(detail="A dialog has the focus")
    assert (await desk("click", x=1, y=1)).summary == "Clicked left. A dialog has the focus."
    assert [call[0] for call in desk.driver.calls] == ["display", "click"]


@pytest.mark.parametrize(
    ("step", "error", "after", "expected"),
    [
        ("press", DeviceUnavailableError("gone"), 0, ("device_unavailable", "no")),
        ("press", DeviceUnavailableError("gone"), 1, ("device_unavailable", "unknown")),
        ("press", OSError(), 0, ("delivery_failed", "unknown")),
    ],
)
async def test_a_failure_says_whether_input_was_delivered(desk, step, error, after, expected):
    desk.driver.fail(step, error, after)
    error = await desk.refusal("key", keys=["a"], repeat=2)
    assert (error.code, error.applied) == expected


async def test_turns_are_in_order_and_looking_needs_none(desk):
    desk.computer.settings.change(settle_quiet_ms=0)  # Or the screenshot would wait for the input to settle.
    stall = desk.driver.stall("type_text")
    calls = [await desk.start("type", text=letter, role="other") for letter in "abcd"]
    await cancel(calls.pop(1))
    await desk("screenshot")
    stall.release()
    await asyncio.gather(*calls)
    assert [call[1] for call in desk.driver.inputs] == list("acd")
    assert (await desk("click", x=1, y=1)).others_since_frame == 3


async def test_a_long_wait_for_a_turn_is_input_busy():
    async with harness(queue_wait_s=0.01) as desk, desk.computer.queue.turn():
        assert (await desk.refusal("key", keys=["a"])).code == "input_busy"


@pytest.mark.parametrize(
    ("name", "arguments", "stalled"),
    [
        ("keyboard_down", {"keys": ["Shift", "a"]}, "keyboard.down"),
        ("keyboard_down", {"keys": ["Shift", "a"], "hold_ms": 10000}, None),
        ("keyboard_down", {"keys": ["Shift"], "screenshot": True}, None),
        ("pointer_down", {}, "pointer.down"),
        ("pointer_down", {"screenshot": True}, None),
    ],
)
async def test_nothing_stays_down_after_a_cancelled_call(name, arguments, stalled):
    async with harness(settle_quiet_ms=60000, settle_timeout_ms=60000, max_hold_ms=600000) as desk:
        desk.driver.stall(stalled)
        call = await desk.start(name, **arguments)
        await eventually(lambda: desk.driver.keys_down or desk.driver.buttons_down)
        await cancel(call)
        await eventually(lambda: not desk.driver.keys_down and not desk.driver.buttons_down)


async def test_held_keys_go_up_by_themselves_in_reverse_even_if_that_fails_once(monkeypatch):
    monkeypatch.setattr("deskspec.computer.holding.RETRY_RELEASE_S", 0.01)
    async with harness(max_hold_ms=10) as desk:
        desk.driver.fail("keyboard.up", OSError())
        await desk("keyboard_down", keys=["Control", "a"])
        await eventually(lambda: desk.driver.inputs[-1] == ("keyboard.up", ["a", "Control"]))


async def test_a_late_pointer_up_says_so(desk, monkeypatch):
    monkeypatch.setattr("deskspec.computer.holding.MAX_BUTTON_HOLD_S", 0.01)
    await desk("pointer_down")
    await eventually(lambda: not desk.driver.buttons_down)
    assert "already gone up" in (await desk("pointer_up")).summary


async def test_leaving_releases_everything():
    async with harness() as desk:
        await desk("keyboard_down", keys=["Shift"], role="other")
        await desk("pointer_down", button="right")
    assert desk.driver.inputs[-2:] == [("pointer.up", "right"), ("keyboard.up", ["Shift"])]


@pytest.mark.parametrize(("held", "named"), [(["a"], "A"), (["É"], "é"), (["a", "A"], "A")])
async def test_a_held_letter_goes_up_in_either_case(desk, held, named):
    await desk("keyboard_down", keys=held)
    assert (await desk("keyboard_up", keys=[named])).summary == f"Released {held[-1]}."
    assert list(desk.driver.keys_down) == held[:-1]
