import os
import signal
from datetime import UTC, datetime

from deskspec.apps.log import LaunchLog
from tests.apps.small_apps import IDLE, desktop_with, latest_pid, launch_events
from tests.support.waiting import wait_until


async def pids(log):
    return [entry.pid for entry in await log.entries()]


async def test_a_torn_line_costs_only_itself(tmp_path):
    file = tmp_path / "log"
    log = LaunchLog(file)
    assert await log.entries() == []
    await log.launched(1, "boot")
    await log.stopping(2)
    file.write_bytes(file.read_bytes()[:-9] + b"\xff")
    assert await pids(log) == [1]
    await log.exited(3, -signal.SIGKILL)
    assert await pids(LaunchLog(file)) == [1, 3]


async def test_the_log_is_bounded_and_keeps_the_newest(tmp_path):
    log = LaunchLog(tmp_path / "log", kept=5)
    for pid in range(60):
        await log.launched(pid, "server_restart")
        kept = await pids(log)
        assert min(pid + 1, 5) <= len(kept) <= 20
        assert kept == list(range(pid + 1))[-len(kept) :]


async def test_a_log_that_cannot_be_written_is_a_warning(tmp_path, caplog):
    await LaunchLog(tmp_path / "gone" / "log").stopping(1)
    assert "can't be written" in caplog.text


def test_exits_are_logged_with_their_signal_or_code_and_nothing_is_relaunched():
    script = "[ -e $HOME/again ] && exit 7; touch $HOME/again; exec sleep 600"
    before = datetime.now(UTC)
    with desktop_with(f'[launch]\ncommand = ["sh", "-c", "{script}"]') as (_, app, home):
        wait_until((home / "again").exists)
        first = latest_pid(app)
        os.kill(first, signal.SIGKILL)
        wait_until(lambda: len(launch_events(app)) == 2)
        second = app.computer_app.launch().pid
        wait_until(lambda: len(launch_events(app)) == 4)
        assert launch_events(app) == ["launch boot", "exit SIGKILL", "launch launch", "exit 7"]
        entries = app.computer_app.launches().launches
    assert [entry.pid for entry in entries] == [first, first, second, second]
    assert all(entry.at.endswith("+00:00") for entry in entries)
    assert before < datetime.fromisoformat(entries[0].at) < datetime.fromisoformat(entries[-1].at) < datetime.now(UTC)


def test_the_log_is_in_a_private_folder_that_goes_with_the_desktop(tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    with desktop_with(IDLE) as (_, _, home):
        [file] = tmp_path.glob("*/launches*")
        assert not file.is_relative_to(home)
        assert (file.parent.stat().st_uid, file.parent.stat().st_mode & 0o777) == (os.geteuid(), 0o700)
    assert not file.parent.exists()
