"""The recordings lie in the home, where the session may delete things or leave links."""

import itertools
import os
import shutil
from contextlib import suppress

import pytest

from deskspec.generated import core
from tests.recording.harness import GREEN, RED, plain
from tests.support.video import decode, is_colour
from tests.support.waiting import eventually


@pytest.fixture
def outside(tmp_path):
    (tmp_path / "outside").mkdir()
    return tmp_path / "outside"


async def test_a_link_in_place_of_the_recordings_folder_is_refused(harness, outside):
    harness.root.symlink_to(outside)
    with pytest.raises(core.TargetUnavailableError, match="not a link"):
        await harness.start()
    assert list(outside.iterdir()) == []
    harness.root.unlink()
    assert (await harness.end(await harness.start())).segments


async def test_a_folder_that_becomes_a_link_ends_the_recording_with_an_error(harness, outside):
    recording = await harness.start()
    await harness.opened(recording, 0)
    for attempt in itertools.count():  # The recorder makes a missing folder again, and may do so before the link is in.
        (harness.root / recording).rename(harness.root / f"moved-{attempt}")
        with suppress(FileExistsError):
            (harness.root / recording).symlink_to(outside)
            break
    manifest = await harness.end(recording)
    assert (manifest.ended_by, manifest.segments) == ("error", [])
    assert manifest.error.startswith("NotADirectoryError: ")
    assert list(outside.iterdir()) == []


async def test_links_under_the_names_of_files_are_never_written_through(harness, outside):
    (outside / "precious").write_text("mine")
    recording = await harness.start()
    await eventually((harness.root / recording / "manifest.json").exists)
    for name in ("manifest.json", "0000.mp4", "0001.open.mp4"):
        (harness.root / recording / name).unlink(missing_ok=True)
        (harness.root / recording / name).symlink_to(outside / "precious")
    await harness.cut(recording, 0)
    manifest = await harness.end(recording)
    assert (outside / "precious").read_text() == "mine"
    assert (manifest.ended_by, len(manifest.segments)) == ("end", 2)
    assert is_colour(harness.videos(manifest)[0].pictures[0], RED)


async def test_deleting_everything_costs_only_the_closed_segments_and_the_manifest_says_so(harness):
    recording = await harness.start()
    await harness.cut(recording, 0)
    await harness.closed(recording, 1)
    shutil.rmtree(harness.root.rename(harness.root.with_name("bin")), ignore_errors=True)
    harness.driver.recorder.show(plain(GREEN, 66))
    lost, kept = (await harness.end(recording)).segments
    assert lost.file_error.startswith("FileNotFoundError: ")
    assert kept.file_error is None
    assert is_colour(decode(harness.root / kept.path).pictures[0], GREEN)


async def test_a_fifo_in_place_of_a_segment_hangs_nothing(harness):
    recording = await harness.start()
    await harness.cut(recording, 0)
    (harness.root / recording / "0000.mp4").unlink()
    os.mkfifo(harness.root / recording / "0000.mp4")
    assert "Not a regular file" in (await harness.end(recording)).segments[0].file_error
