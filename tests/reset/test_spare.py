"""Resets that change to the spare."""

import json
import logging
import os
import signal
import tempfile
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

import pytest

from deskspec import Task
from deskspec.desktop import Desktop
from deskspec.desktop.machine import open_machine
from deskspec.desktop.spare import can_have_spare
from deskspec.episodes.running import UNFINISHED
from deskspec.generated import core
from deskspec.gym import DesktopEnv
from deskspec.process.sandbox import Sandbox
from tests.reset.test_desktop import sh
from tests.support.command import started
from tests.support.machine import has_home, processes_with_home, reachable_folder
from tests.support.site import loopback_site
from tests.support.video import decode, is_colour
from tests.support.waiting import wait_until

SMALL = {"size": (480, 360), "keep_files": False}


@pytest.fixture
def scratch(monkeypatch, tmp_path):
    """The temporary folder of this test's desktops. pytest has chosen its own by now."""
    with reachable_folder() as folder:
        monkeypatch.setattr(tempfile, "tempdir", str(folder))
        yield folder


@pytest.fixture
def until_spare(caplog):
    """Waits until one more spare is ready."""
    caplog.set_level(logging.DEBUG, "deskspec.desktop.spare")
    seen = []

    def wait():
        wait_until(lambda: caplog.messages.count("the spare is ready") > len(seen), 60)
        seen.append(True)

    return wait


def changes_to_spare(desktop):
    """Reset, and say whether the home is another folder now."""
    before = Path(desktop.info.home).stat().st_ino
    desktop.reset()
    return Path(desktop.info.home).stat().st_ino != before


def leftovers(scratch):
    return {path for kind in ("home", "run", "app") for path in scratch.glob(f"deskspec-{kind}-*")}


def spare_home(scratch, desktop):
    [home] = set(scratch.glob("deskspec-home-*")) - {Path(desktop.info.home)}
    return home


def test_a_spare_has_nothing_of_the_episode_and_all_that_a_reset_keeps(scratch, until_spare, tmp_path, caplog):
    (seed := tmp_path / "seed").mkdir()
    (seed / "notes.txt").write_text("first")
    apps = [{"app": "mousepad", "at": "demand"}]
    with Desktop(apps=apps, seed=seed, state=tmp_path / "state", **SMALL) as desktop:
        home = Path(desktop.info.home)
        assert list(scratch.glob("deskspec-home-*")) == [home]
        assert not changes_to_spare(desktop)
        for layout in ("de", "us"):  # Each machine has a turn.
            until_spare()
            assert sh(desktop, "ls /tmp/.X11-unix") == f"X{desktop.info.display[1:]}"
            sh(desktop, 'echo later > notes.txt; touch new /tmp/new "$XDG_RUNTIME_DIR/new"', "once")
            sh(desktop, "setsid sleep 600 >/dev/null 2>&1 &")
            desktop.clipboard.write(text="secret")
            desktop.computer_keyboard.set(layout=layout)
            recording = desktop.computer_recording.start(request_id="film").recording_id
            frame = desktop.computer.screenshot().frame_id

            assert changes_to_spare(desktop)

            assert not [line for line in processes_with_home(spare_home(scratch, desktop)) if "sleep" in line]
            assert not (home / "new").exists()
            assert (home / ".local/share/applications/agentenv-app-mousepad.desktop").exists()
            script = f'ls /tmp/new "$XDG_RUNTIME_DIR/new"; echo "$DISPLAY"; cat {home}/notes.txt'
            assert sh(desktop, script, "once").split() == [desktop.info.display, "first"]
            assert f"pc+{layout}" in sh(desktop, 'xkbcomp "$DISPLAY" - | grep xkb_symbols')
            assert not desktop.clipboard.read().text
            with pytest.raises(core.StaleFrameError):
                desktop.computer.click(x=1, y=1, frame_id=frame)
            assert list((tmp_path / "state/recordings" / recording).glob("*.mp4"))
            desktop.computer.type_text(text="touch typed\n")
            wait_until((home / "typed").exists)
    assert not leftovers(scratch)
    assert not [record.message for record in caplog.records if record.levelno > logging.INFO]


