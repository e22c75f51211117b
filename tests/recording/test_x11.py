"""The X11 driver's stream, and real recordings of a real desktop."""

import asyncio
import json
import threading
import time
from contextlib import aclosing, asynccontextmanager, suppress
from pathlib import Path

import av
import numpy as np
import pytest
from Xlib import X, Xcursorfont

from deskspec.computer.driver import Point, RecordHints
from deskspec.contract import UsageError
from deskspec.generated.computer import Display
from deskspec.imaging.difference import changed_box
from deskspec.imaging.pixels import Box
from deskspec.recording import join_recording
from deskspec.x11.connection import Connection
from deskspec.x11.screen import ScreenGrabber
from deskspec.x11.stream import _ScreenWatch
from tests.support.command import started
from tests.support.machine import reachable_folder
from tests.support.waiting import eventually
from tests.support.x11 import x11_desktop

SIZE = (800, 600)
RED, GREEN = 0xC82828, 0x28C828


class Cover:
    """A window of one colour over the whole desktop, so that nothing else draws on the screen."""

    def __init__(self, connection):
        self.connection = connection

    async def show(self, colour, glyph=Xcursorfont.left_ptr):
        await self.connection.call(lambda display: self._show(display, colour, glyph))

    def _show(self, display, colour, glyph):
        if not hasattr(self, "window"):
            self.window = display.screen().root.create_window(0, 0, *SIZE, 0, X.CopyFromParent, override_redirect=True)
            self.window.map()
        font = display.open_font("cursor")
        cursor = font.create_glyph_cursor(font, glyph, glyph + 1, (0, 0, 0), (65535, 65535, 65535))
        self.window.change_attributes(cursor=cursor)
        if colour is not None:
            self.window.change_attributes(background_pixel=colour)
            self.window.clear_area()
        display.sync()


@asynccontextmanager
async def covered_desktop():
    async with x11_desktop(size=SIZE) as (driver, _), Connection.open(driver.address) as connection:
        cover = Cover(connection)
        await cover.show(RED)
        await driver.pointer.move(Point(100, 100))
        yield driver, cover


def stream(driver, **hints):
    return aclosing(driver.recorder.record(RecordHints(**{"fps": 30, **hints}, max_segment_s=15, directory=Path())))


async def next_picture(frames):
    return (await asyncio.wait_for(anext(frames), 20)).pixels


def is_near(box, x, y):
    return x - 20 <= box.x0 <= x < box.x1 <= x + 20 and y - 20 <= box.y0 <= y < box.y1 <= y + 20


def counted(monkeypatch, owner, name):
    calls, original = [], getattr(owner, name)
    monkeypatch.setattr(owner, name, lambda *arguments: (calls.append(None), original(*arguments))[1])
    return calls


async def test_a_still_screen_is_not_captured_and_its_cursor_still_moves(monkeypatch):
    async with covered_desktop() as (driver, cover), stream(driver) as frames:
        clean = await driver.capture()
        first = await next_picture(frames)
        assert is_near(changed_box(clean, first), 100, 100)
        grabs, looks = counted(monkeypatch, ScreenGrabber, "_grab_rows"), counted(monkeypatch, _ScreenWatch, "look")

        waiting = asyncio.create_task(next_picture(frames))
        await eventually(lambda: len(looks) > 5)
        assert not waiting.done()
        await driver.pointer.move(Point(400, 300))
        arrow = changed_box(clean, await waiting)
        assert is_near(arrow, 400, 300)
        await cover.show(None, Xcursorfont.crosshair)
        cross = changed_box(clean, await next_picture(frames))
        assert is_near(cross, 400, 300)
        assert cross.x0 < arrow.x0 - 3  # Its hot spot is its middle.
        for corner in (Point(0, 0), Point(799, 599)):
            await driver.pointer.move(corner)
            assert is_near(changed_box(clean, await next_picture(frames)), *corner)
        assert grabs == []
        assert is_near(changed_box(clean, first), 100, 100)  # A frame that was handed over is left alone.


