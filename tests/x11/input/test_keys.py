"""Chords, held keys, timing, refusals and cancellation, as Tk and the X server see them."""

import asyncio
from itertools import cycle, pairwise

import pytest
from Xlib import X, Xatom

from deskspec.computer.driver import KeyTiming, Point
from deskspec.generated.core import DeliveryFailedError, TargetUnavailableError, UnsupportedError
from deskspec.x11.input import NAMED_KEYS, InputTimeouts, open_input
from tests.support import witnesses
from tests.support.waiting import eventually

FAST = KeyTiming()
HAN = "".join(map(chr, range(0x4E00, 0x4E00 + 100)))


@pytest.fixture
async def app(session):
    async with witnesses.tk(session) as witness:
        yield witness


@pytest.fixture
async def short_timeouts(session):
    timeouts = InputTimeouts(brief_s=0.1, stall_s=0.3)
    async with open_input(witnesses.address_of(session), session, timeouts) as x_input:
        yield x_input


def anything_down(display):
    return any(display.query_keymap()) or bool(display.screen().root.query_pointer().mask)


def keymap(display):
    return [list(key) for key in display.get_keyboard_mapping(8, 248)]


async def test_every_named_key_arrives_as_its_keysym(x_input, app):
    for name in NAMED_KEYS:
        await x_input.press([name], FAST)
        if name.endswith("Lock"):
            await x_input.press([name], FAST)
        await x_input.type_text(".", FAST)
        await eventually(lambda: app.text().endswith("."))
        assert app.events("keydown")[0]["keysym"] == NAMED_KEYS[name], name
        app.forget()


async def test_named_keys_have_the_names_that_x_gives_them(x_input, app):
    names = {
        "Meta": "Super_L", "Alt": "Alt_L", "PageDown": "Next", "Backspace": "BackSpace", "ContextMenu": "Menu",
        "ArrowLeft": "Left", "F1": "F1", "F24": "F24", "Enter": "Return", "AltGraph": "ISO_Level3_Shift",
    }  # fmt: skip
    for name in names:
        await x_input.press([name], FAST)
    assert [event["key"] for event in await app.wait_for("keydown", len(names))] == list(names.values())


@pytest.mark.parametrize("layout", ["us", "de", "ru"])
async def test_chords_go_down_in_order_and_up_in_reverse(x_input, app, layout):
    await x_input.keyboard.set_layout(layout)
    try:
        for key in "/Aaé":
            await x_input.press(["Control", key], FAST)
            await eventually(lambda: [event for event in app.events("keyup") if event["key"] == "Control_L"])
            events = [event for event in app.events("keydown", "keyup") if event["key"] != "Shift_L"]
            assert [(event["type"], event["keysym"]) for event in events] == [
                ("keydown", NAMED_KEYS["Control"]),
                ("keydown", ord(key)),
                ("keyup", ord(key)),
                ("keyup", NAMED_KEYS["Control"]),
            ]
            assert events[1]["state"] & X.ControlMask
            app.forget()
    finally:
        await x_input.keyboard.set_layout("us")


async def test_every_offered_layout_can_be_set(x_input, observer):
    keymaps = set()
    for layout in reversed(x_input.keyboard.layouts):
        await x_input.keyboard.set_layout(layout)
        keymaps.add(str(await observer.call(keymap)))
    assert len(keymaps) == len(x_input.keyboard.layouts) > 1
    with pytest.raises(UnsupportedError):
        await x_input.keyboard.set_layout("klingon")


async def test_what_x_cannot_make_is_refused_before_anything_is_sent(x_input, app):
    for action in (
        x_input.press(["a", "Fn"], FAST),
        x_input.keyboard.down(["a", "SymbolLock"]),
        x_input.press(list(HAN), FAST),
        x_input.type_text("abc\ud800", FAST),
        x_input.click(Point(9, 9), "left", 1, ["Accept"]),
    ):
        with pytest.raises(UnsupportedError) as refusal:
            await action
        assert refusal.value.applied == "no"
    await x_input.type_text("z", FAST)
    await app.expect_text("z")


