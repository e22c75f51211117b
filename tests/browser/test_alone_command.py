"""`deskspec up --driver browser`, from outside."""

import json
import subprocess

import pytest

from deskspec.generated.app_files import APP_SETTINGS_VARIABLE
from tests.support.browser import LOOPBACK_ONLY
from tests.support.command import deskspec, started
from tests.support.reference import reference_python


def test_it_passes_the_references_probe_at_level_basic_and_imports_no_x11(tmp_path):
    # The server lists what it has imported as it exits.
    listing = f"pathlib.Path({str(tmp_path / 'modules')!r}).write_text(' '.join(sys.modules))"
    (tmp_path / "sitecustomize.py").write_text(
        f"import atexit, pathlib, sys\nif 'up' in sys.argv: atexit.register(lambda: {listing})"
    )
    env = {APP_SETTINGS_VARIABLE: json.dumps({"chromium": {"flags": [LOOPBACK_ONLY]}}), "PYTHONPATH": str(tmp_path)}
    with started("--driver", "browser", "--size", "900x700", "--open", env=env) as desktop:
        probe = [reference_python(), "-m", "agentenv_protocol.computer.conformance", desktop.info.url]
        result = subprocess.run(
            [*probe, "--level", "basic", "--json", tmp_path / "report"], capture_output=True, text=True
        )
        assert desktop.info.display is None
        assert desktop.client.computer.screenshot().width == 900
        assert [entry.event for entry in desktop.client.browser.record().launches] == ["launch"]
        assert "browser_navigate" in str(desktop.client.skill.get(name="browser"))
    checks = json.loads((tmp_path / "report").read_text())["checks"]
    statuses = [check["status"] for check in checks]
    assert set(statuses) <= {"passed", "not_applicable"}, result.stdout
    assert statuses.count("passed") >= 15, result.stdout
    modules = set((tmp_path / "modules").read_text().split())
    assert "deskspec.browser.alone" in modules
    assert not modules & {"deskspec.x11", "Xlib", "mss"}


@pytest.mark.parametrize(
    ("arguments", "cure"), [(["--size", "50x50"], "each side"), (["--display", ":0"], "leave out")]
)
def test_a_mistake_is_one_line(arguments, cure):
    result = deskspec("up", "--driver", "browser", "--port", "0", *arguments)
    assert (result.returncode, len(result.stderr.splitlines())) == (2, 1)
    assert cure in result.stderr
