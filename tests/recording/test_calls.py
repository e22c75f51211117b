"""Replay, limits, and the ways in which a recording ends."""

import asyncio
import re

import pytest

from deskspec.generated import computer_recording as wire
from deskspec.generated import core
from deskspec.recording import encoder, feed
from deskspec.recording.manager import Destination, open_recording_manager
from tests.recording.harness import RED, FakeRecorder, open_harness
from tests.support.fake_driver import FakeDriver
from tests.support.video import decode, is_colour
from tests.support.waiting import eventually


async def capturing(harness):
    return [each.recording_id for each in (await harness.api.list_recordings()).recordings]


@pytest.mark.parametrize(
    ("recorder", "limits", "source", "fps"),
    [
        (FakeRecorder(), {}, "stream", {"default": 10, "max": 30}),
        (None, {}, "capture", {"default": 10, "max": 15}),
        (None, {"max_fps": 4}, "capture", {"default": 4, "max": 4}),
    ],
)
async def test_the_card_gives_the_rates_that_start_takes(tmp_path, recorder, limits, source, fps):
    async with open_harness(tmp_path, recorder, **limits) as harness:
        extensions = (await harness.server.client.card()).capabilities.extensions
        [params] = [entry.params for entry in extensions if entry.uri == wire.URI]
        assert (params["source"], params["fps"]) == (source, fps)
        with pytest.raises(core.InvalidArgumentError, match="fps"):
            await harness.start(fps=fps["max"] + 1)
        assert (await harness.end(await harness.start(fps=fps["max"]))).fps == fps["max"]


async def test_a_repeated_start_gives_the_first_result_also_after_the_end(harness):
    first, second = await asyncio.gather(*(harness.api.start(request_id="same", fps=fps) for fps in (5, 6)))
    assert first == second
    assert re.fullmatch("rec-[0-9a-f]{12}", first.recording_id)
    manifest = await harness.end(first.recording_id)
    assert first.started_at <= manifest.started_at
    assert await harness.api.start(request_id="same", scope="window") == first
    assert await capturing(harness) == []


async def test_refusals(harness):
    for window in ({"scope": "window"}, {"window": ""}):
        with pytest.raises(core.UnsupportedError):
            await harness.start(**window)
    with pytest.raises(core.InvalidArgumentError, match="no recording"):
        await harness.end("rec-000000000000")
    assert not harness.root.exists()


async def test_one_more_than_max_concurrent_is_refused_until_one_ends(harness):
    first, second = await harness.start("1"), await harness.start("2")
    with pytest.raises(core.LimitExceededError):
        await harness.start("3")
    await harness.end(first)
    third = await harness.start("3")
    assert await capturing(harness) == [second, third]
    manifests = (await harness.api.end_all(reason="reset")).manifests
    assert [(each.recording_id, each.ended_by) for each in manifests] == [(second, "reset"), (third, "reset")]
    assert (await harness.api.end_all()).manifests == []
    assert await harness.end(second, reason="teardown") == manifests[0]
    assert not harness.driver.recorder.queues


async def test_two_ends_at_once_give_one_valid_file_and_the_same_manifest(harness):
    recording = await harness.start()
    one, other = await asyncio.gather(harness.end(recording), harness.end(recording, reason="reset"))
    assert one == other
    [path] = (harness.root / recording).glob("*.mp4")
    pictures = decode(path).pictures
    assert len(pictures) == one.segments[0].frames
    assert is_colour(pictures[-1], RED)


async def test_the_oldest_are_forgotten(harness, monkeypatch):
    monkeypatch.setattr(wire, "REMEMBERED_RECORDINGS", 2)
    monkeypatch.setattr(wire, "REMEMBERED_STARTS", 3)
    manifests = [await harness.end(await harness.start(str(number))) for number in range(4)]
    with pytest.raises(core.InvalidArgumentError):
        await harness.end(manifests[0].recording_id)
    assert await harness.end(await harness.start("1")) == manifests[1]
    assert await harness.start("0") != manifests[0].recording_id


async def test_at_max_duration_it_ends_by_itself_and_frees_its_place(tmp_path):
    async with open_harness(tmp_path, FakeRecorder(), max_duration_s=1, max_concurrent=1) as harness:
        recording = await harness.start()
        await eventually(lambda: harness.on_disk(recording)["ended_by"] == "limit")
        assert await capturing(harness) == []
        await harness.start("two")
        first, _ = (await harness.api.end_all(reason="reset")).manifests
    assert first.ended_by == "limit"
    assert sum(video.duration_s for video in harness.videos(first)) > 0.5


async def test_low_disk_ends_it_with_what_it_has(harness, monkeypatch):
    monkeypatch.setattr(encoder, "MIN_FREE_BYTES", 2**62)
    recording = await harness.start()
    await eventually(lambda: harness.on_disk(recording)["ended_by"] == "limit")
    assert is_colour(harness.videos(await harness.end(recording))[0].pictures[0], RED)
    assert not harness.driver.recorder.queues


async def test_a_source_that_keeps_failing_ends_it_with_the_error(tmp_path, monkeypatch):
    monkeypatch.setattr(feed, "RESTART_S", 0.01)
    monkeypatch.setattr(feed, "MAX_FAILING_S", 0.1)
    async with open_harness(tmp_path) as harness:
        harness.driver.fail("capture", ValueError("no screen"), after=1, times=1000)
        recording = await harness.start()
        await eventually(lambda: harness.on_disk(recording).get("error") == "ValueError: no screen")
        manifest = await harness.end(recording)
    assert (manifest.ended_by, manifest.error, len(manifest.segments)) == ("error", "ValueError: no screen", 1)


async def test_python_records_into_any_folder_and_leaving_is_a_teardown(tmp_path):
    async with open_recording_manager(FakeDriver(64, 48), wire.RecordingLimits()) as manager:
        recording = await manager.start(Destination(tmp_path), fps=5)
    assert recording.folder == tmp_path / recording.id
    assert (await recording.end()).ended_by == "teardown"
    assert decode(recording.folder / "0000.mp4").size == (64, 48)
