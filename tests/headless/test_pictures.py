"""A step's picture and its `changed`, for which the browser is asked as little as will do."""

import base64
import io

import numpy as np
import pytest
from PIL import Image

from deskspec.browser.devtools import DevTools
from deskspec.imaging import Pixels
from tests.headless.test_driver import harness, shared  # noqa: F401
from tests.support.waiting import wait_until

# ruff: noqa: F811 (fixtures)

# Coloured text, which a lossy picture would blur.
COUNTER = '<button id=it onclick="shown.textContent++">Add</button><p id=shown style="margin: 60px; color: red">0</p>'
NOTHING = {"x": 500, "y": 500, "screenshot": True}


@pytest.fixture
def calls(monkeypatch):
    """The DevTools methods that the server has called."""
    methods, write = [], DevTools._write

    def noting(self, method, *rest):
        methods.append(method)
        return write(self, method, *rest)

    monkeypatch.setattr(DevTools, "_write", noting)
    return methods


def test_a_steps_picture_is_the_browsers_own_screenshot_byte_for_byte(harness):
    harness.show(COUNTER)
    for _ in range(3):
        step = harness.click(screenshot=True)
        assert step.changed
        assert step.image.data == base64.b64decode(harness.desktop.browser.page_capture().png)
    with Image.open(io.BytesIO(step.image.data)) as picture:
        assert picture.mode == "RGB"


def test_steps_on_a_page_at_rest_come_to_need_no_screenshot(harness, calls):
    def needs_none():
        calls.clear()
        assert harness.click(screenshot=True).changed
        return "Page.captureScreenshot" not in calls

    harness.show(COUNTER)
    wait_until(needs_none)


def test_what_a_page_paints_between_steps_is_not_the_next_ones_change(harness, calls):
    """Its timer is too long to be waited for, and no action tells of the paint."""
    painted = "requestAnimationFrame(() => requestAnimationFrame(() => report('painted')))"
    later = f"setTimeout(() => {{ document.body.style.background = 'teal'; {painted} }}, 1100)"
    harness.show(f'<div id=it onclick="{later}"></div>')
    calls.clear()
    harness.click(screenshot=True)
    wait_until(lambda: "painted" in harness.site.reports())
    wait_until(lambda: calls.count("Page.stopScreencast") == calls.count("Page.startScreencast"))

    step = harness.click(**NOTHING)

    assert step.changed is False
    assert tuple(Pixels.decode(step.image.data).rgb()[-1, -1]) == (0, 128, 128)


def test_an_input_without_a_picture_is_not_the_next_ones_change(harness):
    harness.show(COUNTER.replace("button", "div"))
    harness.click(screenshot=True)
    harness.click()
    assert harness.click(**NOTHING).changed is False


def test_a_picker_that_a_script_opens_is_in_the_steps_picture(harness):
    harness.show('<div id=it onclick="list.showPicker()"></div><select id=list style="margin: 60px"><option>a<option>b')
    closed = harness.picture()
    step = harness.click(screenshot=True)
    assert "A list or picker is open" in step.summary
    assert (Pixels.decode(step.image.data).rgb() != closed)[90:].any()


def test_a_steps_frame_can_be_zoomed_and_the_screen_is_also_a_jpeg(harness):
    harness.show(COUNTER)
    whole = Pixels.decode(harness.click(screenshot=True).image.data).rgb()

    part = harness.computer.screenshot(region=[50, 50, 150, 100]).image.data
    assert np.array_equal(Pixels.decode(part).rgb(), whole[50:100, 50:150])
    with Image.open(io.BytesIO(harness.computer.screenshot(format="jpeg").image.data)) as jpeg:
        assert (jpeg.format, jpeg.size) == ("JPEG", whole.shape[1::-1])
