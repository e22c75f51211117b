"""Any client can have the X server drop the others, ours among them."""

import asyncio
from contextlib import aclosing

import pytest

from deskspec.computer.driver import KeyTiming, Point, RecordHints
from deskspec.desktop import Desktop
from tests.support.waiting import eventually, wait_until
from tests.support.x11 import x11_desktop

# It spares the window manager, and the terminal, which has a named window.
KILLER = """
import ctypes as c
x = c.CDLL("libX11.so.6")
x.XOpenDisplay.restype, x.XCreatePixmap.restype = c.c_void_p, c.c_ulong
display = c.c_void_p(x.XOpenDisplay(None))
ignore = c.CFUNCTYPE(c.c_int, c.c_void_p, c.c_void_p)(lambda *_: 0)
x.XSetErrorHandler(ignore)
x.XGrabServer(display)  # So that each is dropped once, and not again as it comes back.
own = x.XCreatePixmap(display, x.XDefaultRootWindow(display), 1, 1, 1) >> 21
manager = x.XGetSelectionOwner(display, x.XInternAtom(display, b"WM_S0", 0)) >> 21
for client in set(range(1, 32)) - {own}:
    ids, name = [c.c_ulong(client << 21 | number) for number in range(64)], c.c_char_p()
    if client != manager and not any(x.XFetchName(display, each, c.byref(name)) for each in ids):
        for each in ids:
            x.XKillClient(display, each)
x.XSync(display, 0)
"""
FAST = KeyTiming()


async def test_captures_input_and_a_recording_go_on(caplog, tmp_path):
    async with (
        x11_desktop() as (driver, session),
        aclosing(
            driver.recorder.record(RecordHints(fps=30, cursor=True, max_segment_s=60, directory=tmp_path))
        ) as frames,
        driver.changes.watch() as drawn,
    ):
        typed = session.home / "typed"
        for word in ("one", "two"):
            before = await driver.capture()
            await anext(frames)
            await driver.keyboard.down(["Shift"])
            caplog.clear()
            await session.run(["/usr/bin/python3", "-c", KILLER], timeout_s=30, output_limit=1000)

            await driver.keyboard.up(["Shift"])
            await driver.pointer.move(Point(200, 200))
            assert await driver.pointer.position() == Point(200, 200)
            await driver.capture()
            await anext(frames)
            await eventually(lambda: caplog.text.count("open again") >= 4)
            drawn.clear()
            await driver.type_text(f"echo é {word} > typed\n", FAST)
            await eventually(lambda word=word: typed.exists() and typed.read_text() == f"é {word}\n")
            await asyncio.wait_for(drawn.wait(), 30)
            assert ((await driver.capture()).rgb() != before.rgb()).any()


@pytest.mark.parametrize("spares_windows", [True, False])
def test_a_grader_gets_its_screenshot(spares_windows, caplog):
    script = KILLER if spares_windows else KILLER.replace("if client", "if True or client")
    with Desktop(size=(480, 360), keep_files=False) as desktop:
        desktop.episodes.begin()
        desktop.computer.screenshot()
        assert desktop.computer_exec.run(argv=["/usr/bin/python3", "-c", script], request_id="kill").exit_code == 0
        wait_until(lambda: spares_windows or "the window manager is back" in caplog.text)
        assert desktop.computer.screenshot().image
        desktop.computer.key(keys=["Control", "Alt", "t"])
        wait_until(lambda: len(desktop.windows.list().windows) == 1 + spares_windows)
        assert desktop.episodes.end().valid
