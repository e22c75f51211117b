import re

import pytest

from deskspec.contract import CodedError
from tests.computer.harness import decoded, harness
from tests.support.fake_driver import FakeDriver


async def test_a_screenshot_is_the_screen(desk):
    shot = await desk("screenshot")
    assert (decoded(shot) == desk.driver.picture).all()
    assert shot.summary == "Frame f2 (200x100)."
    assert re.fullmatch(r"[-0-9]{10}T[:0-9]{8}\.[0-9]{6}Z", shot.captured_at)


async def test_crops_nest_and_are_exact_even_from_a_jpeg(desk):
    whole = await desk("screenshot", format="jpeg", quality=5)
    assert whole.image.mime_type == "image/jpeg"
    shown = desk.driver.picture
    desk.driver.paint((0, 0, 200, 100), 9)
    crop = await desk("screenshot", region=[10.5, 10, 20.2, 20])
    assert (crop.parent_frame_id, crop.captured_at) == (whole.frame_id, whole.captured_at)
    assert (decoded(crop) == shown[10:20, 10:21]).all()
    await desk("click", x=1, y=1.9)
    await desk("screenshot", region=[2, 3, 5, 6])
    await desk("click", x=0, y=0)
    assert [call[1] for call in desk.driver.inputs] == [(11, 11), (12, 13)]
    await desk("pointer_move", x=0, y=50, frame_id="f1")
    position = await desk("pointer_position")
    assert (position.x, position.y, position.inside_frame) == (-12, 37, False)


@pytest.mark.parametrize(
    ("scale", "point", "expected"),
    [
        (1, {"x": 199.99999999999997, "y": 0}, (199, 0)),
        (1, {"x": 1000, "y": 1000, "space": "norm"}, (199, 99)),
        (1, {"x": 0.29, "y": 0.29, "space": "norm", "norm_scale": 1}, (58, 29)),
        (2, {"x": 399, "y": 3}, (199, 1)),
    ],
)
async def test_points_map_to_the_screen(scale, point, expected):
    async with harness(FakeDriver(200, 100, scale)) as desk:
        await desk("screenshot")
        await desk("click", **point)
        assert desk.driver.at == expected


async def test_the_newest_64_frames_are_kept(desk):
    for _ in range(63):
        await desk("screenshot", role="other", region=[0, 0, 4, 4], frame_id="f1")
    await desk("click", x=1, y=1)
    await desk("screenshot", role="other")
    assert (await desk.refusal("click", x=1, y=1)).code == "stale_frame"
    await desk("click", x=1, y=1, frame_id="f2")


async def test_a_frame_goes_stale_while_its_call_waits_and_revives_with_its_display(desk):
    stall = desk.driver.stall("modes.set")
    resize = await desk.start("display/set", width=64, height=48)
    click = await desk.start("click", x=1, y=1)
    stall.release()
    assert (await resize).width == 64
    with pytest.raises(CodedError, match="stale_frame"):
        await click
    await desk("display/set", width=200, height=100)
    await desk("click", x=1, y=1)


async def test_dropping_frames_reaches_calls_that_already_aimed(desk):
    async with desk.computer.queue.turn():
        click = await desk.start("click", x=1, y=1)
        desk.computer.frames.drop_all()
    with pytest.raises(CodedError, match="stale_frame"):
        await click
    assert (await desk("screenshot")).frame_id == "f2"


async def test_a_dropped_frame_is_told_from_one_that_never_was(desk):
    old = (await desk("screenshot")).frame_id
    desk.computer.frames.drop_all()
    assert f"{old} shows a screen that is gone" in (await desk.refusal("click", x=1, y=1, frame_id=old)).message
    assert "not among the newest" in (await desk.refusal("click", x=1, y=1, frame_id="f99")).message


async def test_the_default_space_shows_in_the_point_tools_and_applies(desk):
    await desk("spaces/set", default_space="norm", default_norm_scale=10)
    assert sum("norm_scale 10" in tool.description for tool in desk.dispatcher.card().capabilities.tools) == 7
    await desk("click", x=5, y=5)
    assert desk.driver.at == (100, 50)


async def test_a_fixed_scale_spares_the_display_call_until_the_size_changes(desk):
    desk.driver.has_fixed_scale = True
    desk.driver.calls.clear()
    await desk("screenshot")
    assert [call[0] for call in desk.driver.calls] == ["capture"]

    desk.driver.resize(64, 48)
    display = (await desk("screenshot")).display
    assert (display.width, display.height) == (64, 48)


async def test_a_new_scale_shows_although_the_capture_has_the_same_size(desk):
    desk.driver.resize(100, 50, scale=2)
    shot = await desk("screenshot")
    assert (shot.width, shot.display.width, shot.display.scale) == (200, 100, 2)
