"""Clicks, scrolls and drags, as Tk and Chromium see them under the window manager."""

import pytest
from Xlib import X

from deskspec.computer.driver import KeyTiming, Point
from deskspec.generated.core import DeliveryFailedError
from deskspec.x11.input import InputTimeouts, open_input
from tests.support import witnesses
from tests.support.waiting import eventually

HERE = Point(300, 300)


def place(event):
    return event["x"], event["y"]


class TestInTk:
    @pytest.fixture(scope="class")
    @staticmethod
    async def running_app(session):
        async with witnesses.tk(session) as witness:
            yield witness

    @pytest.fixture
    async def app(self, running_app, x_input):
        await x_input.type_text(".", KeyTiming())
        await eventually(lambda: running_app.text().endswith("."))
        await eventually(lambda: running_app.events()[-1]["type"] == "keyup")
        running_app.forget()
        return running_app

    async def test_each_button_with_a_count_and_modifiers(self, x_input, app):
        for button, number in {"left": 1, "middle": 2, "right": 3, "back": 8, "forward": 9}.items():
            await x_input.click(HERE, button, 3, ["Control", "Shift"])
            await app.wait_for("up", 3)
            held = X.ControlMask | X.ShiftMask
            assert [(e["button"], place(e), e["state"]) for e in app.events("down")] == [(number, HERE, held)] * 3
            app.forget()

    async def test_no_two_presses_share_a_time(self, x_input, app):
        for _ in range(30):
            await x_input.click(HERE, "left", 3, [])
            await x_input.pointer.down("right")
            await x_input.pointer.up("right")
        await app.wait_for("up", 120)
        assert len({event["time"] for event in app.events("down")}) == 120

    async def test_a_burst_all_lands_and_keys_never_overtake(self, x_input, app):
        points = [Point(100 + 10 * index, 200) for index in range(16)]
        for point in points:
            await x_input.click(point, "left", 1, [])
        for point in points:
            await x_input.click(point, "left", 1, [])
            await x_input.press(["a"], KeyTiming())
        await app.wait_for("keydown", 16)
        assert [place(event) for event in app.events("down")] == points * 2
        kinds = [event["type"] for event in app.events("down", "up", "keydown")]
        assert kinds == ["down", "up"] * 16 + ["down", "up", "keydown"] * 16

    async def test_scrolls_give_exact_notches(self, x_input, app):
        for direction, amount in {"up": 1, "down": 30, "left": 2, "right": 3}.items():
            await x_input.scroll(HERE, direction, amount, [])
            await x_input.scroll(HERE, direction, amount, [])
        await x_input.click(HERE, "left", 1, [])
        await eventually(lambda: any(event["button"] == 1 for event in app.events("down")))
        # Tk 8.6 shows the sideways wheel as the upright one with Shift.
        notches = [e["button"] + (2 if e["state"] & X.ShiftMask else 0) for e in app.events("down")]
        assert notches == [4] * 2 + [5] * 60 + [6] * 4 + [7] * 6 + [1]

    async def test_a_drag_takes_its_time_and_passes_its_waypoints(self, x_input, app):
        path = [Point(100, 100), Point(400, 150), Point(200, 500)]
        await x_input.drag(path, "left", 400, [])
        (up,), (down,) = await app.wait_for("up"), app.events("down")
        moves = [place(event) for event in app.events("move") if event["state"] & X.Button1Mask]
        assert (place(down), place(up)) == (path[0], path[-1])
        assert up["time"] - down["time"] >= 399
        assert len(set(moves)) > 2

    async def test_separate_steps(self, x_input, app):
        await x_input.pointer.move(HERE)
        await x_input.pointer.down("right")
        await x_input.pointer.move(Point(0, 799))
        await x_input.pointer.up("right")
        await x_input.pointer.up("right")
        assert await x_input.pointer.position() == (0, 799)
        await app.wait_for("up")
        assert [(e["button"], place(e)) for e in app.events("down", "up")] == [(3, HERE), (3, (0, 799))]

    async def test_a_frozen_pointer_is_reported(self, session, app, observer):
        def freeze(display):
            return display.screen().root.grab_pointer(False, 0, X.GrabModeSync, X.GrabModeAsync, 0, 0, X.CurrentTime)

        assert await observer.call(freeze) == X.GrabSuccess
        async with open_input(witnesses.address_of(session), session, InputTimeouts(stall_s=0.1)) as short_timeouts:
            with pytest.raises(DeliveryFailedError, match="frozen") as failure:
                await short_timeouts.click(HERE, "left", 1, [])
        assert failure.value.applied == "unknown"


async def test_text_follows_a_click_to_another_window(session, x_input, observer):
    def centre_of_focus(display):
        window = display.get_input_focus().focus
        corner = display.screen().root.translate_coords(window, 20, 20)
        return Point(corner.x, corner.y)

    def put_focus_at(x):
        def move(display):
            display.get_input_focus().focus.configure(x=x, y=50, width=300, height=200)
            display.sync()

        return observer.call(move)

    async def parked(x):
        await put_focus_at(x)
        point = await observer.call(centre_of_focus)
        return point if x <= point.x <= x + 50 else None

    async with witnesses.xterm(session) as left:
        on_left = await eventually(lambda: parked(10))
        async with witnesses.xterm(session) as right:
            on_right = await eventually(lambda: parked(600))
            for _ in range(16):
                for point, text in ((on_left, "lé"), (on_right, "rд")):
                    await x_input.click(point, "left", 1, [])
                    await x_input.type_text(text, KeyTiming())
            await left.expect_text("lé" * 16)
            await right.expect_text("rд" * 16)


class TestInChromium:
    @pytest.fixture(scope="class")
    @staticmethod
    async def running_page(session):
        async with witnesses.chromium(session) as witness:
            yield witness

    @pytest.fixture
    def page(self, running_page):
        running_page.forget()
        return running_page

    async def test_an_html5_drop_fires_once_at_the_end_point(self, x_input, page):
        for duration_ms in (0, 0, 400):
            await x_input.click(Point(100, 100), "left", 1, [])  # The drag must not count as a second click.
            await x_input.drag([Point(100, 100), Point(300, 100)], "left", duration_ms, [])
            await page.wait_for("dragend")
            assert [place(event) for event in page.events("drop")] == [(300, 100)]
            page.forget()

    async def test_every_press_of_a_triple_click_counts(self, x_input, page):
        points = [Point(60 + 10 * column, 220 + 20 * row) for row in range(4) for column in range(50)]
        for point in points:
            await x_input.click(point, "left", 3, [])
        presses = await page.wait_for("down", 3 * len(points))
        assert [event["count"] for event in presses] == [1, 2, 3] * len(points)