async def test_held_keys_outlast_chords_remaps_and_layouts(x_input, app, observer):
    await x_input.keyboard.down(["Shift", "F20"])
    await x_input.press(["Shift", "a"], FAST)
    await x_input.type_text(HAN, FAST)
    await x_input.keyboard.set_layout("de")
    try:
        await x_input.type_text("z", FAST)
        await app.expect_text("A" + HAN + "Z")
        await x_input.keyboard.up(["F20", "Shift", "Control"])
        assert not await observer.call(anything_down)
    finally:
        await x_input.keyboard.set_layout("us")


async def test_closing_leaves_the_keyboard_and_clipboard_as_they_were(session, app, observer):
    def own_selections(display):
        window = display.screen().root.create_window(0, 0, 1, 1, 0, 0)
        for selection in (display.get_atom("CLIPBOARD"), Xatom.PRIMARY):
            window.set_selection_owner(selection, X.CurrentTime)
        return owners(display)

    def owners(display):
        return [display.get_selection_owner(name).id for name in (display.get_atom("CLIPBOARD"), Xatom.PRIMARY)]

    before = await observer.call(keymap), await observer.call(own_selections)
    async with open_input(witnesses.address_of(session), session) as x_input:
        await x_input.type_text(HAN, FAST)
        await x_input.keyboard.down(["Control", "é"])
        await x_input.pointer.down("left")
    assert (await observer.call(keymap), await observer.call(owners)) == before
    assert not await observer.call(anything_down)


async def test_timing_is_honoured(x_input, app):
    await x_input.type_text("ab", KeyTiming(tap_hold_ms=40, type_delay_ms=60))
    await x_input.press(["c"], KeyTiming(tap_hold_ms=40))
    await app.wait_for("keyup", 3)
    gaps = [later["time"] - event["time"] for event, later in pairwise(app.events("keydown", "keyup"))]
    assert all(gap >= least - 1 for gap, least in zip(gaps, [40, 60, 40, 0, 40], strict=True)), gaps
    await app.expect_text("abc")


@pytest.mark.slow
async def test_a_long_tap_does_not_repeat_and_a_held_key_still_does(x_input, app):
    await x_input.type_text("a", KeyTiming(tap_hold_ms=800))
    await x_input.press(["b"], KeyTiming(tap_hold_ms=800))
    await x_input.type_text(".", FAST)
    await app.expect_text("ab.")
    await x_input.keyboard.down(["c"])
    await eventually(lambda: "cc" in app.text())


async def test_typing_with_no_focused_window_is_refused(short_timeouts):
    with pytest.raises(TargetUnavailableError, match="focus") as refusal:
        await short_timeouts.type_text("lost", FAST)
    assert refusal.value.applied == "no"
    assert "No window" in (await short_timeouts.press(["a"], FAST)).detail


async def test_typing_under_a_grab_is_refused(short_timeouts, app, observer):
    def grab(display):
        return display.screen().root.grab_keyboard(False, X.GrabModeAsync, X.GrabModeAsync, X.CurrentTime)

    assert await observer.call(grab) == X.GrabSuccess
    with pytest.raises(TargetUnavailableError, match="grabbed"):
        await short_timeouts.type_text("lost", FAST)


async def test_a_silent_app_gets_only_what_stays_exact_and_the_result_says_so(short_timeouts, app):
    with app.stalled():
        assert "not confirmed" in (await short_timeouts.type_text("a" + HAN[:30], FAST)).detail
        with pytest.raises(DeliveryFailedError):
            await short_timeouts.type_text(HAN[30:60], FAST)
    await app.expect_text("a" + HAN[:30])


