import asyncio
import base64
import os
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest

from deskspec.apps import baseline
from deskspec.apps.declaration import load_app
from deskspec.apps.running import open_app
from deskspec.contract import CodedError
from deskspec.data import Home
from deskspec.data.tree import lstat
from deskspec.generated import core, data_objects
from tests.apps.small_apps import (
    IDLE,
    MACHINES_PIDS,
    desktop_with,
    is_alive,
    latest_pid,
    launch_events,
    text_of,
    write_app,
)
from tests.support.machine import reachable_folder
from tests.support.waiting import eventually, wait_until
from tests.support.x11 import fresh_session

PATHS = 'paths = ["Documents/notes", ".config/small/rc", ".cache/small"]\n'
# It reads its data as it starts, and saves as it is stopped.
READER = """
[launch]
command = ["sh", "-c", '''
cd; trap 'rm seen; echo saved > Documents/notes/saved; exit' TERM
sleep 0.05; ls Documents/notes > draft; mv draft seen; sleep 600 & wait''']
ready = {command = ["test", "-e", "{{home}}/seen"]}
"""


def part(path, text="new"):
    file = core.FileWithBytes(bytes=base64.b64encode(text.encode()).decode())
    return core.FilePart(file=file, metadata={data_objects.URI: {"path": path}})


def exported(client, **arguments):
    parts = client.core.data_get(**arguments).parts
    return {p.metadata[data_objects.URI]["path"]: base64.b64decode(p.file.bytes).decode() for p in parts}


def snapshot(home):
    def describe(path):
        status = path.lstat()
        content = path.readlink() if path.is_symlink() else path.is_file() and (path.read_bytes(), status.st_mtime_ns)
        return content, status.st_mode, status.st_uid

    return {path: describe(path) for top in ("Documents", ".config", ".cache") for path in (home / top).rglob("*")}


@pytest.fixture
def seed(tmp_path):
    for path in ("Documents/notes/a", "Documents/notes/deep/b", "Documents/other", ".config/small/rc"):
        (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / path).write_text("old")
    (tmp_path / "Documents/notes/a").chmod(0o750)
    (tmp_path / "Documents/notes/empty").mkdir()
    (tmp_path / "Documents/notes/link").symlink_to("missing")
    return tmp_path


def test_add_stops_the_app_and_answers_once_it_is_ready_with_the_new_data(seed):
    with desktop_with(PATHS + READER, seed=seed) as (desktop, app, home):
        first = latest_pid(app)
        app.core.data_add(parts=[part("Documents/notes/c")])
        assert {"c", "saved"} <= set(text_of(home / "seen").split())
        assert not is_alive(first)
        assert exported(app) == {
            "Documents/notes/a": "old",
            "Documents/notes/c": "new",
            "Documents/notes/deep/b": "old",
            "Documents/notes/saved": "saved\n",
            ".config/small/rc": "old",
        }
        assert launch_events(app) == ["launch boot", "stop", "launch data/add"]
        assert exported(desktop) == exported(desktop, paths=["Documents", ".config"]) == {"Documents/other": "old"}
        with pytest.raises(core.InvalidParamsError, match="paths"):
            app.core.data_get(paths=["Documents/notes"])


def test_reset_restores_the_paths_exactly_and_nothing_else(seed):
    with desktop_with(PATHS + IDLE, seed=seed) as (_, app, home):
        before = snapshot(home)
        app.core.data_add(parts=[part("Documents/notes/a"), part(".cache/small/x/y"), part(".config/small/rc")])
        (home / "Documents/notes/link").unlink()
        os.mkfifo(home / "Documents/notes/link")
        (home / "Documents/notes/deep").chmod(0o500)
        (home / "Desktop/mine").write_text("kept")
        for _ in range(2):
            app.core.data_reset()
            assert snapshot(home) == before
        assert text_of(home / "Desktop/mine") == "kept"
        assert launch_events(app)[-2:] == ["stop", "launch data/reset"]


