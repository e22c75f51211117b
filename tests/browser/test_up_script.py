"""What scripts/up asks of `deskspec up`, in a checkout whose set-up and command are stand-ins."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest


@pytest.fixture
def checkout(tmp_path):
    shutil.copytree(Path(__file__).parents[2] / "scripts", tmp_path / "scripts")
    (tmp_path / ".venv/bin").mkdir(parents=True)
    stand_ins = {"scripts/setup": "", ".venv/bin/deskspec": 'echo "$@"', ".venv/bin/python": f'"{sys.executable}" "$@"'}
    for name, line in stand_ins.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{line}\n")
        (tmp_path / name).chmod(0o755)
    return tmp_path


def up(checkout, *arguments):
    env = {"PATH": f"{checkout}:/usr/bin:/bin"}
    return subprocess.run([checkout / "scripts/up", *arguments], env=env, capture_output=True, text=True, check=True)


def test_it_opens_the_browser_unless_told_what_to_open(checkout):
    assert up(checkout, "--port", "0").stdout == "up --app chromium --port 0\n"
    assert up(checkout, "--driver=browser").stdout == "up --driver=browser\n"


def test_with_only_a_snap_it_starts_a_desktop_and_says_so(checkout):
    (checkout / "snap").touch(0o755)
    for name in ("chromium", "chromium-browser", "google-chrome", "google-chrome-stable", "chrome"):
        (checkout / name).symlink_to("snap")
    result = up(checkout)
    assert result.stdout == "up\n"
    assert "starting without a browser" in result.stderr
