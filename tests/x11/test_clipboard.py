import asyncio
import os
import signal
import threading
from contextlib import asynccontextmanager

import pytest

from deskspec.computer import KeyTiming, Point
from deskspec.generated import core
from deskspec.generated.clipboard import MAX_TEXT_BYTES, ClipboardTooLargeError, Content
from tests.support.waiting import eventually
from tests.support.witnesses import chromium, xterm
from tests.support.witnesses.apps import SYSTEM_PYTHON
from tests.support.x11 import x11_desktop

MIXED = "é да 日本 e\u0301 \u202eabc\t<b>\n"
LONG = "".join(f"{number} да 日本\n" for number in range(20_000))  # Several pieces, cut inside characters.
TIMEOUT_S = 30

TK = "import sys, tkinter\nroot = tkinter.Tk()\nroot.withdraw()\n"
TK_PASTE = TK + "sys.stdout.buffer.write(root.clipboard_get(type=sys.argv[1]).encode())"
TK_COPY = f"""{TK}root.clipboard_clear()
root.clipboard_append(open(sys.argv[1], 'rb').read().decode(), type=sys.argv[2])
root.mainloop()
"""


@pytest.fixture(scope="module")
async def desktop():
    async with x11_desktop() as running:
        yield running


@pytest.fixture
def clipboard(desktop):
    return desktop[0].clipboard


async def read(clipboard, selection="clipboard"):
    return await clipboard.read(selection, TIMEOUT_S)


async def changed_from(clipboard, text):
    async def changed():
        content = await read(clipboard)
        return content.text != text and content

    return await eventually(changed)


async def pasted_by_tk(session, kind="UTF8_STRING"):
    done = await session.run([SYSTEM_PYTHON, "-c", TK_PASTE, kind], timeout_s=TIMEOUT_S, output_limit=1 << 20)
    return done.stdout.decode() if done.exit_code == 0 else None


@asynccontextmanager
async def copied_by_tk(desktop, text, kind="STRING"):
    driver, session = desktop
    await driver.clipboard.write("clipboard", "before")
    file = session.write_runtime_file("copied", text.encode())
    child = await session.spawn([SYSTEM_PYTHON, "-c", TK_COPY, file, kind])
    try:
        yield child, await changed_from(driver.clipboard, "before")
    finally:
        await child.stop(grace_s=0)


def x11_threads():
    return {thread for thread in threading.enumerate() if thread.name.startswith("x11")}


@pytest.mark.parametrize("text", ["", "a\r\nb\0\ufeff\U0010ffff🙂" + MIXED], ids=["nothing", "odd"])
async def test_text_comes_back_exactly(clipboard, text):
    await clipboard.write("clipboard", text)
    assert await read(clipboard) == Content(kind="text", text=text)


async def test_the_limit_is_read_and_a_byte_more_is_refused(clipboard):
    await clipboard.write("clipboard", "é" * (MAX_TEXT_BYTES // 2))
    assert (await read(clipboard)).text.count("é") == MAX_TEXT_BYTES // 2
    await clipboard.write("clipboard", "x" * (MAX_TEXT_BYTES + 1))
    with pytest.raises(ClipboardTooLargeError):
        await read(clipboard)


async def test_long_text_goes_to_tk_and_comes_from_it_and_goes_with_it(desktop, clipboard):
    await clipboard.write("clipboard", LONG)
    assert (await pasted_by_tk(desktop[1])).splitlines() == LONG.splitlines()
    async with copied_by_tk(desktop, LONG) as (child, content):
        assert content.text.splitlines(keepends=True) == LONG.splitlines(keepends=True)
        os.kill(child.pid, signal.SIGSTOP)
        unanswered = asyncio.create_task(read(clipboard))
        await asyncio.wait([unanswered], timeout=0.1)  # It is empty whether or not it has asked by then.
    assert await unanswered == Content(kind="empty")


async def test_latin_1_is_offered_only_when_it_loses_nothing(desktop, clipboard):
    await clipboard.write("clipboard", "café")
    assert await pasted_by_tk(desktop[1], "STRING") == "café"
    await clipboard.write("clipboard", "да")
    assert await pasted_by_tk(desktop[1], "STRING") is None


async def test_an_image_is_named_and_a_stalled_owner_holds_up_only_its_reader(desktop, clipboard):
    async with copied_by_tk(desktop, "pixels", "image/png") as (child, content):
        assert content == Content(kind="other", formats=["image/png"])
        os.kill(child.pid, signal.SIGSTOP)
        patient = asyncio.create_task(read(clipboard))
        with pytest.raises(core.TimeoutError, match=r"within 0\.2 s") as caught:
            await clipboard.read("clipboard", 0.2)
        assert caught.value.applied == "no"
        await desktop[0].capture()
        assert not patient.done()
        os.kill(child.pid, signal.SIGCONT)
        assert await patient == content


async def test_xterm_pastes_the_primary_selection_which_is_not_the_clipboard(desktop, clipboard):
    driver, session = desktop
    await clipboard.write("primary", "é да 日本")
    await clipboard.write("clipboard", "other")
    async with xterm(session) as witness:
        window, *_ = await driver.windows.list()
        await driver.click(Point(window.x + 50, window.y + 50), "middle", 1, [])
        await witness.expect_text("é да 日本")
    assert (await read(clipboard, "primary")).text == "é да 日本"


@pytest.mark.slow
async def test_chromium_pastes_and_copies_by_keys(desktop, clipboard):
    driver, session = desktop
    async with chromium(session) as witness:
        for text in ("🙂" + MIXED, "🙂" + LONG):
            await clipboard.write("clipboard", text)
            await driver.press(["Control", "v"], KeyTiming())
            await witness.expect_text(text)
            await clipboard.write("clipboard", "before")
            await driver.press(["Control", "a"], KeyTiming())
            await driver.press(["Control", "c"], KeyTiming())
            assert (await changed_from(clipboard, "before")).text.splitlines(True) == text.splitlines(True)


async def test_a_thread_is_held_only_for_our_text_and_a_new_x_server_starts_empty():
    others = x11_threads()
    async with x11_desktop() as (driver, _):
        idle = x11_threads()
        assert await read(driver.clipboard) == Content(kind="empty")
        await eventually(lambda: x11_threads() <= idle)
        for text in ("one", "two", "three"):
            await driver.clipboard.write("clipboard", text)
        await eventually(lambda: len(x11_threads() - idle) == 1)

        server = driver.services["x_server"]
        os.kill(server.pid, signal.SIGTERM)
        await eventually(lambda: driver.services["x_server"] is not server)
        assert await read(driver.clipboard) == Content(kind="empty")
        await driver.clipboard.write("clipboard", "four")
        assert (await read(driver.clipboard)).text == "four"
        [terminal] = await driver.windows.list()
        assert (await driver.windows.activate(terminal.id)).class_ == "XTerm"
    await eventually(lambda: x11_threads() <= others)
