"""Resetting whole desktops, as a controller would."""

import asyncio
import errno
import itertools
import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager, suppress
from pathlib import Path

import pytest

from deskspec.contract import CodedError, UsageError
from deskspec.desktop import Desktop
from deskspec.generated import core
from deskspec.generated.computer_recording import RECORDINGS_FOLDER
from deskspec.x11 import server, xvfb_supervisor
from tests.apps.small_apps import IDLE, MACHINES_PIDS, desktop_with, is_alive, latest_pid, launch_events
from tests.support.fake_driver import FakeDriver
from tests.support.machine import reachable_folder
from tests.support.waiting import eventually, wait_until

_ids = itertools.count()


def sh(desktop, script, request_id=None):
    done = desktop.computer_exec.run(argv=["sh", "-c", script], request_id=request_id or f"sh-{next(_ids)}")
    assert done.exit_code == 0, done.stderr
    return done.stdout.strip()


@pytest.fixture
def seed(tmp_path):
    (tmp_path / "seed").mkdir()
    (tmp_path / "seed/notes.txt").write_text("first")
    return tmp_path / "seed"


def test_a_reset_leaves_nothing_of_the_episode(seed, tmp_path, caplog):
    with Desktop(seed=seed, state=tmp_path / "state", keep_files=False, **MACHINES_PIDS) as desktop:
        home, first = Path(desktop.info.home), desktop.computer_display.get()
        sh(desktop, 'echo later > notes.txt; touch new "$XDG_RUNTIME_DIR/note"', "once")
        stray = int(sh(desktop, "trap '' TERM; setsid sleep 600 >/dev/null 2>&1 & echo $!"))
        desktop.clipboard.write(text="secret")
        desktop.computer_display.set(width=800, height=600)
        recording = desktop.computer_recording.start(request_id="film").recording_id
        frame = desktop.computer.screenshot().frame_id
        desktop.computer_keyboard.down(keys=["Shift"])

        desktop.core.data_reset()

        assert not is_alive(stray)
        assert (home / "notes.txt").read_text() == "first"
        assert not (home / "new").exists()
        assert not list(home.rglob("*.mp4"))
        assert sh(desktop, 'test ! -e "$XDG_RUNTIME_DIR/note" && echo "$DISPLAY"', "once") == desktop.info.display
        assert not desktop.clipboard.read().text
        assert desktop.computer_display.get() == first
        with pytest.raises(core.StaleFrameError):
            desktop.computer.click(x=1, y=1, frame_id=frame)
        kept = tmp_path / "state/recordings" / recording
        assert json.loads((kept / "manifest.json").read_text())["ended_by"] == "reset"
        assert list(kept.glob("*.mp4"))
        desktop.computer.type_text(text="touch typed\n")
        wait_until((home / "typed").exists)
    assert "fault" not in caplog.text


@pytest.mark.slow
def test_an_x_server_that_starts_during_a_reset_does_not_take_the_displays_number(monkeypatch):
    virtual_server = xvfb_supervisor.virtual_server

    @asynccontextmanager
    async def after_a_stranger(session, size, preferred):
        async with server._xvfb(session, size), virtual_server(session, size, preferred) as ours:
            yield ours

    with Desktop(size=(320, 240), keep_files=False) as desktop:
        monkeypatch.setattr(xvfb_supervisor, "virtual_server", after_a_stranger)
        desktop.reset()
        assert sh(desktop, "printenv DISPLAY") == desktop.info.display


def test_calls_under_way_are_cut_off_and_two_resets_take_turns():
    with Desktop(keep_files=False) as desktop, ThreadPoolExecutor() as threads:
        command = threads.submit(sh, desktop, "touch began; sleep 600")
        wait_until(Path(desktop.info.home, "began").exists)
        for reset in [threads.submit(desktop.core.data_reset) for _ in range(2)]:
            reset.result()
        error = command.exception()
        assert (error.code, error.applied, error.retryable) == ("device_unavailable", "unknown", False)
        assert desktop.computer_ready.status().ready


class Slow(FakeDriver):
    """Its reset waits to be told to go on."""

    def __init__(self):
        super().__init__()
        self.reached, self.go_on = asyncio.Event(), asyncio.Event()

    @asynccontextmanager
    async def resetting(self):
        self.reached.set()
        await self.go_on.wait()
        yield ()


async def test_a_reset_refuses_other_calls_and_finishes_without_its_caller():
    driver = Slow()
    async with Desktop(driver=driver, keep_files=False) as desktop:

        async def is_ready():
            return (await desktop.computer_ready.status()).ready

        litter = Path(desktop.info.home, "litter")
        litter.touch()
        caller = asyncio.create_task(desktop.reset())
        try:
            await eventually(driver.reached.is_set)
            caller.cancel()
            with suppress(asyncio.CancelledError):
                await caller
            assert not await is_ready()
            with pytest.raises(core.DeviceUnavailableError, match="being reset") as refusal:
                await desktop.computer.screenshot()
            assert refusal.value.applied == "no"
        finally:
            driver.go_on.set()
        await eventually(is_ready)
        assert not litter.exists()