async def test_only_a_different_picture_is_a_frame_and_no_faster_than_asked(monkeypatch):
    async with covered_desktop() as (driver, cover):
        threads = set(threading.enumerate())
        async with stream(driver, cursor=False, fps=10) as frames:
            began = time.monotonic()
            assert changed_box(await driver.capture(), await next_picture(frames)) is None
            own_threads = {thread for thread in set(threading.enumerate()) - threads if thread.name.startswith("x11")}
            grabs = counted(monkeypatch, ScreenGrabber, "_grab_rows")
            waiting = asyncio.create_task(next_picture(frames))
            await driver.pointer.move(Point(400, 300))
            await cover.show(RED)
            await eventually(lambda: grabs)
            await cover.show(GREEN)
            assert (await waiting).rgb()[300, 400].tolist() == [0x28, 0xC8, 0x28]
            for colour in (1, 2, 3):
                await cover.show(colour)
                assert (await next_picture(frames)).rgb()[0, 0, 2] == colour
            assert time.monotonic() - began >= 0.4
        [thread] = own_threads
        await eventually(lambda: not thread.is_alive())


async def test_a_stream_of_anothers_display_follows_its_size(monkeypatch):
    async with covered_desktop() as (owner, _):
        await owner.modes.set(Display(width=640, height=480, scale=1))
        monkeypatch.setenv("XAUTHORITY", str(owner.address.authority))
        async with x11_desktop(display=owner.address.name) as (attached, _), stream(attached) as frames:
            assert (await next_picture(frames)).width == 640
            for width, height in (SIZE, (640, 480)):
                await owner.modes.set(Display(width=width, height=height, scale=1))
                picture = await next_picture(frames)
                assert (picture.width, picture.height) == (width, height)
                assert is_near(changed_box(await owner.capture(), picture), *await owner.pointer.position())


def decoded(path):
    with av.open(path, format="mp4") as container:
        return [(frame.time, frame.to_ndarray(format="rgb24")) for frame in container.decode(video=0)]


def differing(picture, colour):
    return np.abs(picture.astype(int) - list(colour.to_bytes(3))).max(axis=2) > 60


async def test_a_killed_servers_recording_shows_the_screen_the_cursor_and_a_new_size(tmp_path):
    out = tmp_path / "video.mp4"

    async def video_ends_on(colour, seconds=0):
        await asyncio.sleep(0.2)  # Each look decodes the whole video.
        with suppress(UsageError):  # There is no frame yet, or a segment has just closed.
            joined = join_recording(folder, out)
            return joined.seconds > seconds and not differing(decoded(out)[-1][1], colour)[300, 400]

    async with covered_desktop() as (driver, cover):
        env = {"XAUTHORITY": str(driver.address.authority)}
        with (
            reachable_folder() as parent,
            started("--display", driver.address.name, "--home", parent / "home", env=env) as server,
        ):
            asked = time.monotonic()
            recording = server.client.computer_recording.start(request_id="first", fps=10)
            begun = time.monotonic()
            folder = parent / "home/.agentenv-recordings" / recording.recording_id
            await eventually(lambda: video_ends_on(RED))
            changing = time.monotonic()
            await driver.modes.set(Display(width=640, height=480, scale=1))
            await cover.show(GREEN)
            await driver.pointer.move(Point(200, 200))
            moved_by = time.monotonic() - asked
            await eventually(lambda: video_ends_on(GREEN, moved_by + 0.5))
            server.process.kill()
            server.process.communicate()
            killed = time.monotonic()
            assert json.loads((folder / "manifest.json").read_text())["ended_by"] == "error"
            joined = join_recording(folder, out)

    assert (joined.width, joined.height, joined.reencoded) == (*SIZE, True)
    assert joined.seconds <= killed - asked + 0.3
    frames = decoded(out)
    for (_, picture), colour, place in ((frames[0], RED, 100), (frames[-1], GREEN, 250)):
        rows, columns = np.nonzero(differing(picture, colour))
        assert is_near(Box(columns.min() - 2, rows.min() - 2, columns.max() - 2, rows.max() - 4), place, place)
        assert picture[400, 400] == pytest.approx(list(colour.to_bytes(3)), abs=8)
    assert next(at for at, picture in frames if not differing(picture, GREEN)[300, 400]) > changing - begun - 0.3
