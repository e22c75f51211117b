"""Recording under the real `deskspec up`."""

import json
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from deskspec.contract import UsageError
from deskspec.desktop import Desktop
from deskspec.generated.computer_recording import RECORDINGS_FOLDER, URI, RecordingLimits
from tests.support.command import deskspec, started
from tests.support.fake_driver import FakeDriver
from tests.support.machine import reachable_folder
from tests.support.video import decode, is_colour
from tests.support.waiting import wait_until

FAKE = ("--driver", "tests.support.fake_driver:FakeDriver")


def test_after_sigkill_all_but_the_last_2_s_can_be_played():
    with reachable_folder() as home, started(*FAKE, "--home", home) as desktop:
        recording = desktop.client.computer_recording.start(request_id="one", max_edge=320).recording_id
        since = time.monotonic()
        wait_until(lambda: time.monotonic() - since >= 5)
        recorded_s = time.monotonic() - since
        desktop.process.kill()
        desktop.process.communicate(timeout=60)
        folder = Path(home, RECORDINGS_FOLDER, recording)
        video = decode(folder / "0000.open.mp4", cut_short=True)
        assert video.times[-1] >= recorded_s - 2
        assert is_colour(video.pictures[-1][25, 50], (200, 100, 0))
        assert json.loads((folder / "manifest.json").read_text())["error"].startswith("Unfinished: ")


def test_ctrl_c_ends_a_recording_as_teardown_and_keeps_the_home():
    with reachable_folder() as scratch, started(*FAKE, "--recording", "max_fps=3", env={"TMPDIR": str(scratch)}) as up:
        recording = up.client.computer_recording.start(request_id="one").recording_id
        up.process.send_signal(signal.SIGINT)
        assert f"the home has recordings, so it is kept: {up.info.home}" in up.process.communicate(timeout=60)[1]
        folder = Path(up.info.home, RECORDINGS_FOLDER, recording)
        manifest = json.loads((folder / "manifest.json").read_text())
        assert (manifest["ended_by"], manifest["fps"]) == ("teardown", 3)
        assert len(decode(folder / "0000.mp4").pictures) == manifest["segments"][0]["frames"]


def test_the_session_can_read_and_remove_a_recording():
    with Desktop(size=(320, 240)) as desktop:
        recording = desktop.computer_recording.start(request_id="one").recording_id
        [segment] = desktop.computer_recording.end(recording_id=recording).segments
        script = f"sha256sum {RECORDINGS_FOLDER}/{segment.path} && rm -r {RECORDINGS_FOLDER}"
        result = desktop.computer_exec.run(argv=["sh", "-c", script], request_id="one")
        assert (result.exit_code, result.stdout.split()[0]) == (0, segment.sha256)
    assert not Path(desktop.info.home).exists()


@pytest.mark.parametrize(("drivers", "users"), [(None, {}), (RecordingLimits(), None)])
def test_the_driver_or_the_user_can_turn_recording_off(drivers, users):
    driver = FakeDriver()
    driver.recording = drivers
    with Desktop(driver=driver, recording=users) as desktop:
        assert URI not in [entry.uri for entry in desktop.card().capabilities.extensions]


@pytest.mark.parametrize(
    ("drivers", "users", "words"),
    [
        (RecordingLimits(max_fps=61), {}, "max_fps"),
        (RecordingLimits(), {"max_fsp": 5}, "max_fps"),
        (None, {"max_fps": 5}, "can't be recorded"),
        (True, {}, "must be a RecordingLimits"),
    ],
)
def test_bad_limits_are_a_usage_error(drivers, users, words):
    driver = FakeDriver()
    driver.recording = drivers
    with pytest.raises(UsageError, match=words), Desktop(driver=driver, recording=users):
        pass


def test_a_bad_flag_says_what_it_takes():
    result = deskspec("up", "--recording", "60")
    assert result.returncode == 2
    assert "max_fps=60" in result.stderr


def test_ffmpeg_is_not_loaded_before_a_recording_starts():
    script = "import sys, deskspec.desktop.machine, deskspec.desktop.lease; sys.exit('av' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0
