"""Choosing a sandbox, and its refusals."""

import pickle
import socket
from dataclasses import replace
from pathlib import Path
from unittest.mock import AsyncMock

import pytest

from deskspec.contract import UsageError
from deskspec.desktop import Desktop, Sandbox
from deskspec.fleet.pool import _for_pool
from deskspec.generated.core import DeviceUnavailableError
from deskspec.process import bubblewrap
from deskspec.process.daemon import landlock
from deskspec.x11.address import held_socket
from tests.support.fake_driver import FakeDriver


def refusal(**options):
    with pytest.raises(UsageError) as caught, Desktop(driver=FakeDriver(), **options):
        pass
    return str(caught.value)


def test_a_file_chooses_a_sandbox_that_can_be_pickled(tmp_path):
    file = tmp_path / "computer.toml"
    file.write_text('[sandbox]\nports = [8000]\nread_only = ["data"]\n')
    chosen = Desktop(config=file).sandbox
    assert pickle.loads(pickle.dumps(chosen)) == Sandbox(ports=[8000], read_only=[tmp_path / "data"])
    assert Desktop(config=file, sandbox=False).sandbox is False


@pytest.mark.parametrize(
    "choices", [{"ports": [0]}, {"ports": ["80"]}, {"ports": 80}, {"read_only": "/srv"}, {"network": "off"}]
)
def test_a_wrong_choice_is_refused(choices):
    with pytest.raises(UsageError, match="sandbox"):
        Sandbox(**choices)


def test_the_servers_own_port_cannot_be_named():
    with socket.socket() as holder:
        # Bound but not listening, it keeps the number from others and still lets the server have it.
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        holder.bind(("127.0.0.1", 0))
        port = holder.getsockname()[1]
        assert "the server's own" in refusal(port=port, sandbox=Sandbox(ports=[port]))


def test_what_must_stay_hidden_cannot_be_shown(tmp_path):
    for path in ("/", "/tmp", Path.home(), tmp_path / "state"):
        assert "keeps" in refusal(state=tmp_path / "state", sandbox=Sandbox(read_only=[path]))
    assert "isn't there" in refusal(sandbox=Sandbox(read_only=[tmp_path / "missing"]))


def test_a_session_that_is_root_is_refused():
    assert "root" in refusal(sandbox=True, user="root")


def test_where_nothing_can_confine_it_the_refusal_names_the_ways_on(monkeypatch, tmp_path):
    monkeypatch.setattr(bubblewrap, "SYSTEM_PATH", str(tmp_path))
    monkeypatch.setattr(landlock, "version", lambda: 0)
    [line] = refusal().splitlines()
    assert "apt-get install bubblewrap" in line
    assert "--no-sandbox" in line
    with Desktop(driver=FakeDriver(), sandbox=False) as unconfined:
        assert unconfined.computer.screenshot().image


def test_a_headless_browser_needs_only_its_own_sandbox_and_never_drops_it_unasked(monkeypatch, tmp_path):
    monkeypatch.setattr(bubblewrap, "SYSTEM_PATH", str(tmp_path))
    monkeypatch.setattr(landlock, "version", lambda: 0)
    with Desktop(driver="browser", keep_files=False) as desktop:
        assert desktop.computer.screenshot().image

    broken = {"chromium": {"flags": ["--disable-namespace-sandbox", "--disable-setuid-sandbox"]}}
    monkeypatch.setattr("deskspec.browser.app.sandbox_fault", AsyncMock(return_value="No usable sandbox"))
    with pytest.raises(UsageError, match="--no-sandbox"), Desktop(driver="browser", app_settings=broken):
        pass
    with Desktop(driver="browser", app_settings=broken, sandbox=False, keep_files=False) as desktop:
        assert desktop.computer.screenshot().image


def test_a_copy_chooses_no_more_than_its_original(tmp_path):
    file = tmp_path / "computer.toml"
    file.write_text('size = "800x600"\nmax_threads = 500\n')
    assert _for_pool(replace(Desktop(), name="x")).sandbox is True
    assert (replace(Desktop(name="x"), config=file).size, Desktop(config=file).max_threads) == ((800, 600), 500)
    assert replace(Desktop(config=file), config=None).size == (1280, 800)
    assert Desktop(config=file, size=(1280, 800)).size == (1280, 800)
    with replace(Desktop(driver=FakeDriver()), name="x") as desktop:
        assert desktop.computer.screenshot().image

    assigned = Desktop()
    assigned.sandbox = Sandbox(ports=[8000])
    assert _for_pool(assigned).sandbox == Sandbox(ports=[8000])


def test_a_link_in_place_of_the_x_socket_is_not_followed(tmp_path):
    with socket.socket(socket.AF_UNIX) as other:
        other.bind(str(tmp_path / "s"))
        other.listen()
        other.setblocking(False)
        (tmp_path / "X1").symlink_to(tmp_path / "s")
        with pytest.raises(DeviceUnavailableError), held_socket(tmp_path / "X1"):
            pass
        with pytest.raises(BlockingIOError):
            other.accept()