def test_reset_follows_no_link_out_of_the_home(seed):
    with reachable_folder() as outside, desktop_with(PATHS, seed=seed) as (_, app, home):
        (outside / "rc").write_text("theirs")
        (home / "Documents/notes").rename(home / "moved")
        (home / "Documents/notes").symlink_to(outside)
        app.core.data_reset()
        assert text_of(home / "Documents/notes/a") == "old"

        (home / ".config/small").rename(home / "also-moved")
        (home / ".config/small").symlink_to(outside)
        with pytest.raises(core.ResetFailedError, match="a link leads out of the home"):
            app.core.data_reset()
        assert {file.name: file.read_text() for file in outside.iterdir()} == {"rc": "theirs"}


def test_a_failed_add_is_followed_by_a_reset_and_a_relaunch(seed):
    with desktop_with(PATHS + IDLE, seed=seed) as (_, app, home):
        before = snapshot(home)
        app.core.data_add(parts=[part("Documents/notes/c")])
        added = snapshot(home)
        with pytest.raises(core.InvalidArgumentError, match=r"parts\[1\].*must be under") as refused:
            app.core.data_add(parts=[part("Documents/notes/d"), part("Documents/other")])
        assert (refused.value.applied, snapshot(home), len(launch_events(app))) == ("no", added, 3)
        with pytest.raises(core.InvalidArgumentError, match=r"parts\[1\].*the app's data was reset") as failed:
            app.core.data_add(parts=[part("Documents/notes/d"), part("Documents/notes/c/under-a-file")])
        assert (failed.value.applied, snapshot(home)) == ("unknown", before)
        assert launch_events(app) == ["launch boot", *["stop", "launch data/add"] * 2]


def test_an_app_that_was_not_running_is_not_relaunched():
    with desktop_with(PATHS + IDLE) as (_, app, _):
        os.kill(latest_pid(app), signal.SIGTERM)
        wait_until(lambda: len(launch_events(app)) == 2)
        app.core.data_add(parts=[part(".cache/small")])
        assert launch_events(app) == ["launch boot", "exit SIGTERM"]


def test_a_program_that_ignores_sigterm_is_killed_with_its_children(monkeypatch):
    monkeypatch.setattr("deskspec.apps.lifecycle.STOP_GRACE_S", 0.05)
    script = "[ -e ~/child ] && exec sleep 600; trap '' TERM; sleep 600 & echo $! > ~/child; wait"
    with desktop_with(f'{PATHS}[launch]\ncommand = ["sh", "-c", "{script}"]', **MACHINES_PIDS) as (_, app, home):
        pids = latest_pid(app), int(wait_until(lambda: text_of(home / "child")))
        app.core.data_reset()
        wait_until(lambda: not any(map(is_alive, pids)))


def test_data_that_keeps_the_app_from_starting_is_an_error_that_says_it_was_applied():
    script = "[ -e ~/.cache/small ] && echo corrupt >&2 && exit 1; echo $$ > ~/pid; exec sleep 600"
    ready = 'ready = {command = ["sh", "-c", "kill -0 $(cat ~/pid)"]}'
    with desktop_with(f'{PATHS}[launch]\ncommand = ["sh", "-c", "{script}"]\n{ready}') as (_, app, _):
        with pytest.raises(core.AddFailedError, match=r"exited with 1 .*corrupt") as caught:
            app.core.data_add(parts=[part(".cache/small")])
        assert caught.value.applied == "yes"
        app.core.data_reset()
        assert app.computer_app.ready().ready


HOOKS = """
    def note(self, word):
        with open(self.host.session.home / "calls", "a") as file:
            print(word, file=file)

    async def add_data(self, request):
        word = next(iter(request.parts[0].metadata.values()))["path"]
        self.note(word)
        if word == "crash":
            raise RuntimeError(word)
        try:
            await self.released(word)
        finally:
            await self.released(word)
            self.note("done")

    async def released(self, word):
        while word == "hang" and not (self.host.session.home / "release").exists():
            await asyncio.sleep(0.01)

    async def reset_data(self):
        self.note("reset")
"""


