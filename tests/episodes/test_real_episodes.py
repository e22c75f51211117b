"""Episodes with a real X server, a real browser, a real kill and a disk that really fills up."""

import io
import shutil
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil
import pytest
from PIL import Image

import deskspec.apps
from deskspec.contract import CodedError
from deskspec.desktop import Desktop
from deskspec.episodes import read_episode
from deskspec.recording import join_recording
from deskspec.viewer.replay import prepared_replay
from tests.browser.driving import LOOPBACK_ONLY
from tests.faults.mounts import as_seen_by, small_disk, with_mounts
from tests.faults.test_display import BreakableDriver
from tests.support.command import started
from tests.support.fake_driver import FakeDriver
from tests.support.machine import reachable_folder
from tests.support.site import loopback_site
from tests.support.video import decode, is_colour
from tests.support.waiting import wait_until

PAGE = """<title>Till</title><body style="background: #f00"><a download="receipt.txt" href="data:,paid"></a>
<script>onload = () => { confirm("Pay?"); document.links[0].click() }</script>"""


def has_video(folder):
    with suppress(FileNotFoundError):  # A segment is renamed as it is closed.
        return any(b"mdat" in part.read_bytes() for part in Path(folder).rglob("*.mp4"))


def test_a_kill_leaves_it_readable_and_invalid(tmp_path):
    with started("--state", tmp_path / "state", "--size", "320x240") as up, ThreadPoolExecutor() as threads:
        folder = up.client.episodes.begin(fps=30).folder
        picture = up.client.computer.screenshot().image.data
        waiting = threads.submit(up.client.call, "computer_wait", ms=30000)
        wait_until(lambda: len(read_episode(folder).calls) == 2)
        wait_until(lambda: has_video(folder))
        up.process.kill()
        assert isinstance(waiting.exception(), CodedError)
    episode = read_episode(folder)
    assert (episode.summary.finished, episode.summary.valid, episode.summary.cause.part) == (False, False, "server")
    assert [call.outcome for call in episode.calls] == ["ok", "running"]
    assert episode.frame(episode.calls[0]).read_bytes() == picture
    assert join_recording(episode.segments, tmp_path / "video.mp4").width == 320
    with prepared_replay(episode.folder) as replay:
        assert replay.problems[0] == "the recording did not end normally, so its end may be missing"


@pytest.mark.slow
def test_the_video_goes_on_through_a_reset_and_the_x_servers_death_is_a_fault():
    driver = BreakableDriver((320, 240))
    with Desktop(driver=driver, keep_files=False) as desktop:
        folder = desktop.episodes.begin().folder
        wait_until(lambda: has_video(folder))
        desktop.core.data_reset()
        reset_at = desktop.episodes.note().t
        wait_until(lambda: desktop.episodes.note().t > reset_at + 3)
        episode = read_episode(desktop.episodes.end().folder)
        assert (episode.summary.cause, [call.name for call in episode.calls]) == (None, ["data/reset"])
        times = [t + episode.summary.video.offset_s for t in decode(episode.video).times]
        assert times[0] < episode.calls[0].t < reset_at < times[-1]

        desktop.episodes.begin(video=False)
        driver.kill("x_server")
        summary = desktop.episodes.end()
        assert (summary.valid, summary.cause.part) == (False, "x_server")


def test_end_sees_an_x_server_that_was_killed_just_before():
    driver = BreakableDriver((320, 240))
    with Desktop(driver=driver, keep_files=False) as desktop:
        desktop.episodes.begin(video=False)
        desktop.computer.screenshot()
        psutil.Process(driver.services["x_server"].pid).kill()
        summary = desktop.episodes.end()
    assert (summary.valid, summary.cause.part) == (False, "x_server")


def test_the_guardians_death_is_a_fault():
    others = set(psutil.Process().children())
    with Desktop(driver=FakeDriver(), keep_files=False) as desktop:
        (guardian,) = set(psutil.Process().children()) - others
        folder = desktop.episodes.begin(video=False).folder
        guardian.kill()
        wait_until(lambda: read_episode(folder).events)
        summary = desktop.episodes.end()
    assert (summary.valid, summary.cause.message) == (False, "the process guardian died")


