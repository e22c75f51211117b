"""After a change that is meant: `REFRESH_GOLDEN=1 .venv/bin/pytest tests/publish/test_command.py`; read the diff."""

import json
import os
import shutil
from fnmatch import fnmatch
from pathlib import Path

import pytest

from deskspec.codegen.publish import publication
from tests.codegen.generating import SPECS, files_in
from tests.support.command import deskspec
from tests.support.node import run_tool

GOLDEN = {
    "rich": ["reference/*", "schemas/library/amend.request.json", "schemas/*/Shapes.json", "vectors/*/look.*"],
    "small": ["reference/*", "schemas/*/*", "vectors/*", "openapi.json"],
    "empty": ["reference/*", "schemas/*/*", "vectors/*"],
}


@pytest.mark.parametrize("name", GOLDEN)
def test_the_output_is_the_golden_one(tmp_path, name):
    publication(SPECS / name, tmp_path).write()
    files = {path: text for path, text in files_in(tmp_path).items() if any(fnmatch(path, p) for p in GOLDEN[name])}
    output = b"".join(f"==> {path} <==\n".encode() + content for path, content in files.items())
    golden = Path(__file__).with_name("golden") / f"{name}.txt"
    if os.environ.get("REFRESH_GOLDEN"):
        golden.write_bytes(output)
    assert output.splitlines() == golden.read_bytes().splitlines(), __doc__


def test_check_under_another_hash_seed_finds_the_edit_and_nothing_else(tmp_path):
    def publish(*flags, seed):
        return deskspec("publish", SPECS / "rich", "--out", "out", *flags, cwd=tmp_path, env={"PYTHONHASHSEED": seed})

    assert publish(seed="1").returncode == 0
    (tmp_path / "out/openapi.json").write_text("{}")
    stale = publish("--check", seed="2")
    assert (stale.returncode, stale.stderr.splitlines()[:-1]) == (1, ["out/openapi.json: changed"])
    assert (tmp_path / "out/openapi.json").read_text() == "{}"


def test_packing_and_naming_the_npm_package_leaves_it_fresh(tmp_path):
    publication(SPECS / "small", tmp_path).write()
    package = tmp_path / "typescript"
    run_tool("npm", "pkg", "set", "name=@acme/switch", "version=1.2.3", cwd=package)
    run_tool("npm", "pack", cwd=package)
    (package / "package-lock.json").write_text("{}")  # as `npm install` leaves, which needs a registry
    assert (package / "acme-switch-1.2.3.tgz").is_file()
    assert not publication(SPECS / "small", tmp_path).drift()
    (tmp_path / "vectors/old.tgz").touch()
    assert publication(SPECS / "empty", tmp_path).write().orphaned == ["vectors/old.tgz"]
    assert json.loads((package / "package.json").read_text())["version"] == "1.2.3"


def test_only_writes_one_folder_in_place(tmp_path):
    assert deskspec("publish", SPECS / "small", "--only", "reference", "--out", tmp_path).returncode == 0
    assert list(files_in(tmp_path)) == [".deskspec-generated.json", "README.md", "switch.md"]


def test_a_spec_with_faults_prints_them_and_writes_nothing(tmp_path):
    (tmp_path / "bad.yaml").write_text("summary: Bad.\nmethdos: {}\n")
    result = deskspec("publish", "bad.yaml", "--out", "out", cwd=tmp_path)
    assert (result.returncode, result.stderr.split()[:2]) == (1, ["bad.yaml:2:", "unknown-key"])
    assert not (tmp_path / "out").exists()


def test_no_output_spoils_the_spec_or_a_whole_publication(tmp_path):
    spec = shutil.copytree(SPECS / "small", tmp_path / "spec")
    publication(spec, tmp_path / "all").write()
    before = files_in(tmp_path)
    for arguments, problem in [
        (["generate", spec, "--out", tmp_path], "the spec's own folder"),
        (["publish", spec, "--out", spec], "the spec's own folder"),
        (["publish", spec, "--out", tmp_path / "all", "--only", "reference"], "a whole publication"),
    ]:
        result = deskspec(*arguments)
        assert (result.returncode, problem in result.stderr) == (2, True)
    assert files_in(tmp_path) == before
