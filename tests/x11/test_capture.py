"""A capture that copies only the rows that were drawn on is always the screen itself."""

import random

import mss
import numpy as np
import pytest
from Xlib import X

from deskspec.imaging.difference import changed_box
from deskspec.imaging.pixels import Box
from deskspec.imaging.png import PngEncoder
from deskspec.x11.connection import Connection
from deskspec.x11.drawn_area import reports_all_drawing
from deskspec.x11.modes import resize
from deskspec.x11.screen import CachingGrabber, ScreenGrabber
from deskspec.x11.server import virtual_server
from tests.support.x11 import fresh_session

WIDTH, HEIGHT = 200, 500


@pytest.fixture
async def screen():
    """An X server with no other client: a connection to draw on, the grabber, and one that copies everything."""
    async with (
        fresh_session() as session,
        virtual_server(session, (WIDTH, HEIGHT)) as (address, _),
        Connection.open(address) as painter,
        Connection.open(address) as connection,
    ):
        connection.ignore_events()
        yield painter, CachingGrabber(connection), ScreenGrabber(painter)


def fill(display, box, colour):
    root = display.screen().root
    root.fill_rectangle(root.create_gc(foreground=colour), box.x0, box.y0, box.width, box.height)
    display.sync()


def draw_something(display, windows, chance):
    root, colour = display.screen().root, chance.getrandbits(24)
    x, y = chance.randrange(-20, WIDTH), chance.choice([63, 64, 127, HEIGHT - 1, chance.randrange(-20, HEIGHT)])
    width, height = chance.randint(1, 90), chance.choice([1, 2, 64, chance.randint(1, 200)])
    if len(windows) < 4:
        windows.append(
            root.create_window(x, y, width, height, 2, 24, background_pixel=colour, border_pixel=~colour % 256)
        )
        windows[-1].map()
    window = chance.choice(windows)
    target = chance.choice([root, window])
    pen = target.create_gc(foreground=colour, line_width=chance.choice([0, 9]))
    left, top = (x, y) if target is root else (3, 3)
    chance.choice(
        [
            lambda: target.fill_rectangle(pen, left, top, width, height),
            lambda: target.line(pen, left, top, left + width, top + height),
            lambda: target.draw_text(pen, left, top, b"Jumpy glyphs"),
            lambda: target.copy_area(pen, root, 0, 0, width, height, left, top),
            lambda: target.put_image(pen, left, top, 4, 4, X.ZPixmap, 24, 0, chance.randbytes(64)),
            lambda: window.configure(x=x, y=y, stack_mode=X.Above),
            lambda: window.configure(width=width, height=height),
            lambda: window.change_attributes(border_pixel=colour),
            lambda: root.warp_pointer(x, y),
            window.unmap,
            window.map,
        ]
    )()
    display.sync()


async def test_no_pixel_is_ever_stale(screen):
    painter, grabber, whole = screen
    chance, windows, encoder, kept = random.Random(0), [], PngEncoder(), []
    for step in range(300):
        for _ in range(chance.choice([0, 1, 1, 3])):
            await painter.call(lambda display: draw_something(display, windows, chance))
        if step in (100, 200):
            await painter.call(lambda display, by=step: resize(display, WIDTH, 300 + by, has_hint=False))
        picture, truth = await grabber.capture(), await whole.capture()
        assert np.array_equal(encoder.encode(picture).pixels().rgb(), truth.rgb()), step
        if kept:
            earlier, earlier_truth = chance.choice(kept[-5:])
            assert changed_box(earlier, picture) == changed_box(earlier_truth, truth), step
        kept = [*kept[-5:], (picture, truth)]


async def test_only_the_bands_that_were_drawn_on_are_new(screen):
    painter, grabber, _ = screen
    assert await painter.call(reports_all_drawing)
    before = await grabber.capture()
    assert await grabber.capture() is before
    for box in (Box(5, 63, 9, 65), Box(0, 499, 1, 500)):
        await painter.call(lambda display, box=box: fill(display, box, 0xFF0000))
    same = (await grabber.capture()).known_same(before)
    assert [band for band, is_same in enumerate(same) if not is_same] == [0, 1, 7]


async def test_drawing_during_a_capture_does_not_tear_it(screen, monkeypatch):
    painter, grabber, _ = screen
    await grabber.capture()
    await painter.call(lambda display: fill(display, Box(0, 0, 9, 9), 0xFF0000))
    idle_display, grab = await painter.call(lambda display: display), mss.MSS.grab

    def grab_after_more_drawing(instance, region):
        fill(idle_display, Box(0, 0, WIDTH, HEIGHT), 0x00FF00)
        return grab(instance, region)

    monkeypatch.setattr(mss.MSS, "grab", grab_after_more_drawing)
    assert ((await grabber.capture()).rgb() == (0, 255, 0)).all()
