"""The default state folder, which confined runs and desktops share."""

from deskspec.agents.paths import default_state, require_same_target
from deskspec.desktop.state import open_state


def test_the_records_of_links_leave_the_default_state_usable(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    state = default_state()
    require_same_target(tmp_path, tmp_path, state / "agent-links", is_open=False, is_chosen=False)
    assert state.stat().st_mode & 0o777 == 0o700
    state.chmod(0o755)
    with open_state(state, tmp_path / "home", keep_files=True):
        assert state.stat().st_mode & 0o777 == 0o700