def calls(home):
    return text_of(home / "calls").split()


def test_only_the_hooked_calls_are_served_and_a_crash_resets():
    with desktop_with(PATHS + IDLE, HOOKS) as (_, app, home):
        assert sorted(app.card().capabilities.operations) == ["data/add", "data/reset"]
        app.core.data_add(parts=[part("fine")])
        with pytest.raises(core.AddFailedError):
            app.core.data_add(parts=[part("crash")])
        assert calls(home) == ["fine", "done", "crash", "reset"]
        assert app.computer_app.ready().ready
        with pytest.raises(CodedError, match="no such method"):
            app.core.data_get()


def test_a_launch_queues_behind_a_data_call():
    with desktop_with(IDLE, HOOKS) as (_, app, home), ThreadPoolExecutor() as threads:
        adding = threads.submit(app.core.data_add, parts=[part("hang")])
        wait_until(lambda: calls(home))
        launching = threads.submit(app.computer_app.launch)
        assert app.computer_app.ready().problems == ["it has been stopped"]
        (home / "release").touch()
        adding.result()
        assert launching.result().pid == latest_pid(app)
        assert launch_events(app) == ["launch boot", "stop", "launch data/add", "launch launch"]


def test_a_timeout_answers_at_once_and_the_reset_waits_for_the_hook():
    with desktop_with("data_timeout_s = 0.5\n" + IDLE, HOOKS) as (_, app, home):
        try:
            with pytest.raises(core.TimeoutError, match=r"didn't finish within 0\.5 s"):
                app.core.data_add(parts=[part("hang")])
            with pytest.raises(core.TimeoutError, match="still busy") as caught:
                app.computer_app.launch()
            assert (caught.value.applied, calls(home)) == ("no", ["hang"])
        finally:
            (home / "release").touch()
        wait_until(lambda: launch_events(app) == ["launch boot", "stop", "launch data/add"])
        assert calls(home) == ["hang", "done", "reset"]


async def test_a_failure_after_the_caller_has_left_is_logged(caplog):
    has_begun, may_fail = asyncio.Event(), asyncio.Event()

    async def work(_):
        has_begun.set()
        await may_fail.wait()
        raise KeyError("inbox")

    with reachable_folder() as parent:
        async with fresh_session() as session, open_app(load_app(write_app(parent, "small", "")), session) as running:
            caller = asyncio.create_task(running.lifecycle.run_exclusive(work))
            await has_begun.wait()
            caller.cancel()
            may_fail.set()
            await eventually(lambda: "KeyError: 'inbox'" in caplog.text)


@pytest.mark.parametrize("step", ["save", "restore"])
def test_a_file_that_vanishes_leaves_the_others_saved_and_restored(tmp_path, monkeypatch, step):
    (notes := tmp_path / "home/notes").mkdir(parents=True)
    (notes / "kept").write_text("old")
    copies = baseline.DataBaseline(Home(notes.parent, None), ["notes"], tmp_path / "store")

    def lstat_then_vanish(folder, name):
        status = lstat(folder, name)
        if name == "a.lock":
            (notes / name).unlink()
        return status

    listdir = os.listdir
    monkeypatch.setattr(baseline, "lstat", lstat_then_vanish)
    monkeypatch.setattr(os, "listdir", lambda folder: sorted(listdir(folder)))
    if step == "save":
        (notes / "a.lock").touch()
    copies.save()
    (notes / "new").touch()
    if step == "restore":
        (notes / "a.lock").touch()
    copies.restore()
    assert {file.name: file.read_text() for file in notes.iterdir()} == {"kept": "old"}
