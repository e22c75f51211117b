"""The command line, the profile, the program and its sandbox."""

import asyncio
import hashlib
import json
import re
import subprocess
from collections import Counter
from contextlib import suppress
from pathlib import Path

import pytest

from deskspec.apps.catalog import STOCK_FOLDER
from deskspec.browser import BrowserApp, DevTools
from deskspec.browser.app import read_settings
from deskspec.browser.control import measure
from deskspec.browser.executable import find_browser
from deskspec.browser.flags import FEWER_PROCESSES, command_line, for_sandbox
from deskspec.browser.profile import edited, preferences, without_syncing
from deskspec.contract import Context, UsageError
from deskspec.data import Home
from deskspec.desktop import Desktop
from deskspec.generated.browser import OriginChoice
from deskspec.process.session import RunningSandbox, Session
from tests.support.browser import BareHost, controlled_browser, evaluate, launched
from tests.support.site import loopback_site
from tests.support.waiting import eventually
from tests.support.x11 import fresh_session


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"flags": ["--remote-debugging-port=9222"]}, r"\(--remote-debugging-port\) is set by deskspec"),
        ({"flags": ["--proxy-server=x"]}, "use the setting `proxy`"),
        ({"start_urls": ["--headless"]}, r"start_urls\[0\]"),
        ({"dialogs": "acept"}, "did you mean accept"),
        ({"start_url": "x"}, "did you mean start_urls"),
        ({"window": {"width": 0, "height": 1}}, "window.width"),
        ({"time_zone": "Mars/Olympus"}, "IANA"),
        ({"proxy": "http://ann:secret@proxy"}, "without a user or password"),
    ],
)
def test_a_bad_setting_is_refused_with_its_cure(settings, words):
    with pytest.raises(UsageError, match=words):
        read_settings(settings)


def test_the_proxy_setting_wins_over_the_variable(monkeypatch):
    monkeypatch.setenv("AGENTENV_SITE_PROXY", "http://127.0.0.1:1")
    assert read_settings({}).proxy == "http://127.0.0.1:1"
    assert read_settings({"proxy": "127.0.0.1:2"}).proxy == "127.0.0.1:2"


def test_a_bad_setting_names_where_it_was_written(tmp_path, monkeypatch):
    def refusal(**options):
        with pytest.raises(UsageError) as caught, Desktop(driver="browser", **options):
            pass
        return str(caught.value)

    file = tmp_path / "computer.toml"
    file.write_text('apps = [{ app = "chromium", settings.dialogs = "acept" }]')
    assert refusal(config=file).startswith(f"{file}: apps[0].settings.dialogs must be one of")
    later = refusal(config=file, app_settings={"chromium": {"dialogs": "accept", "time_zone": "Mars"}})
    assert later.startswith("AGENTENV_APP_SETTINGS or app_settings: chromium.time_zone is not a time zone; give")
    monkeypatch.setenv("AGENTENV_SITE_PROXY", "http://ann:secret@proxy")
    assert refusal().startswith("AGENTENV_SITE_PROXY: proxy has the wrong form")


@pytest.mark.parametrize(("kind", "ours"), [("disable", "Translate"), ("enable", "NetworkServiceInProcess2")])
def test_a_users_features_join_ours(kind, ours):
    given = [f"--{kind}-features=Theirs", *FEWER_PROCESSES]
    line = command_line(given, read_settings({}), Path("/h"), "p", headless=False)
    [features] = [flag.partition("=")[2].split(",") for flag in line if flag.startswith(f"--{kind}-features")]
    assert {"Theirs", ours} <= set(features)


@pytest.mark.parametrize(
    ("init", "is_locked", "given", "is_shared"),
    [
        (1, False, ["--class=gpu", "--disable-webgl"], True),
        (1, True, [], False),
        (None, False, [], False),
        (1, False, ["--disable-gpu"], False),
        (1, False, ["--use-angle=vulkan"], False),
    ],
)
def test_graphics_share_the_browsers_process_only_in_namespaces_and_unlocked(init, is_locked, given, is_shared):
    session = Session(None, Path("/h"), Path("/r"), None)
    assert for_sandbox(session, given) == []
    session.sandbox, session.is_locked = RunningSandbox(init, {}, Path("/p"), None), is_locked
    assert ("--in-process-gpu" in for_sandbox(session, given)) == is_shared


def test_syncing_is_skipped_only_in_a_home_that_we_made_and_other_preloads_stay():
    session = Session(None, Path("/h"), Path("/r"), None)
    session.env["LD_PRELOAD"] = "clock.so"
    assert without_syncing(session, {}) == {}
    session.has_fresh_home = True
    assert [Path(each).name for each in without_syncing(session, {})["LD_PRELOAD"].split(":")] == [
        "clock.so",
        "libeatmydata.so",
    ]


def test_a_sandboxed_browser_starts_no_process_that_its_page_does_not_need():
    def command_lines(pid):
        yield Path(f"/proc/{pid}/cmdline").read_text()
        for children in Path(f"/proc/{pid}/task").glob("*/children"):
            with suppress(FileNotFoundError, ProcessLookupError):  # A thread may end meanwhile.
                for child in children.read_text().split():
                    yield from command_lines(child)

    with Desktop(apps=["chromium"], sandbox=True) as desktop:
        pid = desktop.app("chromium").browser.record().launches[0].pid
        kinds = Counter(re.findall(r"--(?:utility-sub-)?type=([\w-]+)", " ".join(command_lines(pid))))
        assert (kinds["renderer"], kinds["gpu-process"], kinds["network"]) == (1, 0, 0)
        assert "libeatmydata" in Path(f"/proc/{pid}/maps").read_text()


