import os
import signal
from contextlib import asynccontextmanager

import pytest
from Xlib import X, Xutil
from Xlib.protocol.event import ClientMessage

from deskspec.computer import KeyTiming
from deskspec.generated import core
from deskspec.generated.windows import FocusRefusedError
from deskspec.x11.connection import Connection
from tests.support.waiting import eventually
from tests.support.witnesses import tk
from tests.support.x11 import x11_desktop

MAGENTA = 0xFF00FF


@pytest.fixture(scope="module")
async def desktop():
    async with x11_desktop() as running:
        yield running


@pytest.fixture
def driver(desktop):
    return desktop[0]


@pytest.fixture(autouse=True)
def patient_with_the_manager(monkeypatch):
    monkeypatch.setattr("deskspec.x11.windows._MANAGER_TIMEOUT_S", 30)


async def listed(driver):
    return {window.id: window for window in await driver.windows.list()}


@asynccontextmanager
async def opened(driver, title="Plain", *, takes_keys=True):
    """The id of a magenta window of 300x200."""

    def show(display):
        window = display.screen().root.create_window(0, 0, 300, 200, 0, X.CopyFromParent, background_pixel=MAGENTA)
        window.set_wm_class("plain", "Plain")
        window.change_property(display.get_atom("_NET_WM_NAME"), display.get_atom("UTF8_STRING"), 8, title.encode())
        window.set_wm_hints(flags=Xutil.InputHint, input=takes_keys)
        window.map()
        display.sync()
        return window.id

    async def is_shown():
        window = (await listed(driver)).get(window_id)
        return window and window.active == takes_keys

    async def is_gone():
        return window_id not in await listed(driver)

    async with Connection.open(driver.address) as connection:
        window_id = await connection.call(show)
        await eventually(is_shown)
        yield window_id
    await eventually(is_gone)


async def minimise(driver, window_id):
    def ask(display):
        data = (32, [Xutil.IconicState, 0, 0, 0, 0])
        message = ClientMessage(window=window_id, client_type=display.get_atom("WM_CHANGE_STATE"), data=data)
        display.screen().root.send_event(message, event_mask=X.SubstructureRedirectMask)
        display.sync()

    async def is_minimised():
        window = (await listed(driver))[window_id]
        return window.minimised and not window.active

    async with Connection.open(driver.address) as connection:
        await connection.call(ask)
    await eventually(is_minimised)


async def magenta_box(driver):
    def find(display):
        screen = display.screen()
        width, height = screen.width_in_pixels, screen.height_in_pixels
        data = screen.root.get_image(0, 0, width, height, X.ZPixmap, MAGENTA | 0xFF00).data
        pixel = MAGENTA.to_bytes(4, "little")
        if pixel not in data:
            return None
        (top, left), (bottom, right) = (divmod(at // 4, width) for at in (data.find(pixel), data.rfind(pixel)))
        return left, top, right - left + 1, bottom - top + 1

    async with Connection.open(driver.address) as connection:
        return await connection.call(find)


async def test_the_list_has_each_windows_names_and_its_place_on_the_screen_frontmost_first(driver):
    async with opened(driver, "Да 日本 🙂"):
        front, terminal = await driver.windows.list()
        assert (front.title, front.class_, front.instance) == ("Да 日本 🙂", "Plain", "plain")
        assert (front.x, front.y, front.width, front.height) == await eventually(lambda: magenta_box(driver))
        assert (terminal.class_, terminal.active, terminal.minimised) == ("XTerm", False, False)

        assert (await driver.windows.activate(terminal.id)).active
        assert [(each.id, each.active) for each in await driver.windows.list()] == [
            (terminal.id, True),
            (front.id, False),
        ]


async def test_a_minimised_window_comes_back_and_gets_the_next_keys(desktop):
    driver, session = desktop
    async with tk(session) as witness:
        [window] = [each for each in await driver.windows.list() if each.title == "Tk witness"]
        await minimise(driver, window.id)
        back = await driver.windows.activate(window.id)
        assert (back.active, back.minimised) == (True, False)
        await driver.type_text("back", KeyTiming())
        await witness.expect_text("back")


async def test_a_window_that_has_closed_is_unavailable(driver):
    async with opened(driver) as window_id:
        pass
    with pytest.raises(core.TargetUnavailableError, match=f"no window {window_id}") as caught:
        await driver.windows.activate(window_id)
    assert caught.value.applied == "no"


async def test_a_window_that_takes_no_keys_is_not_called_active(driver, monkeypatch):
    monkeypatch.setattr("deskspec.x11.windows._FOCUS_TIMEOUT_S", 0.1)
    async with opened(driver) as holder, opened(driver, takes_keys=False) as deaf:
        with pytest.raises(FocusRefusedError, match=f"window {holder} has it"):
            await driver.windows.activate(deaf)


async def test_a_stalled_window_manager_is_a_timeout(driver, monkeypatch):
    monkeypatch.setattr("deskspec.x11.windows._MANAGER_TIMEOUT_S", 0.1)
    manager = driver.services["window_manager"].pid
    async with opened(driver) as window_id:
        os.kill(manager, signal.SIGSTOP)
        try:
            with pytest.raises(core.TimeoutError, match="window manager"):
                await driver.windows.activate(window_id)
        finally:
            os.kill(manager, signal.SIGCONT)
