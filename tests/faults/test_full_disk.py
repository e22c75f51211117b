"""A home on a file system that really fills up."""

import base64
import hashlib
import json
import os
from contextlib import contextmanager

import pytest

from deskspec.generated.computer_recording import MIN_FREE_BYTES, RECORDINGS_FOLDER
from deskspec.generated.core import DiskFullError
from tests.faults.mounts import as_seen_by, small_disk, with_mounts
from tests.support.command import started
from tests.support.machine import reachable_folder
from tests.support.video import decode
from tests.support.waiting import wait_until

FAKE = ("--driver", "tests.support.fake_driver:FakeDriver")


@contextmanager
def desktop_on_a_disk_of(mib, *arguments):
    with reachable_folder() as disk:
        wrapper = with_mounts(small_disk(disk, mib))
        with started(*FAKE, "--home", disk / "home", *arguments, wrapper=wrapper) as up:
            yield up, as_seen_by(up.process, disk / "home")


def add(up, **files):
    parts = [
        {
            "kind": "file",
            "file": {"bytes": base64.b64encode(content).decode()},
            "metadata": {"urn:agentenv:data-objects/v1": {"path": f"{name}/file"}},
        }
        for name, content in files.items()
    ]
    up.client.call("data/add", parts=parts)


def tree(folder):
    return {str(path.relative_to(folder)): path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def fill(path):
    """Take every block, also those that are freed meanwhile."""
    with path.open("wb") as file:
        while free := (disk := os.statvfs(path)).f_bavail * disk.f_frsize:
            try:
                os.posix_fallocate(file.fileno(), os.fstat(file.fileno()).st_size, max(free // 2, disk.f_frsize))
            except OSError:
                continue


def test_an_add_that_does_not_fit_changes_nothing_and_gives_its_room_back():
    with desktop_on_a_disk_of(1) as (up, home):
        add(up, kept=b"acknowledged")
        before = tree(home)
        with pytest.raises(DiskFullError, match="nothing was written") as refusal:
            add(up, kept=b"replaced", small=b"fits", large=bytes(2**21))
        assert (refusal.value.applied, tree(home)) == ("no", before)
        add(up, large=bytes(900_000))
        assert (home / "large/file").stat().st_size == 900_000


def test_a_recording_that_fills_the_disk_says_so_and_keeps_its_closed_segments():
    with desktop_on_a_disk_of(MIN_FREE_BYTES // 2**20 + 8, "--recording", "max_segment_s=1") as (up, home):
        api, root = up.client.computer_recording, home / RECORDINGS_FOLDER
        recording = api.start(request_id="one", max_edge=320).recording_id
        on_disk = root / recording / "manifest.json"
        listed = wait_until(lambda: on_disk.exists() and json.loads(on_disk.read_text())["segments"])
        fill(home / "filler")
        wait_until(lambda: not api.list_recordings().recordings)

        manifest = api.end(recording_id=recording)
        assert manifest.ended_by == "limit" or "No space left on device" in manifest.error
        assert [segment.sha256 for segment in manifest.segments[: len(listed)]] == [each["sha256"] for each in listed]
        for segment in manifest.segments:
            assert hashlib.sha256((root / segment.path).read_bytes()).hexdigest() == segment.sha256
            assert len(decode(root / segment.path).pictures) == segment.frames
        assert json.loads(on_disk.read_text())["recording_id"] == recording
        whole = {"manifest.json", *(f"{segment.index:04}.mp4" for segment in manifest.segments)}
        for name in {path.name for path in on_disk.parent.iterdir()} - whole:
            assert name == f"{len(manifest.segments):04}.open.mp4"
            assert (on_disk.parent / name).stat().st_size

        with pytest.raises(DiskFullError, match="too full to record"):
            api.start(request_id="two")
        assert [path.name for path in root.iterdir()] == [recording]
        (home / "filler").unlink()
        assert api.end(recording_id=api.start(request_id="two", max_edge=320).recording_id).ended_by == "end"
        assert "Traceback" not in up.stop()