@pytest.mark.parametrize("stored", [b"", b"[]", b"\xff{", b'{"profile": 3}'])
def test_broken_preferences_count_as_none(stored):
    result = edited(stored, preferences(read_settings({}), "/d"))
    assert result["profile"]["default_content_setting_values"]["geolocation"] == 2


def test_asking_removes_a_denial_and_other_preferences_stay():
    denied = edited(b'{"profile": {"name": "Ann"}}', preferences(read_settings({}), "/d"))
    profile = edited(json.dumps(denied), preferences(read_settings({"geolocation": "ask"}), "/d"))["profile"]
    assert profile["name"] == "Ann"
    assert {"geolocation", "notifications"} & set(profile["default_content_setting_values"]) == {"notifications"}


def test_a_download_is_never_read_outside_the_home(tmp_path):
    (home := tmp_path / "home").mkdir()
    (tmp_path / "outside").write_text("private")
    (home / "file").write_text("mine")
    (home / "link").symlink_to(tmp_path / "outside")
    paths = [home / "file", home / "link", home / "gone", home / "../outside", tmp_path / "outside"]
    expected = {"size": 4, "sha256": hashlib.sha256(b"mine").hexdigest()}
    assert [measure(Home(home, None), str(path)) for path in paths] == [expected, {}, {}, {}, {}]


def test_chrome_is_found_behind_a_snap(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(UsageError, match="no Chromium or Chrome"):
        find_browser(search_path="")
    (tmp_path / "snap").touch(0o755)
    (tmp_path / "chromium").symlink_to("snap")
    with pytest.raises(UsageError, match="is a snap"):
        find_browser(search_path="")
    (tmp_path / "google-chrome").touch(0o755)
    assert find_browser(search_path="") == str(tmp_path / "google-chrome")


def test_the_install_step_writes_policies_for_each_build(tmp_path):
    script = STOCK_FOLDER / "chromium/install-policies.sh"
    subprocess.run(["sh", script], env={"DESTDIR": str(tmp_path), "PATH": "/usr/bin:/bin"}, check=True)
    files = list(tmp_path.glob("etc/**/policies/managed/deskspec.json"))
    assert [json.loads(file.read_text())["PasswordManagerEnabled"] for file in files] == [False] * 3


async def test_where_the_sandbox_cannot_start_the_browser_runs_without_and_says_so(caplog):
    # With both kinds turned off, Chromium fails as it does in a container without user namespaces.
    script = f'#!/bin/sh\nexec {find_browser()} --disable-namespace-sandbox --disable-setuid-sandbox "$@"\n'
    async with fresh_session() as session:
        program = session.write_runtime_file("confined", script.encode(), 0o700)
        app = BrowserApp(BareHost(session, {"executable": str(program)}), headless=True)
        async with launched(app):
            assert await evaluate(app.browser, await app.browser.active_tab(), "6 * 7") == 42
    assert "runs without its sandbox" in caplog.text


async def test_settings_reach_the_page_and_a_hidden_page_is_in_no_list():
    facts = """Promise.all([navigator.language, Intl.DateTimeFormat().resolvedOptions().timeZone,
        ...['geolocation', 'notifications'].map(async name => (await navigator.permissions.query({name})).state)])"""
    with loopback_site() as site:
        settings = {"locale": "de-DE", "time_zone": "Asia/Tokyo", "notifications": "ask", "proxy": site.url}
        async with fresh_session() as session:
            app = BrowserApp(BareHost(session, {**settings, "start_urls": [site.page("/a")]}), headless=True)
            async with launched(app):
                browser = app.browser
                [tab] = browser.tabs
                assert await evaluate(browser, tab, facts) == ["de-DE", "Asia/Tokyo", "denied", "prompt"]
                async with browser.hidden_page() as hidden:
                    answer = await browser.devtools.call("Runtime.evaluate", {"expression": "1"}, session=hidden)
                    assert answer["result"]["value"] == 1
                    assert list(browser.tabs) == [tab]
                await browser.close_tab(ours := await browser.open_tab())
                closed = await browser.record(())
                assert [(each.id, each.closed_by) for each in closed.closed_tabs] == [(ours, "agentenv")]
    assert f"{site.url}/a" in [request.target for request in site.requests], "when headless, even loopback is proxied"


@pytest.mark.slow
async def test_the_storage_of_start_pages_is_found_although_they_load_before_we_listen():
    with loopback_site() as site:
        site.page("/cart", "<script>localStorage.cart = 42; report(location.host)</script>")
        origins = [f"http://shop{number}.test" for number in range(3)]
        async with controlled_browser(proxy=site.url, start_urls=[f"{origin}/cart" for origin in origins]) as app:
            [served] = app.handlers()

            async def has_all():
                found = await served.local_storage_get(OriginChoice(), Context())
                return [each.origin for each in found.origins] == origins

            await eventually(lambda: len(site.reports()) == len(origins))
            await eventually(has_all)


@pytest.mark.slow
async def test_a_launch_goes_on_when_the_start_pages_load_event_is_missed(monkeypatch):
    announce = DevTools._announce
    monkeypatch.setattr(
        DevTools, "_announce", lambda self, event: event.method == "Page.loadEventFired" or announce(self, event)
    )
    monkeypatch.setattr("deskspec.browser.control.START_PAGE_S", 600)
    with loopback_site() as site:
        async with asyncio.timeout(30), controlled_browser(start_urls=[site.page("/shop")]) as app:
            [tab] = app.browser.tabs
            assert await evaluate(app.browser, tab, "[document.title, document.readyState]") == ["shop", "complete"]
