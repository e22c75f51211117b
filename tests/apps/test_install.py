"""`deskspec app install`, with real apt, venv and downloads, from loopback and under a scratch root."""

import hashlib
import os
import pwd
import subprocess
import threading
import zipfile
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import pytest

from deskspec.apps.declaration import load_app
from deskspec.apps.install import InstallError, InstallTarget, install
from deskspec.contract import UsageError
from tests.support.command import deskspec
from tests.support.machine import reachable_folder

STEPS = """
import getpass, os, pathlib
import mss
from deskspec.apps import App, InstallStep

def configure(installation):
    (installation.root / "step").write_text(f"{mss.WHOSE} {installation.build_settings['edition']}")

def personalise(installation):
    (pathlib.Path.home() / "step").write_text(os.environ.get("INSTALLER_SECRET", "clean"))

class Full(App):
    @classmethod
    def install_steps(cls):
        return [InstallStep(configure), InstallStep(personalise, "session")]
"""


@pytest.fixture
def place():
    """An app's folder, a root, and a folder that is served on loopback."""
    with reachable_folder() as base:
        place = SimpleNamespace(base=base, app=base / "full", root=base / "root", site=base / "site", asked=[])
        for folder in (place.app, place.root, place.site):
            folder.mkdir()

        class Handler(SimpleHTTPRequestHandler):
            def __init__(self, *arguments):
                super().__init__(*arguments, directory=place.site)

            def log_message(self, *_):
                place.asked.append(self.path)

        with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
            thread = threading.Thread(target=server.serve_forever, args=(0.01,))
            thread.start()
            place.url = f"http://127.0.0.1:{server.server_port}"
            yield place
            server.shutdown()
            thread.join()


def sha256(path):
    return hashlib.sha256(path.read_bytes()).hexdigest()


def run(*argv, **options):
    return subprocess.run(argv, check=True, capture_output=True, **options).stdout


def publish_package(place):
    """A signed flat repository with one package, and its key in the app's folder."""
    tree, site = place.base / "package", place.site
    (tree / "DEBIAN").mkdir(parents=True)
    control = "Package: greeting\nVersion: 1.0\nArchitecture: all\nMaintainer: T <t@example.com>\nDescription: Hi\n"
    (tree / "DEBIAN/control").write_text(control)
    (tree / "greeting").write_text("packaged\n")
    run("dpkg-deb", "--root-owner-group", "--build", tree, deb := site / "greeting.deb")
    index = site / "Packages"
    index.write_text(f"{control}Filename: greeting.deb\nSize: {deb.stat().st_size}\nSHA256: {sha256(deb)}\n")
    release = f"Date: Mon, 01 Jan 2024 00:00:00 UTC\nSHA256:\n {sha256(index)} {index.stat().st_size} Packages\n"
    (keys := place.base / "keys").mkdir(mode=0o700)
    gpg = ("gpg", "--homedir", keys, "--batch", "--passphrase", "")
    try:
        run(*gpg, "--quick-generate-key", "t@example.com", "ed25519", "sign")
        (site / "InRelease").write_bytes(run(*gpg, "--clearsign", input=release.encode()))
        (place.app / "key").write_bytes(run(*gpg, "--export", "--armor"))
    finally:
        run("gpgconf", "--homedir", keys, "--kill", "gpg-agent")


