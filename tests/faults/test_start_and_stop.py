"""Starts that fail or are cut short, and a kill. None leaves a process or a file."""

import os
import shutil
import signal
import socket
import subprocess
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

from deskspec.process.session import SYSTEM_PATH
from tests.apps.small_apps import IDLE, write_app
from tests.faults.mounts import small_disk, with_mounts
from tests.support.command import DESKSPEC, started
from tests.support.machine import reachable_folder
from tests.support.waiting import wait_until

X_SOCKETS = Path("/tmp/.X11-unix")


class Site:
    """A temporary folder and a folder of X sockets for one desktop alone, so that all it leaves can be seen."""

    def __init__(self, folder):
        self.folder, self.temporary, self.sockets = folder, folder / "tmp", folder / "sockets"
        for shared in (self.temporary, self.sockets, X_SOCKETS):
            with suppress(FileExistsError):
                shared.mkdir()
                shared.chmod(0o1777)

    @contextmanager
    def up(self, *arguments, mounts=()):
        wrapper = with_mounts(["--bind", self.sockets, X_SOCKETS], *mounts)
        argv = [*wrapper, DESKSPEC, "up", "--json", "--port", "0", *map(str, arguments)]
        env = {**os.environ, "TMPDIR": str(self.temporary)}
        with subprocess.Popen(argv, env=env, text=True, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
            try:
                yield process
            finally:
                process.kill()

    def has(self, pattern):
        return any(self.temporary.glob(pattern))

    def programs(self):
        """The server, and all that have their home here."""
        names = []
        for process in Path("/proc").glob("[0-9]*"):
            with suppress(OSError):
                if bytes(self.temporary) in (process / "environ").read_bytes():
                    names.append((process / "comm").read_text().strip())
        return names

    def remains(self):
        announcements = self.temporary / f"deskspec-{os.geteuid()}"  # shared by a user's servers, so it stays
        files = [path for path in (*self.temporary.rglob("*"), *self.sockets.iterdir()) if path != announcements]
        return [*self.programs(), *files]

    def assert_refuses(self, words, *arguments, mounts=()):
        with self.up(*arguments, mounts=mounts) as process:
            output, log = process.communicate(timeout=60)
        assert (process.returncode, output, len(log.splitlines())) == (2, "", 1), log
        assert words in log
        assert self.remains() == []

    def assert_stops(self, process):
        process.terminate()
        log = process.communicate(timeout=60)[1]
        assert process.returncode in (0, -signal.SIGTERM)  # It has no handler until it has something to clean up.
        assert (log, self.remains()) == ("", [])


@pytest.fixture
def site():
    with reachable_folder() as folder:
        yield Site(folder)


def test_a_taken_port(site):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        site.assert_refuses(f"port {port} is taken", "--port", port)


@pytest.mark.parametrize(("program", "advice"), [("openbox", "apt-get install openbox"), ("xkbcomp", "doctor")])
def test_a_missing_program(site, program, advice):
    site.assert_refuses(advice, mounts=[["--bind", os.devnull, shutil.which(program, path=SYSTEM_PATH)]])


def test_a_temporary_folder_that_is_full(site):
    mount = small_disk(site.temporary, 1)
    mount[3] += ",mode=1777,nr_inodes=4"
    site.assert_refuses("no space left", mounts=[mount])


MOMENTS = {
    "home": lambda site: site.has("deskspec-home-*"),
    "session": lambda site: site.has("deskspec-run-*"),
    "x-server": lambda site: "Xvfb" in site.programs(),
    "window-manager": lambda site: "openbox" in site.programs(),
}
APP_MOMENTS = {
    "app-folder": lambda site: site.has("deskspec-app-*"),
    "app-program": lambda site: "sleep" in site.programs(),
}


@pytest.mark.parametrize("moment", [*MOMENTS, *APP_MOMENTS])
def test_sigterm_at_a_step_of_start_up(site, moment):
    app = ["--app", write_app(site.folder, "idle", IDLE)] if moment in APP_MOMENTS else []
    with site.up(*app) as process:
        wait_until(lambda: (MOMENTS | APP_MOMENTS)[moment](site))
        site.assert_stops(process)


@pytest.mark.slow
@pytest.mark.parametrize("has_app", [False, True])
def test_sigterm_all_through_start_up(site, has_app):
    app = ["--app", write_app(site.folder, "idle", IDLE)] if has_app else []
    with site.up(*app) as process:
        began = time.monotonic()
        wait_until(lambda: MOMENTS["home"](site))
        first_file_s = time.monotonic() - began
        assert process.stdout.readline()
        rest_s = time.monotonic() - began - first_file_s
        site.assert_stops(process)
    for share in (0, 0.5, 0.9):
        with site.up(*app) as process:
            time.sleep(first_file_s * share)
            site.assert_stops(process)
    for step in range(10):
        with site.up(*app) as process:
            wait_until(lambda: MOMENTS["home"](site))
            time.sleep(rest_s * step / 10)
            site.assert_stops(process)


def test_sigkill_during_a_recording_leaves_only_the_home(site):
    fake = ("--driver", "tests.support.fake_driver:FakeDriver")
    with started(*fake, "--home", site.folder / "home", env={"TMPDIR": str(site.temporary)}) as up:
        up.client.computer_recording.start(request_id="one", max_edge=320)
        assert site.has("deskspec-recorder-*/*")
        up.process.kill()
        wait_until(lambda: not site.has("deskspec-recorder-*") and not site.has("deskspec-run-*"))
