"""What callers are told when a tab's process is killed, and when the browser stalls or is killed."""

import os
import signal
from contextlib import suppress
from pathlib import Path

import pytest

from deskspec.contract import CodedError
from deskspec.desktop import Desktop
from tests.support.browser import LOOPBACK_ONLY
from tests.support.waiting import wait_until

PAGE = "data:text/html,<title>Shop</title>"


@pytest.fixture(params=["browser", pytest.param(None, marks=pytest.mark.slow)], ids=["headless", "desktop"])
def desktop(request):
    settings = {"chromium": {"start_urls": [PAGE], "flags": [LOOPBACK_ONLY]}}
    options = {"driver": request.param} if request.param else {"apps": ["chromium"]}
    with Desktop(app_settings=settings, keep_files=False, **options) as desktop:
        yield desktop


def renderers(pid):
    """Those that descend from the given process."""
    found = []
    for stat in Path("/proc").glob("[0-9]*/stat"):
        with suppress(OSError):
            if int(stat.read_text().rpartition(")")[2].split()[1]) == pid:
                child = int(stat.parent.name)
                is_renderer = b"--type=renderer" in (stat.parent / "cmdline").read_bytes()
                found += [child] if is_renderer else renderers(child)
    return found


def test_a_crashed_tab_is_a_fault_until_it_navigates_and_a_close_or_stop_is_none(desktop, caplog):
    app = desktop.app("chromium")
    browser, tab = app.browser, app.browser.page_state().tab
    browser.tabs_close(tab=browser.tabs_open(url=PAGE).tab)
    assert "environment fault" not in caplog.text
    for pid in renderers(browser.record().launches[0].pid):
        with suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)
    wait_until(lambda: f"environment fault: the browser's tab {tab} crashed (killed" in caplog.text)
    assert browser.page_state().condition == "crashed"
    assert browser.navigate(url=PAGE).outcome == "loaded"
    assert browser.page_state().title == "Shop"
    app.core.data_reset()
    assert [each.name for each in caplog.records if "environment fault" in each.message] == ["deskspec.computer.faults"]


def test_a_stalled_browser_is_blamed_and_a_killed_one_has_no_last_words(desktop, monkeypatch):
    monkeypatch.setattr("deskspec.browser.app.READY_TIMEOUT_S", 0.1)
    for module in ("control", "active_tab"):
        monkeypatch.setattr(f"deskspec.browser.{module}.QUICK_TIMEOUT_S", 0.1)
    app = desktop.app("chromium")
    pid = app.browser.record().launches[0].pid
    os.kill(pid, signal.SIGSTOP)
    try:
        with pytest.raises(CodedError, match="the browser doesn't answer"):
            app.browser.navigate(url=PAGE, timeout_s=0.2)
        assert app.computer_app.ready().problems == ["the browser didn't answer within 0.1 s"]
    finally:
        os.kill(pid, signal.SIGKILL)
    wait_until(lambda: len(app.browser.record().launches) == 2)
    assert app.computer_app.ready().problems[0] == "its program was ended by SIGKILL"