@pytest.mark.slow
def test_an_episode_its_video_and_snapshots_carry_on_and_the_twins_work_is_kept(scratch, until_spare):
    with Desktop(apps=["mousepad"], size=(480, 360)) as desktop:
        home = Path(desktop.info.home)
        desktop.reset()
        folder = Path(desktop.episodes.begin(video=True).folder)
        until_spare()
        assert changes_to_spare(desktop)
        sh(desktop, "touch work; xterm -bg red -fullscreen -e sleep 600 >/dev/null 2>&1 &")
        wait_until(lambda: len(desktop.windows.list().windows) == 3)
        desktop.computer.wait(ms=500)  # Several of the video's frames.
        until_spare()
        assert desktop.episodes.end().valid
        events = [json.loads(line) for line in (folder / "events.jsonl").read_text().splitlines()]
        assert [event["event"] for event in events if event["type"] == "app"] == ["stop", "launch"]
        assert is_colour(decode(next(folder.glob("*.mp4"))).pictures[-1][80:100, 80:100], (255, 0, 0))
        desktop.snapshots.save(name="worked")
        sh(desktop, "rm work")
        desktop.snapshots.restore(name="worked")
    assert list(scratch.glob("deskspec-home-*")) == [home]
    assert (home / "work").exists()


@pytest.mark.slow
@pytest.mark.parametrize("driver", [None, "browser"])
def test_a_start_page_is_loaded_at_the_reset_and_not_before(driver, until_spare):
    with loopback_site() as site:
        url = site.page("/start", "<script>document.cookie = 'user=ada; max-age=3600'</script>", title="old")
        settings = {"chromium": {"start_urls": [url]}}
        with Desktop(apps=["chromium"], app_settings=settings, driver=driver, **SMALL) as desktop:
            desktop.reset()
            until_spare()
            assert [request.path for request in site.requests].count("/start") == 2
            site.page("/start", "<script>document.title = `new${document.cookie}`</script>")
            began = datetime.now(UTC)
            assert changes_to_spare(desktop)
            record = desktop.app("chromium").browser.record()
            assert [tab.title for tab in record.tabs] == ["new"]
            assert not record.closed_tabs
            assert min(map(datetime.fromisoformat, [record.since, *(each.at for each in record.launches)])) > began


@pytest.mark.slow
def test_a_spare_that_has_died_is_no_fault_and_is_replaced(scratch, until_spare, caplog):
    env = DesktopEnv(Task(prompt="Wait.", grade=lambda desktop, goal: 1, desktop=Desktop(apps=["mousepad"], **SMALL)))
    with env:
        env.reset()
        until_spare()
        for process in Path("/proc").glob("[0-9]*"):
            with suppress(OSError):
                if (
                    has_home(process.name, spare_home(scratch, env.desktop))
                    and (process / "comm").read_text() == "mousepad\n"
                ):
                    os.kill(int(process.name), signal.SIGKILL)
        wait_until(lambda: "the spare has a fault" in caplog.text)
        assert not changes_to_spare(env.desktop)
        until_spare()
        assert changes_to_spare(env.desktop)
        env.desktop.reset()  # Before the next is ready.
        assert env.desktop.computer_ready.status().ready
        assert env.desktop.episodes.status().running.cause == UNFINISHED
    assert "environment fault" not in caplog.text


@pytest.mark.slow
def test_a_killed_server_leaves_no_spare(scratch):
    with started("--app", "mousepad", "--size", "480x360", env={"TMPDIR": str(scratch)}) as server:
        server.client.reset()
        wait_until(lambda: len(list(scratch.glob("deskspec-home-*"))) == 2)
        wait_until(lambda: "mousepad" in str(processes_with_home(spare_home(scratch, server))))
        assert changes_to_spare(server.client)
        homes = [Path(server.info.home), spare_home(scratch, server)]
        server.process.kill()
        server.process.communicate()
        wait_until(lambda: not any(map(processes_with_home, homes)))
        wait_until(lambda: leftovers(scratch) == {homes[0]})


@pytest.mark.slow
@pytest.mark.parametrize(
    ("options", "has_spare"),
    [
        ({"spare": False}, False),
        ({"sandbox": False}, False),
        ({"clock": "2026-03-02T09:00:00Z"}, False),
        ({"app_settings": {"chromium": {"flags": ["--app=http://127.0.0.1:9"]}}}, False),
        ({"seed": "dotted"}, False),
        ({"seed": "dotted", "sandbox": Sandbox()}, True),
        ({"apps": ["./mine"]}, False),
    ],
    ids=str,
)
async def test_there_is_a_spare_only_where_it_is_safe(options, has_spare, scratch, monkeypatch):
    monkeypatch.chdir(scratch)
    for name, text in {"dotted/.bashrc": "", "mine/app.toml": 'format = 1\nname = "mine"\n'}.items():
        (scratch / name).parent.mkdir()
        (scratch / name).write_text(text)
    async with open_machine(Desktop(**{"driver": "browser", **SMALL, **options})) as machine:
        assert can_have_spare(machine) == has_spare