def test_a_full_disk_fails_no_call_and_is_named_in_the_stored_summary():
    with reachable_folder() as disk:
        arguments = ("--driver", "tests.support.fake_driver:FakeDriver", "--state", disk / "state")
        with started(*arguments, wrapper=with_mounts(small_disk(disk, 1))) as up:
            folder = up.client.episodes.begin(video=False).folder
            with pytest.raises(OSError, match="No space"):
                as_seen_by(up.process, disk / "ballast").write_bytes(bytes(2**21))
            assert up.client.computer.screenshot().image
            summary = up.client.episodes.end()
            (fault,) = summary.tolerated_faults
            assert (summary.valid, fault.part, "No space" in fault.message) == (True, "log", True)
            assert read_episode(as_seen_by(up.process, folder)).summary == summary

            as_seen_by(up.process, disk / "ballast").unlink()
            folder = up.client.episodes.begin(video=False).folder
            up.client.computer.key(keys=["a"], screenshot=False)
            with pytest.raises(OSError, match="No space"):
                as_seen_by(up.process, disk / "ballast").write_bytes(bytes(2**21))
            up.client.episodes.note(text="x" * 60_000)
            wait_until(lambda: up.client.episodes.status().running.tolerated_faults)
            as_seen_by(up.process, disk / "ballast").unlink()
            up.client.episodes.note(kind="grade")
            assert up.client.episodes.end().valid
            assert read_episode(as_seen_by(up.process, folder)).events[-1].kind == "grade"


@pytest.mark.slow
@pytest.mark.parametrize("own_process", [False, True])
def test_the_browser_its_exit_and_the_video_are_on_one_clock(own_process):
    with loopback_site() as site, reachable_folder() as apps:
        app = shutil.copytree(Path(deskspec.apps.__file__).with_name("stock") / "chromium", apps / "chromium")
        if own_process:
            (app / "app.toml").write_text("own_process = true\n" + (app / "app.toml").read_text())
        settings = {"chromium": {"proxy": site.url, "flags": [LOOPBACK_ONLY], "dialogs": "accept"}}
        options = {"size": (640, 480), "recording": {"max_duration_s": 1}, "keep_files": False}
        with Desktop(apps=[app], app_settings=settings, **options) as desktop:
            browser, folder = desktop.app("chromium").browser, desktop.episodes.begin().folder
            assert desktop.computer_recording.list_recordings().recordings == []
            url = site.page("/till", PAGE)
            tab = browser.navigate(url=url).tab
            browser.cookies_set(cookies=[{"name": "user", "value": "the-secret", "url": url}])

            def events():
                return {event.event: event for event in read_episode(folder).events if hasattr(event, "event")}

            def is_red():
                return is_mostly_red(decode_image(desktop.computer.screenshot(format="png").image.data))

            wait_until(lambda: "download_ended" in events())
            wait_until(is_red)
            red_at = desktop.episodes.note(text="it is red").t
            wait_until(lambda: desktop.episodes.note().t > red_at + 2)
            browser.tabs_close(tab=tab)
            wait_until(lambda: "exit" in events())
            summary, episode, seen = desktop.episodes.end(), read_episode(folder), events()

            assert (summary.valid, summary.cause) == (True, None)
            story = ["navigated", "dialog_opened", "dialog_closed", "download_started", "download_ended", "exit"]
            assert [name for name in seen if name in story] == story
            assert (seen["navigated"].url, seen["dialog_closed"].outcome, seen["exit"].code) == (url, "accepted", 0)
            assert Path(seen["download_ended"].path).read_text() == "paid"
            assert (episode.calls[0].app, episode.calls[0].name) == ("chromium", "browser.navigate")
            assert "the-secret" not in (episode.folder / "events.jsonl").read_text()
            video = decode(episode.video)
            red = [
                t + summary.video.offset_s
                for t, picture in zip(video.times, video.pictures, strict=True)
                if is_mostly_red(picture)
            ]
            assert episode.calls[0].t < red[0] < red_at + 2
            assert not (episode.folder / "video").exists()

            folder = desktop.episodes.begin(video=False).folder
            desktop.core.data_reset()
            browser.navigate(url=site.page("/plain", "<title>Plain</title>"))
            wait_until(lambda: {"launch", "tab_opened", "navigated"} <= set(events()))
            desktop.core.data_reset()
            assert desktop.episodes.end().cause is None


def decode_image(data):
    return np.asarray(Image.open(io.BytesIO(data)).convert("RGB"))


def is_mostly_red(picture):
    return is_colour(picture[400:440, 100:200], (255, 0, 0), tolerance=40)
