import asyncio
from unittest.mock import AsyncMock

import pytest

from deskspec.computer.settling.drawing import StillnessDetector
from deskspec.computer.settling.work import WorkSource
from deskspec.generated.core import DeviceUnavailableError
from deskspec.imaging import Pixels
from tests.computer.harness import decoded, harness
from tests.support.fake_driver import FakeDriver


def still_since(steps):
    """Paint one step at each of the times 1, 2, 3 and so on."""
    driver = FakeDriver(200, 100)
    stillness = StillnessDetector(Pixels(driver.picture, "RGB"), 0)
    for now, (box, blue) in enumerate(steps, start=1):
        driver.paint(box, blue)
        stillness.see(Pixels(driver.picture, "RGB"), now)
    return stillness.since


@pytest.mark.parametrize(
    ("box", "blues"), [((5, 5, 6, 25), [255, 0]), ((5, 5, 14, 23), [255, 0]), ((5, 5, 7, 25), [90, 255, 90, 0])]
)
def test_a_caret_is_quiet(box, blues):
    assert still_since([(box, blue) for blue in [*blues, *blues, 255]]) == 0


@pytest.mark.parametrize("count", range(1, 8))
def test_a_growing_bar_or_a_spinner_is_not(count):
    assert still_since([((5, 5, 6 + step, 20), 255) for step in range(count)]) == count
    assert still_since([((5, 5, 14, 23), (step + 1) % 4) for step in range(count)]) == count


@pytest.mark.parametrize("without", [(), ("changes",)])
async def test_an_800_ms_animation_ends_in_its_final_picture(without):
    class Animated(FakeDriver):
        """Drawn by the clock at each capture, so that a slow machine can't make it pause."""

        started = None

        async def capture(self):
            if self.inputs:
                now = asyncio.get_running_loop().time()
                self.started = self.started or now
                self.paint((0, 0, min(200, 1 + int((now - self.started) / 0.8 * 200)), 20), 255)
            return await super().capture()

    async with harness(Animated(200, 100, without=without), settle_timeout_ms=60000) as desk:
        result = await desk("click", screenshot=True)
        assert (result.settled, result.changed) == (True, True)
        assert decoded(result)[:20, :, 2].all()


async def test_a_screen_that_never_rests_is_not_settled():
    class Restless(FakeDriver):
        async def capture(self):
            self.paint((0, 0, 200, 100), len(self.calls) % 256)
            return await super().capture()

    async with harness(Restless(200, 100), settle_timeout_ms=150) as desk:
        result = await desk("click", screenshot=True)
        assert (result.settled, result.busy) == (False, ["drawing"])
        assert "Not settled" in result.summary
        assert (decoded(result) == desk.driver.picture).all()


async def test_a_screenshot_waits_for_an_earlier_input_and_for_nothing_else():
    async with harness(settle_quiet_ms=300) as desk:
        await desk("key", keys=["a"])
        desk.driver.paint((0, 0, 200, 100), 255)
        waited, later = await desk("screenshot"), await desk("screenshot")
        assert (waited.settled, later.settled) == (True, None)
        assert decoded(waited)[..., 2].all()


async def test_an_area_that_never_rests_holds_up_only_the_first_action():
    class WithVideo(FakeDriver):
        async def capture(self):
            self.paint((0, 0, 60, 70), len(self.calls) % 256)
            return await super().capture()

    async with harness(WithVideo(200, 100, without=("changes",)), settle_timeout_ms=600) as desk:
        assert [(await desk("click", screenshot=True)).settled for _ in range(3)] == [False, True, True]


async def test_a_still_screen_is_captured_once_before_and_once_after(desk):
    desk.driver.calls.clear()
    result = await desk("key", keys=["a"], screenshot=True)
    assert result.summary == "Pressed a. Frame f2 (200x100). The screen did not change."
    assert [call[0] for call in desk.driver.calls] == ["capture", "press", "capture", "display"]


async def test_a_wait_that_breaks_off_does_not_call_its_frame_settled(desk):
    source = AsyncMock(WorkSource)
    source.report.side_effect = DeviceUnavailableError("the browser is gone")
    with desk.computer.settler.asking(source):
        result = await desk("click", screenshot=True)
    assert (result.settled, result.busy) == (False, ["drawing"])


async def test_a_failed_capture_fails_a_wait_but_not_an_input(desk):
    desk.driver.fail("capture", OSError(), times=100)
    result = await desk("click", screenshot=True)
    assert (result.applied, result.frame, result.image) == ("yes", None, None)
    assert "screenshot after it failed" in result.summary
    assert (await desk.refusal("wait", ms=0, screenshot=True)).code == "internal"
