import os

import pytest

from deskspec.data import Home
from deskspec.process import session_user


@pytest.fixture
def home(tmp_path):
    home = Home(tmp_path / "home", session_user(None))
    home.path.mkdir()
    if home.user:
        os.chown(home.path, home.user.uid, home.user.gid)
    return home


@pytest.fixture
def outside(tmp_path):
    folder = tmp_path / "outside"
    folder.mkdir()
    folder.chmod(0o777)
    (folder / "secret").write_text("secret")
    return folder
