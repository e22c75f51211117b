"""`deskspec up --driver browser`, from outside."""

import json
import subprocess

import pytest

from deskspec.generated.app_files import APP_SETTINGS_VARIABLE
from deskspec.generated.browser import ALONE_VARIABLE, OPEN_WEB_VARIABLE, PROXY_VARIABLE
from tests.support.browser import LOOPBACK_ONLY
from tests.support.command import deskspec, started
from tests.support.reference import reference_python
from tests.support.site import loopback_site
from tests.support.waiting import wait_until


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
    assert "deskspec.headless" in modules
    assert not modules & {"deskspec.x11", "Xlib", "mss"}


@pytest.mark.parametrize(
    ("arguments", "cure"), [(["--size", "50x50"], "each side"), (["--display", ":0"], "leave out")]
)
def test_a_mistake_is_one_line(arguments, cure):
    result = deskspec("up", "--driver", "browser", "--port", "0", *arguments)
    assert (result.returncode, len(result.stderr.splitlines())) == (2, 1)
    assert cure in result.stderr


OWN_BROWSER = """
from deskspec.browser import BrowserApp

class Kiosk(BrowserApp):
    own_settings = ("page",)

    def __init__(self, host):
        host.settings = {**host.settings, "start_urls": [host.settings["page"]]}
        super().__init__(host)
"""


def settings_variable(app="chromium", **settings):
    return {APP_SETTINGS_VARIABLE: json.dumps({app: {"flags": [LOOPBACK_ONLY], **settings}})}


@pytest.mark.slow
def test_a_subclass_is_the_browser_and_its_window_is_the_screen(tmp_path):
    (tmp_path / "kiosk.py").write_text(OWN_BROWSER)
    (tmp_path / "app.toml").write_text(
        'format = 1\nname = "kiosk"\nclass = "kiosk.py:Kiosk"\n'
        '[launch]\ncommand = ["chromium"]\n[settings_schema]\nadditionalProperties = true\n'
    )
    env = settings_variable("kiosk", page="data:text/html,kiosk", window={"width": 640, "height": 480})
    with started("--driver", "browser", "--app", str(tmp_path), env=env) as desktop:
        picture = desktop.client.computer.screenshot()
        assert (picture.width, picture.height) == (640, 480)
        assert [tab.url for tab in desktop.client.browser.record().tabs] == ["data:text/html,kiosk"]


@pytest.mark.slow
@pytest.mark.parametrize(("variable", "is_headless"), [(ALONE_VARIABLE, True), (OPEN_WEB_VARIABLE, False)])
def test_a_variable_runs_only_the_browser_behind_the_proxy(variable, is_headless):
    with loopback_site() as proxy:
        style = "position: absolute; left: 0; top: 0; width: 200px; height: 40px"
        proxy.page("/shop", f"<select style='{style}' onchange='report(value)'><option>one<option>two</select>")
        env = {variable: "1", PROXY_VARIABLE: proxy.url, **settings_variable(start_urls=["http://shop.test/shop"])}
        with started(env=env) as desktop:
            computer = desktop.client.computer
            assert "shop.test" in desktop.client.browser_tools.browser_tabs().summary
            assert computer.screenshot().width == 1280
            computer.click(x=20, y=20, screenshot=True)
            computer.click(x=20, y=80)
            assert wait_until(proxy.reports) == ["two"]
        agent = next(request.headers["User-Agent"] for request in proxy.requests if request.path == "/shop")
        assert ("Headless" in agent) == is_headless


@pytest.mark.parametrize(
    ("arguments", "env", "cure"),
    [
        pytest.param([], {ALONE_VARIABLE: "1"}, f"set {PROXY_VARIABLE}", marks=pytest.mark.slow),
        pytest.param([], {OPEN_WEB_VARIABLE: "yes"}, "set it to 1", marks=pytest.mark.slow),
        (["--driver", "browser"], settings_variable(window={"width": "wide", "height": 1}), "chromium.window.width"),
        pytest.param(
            ["--driver", "browser", "--size", "900x700"],
            settings_variable(window={"width": 640, "height": 480}),
            "leave out one",
            marks=pytest.mark.slow,
        ),
    ],
)
def test_a_mistake_in_a_variable_is_one_line(arguments, env, cure):
    result = deskspec("up", "--port", "0", *arguments, env=env)
    assert (result.returncode, len(result.stderr.splitlines())) == (2, 1)
    assert cure in result.stderr
