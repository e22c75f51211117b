import functools
import os
import subprocess
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

from deskspec.cli.doctor import doctor
from deskspec.desktop import requirements

SURVEY = requirements.survey


@pytest.fixture
def machine(tmp_path, monkeypatch):
    """A folder that stands for a complete machine. Delete a file to uninstall it."""
    programs = [f"bin/{name}" for name in ("Xvfb", "openbox", "xterm", "xkbcomp", "bwrap", "apt-get", "google-chrome")]
    fonts = [f"share/fonts/TTF/{name}" for name in ("DejaVuSansMono.ttf", "wqy-microhei.ttc", "NotoColorEmoji.ttf")]
    fonts += [f"share/fonts/noto/NotoSans{script}-Regular.ttf" for script in ("Devanagari", "Thai")]
    opening = ["bin/gio", "share/mime/mime.cache"]
    bus = ["bin/dbus-daemon", "share/dbus-1/services/org.a11y.Bus.service"]
    clock = ["bin/tcc", "lib/faketime/libfaketime.so.1", "share/zoneinfo/Europe/Berlin"]
    for name in [*programs, *fonts, *opening, *bus, *clock, "lib/libeatmydata.so", "share/X11/xkb/symbols/us"]:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch(0o755)
    monkeypatch.setattr(requirements, "survey", functools.partial(SURVEY, str(tmp_path / "bin"), [tmp_path / "share"]))
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    return tmp_path


def diagnose():
    result = CliRunner().invoke(doctor, standalone_mode=False, catch_exceptions=False)
    return result.return_value, result.output.splitlines()


def test_this_machine_lacks_nothing_whatever_the_callers_path():
    argv = [sys.executable, "-m", "deskspec.cli", "doctor"]
    result = subprocess.run(argv, capture_output=True, text=True, env={**os.environ, "PATH": "/nowhere"})
    assert result.returncode == 0, result.stdout + result.stderr
    assert "Nothing is missing" in result.stdout


@pytest.mark.parametrize(("uid", "sudo"), [(0, ""), (1000, "sudo ")])
def test_one_command_installs_all_that_is_missing(machine, monkeypatch, uid, sudo):
    monkeypatch.setattr(os, "geteuid", lambda: uid)
    (machine / "bin/Xvfb").unlink()
    (machine / "share/X11/xkb/symbols/us").unlink()
    status, lines = diagnose()
    assert status == 1
    assert [line.split()[1] for line in lines if line.startswith("missing")] == ["Xvfb", "keyboard"]
    assert lines[-1].strip() == f"{sudo}apt-get update && {sudo}apt-get install -y xvfb xkb-data"


@pytest.mark.parametrize(
    ("font", "package"),
    [("TTF/DejaVuSansMono.ttf", "fonts-dejavu-core"), ("noto/NotoSansThai-Regular.ttf", "fonts-noto-core")],
)
def test_a_missing_font_is_named_but_is_no_failure(machine, font, package):
    (machine / "share/fonts" / font).unlink()
    status, lines = diagnose()
    assert status == 0
    assert lines[-1].endswith(f"install -y {package}")


def test_a_snap_counts_as_no_browser_which_is_no_failure(machine):
    (machine / "bin/google-chrome").write_text('#!/bin/sh\nexec /snap/bin/chromium "$@"\n')
    status, lines = diagnose()
    assert status == 0
    assert [line.split()[1] for line in lines if line.startswith("missing") and "optional" in line] == ["Chromium"]


def test_without_apt_the_packages_are_named(machine):
    (machine / "bin/apt-get").unlink()
    (machine / "bin/xterm").unlink()
    assert diagnose()[1][-1] == "Install your system's equivalents of these Debian packages: xterm"


def test_setup_installs_what_the_doctor_looks_for():
    lines = (Path(__file__).parents[2] / "scripts/requirements/apt-run.txt").read_text().splitlines()
    assert {line for line in lines if not line.startswith("#")} == {finding.package for finding in SURVEY()}
