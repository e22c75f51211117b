"""The video of a headless browser, and how little the browser encodes for it."""

import time
from contextlib import suppress
from itertools import groupby

import av
import pytest

from deskspec.browser.devtools import DevTools
from deskspec.contract import UsageError
from deskspec.recording import join_recording
from tests.headless.test_driver import harness, shared  # noqa: F401
from tests.support.waiting import wait_until

# ruff: noqa: F811 (fixtures)

RED, GREEN, BLUE = range(3)
FPS = 5
RED_PAGE = "<body style='background: #f00'><p id=it>0"
TOGGLE = "onclick = () => document.body.style.background = log.push(0) % 2 ? '#00f' : '#f00'"


class Video:
    """A recording under way."""

    def __init__(self, harness, path):
        self._recordings, self._path = harness.desktop.computer_recording, path
        self._id = self._recordings.start(request_id=path.parent.name, fps=FPS).recording_id
        self._home = harness.home

    def colours(self):
        """Those so far, in order, each as the index of its one strong channel."""
        with suppress(UsageError):  # No frame has been written yet.
            join_recording(self._home, self._path)
            with av.open(self._path) as video:
                seen = [tuple(frame.to_ndarray(format="rgb24")[500, 700] > 128) for frame in video.decode(video=0)]
            return [colour.index(True) for colour, _ in groupby(each for each in seen if sum(each) == 1)]

    def expect(self, *colours):
        wait_until(lambda: self.colours() == list(colours))

    def end(self):
        return self._recordings.end(recording_id=self._id)


@pytest.fixture
def video(harness, tmp_path):
    harness.show(RED_PAGE, TOGGLE)
    video = Video(harness, tmp_path / "video.mp4")
    video.expect(RED)
    yield video
    harness.desktop.reset()


def test_a_recording_follows_the_active_tab(harness, video):
    harness.click()
    video.expect(RED, BLUE)
    harness.tools.browser_open_tab(url=harness.site.page("/green", "<body style='background: #0f0'>"))
    video.expect(RED, BLUE, GREEN)
    assert {(segment.width, segment.height) for segment in video.end().segments} == {(802, 600)}


@pytest.mark.parametrize("screenshot", [True, False])
def test_a_video_ends_on_the_last_steps_result(harness, video, screenshot):
    harness.click(screenshot=screenshot)
    if not screenshot:
        harness.picture()
    video.end()
    assert video.colours() == [RED, BLUE]


def test_a_page_that_goes_back_to_its_earlier_look_does_so_in_the_video(harness, video):
    harness.click(screenshot=True)
    video.expect(RED, BLUE)
    harness.click()
    video.expect(RED, BLUE, RED)


def test_what_a_page_paints_after_a_steps_picture_is_in_the_video(harness, video):
    later = "onclick = () => setTimeout(() => document.body.style.background = '#0f0', 1100)"
    harness.desktop.browser.page_evaluate(expression=f"{later}; 0")
    harness.click(screenshot=True)
    video.expect(RED, GREEN)


def test_a_page_that_moves_is_encoded_at_about_the_videos_rate_and_its_last_look_is_kept(harness, video, monkeypatch):
    events, announce = [], DevTools._announce
    monkeypatch.setattr(DevTools, "_announce", lambda self, event: events.append(event.method) or announce(self, event))
    began = time.monotonic()
    harness.desktop.browser.page_evaluate(
        expression="for (let n = 0; n < 90; n++) { await new Promise(requestAnimationFrame); it.textContent = n }"
        "document.body.style.background = '#0f0'"
    )
    ticks = (time.monotonic() - began) * FPS + 1
    assert 0 < events.count("Page.screencastFrame") < 5 * ticks
    video.expect(RED, GREEN)
