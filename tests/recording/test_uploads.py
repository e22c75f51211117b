import asyncio
import hashlib
import io
import json

import pytest

from deskspec.recording import manager
from tests.recording.harness import RED, FakeRecorder, open_harness
from tests.support.store import SIGNATURE, object_store
from tests.support.video import decode, is_colour
from tests.support.waiting import eventually


@pytest.fixture
def store():
    with object_store() as store:
        yield store


async def test_segments_leave_as_they_close_and_nothing_stays_behind(store, harness):
    recording = await harness.start(upload=store.namespace("run"))
    await harness.cut(recording, 0)
    await eventually(lambda: not (harness.root / recording / "0000.mp4").exists())
    assert is_colour(decode(io.BytesIO(store.objects[f"run/{recording}/0000.mp4"])).pictures[0], RED)
    assert harness.on_disk(recording)["segments"][0]["uploaded"]
    manifest = await harness.end(recording)
    assert json.loads(store.objects[f"run/{recording}/manifest.json"]) == manifest.to_wire()
    for segment in manifest.segments:
        assert segment.uploaded
        assert hashlib.sha256(store.objects[f"run/{segment.path}"]).hexdigest() == segment.sha256
    assert await harness.end(recording, upload=store.namespace("again")) == manifest
    assert len(store.requests) == 3
    assert list(harness.root.iterdir()) == []


async def test_an_upload_that_failed_on_the_way_is_tried_again_at_the_end(store, harness):
    store.fail(403)
    recording = await harness.start(upload=store.namespace())
    await harness.cut(recording, 0)
    await eventually(lambda: any("upload_error" in entry for entry in harness.on_disk(recording)["segments"]))
    manifest = await harness.end(recording)
    assert [(segment.uploaded, segment.upload_error) for segment in manifest.segments] == [(True, None)] * 2


async def test_a_failed_upload_keeps_its_file_and_a_repeated_end_with_a_grant_sends_it(store, harness):
    recording = await harness.start(upload=store.namespace("old", expires_in_s=-1))
    failed = await harness.end(recording)
    [segment] = failed.segments
    assert not segment.uploaded
    assert segment.upload_error.startswith("grant_expired: ")
    assert SIGNATURE not in json.dumps(harness.on_disk(recording))
    assert is_colour(harness.videos(failed)[0].pictures[0], RED)
    assert await harness.end(recording) == failed

    sent = await harness.end(recording, upload=store.namespace("new"), reason="reset")
    assert (sent.segments[0].uploaded, sent.segments[0].upload_error, sent.ended_by) == (True, None, "end")
    assert set(store.objects) == {f"new/{segment.path}", f"new/{recording}/manifest.json"}


async def test_a_manifest_that_was_not_uploaded_stays_on_disk(store, harness):
    store.fail(None, 403)
    manifest = await harness.end(await harness.start(), upload=store.namespace())
    assert harness.on_disk(manifest.recording_id)["segments"][0]["uploaded"]


async def test_a_stalled_store_holds_up_neither_recording_nor_teardown(store, tmp_path, monkeypatch):
    monkeypatch.setattr(manager, "TEARDOWN_UPLOAD_S", 0.2)
    store.fail("stall")
    async with asyncio.timeout(20), open_harness(tmp_path, FakeRecorder()) as harness:
        recording = await harness.start(upload=store.namespace())
        await harness.cut(recording, 0)
        await eventually(lambda: store.requests)
        await harness.cut(recording, 1)
        await harness.closed(recording, 2)
    manifest = harness.on_disk(recording)
    assert manifest["ended_by"] == "teardown"
    assert "interrupted" in manifest["segments"][0]["upload_error"]
    assert [decode(harness.root / entry["path"]).size[0] for entry in manifest["segments"]] == [64, 66, 68]


@pytest.mark.parametrize("change", ["link", "same size"])
async def test_only_what_was_recorded_is_uploaded(store, harness, tmp_path, change):
    recording = await harness.start()
    path = harness.root / (await harness.end(recording)).segments[0].path
    if change == "link":
        path.symlink_to(path.rename(tmp_path / "outside.mp4"))
    else:
        path.write_bytes(bytes(path.stat().st_size))
    [segment] = (await harness.end(recording, upload=store.namespace())).segments
    assert (segment.uploaded, bool(segment.file_error)) == (False, True)
    assert list(store.objects) == [f"run/{recording}/manifest.json"]


async def test_a_grant_given_to_end_also_gets_the_segment_that_was_open(store, harness):
    recording = await harness.start(upload=store.namespace("old"))
    await harness.end(recording, upload=store.namespace("new"))
    assert set(store.objects) == {f"new/{recording}/0000.mp4", f"new/{recording}/manifest.json"}