async def test_an_app_that_dies_in_mid_text_is_reported(x_input, app):
    typing = asyncio.create_task(x_input.type_text("a" * 10_000, KeyTiming(type_delay_ms=5)))
    await app.wait_for("keydown")
    await app.child.stop(grace_s=0)
    with pytest.raises(DeliveryFailedError, match=r"stopped after \d+ of 10000") as failure:
        await typing
    assert failure.value.applied == "unknown"


async def test_an_app_that_stalls_in_mid_text_is_reported(session, app):
    async with open_input(witnesses.address_of(session), session, InputTimeouts(brief_s=30, stall_s=2)) as x_input:
        typing = asyncio.create_task(x_input.type_text("a" * 10_000, KeyTiming(type_delay_ms=5)))
        await app.wait_for("keydown", 2)
        with app.stalled(), pytest.raises(DeliveryFailedError, match="not responded") as failure:
            await typing
    assert failure.value.applied == "unknown"


async def test_a_layout_changed_under_keys_in_flight_is_reported(session, app):
    timeouts = InputTimeouts(brief_s=30, stall_s=30)
    async with open_input(witnesses.address_of(session), session, timeouts) as x_input:
        typing = asyncio.create_task(x_input.type_text("z" * 100_000, KeyTiming(type_delay_ms=1)))
        await app.wait_for("keydown")
        layouts = cycle(["de", "us"])
        while not typing.done():  # A change between two keys does no harm, and goes unreported.
            with app.stalled():
                await session.run(["setxkbmap", next(layouts)], timeout_s=30, output_limit=0)
            await asyncio.wait([typing], timeout=0.1)
        await x_input.keyboard.set_layout("us")
        with pytest.raises(DeliveryFailedError, match="layout changed"):
            await typing


async def test_shortcuts_work_in_chromium_whatever_the_layout(session, x_input):
    async with witnesses.chromium(session) as page:
        for layout in ("de", "ru", "us"):
            await x_input.keyboard.set_layout(layout)
            for key in "/aé":
                await x_input.press(["Control", key], FAST)
            await x_input.press(["F13"], FAST)
            await x_input.press(["Meta"], FAST)
            await eventually(lambda: any(event["key"] == "Meta" for event in page.events("keydown")))
            keys = [event["key"] for event in page.events("keydown") if event["key"] != "Shift"]
            assert keys == ["Control", "/", "Control", "a", "Control", "é", "F13", "Meta"]
            page.forget()


async def test_cancelled_typing_stops_early(x_input, app):
    typing = asyncio.create_task(x_input.type_text("aB" * 50_000, FAST))
    await app.wait_for("keydown")
    typing.cancel()
    await asyncio.wait([typing])
    await x_input.type_text(".", FAST)
    await eventually(lambda: app.text().endswith("."))
    assert len(app.text()) < 50_000


@pytest.mark.parametrize(
    "act",
    [
        lambda x: x.press(["Control", "Shift", "é"], KeyTiming(tap_hold_ms=60_000)),
        lambda x: x.type_text("Éa", KeyTiming(tap_hold_ms=60_000)),
        lambda x: x.type_text("aB" * 50_000, FAST),
        lambda x: x.click(Point(9, 9), "left", 100_000, ["Control"]),
        lambda x: x.drag([Point(9, 9), Point(500, 500)], "left", 60_000, ["Shift"]),
    ],
    ids=["press", "slow text", "text", "click", "drag"],
)
async def test_cancellation_at_any_moment_leaves_nothing_down(x_input, app, observer, act):
    for moment_ms in (0, 0.1, 0.3, 0.6, 1, 2, 3, 5, 8, 13, 40):
        action = asyncio.create_task(act(x_input))
        await asyncio.wait([action], timeout=moment_ms / 1000)
        while action.cancel():  # Again and again, as anyio does.
            await asyncio.wait([action], timeout=0)
        assert action.cancelled()
        await x_input.pointer.position()

        async def all_up():
            return not await observer.call(anything_down)

        await eventually(all_up)