def publish_wheel(place):
    """A package that deskspec has too, so that it shows whose is found first."""
    wheel = place.site / "mss-99-py3-none-any.whl"
    with zipfile.ZipFile(wheel, "w") as archive:
        archive.writestr("mss.py", "WHOSE = 'own'")
        archive.writestr("mss-99.dist-info/METADATA", "Metadata-Version: 2.1\nName: mss\nVersion: 99\n")
        archive.writestr("mss-99.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        archive.writestr("mss-99.dist-info/RECORD", "")
    return wheel


def run_install(place, text, **options):
    (place.app / "app.toml").write_text(text)
    install(load_app(place.app), InstallTarget(place.root), lambda action: None, **options)


def test_every_stage_runs_in_order_and_may_be_repeated(place):
    publish_package(place)
    wheel = publish_wheel(place)
    (place.app / "app.py").write_text(STEPS)
    (place.app / "requirements.txt").write_text(f"--no-index\n./wheels/{wheel.name}\n")
    (place.app / "system.sh").write_text('cat "$DESTDIR/greeting" > "$DESTDIR/script"')
    (place.app / "session").write_text(
        '#!/usr/bin/env bash\necho "$DESKSPEC_BUILD_SETTINGS$INSTALLER_SECRET" > ~/script'
    )
    (place.app / "app.toml").write_text(f"""
        class = "app.py:Full"
        build_settings_schema.properties.edition.default = "free"
        build_settings.edition = "pro"
        [install]
        sources = [{{ apt = "{place.url}", suite = "./", key = "key" }}]
        packages.apt = ["greeting=1.0"]
        downloads = [{{ url = "{place.url}/{wheel.name}", sha256 = "{sha256(wheel)}", to = "wheels/{wheel.name}" }}]
        python = "requirements.txt"
        run = [{{ script = "system.sh" }}, {{ script = "session", scope = "session" }}]
    """)
    home = place.base / "home"
    command = ("app", "install", place.app, "--root", place.root, "--home", home)
    env = {"INSTALLER_SECRET": "leaked", "no_proxy": "127.0.0.1"}

    before = set(place.base.rglob("*"))
    planned = deskspec(*command, "--dry-run", env=env).stdout.splitlines()
    assert [line.split()[1] for line in planned[:-1]] == ["add", "install", "download", "install", "run", "run", "run"]
    assert (set(place.base.rglob("*")), place.asked) == (before, [])
    with pytest.raises(UsageError, match=f"run `deskspec app install {place.app}`"):
        _ = load_app(place.app).python

    first = deskspec(*command, env=env)
    assert first.returncode == 0, first.stderr
    assert (place.root / "script").read_text() == "packaged\n"
    assert (place.root / "step").read_text() == "own pro"
    assert (home / "script").read_text() == '{"edition": "pro"}\n'
    assert (home / "step").read_text() == "clean"
    session_uid = os.geteuid() or pwd.getpwnam("nobody").pw_uid
    assert [(home / name).stat().st_uid for name in ("script", "step")] == [session_uid] * 2
    assert (place.root / "step").stat().st_uid == os.geteuid()
    assert load_app(place.app).python.is_relative_to(place.app)

    place.asked.clear()
    again = deskspec(*command, env=env)
    assert (again.returncode, again.stdout.count("already done"), place.asked) == (0, 3, []), again.stderr

    (place.app / "requirements.txt").write_text("")
    with pytest.raises(UsageError, match="isn't installed"):
        _ = load_app(place.app).python


@pytest.mark.parametrize(("name", "expected"), [("file", "its sha256 is"), ("gone", "the server answered 404")])
def test_a_bad_download_leaves_nothing_and_stops_the_install(place, name, expected):
    (place.site / "file").write_text("changed")
    (place.app / "later.sh").write_text("touch ran")
    text = f"""[install]
        downloads = [{{ url = "{place.url}/{name}?signature=hush", sha256 = "{"0" * 64}", to = "file" }}]
        run = [{{ script = "later.sh" }}]"""
    with pytest.raises(InstallError, match=f"couldn't download {place.url}/{name} to file: {expected}"):
        run_install(place, text)
    assert {path.name for path in place.app.iterdir()} == {"app.toml", "later.sh"}


def test_only_this_architectures_download_is_fetched(place):
    ours = run("dpkg", "--print-architecture", text=True).strip()
    (place.site / ours).write_text(ours)
    entries = [
        f'{{ url = "{place.url}/{arch}", sha256 = "{sha256(place.site / ours)}", to = "tool", arch = "{arch}" }}'
        for arch in ("amd64", "arm64")
    ]
    run_install(place, f"install.downloads = [{', '.join(entries)}]")
    assert ((place.app / "tool").read_text(), place.asked) == (ours, [f"/{ours}"])


def test_a_failing_script_is_exit_1_with_its_output(place):
    (place.app / "app.toml").write_text('install.run = [{ script = "a.sh" }]')
    (place.app / "a.sh").write_text("echo no luck\n(exit 3)\necho went on")
    result = deskspec("app", "install", place.app)
    assert result.returncode == 1
    assert result.stderr.startswith("no luck\ndeskspec: couldn't run a.sh (system): sh exited with 3")


def test_a_session_script_without_a_home_is_refused_before_anything_runs(place):
    (place.app / "a.sh").write_text("touch ran")
    with pytest.raises(UsageError, match="give --home"):
        run_install(place, 'install.run = [{ script = "a.sh" }, { script = "a.sh", scope = "session" }]')
    assert not (place.app / "ran").exists()


def test_a_copy_is_readable_current_and_found_by_name(place):
    installed = place.base / "apps"
    env = {"DESKSPEC_APPS": str(installed)}
    (place.app / "old").touch()
    run_install(place, 'label = "Full App"', copy_to=installed / "full")
    (place.app / "old").rename(place.app / "new")
    (place.app / "new").chmod(0o700)
    assert deskspec("app", "install", "--copy", place.app, env=env).returncode == 0
    modes = {path.name: path.stat().st_mode & 0o777 for path in (installed / "full").iterdir()}
    assert modes == {"app.toml": 0o644, "new": 0o755}
    assert load_app("full", environ=env).folder == installed / "full"
    listed = deskspec("app", "list", env=env).stdout
    assert f"Full App  {installed}/full" in listed
    assert "chromium" in listed


def test_a_copy_never_replaces_a_folder_that_is_no_app(place):
    (place.site / "precious").touch()
    with pytest.raises(UsageError, match="is in the way"):
        run_install(place, "", copy_to=place.site)
    assert (place.site / "precious").exists()


def test_a_stale_file_in_the_source_never_replaces_a_copys_checked_download(place):
    (place.site / "tool").write_text("new")
    (place.app / "tool").write_text("stale")
    download = f'url = "{place.url}/tool", sha256 = "{sha256(place.site / "tool")}", to = "tool"'
    for _ in range(2):
        run_install(place, f"install.downloads = [{{{download}}}]", copy_to=place.base / "copy")
        assert (place.base / "copy/tool").read_text() == "new"
