"""The example app, from its computer's file to its grader."""

import json
import shutil
import subprocess
import sys

from examples.apps.task.grade import LARGEST_FILE, statuses_in
from tests.support.command import CHECKOUT, started
from tests.support.machine import reachable_folder
from tests.support.waiting import wait_until

FIRST_ROW_Y, ROW_HEIGHT = 116, 40
APPROVE, REJECT = {"x": 85, "y": 600}, {"x": 240, "y": 600}


def test_the_task_is_done_through_the_computer_tools_graded_and_reset():
    with reachable_folder() as folder:
        task = shutil.copytree(CHECKOUT / "examples/apps", folder / "apps") / "task"
        with started("--config", task / "computer.toml", "--home", folder / "home") as up:
            computer, app = up.client.computer, up.client.app("expenses")

            def grade():
                result = subprocess.run(
                    [sys.executable, task / "grade.py", up.info.url], capture_output=True, text=True
                )
                assert result.stdout, result.stderr
                return result.returncode, json.loads(result.stdout)["wrong_claims"]

            def claims():
                [file] = [path for path in app.download(into=folder / "out") if path.suffix == ".json"]
                return json.loads(file.read_bytes())

            computer.screenshot()
            for row, button in enumerate([APPROVE, REJECT, APPROVE, REJECT]):
                computer.click(x=300, y=FIRST_ROW_Y + row * ROW_HEIGHT)
                computer.click(**button)
            wait_until(lambda: [claim.get("reviewer") for claim in claims()] == ["Robin"] * 4)
            assert grade() == (0, [])

            (folder / "home/Expenses/claims.json").write_text('[{"id": 1, "sta')
            assert grade() == (1, [1, 2, 3, 4])

            app.call("data/reset")
            assert [claim.get("reviewer") for claim in claims()] == [None] * 4
            assert grade() == (1, [1, 2, 3, 4])


def test_a_corrupt_file_decides_no_claim(tmp_path):
    file, sound = tmp_path / "claims.json", b'[{"id": 1, "status": "approved"}]'
    assert statuses_in(file) == {}
    assert statuses_in(tmp_path) == {}
    wrong_shapes = [b"null", b'{"id": 1}', b"[1]", b"[{}]", b'[{"id": [], "status": 1}]']
    for content in [b"", b"\xff", b"[" * 100_000, sound + b" " * LARGEST_FILE, *wrong_shapes]:
        file.write_bytes(content)
        assert statuses_in(file) == {}
    file.write_bytes(sound)
    assert statuses_in(file) == {1: "approved"}
