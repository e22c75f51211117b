"""The live view's page in Chromium, on a real X desktop."""

import os
import signal
from pathlib import Path

import pytest
from playwright.sync_api import expect

from deskspec.desktop import Desktop
from deskspec.imaging import Pixels
from deskspec.x11 import X11Driver
from tests.support.playwright import chromium, opened
from tests.support.waiting import wait_until

PATIENCE = {"timeout": 30_000}


@pytest.fixture(scope="module")
def driver():
    return X11Driver((1024, 768))


@pytest.fixture(scope="module")
def desktop(driver):
    with Desktop(driver=driver, recording=None, keep_files=False) as client:
        yield client


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


def expect_state(page, state):
    expect(page.locator("#state")).to_have_text(state, **PATIENCE)


def active_window(desktop):
    return next((window.id for window in desktop.windows.list().windows if window.active), None)


def shows_the_screen(page, desktop):
    data = bytes.fromhex(
        page.evaluate(
            """async () => {
              const png = await new Promise((done) => document.getElementById("picture").toBlob(done));
              const bytes = new Uint8Array(await png.arrayBuffer());
              return Array.from(bytes, (byte) => byte.toString(16).padStart(2, "0")).join("");
            }"""
        )
    )
    shown, real = Pixels.decode(data), Pixels.decode(desktop.computer.screenshot().image.data)
    return shown.rgb().tobytes() == real.rgb().tobytes()


def test_a_person_watches_takes_over_and_gives_back(browser, desktop):
    markup = "<img src=x onerror=alert(1)>"
    with opened(browser, desktop.info.view_url, permissions=["clipboard-read", "clipboard-write"]) as page:
        expect_state(page, "Live")
        desktop.computer.type_text(text=markup, screenshot=False)
        expect(page.get_by_role("option")).to_contain_text([markup], **PATIENCE)
        page.keyboard.press("ArrowUp")
        expect(page.locator("#details")).to_contain_text(markup)
        assert page.locator("img").count() == 0

        expect(page.locator("#control")).to_be_enabled(**PATIENCE)
        page.keyboard.press("t")
        page.keyboard.type("wrong\n")
        expect(page.locator("#ask-error")).to_have_text("That isn't the control token.", **PATIENCE)
        page.keyboard.insert_text(desktop.info.control_token)
        page.keyboard.press("Enter")
        expect_state(page, "You have control")

        first_terminal = wait_until(lambda: active_window(desktop))
        page.keyboard.press("Control+Alt+t")
        wait_until(lambda: active_window(desktop) not in (None, first_terminal))
        box = page.locator("#picture").bounding_box()
        page.mouse.click(box["x"] + box["width"] * 300.5 / 1024, box["y"] + box["height"] * 200.5 / 768)
        wait_until(lambda: desktop.computer_pointer.position().screen.to_wire() == {"x": 300, "y": 200})
        page.keyboard.press("Control+u")
        page.keyboard.type("echo Hi!x")
        page.keyboard.press("Backspace")
        page.keyboard.insert_text(" привет")
        page.evaluate("navigator.clipboard.writeText(' 日本 > typed')")
        page.keyboard.press("Control+Shift+V")
        page.keyboard.press("Enter")
        typed = Path(desktop.info.home, "typed")
        wait_until(lambda: typed.exists() and typed.read_text())
        assert typed.read_text() == "Hi! привет 日本\n"

        page.keyboard.press("Control+Alt+g")
        expect_state(page, "Live")
        expect(page.get_by_role("option").last).to_contain_text("person")
        wait_until(lambda: shows_the_screen(page, desktop))


@pytest.mark.slow
def test_the_picture_follows_a_new_size_a_new_x_server_and_a_reset(browser, desktop, driver):
    def follows_drawing():
        desktop.computer.screenshot()
        desktop.computer.click(x=30, y=30, button="right")
        wait_until(lambda: shows_the_screen(page, desktop))

    with opened(browser, desktop.info.view_url) as page:
        expect_state(page, "Live")
        desktop.computer_display.set(width=800, height=600)
        expect(page.locator("#facts")).to_contain_text("800", **PATIENCE)
        follows_drawing()
        os.kill(driver.services["x_server"].pid, signal.SIGKILL)
        expect(page.locator("[role=option][data-tone=bad]").first).to_be_visible(**PATIENCE)
        wait_until(lambda: all(check.ok for check in desktop.computer_ready.status().checks))
        follows_drawing()
        desktop.core.data_reset()
        wait_until(lambda: shows_the_screen(page, desktop))
        follows_drawing()
        expect_state(page, "Live")


@pytest.mark.slow
def test_the_page_says_when_it_is_cut_off_and_comes_back_by_itself(browser):
    token = "the-same-for-both-starts"
    first = Desktop(control_token=token, recording=None)
    with opened(browser, "about:blank") as page:
        with first as desktop:
            address = desktop.info.view_url.partition("#")[0]
            page.goto(address)
            expect_state(page, "No access")
            page.goto(f"{address}#token={token}")
            expect_state(page, "Live")
        expect_state(page, "Stopped")
        with Desktop(control_token=token, recording=None, port=int(desktop.info.url.rpartition(":")[2])):
            expect_state(page, "Live")
