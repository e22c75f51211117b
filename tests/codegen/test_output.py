"""`generate` and `--check` on a folder that people and git have been at."""

import os
import shutil
import sysconfig

import pytest

from deskspec.codegen.generate import python_package
from deskspec.codegen.output import MANIFEST
from deskspec.contract import UsageError
from tests.codegen.generating import CHECKOUT, SPECS, files_in, generate, python

SMALL = SPECS / "small"


@pytest.fixture
def out(tmp_path, packages):
    return shutil.copytree(packages / "small_package", tmp_path / "out")


def test_check_passes_a_fresh_package_whatever_its_line_ends_and_caches(out):
    (out / "switch.py").write_bytes((out / "switch.py").read_bytes().replace(b"\n", b"\r\n"))
    (out / "__pycache__").mkdir(exist_ok=True)
    (out / "__pycache__" / "switch.pyc").touch()
    result = generate(SMALL, "--out", out, "--check")
    assert (result.returncode, result.stderr) == (0, "")


@pytest.mark.parametrize(("name", "state"), [("switch.py", "changed"), ("py.typed", "missing"), ("a.py", "orphaned")])
def test_check_names_a_stale_file_and_writes_nothing(out, name, state):
    if state == "missing":
        (out / name).unlink()
    else:
        (out / name).write_text("edited = True\n")
    before = files_in(out)
    result = generate(SMALL, "--out", out, "--check")
    assert (result.returncode, result.stderr.splitlines()[0]) == (1, f"{out / name}: {state}")
    assert files_in(out) == before


def test_only_its_own_old_files_are_removed(out, packages):
    (out / "mine.py").write_bytes(b"mine")
    (out / MANIFEST).write_text((out / MANIFEST).read_text().replace("[", '[\n    "../outside.py",'))
    (out.parent / "outside.py").touch()
    assert python_package(SPECS / "empty", out).write().orphaned == ["mine.py"]
    assert files_in(out) == {**files_in(packages / "empty_package"), "mine.py": b"mine"}
    assert (out.parent / "outside.py").exists()


def test_a_file_that_it_did_not_write_is_not_overwritten(tmp_path):
    (tmp_path / "switch.py").write_bytes(b"mine")
    result = generate(SMALL, "--out", tmp_path)
    assert result.returncode == 2
    assert "switch.py wasn't generated" in result.stderr
    assert files_in(tmp_path) == {"switch.py": b"mine"}


@pytest.mark.parametrize("target", ["mine.py", "gone.py"])
def test_a_link_is_not_written_through(out, target):
    (out.parent / "mine.py").write_bytes(b"mine")
    (out / "switch.py").unlink()
    (out / "switch.py").symlink_to(out.parent / target)
    before = files_in(out.parent)
    with pytest.raises(UsageError, match="wasn't generated"):
        python_package(SMALL, out).write()
    assert files_in(out.parent) == before


def test_a_file_in_a_linked_folder_is_not_overwritten_and_its_own_are_found_there(tmp_path):
    (mine := tmp_path / "mine").mkdir()
    (mine / "switch.json").write_bytes(b"mine")
    (out := tmp_path / "out").mkdir()
    (out / "schemas").symlink_to(mine)
    with pytest.raises(UsageError, match="wasn't generated"):
        python_package(SMALL, out).write()
    assert files_in(mine) == {"switch.json": b"mine"}
    (mine / "switch.json").unlink()
    python_package(SMALL, out).write()
    assert not python_package(SMALL, out).drift()


def test_a_folder_in_the_way_is_named(tmp_path):
    (tmp_path / "switch.py").mkdir()
    with pytest.raises(UsageError, match=r"can't write .*/switch\.py: "):
        python_package(SMALL, tmp_path).write()


def test_a_merge_conflict_is_repaired(out, packages):
    for name in (MANIFEST, "switch.py"):
        (out / name).write_text(f"<<<<<<< ours\n{(out / name).read_text()}=======\n>>>>>>> theirs\n")
    python_package(SMALL, out).write()
    assert files_in(out) == files_in(packages / "small_package")


@pytest.mark.parametrize("damage", ["broken", "missing"])
def test_it_runs_when_our_own_package_is_unusable(tmp_path, damage):
    for name in ("spec", "codegen", "templates", "runtime", "pyproject.toml"):
        (tmp_path / name).symlink_to(CHECKOUT / name)
    package = tmp_path / "generated" / "deskspec" / "generated"
    python_package(CHECKOUT / "spec", package).write()
    whole = files_in(package)
    for file in package.rglob("[!.]*.*"):
        file.write_text("<<<<<<< ours")
    if damage == "missing":
        shutil.rmtree(tmp_path / "generated")
    # Without site, so that the editable install doesn't bring in the checkout's package.
    roots = [tmp_path / name for name in ("runtime", "codegen", "templates", "generated")]
    environ = {**os.environ, "PYTHONPATH": os.pathsep.join(map(str, [*roots, sysconfig.get_path("purelib")]))}
    result = python("-S", "-m", "deskspec.cli", "generate", cwd=tmp_path, env=environ)
    assert result.returncode == 0, result.stderr
    assert files_in(package) == whole


@pytest.mark.parametrize(
    ("arguments", "words"),
    [(["nowhere", "--out", "out"], "no spec at"), ([".", "--out", "out"], "holds no spec"), ([SMALL], "--out DIR")],
)
def test_a_mistake_is_one_line(tmp_path, arguments, words):
    result = generate(*arguments, cwd=tmp_path)
    [line] = result.stderr.splitlines()
    assert result.returncode == 2
    assert words in line
