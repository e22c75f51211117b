"""Where an app's program starts."""

from pathlib import Path

import pytest

from deskspec.apps.app import Command
from deskspec.apps.programs import start_folder

HOME = Path("/home/ann")


@pytest.mark.parametrize(
    ("argv", "env", "is_in_folder"),
    [
        (["mousepad"], {}, False),
        (["mail"], {}, False),
        (["/opt/mail", "--store=/home/ann/.mail", "", "x" * 5000], {"A": "/mail"}, False),
        (["./mail"], {}, True),
        (["python3", "tool.py"], {}, True),
        (["python3", "-m", "tool"], {}, True),
        (["editor", "--config=my notes"], {}, True),
        (["sh", "-c", "exec ./mail --now"], {}, True),
        (["editor"], {"PYTHONPATH": "/usr/lib:."}, True),
    ],
)
def test_it_is_the_home_unless_a_relative_path_needs_the_apps_folder(tmp_path, argv, env, is_in_folder):
    for name in ("mail", "tool.py", "my notes"):
        (tmp_path / name).touch()
    assert start_folder(Command(argv, env), tmp_path, HOME) == (tmp_path if is_in_folder else HOME)
