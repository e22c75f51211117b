"""What the files show, from each kind of source."""

import asyncio
import hashlib
import shutil
import threading
import time
import weakref
from itertools import pairwise

import numpy as np
import pytest

from deskspec.computer import Point, RecordedSegment, Recorder
from deskspec.imaging import Pixels
from deskspec.recording import feed, mp4, polling
from tests.recording.harness import BLUE, GREEN, RED, FakeRecorder, open_harness, plain
from tests.support.fake_driver import FakeDriver
from tests.support.video import decode, is_colour, seconds_between, top_boxes
from tests.support.waiting import eventually


async def test_a_641x481_screen_gives_a_playable_file_that_the_manifest_describes(tmp_path):
    async with open_harness(tmp_path, driver=FakeDriver(641, 481)) as harness:
        manifest = await harness.end(await harness.start())
    [segment], [video] = manifest.segments, harness.videos(manifest)
    path = harness.root / segment.path
    assert video.size == (segment.width, segment.height) == (640, 480)
    assert is_colour(video.pictures[0][100, 200], (200, 100, 0))
    assert len(video.pictures) == video.declared_frames == segment.frames
    assert (segment.bytes, segment.sha256) == (path.stat().st_size, hashlib.sha256(path.read_bytes()).hexdigest())
    assert [box for box in top_boxes(path) if box != "free"] == ["ftyp", "moov", "mdat"]
    assert sorted(file.name for file in path.parent.iterdir()) == ["0000.mp4", "manifest.json"]
    assert harness.on_disk(manifest.recording_id) == {"version": 1, **manifest.to_wire()}
    assert (manifest.source, manifest.ended_by, manifest.error, manifest.fps) == ("capture", "end", None, 10)
    assert {file.stat().st_uid for file in harness.root.rglob("*")} == {tmp_path.stat().st_uid}


@pytest.mark.parametrize("layout", ["RGB", "RGBA", "BGRA", "BGRX"])
@pytest.mark.parametrize(("max_edge", "size"), [(None, (200, 100)), (64, (64, 32)), (999, (200, 100))])
async def test_colours_and_shape_survive_each_layout_and_cap(tmp_path, layout, max_edge, size):
    samples = np.zeros((101, 201, len(layout)), np.uint8)
    samples[:, :100, layout.index("R")] = samples[:, 100:, layout.index("B")] = 200
    async with open_harness(tmp_path, FakeRecorder(Pixels(samples, layout))) as harness:
        [video] = harness.videos(await harness.end(await harness.start(max_edge=max_edge)))
    assert video.size == size
    assert is_colour(video.pictures[0][:, :20], (200, 0, 0))
    assert is_colour(video.pictures[0][:, -20:], (0, 0, 200))


@pytest.mark.parametrize(("cursor", "without", "is_drawn"), [(True, (), 1), (False, (), 0), (True, ["pointer"], 0)])
async def test_polling_draws_an_arrow_at_the_pointer(tmp_path, cursor, without, is_drawn):
    driver = FakeDriver(80, 60, scale=2, without=without)
    driver.picture[:] = 128
    driver.at = Point(30, 20)
    async with open_harness(tmp_path, driver=driver) as harness:
        manifest = await harness.end(await harness.start(cursor=cursor))
    grey = harness.videos(manifest)[0].pictures[0].mean(axis=2)
    arrow = grey[40:57, 60:71]
    assert manifest.cursor == (arrow.min() < 50) == (arrow.max() > 200) == is_drawn
    assert np.ptp(grey[:30]) < 10


async def test_polling_follows_the_screen_and_a_pointer_in_the_corner(tmp_path):
    async with open_harness(tmp_path) as harness:
        recording = await harness.start(fps=15)
        harness.driver.paint((40, 40, 100, 100), 255)
        harness.driver.at = Point(159, 119)
        harness.driver.calls.clear()
        await eventually(lambda: harness.driver.calls.count(("capture",)) >= 2)
        [video] = harness.videos(await harness.end(recording))
    assert is_colour(video.pictures[0][70, 70], (70, 70, 0))
    assert is_colour(video.pictures[-1][70, 70], (70, 70, 255))


async def test_a_still_screen_is_converted_once_and_its_segments_keep_real_time(tmp_path, monkeypatch):
    converted, convert = [], mp4.Converter.convert
    monkeypatch.setattr(mp4.Converter, "convert", lambda *both: converted.append(both) or convert(*both))
    async with open_harness(tmp_path, FakeRecorder(), max_segment_s=1) as harness:
        before = time.monotonic()
        recording = await harness.start(fps=30)
        started = time.monotonic()
        await harness.closed(recording, 2)
        assert harness.on_disk(recording)["error"].startswith("Unfinished: ")
        assert len(converted) == 1
        ending = time.monotonic()
        manifest = await harness.end(recording)
        after = time.monotonic()
    videos, span_s = harness.videos(manifest), seconds_between(manifest.started_at, manifest.ended_at)
    assert ending - started - 0.04 <= span_s <= after - before
    assert sum(video.duration_s for video in videos) == pytest.approx(span_s + 1 / 30, abs=0.002)
    assert all(later - earlier > 0.199 for earlier, later in pairwise(videos[0].times))
    assert all(is_colour(picture, RED) for video in videos for picture in video.pictures)


