"""deskspec as a user gets it: installed outside the checkout, with its run-time dependencies alone."""

import io
import json
import os
import shutil
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest
from PIL import Image

from deskspec import Client

pytestmark = pytest.mark.slow

CHECKOUT = Path(__file__).parents[2]
UV = shutil.which("uv") or CHECKOUT / ".cache/uv/bin/uv"
SPEC = """\
extension: urn:acme:bell/v1
summary: A bell.
tools:
  bell_ring:
    summary: Ring the bell.
    effect: read
    response:
      type: object
      required: [rings]
      properties:
        rings: {type: integer, description: How often it has rung.}
        at: {$ref: "deskspec:core#/$defs/Timestamp"}
    examples:
      - response: {rings: 1, at: "2030-01-01T00:00:00Z"}
"""
HANDLER = """\
from ringer import bell


class Bell(bell.BellHandler):
    async def ring(self, request, context):
        return bell.RingResponse(rings=2)
"""
PROGRAM = """\
from typing import assert_type

from deskspec import AsyncClient, Client, Desktop, Pool, Sandbox, UsageError
from deskspec.codegen import meta_schema
from deskspec.generated.core import Card


def unused(client: Client, other: AsyncClient, pool: Pool, error: UsageError) -> None:
    Desktop(sandbox=Sandbox())
    Sandbox(colour="red")  # type: ignore[call-arg]
    assert_type(Card.from_wire({}), Card)
    from deskspec import Laptop  # type: ignore[attr-defined]


with Desktop() as desktop:
    print(desktop.computer.screenshot().width, meta_schema()["type"])
"""


def run(*argv, cwd, status=0):
    result = subprocess.run(argv, cwd=cwd, env=environment(), capture_output=True, text=True)
    assert result.returncode == status, result.stdout + result.stderr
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


def install(folder, *requirements):
    """The bin folder of a new venv. Versions are held to the lock, so that another project's release can't fail us."""
    pins = folder / "pins.txt"
    extras = "--all-extras", "--no-extra", "openenv"  # It conflicts with another.
    pins.write_text(run(UV, "export", "--frozen", *extras, "--no-emit-project", "--no-hashes", cwd=CHECKOUT))
    run(UV, "venv", "--python", sys.executable, "venv", cwd=folder)
    run(UV, "pip", "install", "--python", "./venv", "--constraints", pins, *requirements, cwd=folder)
    return folder / "venv/bin"


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    return built_wheel(tmp_path_factory.mktemp("built"))


@pytest.fixture(scope="module")
def from_wheel(wheel, tmp_path_factory):
    return install(tmp_path_factory.mktemp("wheel"), wheel)


@pytest.fixture(scope="module")
def from_git(tmp_path_factory):
    folder = tmp_path_factory.mktemp("git")
    return install(folder, git_url(folder))


@pytest.fixture(scope="module")
def editable(tmp_path_factory):
    return install(tmp_path_factory.mktemp("editable"), "--editable", CHECKOUT)


@pytest.fixture(scope="module")
def with_extras(wheel, tmp_path_factory):
    return install(tmp_path_factory.mktemp("extras"), f"{wheel}[check]", "pytest")


@pytest.fixture(params=["from_wheel", "from_git"])
def installed(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def project(tmp_path):
    """A user's folder, with a spec that refers to the core."""
    (tmp_path / "bell.yaml").write_text(SPEC)
    (tmp_path / "handler.py").write_text(HANDLER)
    return tmp_path


@contextmanager
def serving(*argv, cwd):
    """The ready line of a command that runs while the block does."""
    argv = [*argv, "--json", "--port", "0"]
    with subprocess.Popen(argv, cwd=cwd, env=environment(), stdout=subprocess.PIPE) as server:
        try:
            yield json.loads(server.stdout.readline())
        finally:
            server.terminate()
    assert server.returncode == 0


def test_up_serves_a_screenshot(installed, tmp_path):
    with (
        serving(installed / "deskspec", "up", cwd=tmp_path) as ready,
        Client(ready["url"], token=ready["control_token"]) as client,
    ):
        screenshot = client.computer.screenshot()
    with Image.open(io.BytesIO(screenshot.image.data)) as picture:
        assert (picture.format, picture.size) == ("PNG", (1280, 800))
        assert picture.getcolors(maxcolors=16) is None, "the screen is blank"
    assert not Path(ready["home"]).exists()


@pytest.mark.parametrize("kind", ["from_wheel", "from_git", "editable"])
def test_one_import_runs_and_is_typed(request, kind, tmp_path):
    python = request.getfixturevalue(kind) / "python"
    (tmp_path / "program.py").write_text(PROGRAM)
    assert run(python, "program.py", cwd=tmp_path) == "1280 object\n"
    # Strict mypy fails on an `ignore` that isn't needed, as it wouldn't be if the names were untyped.
    run(sys.executable, "-m", "mypy", "--strict", "--python-executable", python, "program.py", cwd=tmp_path)


def test_generate_writes_a_package_that_is_served(installed, project):
    deskspec = installed / "deskspec"
    run(deskspec, "generate", "bell.yaml", "--out", "ringer", cwd=project)
    with serving(deskspec, "serve", "handler:Bell", cwd=project) as ready:
        assert json.loads(run(deskspec, "call", "bell_ring", "--url", ready["url"], cwd=project)) == {"rings": 2}


def test_new_writes_tests_that_pass(from_wheel, with_extras, tmp_path):
    run(from_wheel / "deskspec", "new", "gong", cwd=tmp_path)
    assert run(from_wheel / "deskspec", "lint", cwd=tmp_path / "gong").count(".yaml:") == 0
    assert "2 passed" in run(with_extras / "pytest", cwd=tmp_path / "gong")


def test_a_mock_answers_and_passes_check(from_wheel, with_extras, project):
    with serving(from_wheel / "deskspec", "mock", "bell.yaml", cwd=project) as ready:
        reply = run(from_wheel / "deskspec", "call", "bell_ring", "--url", ready["url"], cwd=project)
        assert json.loads(reply) == {"rings": 1, "at": "2030-01-01T00:00:00Z"}
        report = run(with_extras / "deskspec", "check", ready["url"], "--spec", "bell.yaml", cwd=project)
    assert "urn:acme:bell/v1" in report


def test_lint_finds_a_fault(from_wheel, project):
    run(from_wheel / "deskspec", "lint", "bell.yaml", cwd=project)
    (project / "bell.yaml").write_text(SPEC.replace("2030-01-01T00:00:00Z", "noon"))
    assert "bad-example" in run(from_wheel / "deskspec", "lint", "bell.yaml", cwd=project, status=1)


def test_diff_finds_a_break(from_wheel, project):
    (project / "next").mkdir()
    (project / "next/bell.yaml").write_text(SPEC.replace("bell_ring", "bell_toll"))
    run(from_wheel / "deskspec", "diff", "bell.yaml", "bell.yaml", cwd=project)
    assert "bell_ring" in run(from_wheel / "deskspec", "diff", "bell.yaml", "next", cwd=project, status=1)


def test_publish_writes_every_output(from_wheel, project):
    run(from_wheel / "deskspec", "publish", "bell.yaml", "--out", "site", cwd=project)
    assert json.loads((project / "site/openapi.json").read_text())["openapi"].startswith("3.1")
    for folder in ("schemas", "typescript", "vectors", "reference"):
        texts = [path.read_text() for path in (project / "site" / folder).rglob("*") if path.is_file()]
        assert any("rings" in text for text in texts), folder
