"""deskspec as a user gets it: installed outside the checkout, with its run-time dependencies alone."""

import io
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from PIL import Image

from deskspec.client import Client

pytestmark = pytest.mark.slow

CHECKOUT = Path(__file__).parents[2]
UV = shutil.which("uv") or CHECKOUT / ".cache/uv/bin/uv"
SPEC = """\
extension: urn:acme:bell/v1
summary: A bell.
tools:
  bell_ring:
    summary: Ring the bell.
    response:
      type: object
      required: [rings]
      properties:
        rings: {type: integer, description: How often it has rung.}
    examples:
      - response: {rings: 1}
"""


def run(*argv, cwd):
    result = subprocess.run(argv, cwd=cwd, env=environment(), capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def environment():
    """Without what could lead Python or git back to the checkout."""
    leads_back = ("PYTHONPATH", "VIRTUAL_ENV", "GIT_DIR", "GIT_INDEX_FILE", "GIT_WORK_TREE")
    return {name: value for name, value in os.environ.items() if name not in leads_back}


def built_wheel(folder):
    """Built by way of the sdist, so a file that either one leaves out is missed."""
    run(UV, "build", "--python", sys.executable, "--out-dir", folder / "dist", cwd=CHECKOUT)
    [wheel] = (folder / "dist").glob("*.whl")
    return wheel


def git_url(folder):
    """A repository of the work tree as it is now, since the checkout's own has only what is committed."""
    repository = folder / "repository"
    names = run("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=CHECKOUT).split("\0")
    for name in names:
        if (CHECKOUT / name).is_file():
            (repository / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(CHECKOUT / name, repository / name)
    git = ["git", "-c", "user.name=Test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false"]
    for command in (["init"], ["add", "."], ["commit", "--message", "Snapshot"]):
        run(*git, *command, cwd=repository)
    return f"git+{repository.as_uri()}"


@pytest.fixture(scope="module", params=[built_wheel, git_url])
def installed(request, tmp_path_factory):
    """The bin folder of a new venv. Versions are held to the lock, so that another project's release can't fail us."""
    folder = tmp_path_factory.mktemp("installed")
    pins = folder / "pins.txt"
    pins.write_text(run(UV, "export", "--frozen", "--no-dev", "--no-emit-project", "--no-hashes", cwd=CHECKOUT))
    run(UV, "venv", "--python", sys.executable, "venv", cwd=folder)
    run(UV, "pip", "install", "--python", "./venv", "--constraints", pins, request.param(folder), cwd=folder)
    return folder / "venv/bin"


def test_up_serves_a_screenshot(installed, tmp_path):
    argv = [installed / "deskspec", "up", "--json", "--port", "0"]
    with subprocess.Popen(argv, cwd=tmp_path, env=environment(), stdout=subprocess.PIPE) as server:
        try:
            ready = json.loads(server.stdout.readline())
            with Client(ready["url"], token=ready["control_token"]) as client:
                screenshot = client.computer.screenshot()
        finally:
            server.terminate()
    with Image.open(io.BytesIO(screenshot.image.data)) as picture:
        assert (picture.format, picture.size) == ("PNG", (1280, 800))
        assert picture.getcolors(maxcolors=16) is None, "the screen is blank"
    assert server.returncode == 0
    assert not Path(ready["home"]).exists()


def test_generate_writes_a_package_that_works(installed, tmp_path):
    (tmp_path / "bell.yaml").write_text(SPEC)
    run(installed / "deskspec", "generate", "bell.yaml", "--out", "ringer", cwd=tmp_path)
    use = "from ringer.bell import RingResponse; print(RingResponse(rings=2).model_dump_json())"
    assert json.loads(run(installed / "python", "-c", use, cwd=tmp_path)) == {"rings": 2}