@pytest.mark.parametrize("own_process", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_an_app_and_its_service_come_back_without_their_past(own_process, caplog):
    service = '[[install.services]]\nname = "db"\ncommand = ["sh", "-c", "echo $$ > $HOME/db; exec sleep 600"]\n'
    declaration = f"own_process = {str(own_process).lower()}\n{IDLE}{service}"
    with desktop_with(declaration, "pass", **MACHINES_PIDS) as (desktop, app, home):

        def service_pid():
            return int(wait_until(lambda: (home / "db").exists() and (home / "db").read_text()))

        before = latest_pid(app), service_pid()
        desktop.core.data_reset()
        assert not any(map(is_alive, before))
        assert all(map(is_alive, (latest_pid(app), service_pid())))
        assert launch_events(app) == ["launch boot"]
    assert not caplog.text


def test_a_changed_seed_fails_the_reset_and_shuts_the_desktop_until_one_succeeds(seed, caplog):
    with Desktop(driver=FakeDriver(), seed=seed, keep_files=False) as desktop:
        desktop.snapshots.save(name="good")
        (seed / "notes.txt").write_text("other")
        Path(desktop.info.home, "notes.txt").unlink()
        with pytest.raises(core.ResetFailedError, match=r"notes\.txt.*changed in the seed"):
            desktop.core.data_reset()
        assert "environment fault" in caplog.text
        with pytest.raises(core.DeviceUnavailableError, match=r"the start; restore a snapshot or start a new desktop$"):
            desktop.computer.screenshot()
        with pytest.raises(core.DeviceUnavailableError, match="the reset failed"):
            desktop.snapshots.save(name="good")
        desktop.snapshots.restore(name="good")
        assert Path(desktop.info.home, "notes.txt").read_text() == "first"
        desktop.computer.screenshot()


def test_snapshots_share_files_and_outlive_the_desktop(seed, tmp_path):
    options = {"seed": seed, "state": tmp_path / "state", "keep_files": False}
    stored = tmp_path / "state/snapshots"
    with Desktop(driver=FakeDriver(), **options) as desktop:
        desktop.snapshots.save(name="a")
        Path(desktop.info.home, "more").write_text("more")
        saved = desktop.snapshots.save(name="b")
        assert (saved.files, saved.bytes, len(list(stored.glob("files/*")))) == (2, 9, 2)
    (stored / "newer.json").write_text('{"version": 2}')
    with Desktop(driver=FakeDriver(), **options) as desktop:
        more = Path(desktop.info.home, "more")
        assert [each.name for each in desktop.snapshots.list().snapshots] == ["a", "b"]
        assert desktop.snapshots.restore(name="b") == saved
        for name, code in [("newer", "unsupported"), ("c", "target_unavailable"), ("../a", "invalid_argument")]:
            with pytest.raises(CodedError) as refusal:
                desktop.snapshots.restore(name=name)
            assert (refusal.value.code, refusal.value.applied) == (code, "no")
        assert more.read_text() == "more"
        desktop.core.data_reset()
        assert not more.exists()
        assert [desktop.snapshots.delete(name=name).deleted for name in ("newer", "b", "b")] == [True, True, False]
        assert len(list(stored.glob("files/*"))) == 1


def test_a_snapshot_that_has_lost_a_file_is_refused_before_anything_is_stopped(seed, tmp_path):
    with Desktop(driver=FakeDriver(), seed=seed, state=tmp_path / "state", keep_files=False) as desktop:
        desktop.snapshots.save(name="a")
        Path(desktop.info.home, "notes.txt").write_text("later")
        next(tmp_path.glob("state/snapshots/files/*")).unlink()
        with pytest.raises(core.UnsupportedError, match=r"damaged.*notes\.txt"):
            desktop.snapshots.restore(name="a")
        assert desktop.computer_ready.status().ready
        assert Path(desktop.info.home, "notes.txt").read_text() == "later"


def test_a_recording_that_a_full_disk_cut_short_is_rescued_whole_by_the_next_reset(tmp_path, monkeypatch):
    def fill_up(source, copy):
        copy.write(source.read(2))
        raise OSError(errno.ENOSPC, "No space left on device")

    with Desktop(driver=FakeDriver(), state=tmp_path / "state", keep_files=False) as desktop:
        video = Path(desktop.info.home, RECORDINGS_FOLDER, "rec-1/0000.mp4")
        video.parent.mkdir(parents=True)
        video.write_bytes(b"all of it")
        with monkeypatch.context() as patch:
            patch.setattr("deskspec.desktop.homes.copy_with_holes", fill_up)
            with pytest.raises(core.ResetFailedError, match="No space"):
                desktop.reset()
        desktop.reset()
    assert [file.read_bytes() for file in tmp_path.glob("state/recordings/*/*")] == [b"all of it"]


def test_the_state_folder_is_kept_out_of_the_seed(seed):
    with (
        pytest.raises(UsageError, match="is in the seed"),
        Desktop(driver=FakeDriver(), seed=seed, state=seed / "runs"),
    ):
        pass


def test_a_given_home_is_never_reset():
    with reachable_folder() as parent:
        with Desktop(driver=FakeDriver(), home=parent / "home") as desktop:
            (parent / "home/mine").touch()
            assert "data/reset" not in desktop.card().capabilities.operations
            with pytest.raises(CodedError):
                desktop.core.data_reset()
        assert (parent / "home/mine").exists()
        with pytest.raises(UsageError, match="is in the home"):
            Desktop(driver=FakeDriver(), home=parent / "home", state=parent / "home/state").__enter__()