async def test_a_video_ends_on_the_screen_as_it_is_though_the_next_frame_is_not_due(harness):
    recording = await harness.start()
    harness.driver.recorder.picture = plain(BLUE)
    pictures = [picture for video in harness.videos(await harness.end(recording)) for picture in video.pictures]
    assert is_colour(pictures[0], RED)
    assert is_colour(pictures[-1], BLUE)


async def test_a_source_that_hangs_at_the_end_only_costs_the_last_frame(harness, monkeypatch):
    async def hanging(hints):
        yield await asyncio.Event().wait()

    recording = await harness.start()
    monkeypatch.setattr(feed, "LAST_FRAME_S", 0.01)
    monkeypatch.setattr(harness.driver.recorder, "record", hanging)
    manifest = await harness.end(recording)
    assert manifest.ended_by == "end"
    assert is_colour(harness.videos(manifest)[-1].pictures[-1], RED)


async def test_another_size_opens_another_segment(harness):
    recording = await harness.start()
    harness.driver.recorder.show(plain(BLUE, 48, 64))
    await harness.opened(recording, 1)
    first, second = harness.videos(await harness.end(recording))
    assert (first.size, second.size) == ((64, 48), (48, 64))
    assert is_colour(first.pictures[-1], RED)
    assert is_colour(second.pictures[0], BLUE)


async def test_an_encoder_slower_than_the_screen_keeps_memory_flat_and_the_right_duration(harness, monkeypatch):
    may_go_on, write = threading.Event(), mp4.SegmentWriter.write
    monkeypatch.setattr(mp4.SegmentWriter, "write", lambda *given: may_go_on.wait(20) and write(*given))
    recorder, alive = harness.driver.recorder, weakref.WeakSet()
    recording = await harness.start(fps=30)
    started = time.monotonic()
    for colour in [GREEN] * 99 + [BLUE]:
        recorder.show(plain(colour))
        alive.add(recorder.picture)
        await eventually(lambda: all(queue.empty() for queue in recorder.queues))
        assert len(alive) <= 4
    shown_s = time.monotonic() - started
    may_go_on.set()
    manifest = await harness.end(recording)
    videos = harness.videos(manifest)
    assert is_colour(videos[0].pictures[0], RED)
    assert is_colour(videos[-1].pictures[-1], BLUE)
    last = manifest.segments[-1]
    assert seconds_between(manifest.started_at, last.started_at) + videos[-1].duration_s >= shown_s - 0.01
    assert sum(is_colour(picture, GREEN) for video in videos for picture in video.pictures) <= 2


async def test_an_ended_recording_keeps_no_picture(harness):
    picture = weakref.ref(harness.driver.recorder.picture)
    await harness.end(await harness.start())
    harness.driver.recorder.show(plain(BLUE))
    await eventually(lambda: picture() is None)


async def test_a_source_that_fails_leaves_a_gap_and_is_started_again(harness):
    recording = await harness.start()
    harness.driver.recorder.picture = plain(BLUE)
    harness.driver.recorder.show(ConnectionError("lost"))
    await harness.opened(recording, 1)
    manifest = await harness.end(recording)
    before, after = manifest.segments
    assert seconds_between(before.ended_at, after.started_at) >= 0.99
    assert is_colour(harness.videos(manifest)[1].pictures[0], BLUE)
    assert manifest.ended_by == "end"


async def test_a_capture_that_hangs_does_not_pass_for_a_still_screen(tmp_path, monkeypatch):
    monkeypatch.setattr(polling, "CAPTURE_TIMEOUT_S", 0.3)
    monkeypatch.setattr(feed, "RESTART_S", 0.01)
    async with open_harness(tmp_path) as harness:
        recording = await harness.start()
        await harness.opened(recording, 0)
        harness.driver.stall("capture")
        await harness.closed(recording, 1)
        assert seconds_between(*(harness.on_disk(recording)[key] for key in ("started_at", "ended_at"))) < 10


class CopyingRecorder(Recorder):
    """A native recorder, which has one file at once and finishes another when it is stopped."""

    def __init__(self, mp4_path):
        self.mp4_path = mp4_path

    async def record(self, hints):
        self.directory = hints.directory
        yield self.finished(hints.directory / "first.mp4")
        try:
            await asyncio.Future()
        except asyncio.CancelledError:
            await asyncio.sleep(0)
            yield self.finished(hints.directory / "last.mp4")

    def finished(self, path):
        shutil.copy(self.mp4_path, path)
        now = time.monotonic()
        return RecordedSegment(path=path, started_at=now - 3, ended_at=now, width=64, height=48, frames=7)


async def test_a_native_recorders_files_are_taken_as_they_are_the_last_one_too(harness):
    mp4_path = harness.root / (await harness.end(await harness.start())).segments[0].path
    async with open_harness(harness.root.parent, CopyingRecorder(mp4_path)) as native:
        manifest = await native.end(await native.start())
    assert [(harness.root / segment.path).read_bytes() for segment in manifest.segments] == [mp4_path.read_bytes()] * 2
    last = manifest.segments[1]
    assert (last.frames, last.path) == (7, f"{manifest.recording_id}/0001.mp4")
    assert seconds_between(last.started_at, last.ended_at) == pytest.approx(3, abs=0.002)
    assert is_colour(decode(harness.root / last.path).pictures[0], RED)
    assert not native.driver.recorder.directory.exists()
