"""Text arrives exactly in Tk, xterm and Chromium."""

import asyncio
import string

import pytest
from Xlib import X

from deskspec.computer.driver import KeyTiming
from deskspec.generated.core import DeliveryFailedError
from deskspec.x11.input import InputTimeouts, open_input
from tests.support import witnesses
from tests.support.waiting import eventually

FAST = KeyTiming()
ASCII = string.ascii_letters + string.digits + string.punctuation + " \t\n"
MIXED = 'Zy aq@{|}~^e`a´o"u é Ö ß € ñ да Да 日本 😀 e\u0301\n'  # noqa: RUF001
HAN = "".join(map(chr, range(0x4E00, 0x4E00 + 300)))


@pytest.fixture(scope="module", params=["tk", "xterm", "chromium"])
async def running_app(request, session):
    async with getattr(witnesses, request.param)(session) as witness:
        yield witness


@pytest.fixture
def app(running_app):
    running_app.forget()
    return running_app


@pytest.fixture
async def setxkbmap(session):
    async def run(*arguments):
        argv = ["setxkbmap", "-option", "", "-variant", "", *arguments]
        done = await session.run(argv, timeout_s=30, output_limit=999)
        assert done.exit_code == 0, done.stderr

    yield run
    await run("-layout", "us")


def state(display):
    return display.screen().root.query_pointer().mask


async def test_text_arrives_as_written(x_input, app):
    for text in ("a<b>c", "-5", "--help", "да 日本 😀", "a\nb", ASCII, MIXED, ASCII * 10):
        await x_input.type_text(text, FAST)
        await app.expect_text(text)


async def test_calls_at_full_speed_stay_in_order(x_input, app):
    for _ in range(20):
        await x_input.type_text(string.ascii_lowercase, FAST)
    await app.expect_text(string.ascii_lowercase * 20)


async def test_many_more_characters_than_spare_keys_survive_stalls(x_input, app):
    typing = asyncio.create_task(x_input.type_text(HAN, FAST))
    for arrived in (1, 100):
        await eventually(lambda arrived=arrived: len(app.text()) >= arrived)
        with app.stalled():
            await asyncio.wait([typing], timeout=0.3)
    await typing
    await app.expect_text(HAN)


async def test_a_stalled_app_gets_a_refusal_and_no_keys(session, app):
    async with open_input(
        witnesses.address_of(session), session, InputTimeouts(brief_s=0.1, stall_s=0.2)
    ) as short_timeouts:
        with app.stalled(), pytest.raises(DeliveryFailedError, match="not responded") as refusal:
            await short_timeouts.type_text(HAN, FAST)
    assert refusal.value.applied == "no"
    async with open_input(witnesses.address_of(session), session) as x_input:
        await x_input.type_text("end", FAST)
    await app.expect_text("end")


@pytest.mark.parametrize("layout", ["de", "fr", "ru", "us(intl)"])
async def test_a_layout_changed_behind_our_back(x_input, app, setxkbmap, layout):
    await x_input.type_text(MIXED, FAST)
    await app.expect_text(MIXED)
    await setxkbmap("-layout", layout)
    await x_input.type_text(ASCII + MIXED, FAST)
    await app.expect_text(ASCII + MIXED)


async def test_a_second_group_is_kept_and_makes_no_difference(x_input, app, setxkbmap, observer):
    await setxkbmap("-layout", "us,ru", "-option", "grp:sclk_toggle")
    scroll_lock, q = 78, 24

    def tap(keycode):
        def send(display):
            display.xtest_fake_input(X.KeyPress, keycode)
            display.xtest_fake_input(X.KeyRelease, keycode)
            display.sync()

        return observer.call(send)

    await tap(scroll_lock)
    try:
        await x_input.type_text(MIXED, FAST)
        await tap(q)
        await app.expect_text(MIXED + "й")
    finally:
        await tap(scroll_lock)


async def test_lock_keys_are_kept_and_make_no_difference(x_input, app, observer):
    locks = ["CapsLock", "NumLock"]
    await x_input.press(locks, FAST)
    try:
        await x_input.type_text(ASCII + MIXED, FAST)
        await x_input.press(["q"], FAST)
        await app.expect_text(ASCII + MIXED + "q")
        assert await observer.call(state) == X.LockMask | X.Mod2Mask
    finally:
        await x_input.press(locks, FAST)


async def test_a_held_shift_applies_to_text_and_outlasts_remaps(x_input, app):
    await x_input.type_text("дж", FAST)
    await x_input.keyboard.down(["Shift"])
    await x_input.type_text("abcXyдж" + HAN[:40] + "z", FAST)
    await x_input.keyboard.up(["Shift"])
    await x_input.type_text("abcд", FAST)
    await app.expect_text("джABCXYДЖ" + HAN[:40] + "Zabcд")


async def test_single_characters_are_keys(x_input, app):
    for keys in (["é"], ["A"], ["?"], [" "], ["Shift", "é"], ["Shift", "b"], ["Enter"]):
        await x_input.press(keys, FAST)
    await app.expect_text("éA? ÉB\n")
