"""What a real Chromium keeps through a snapshot, and loses in a reset."""

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from deskspec.desktop import Desktop
from tests.support.site import loopback_site


class SignIn(BaseHTTPRequestHandler):
    def do_GET(self):
        script = 'localStorage.cart = "full"; document.cookie = "user=ada; max-age=3600"' * (self.path == "/in")
        self.send_response(200)
        self.send_header("Content-Type", "text/html")
        self.end_headers()
        title = "document.title = `${document.cookie}|${localStorage.cart}`"
        self.wfile.write(f"<script>{script}; {title}</script>".encode())

    def log_message(self, *arguments):
        pass


@pytest.fixture
def site():
    with ThreadingHTTPServer(("127.0.0.1", 0), SignIn) as server:
        thread = threading.Thread(target=server.serve_forever, args=[0.01])
        thread.start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()
        thread.join()


@pytest.mark.slow
@pytest.mark.parametrize("options", [{"apps": ["chromium"]}, {"driver": "browser"}], ids=["desktop", "alone"])
def test_cookies_and_storage_are_in_a_snapshot_and_gone_after_a_reset(site, options, caplog):
    with Desktop(keep_files=False, **options) as desktop:
        browser = desktop.app("chromium").browser

        def title(path):
            browser.navigate(url=site + path)
            return browser.tabs_list().tabs[0].title

        assert title("/in") == "user=ada|full"
        desktop.snapshots.save(name="signed-in")
        assert title("/") == "user=ada|full"
        desktop.core.data_reset()
        assert site not in browser.record().model_dump_json()
        assert title("/") == "|undefined"
        desktop.snapshots.restore(name="signed-in")
        assert title("/") == "user=ada|full"
        desktop.computer.screenshot()
    assert "fault" not in caplog.text


@pytest.mark.parametrize(
    "options",
    [{"apps": ["chromium"]}, pytest.param({"driver": "browser"}, marks=pytest.mark.slow)],
    ids=["desktop", "alone"],
)
def test_a_page_that_objects_to_being_left_costs_a_snapshot_nothing(options):
    page = """<script>onbeforeunload = event => event.preventDefault();
        onkeydown = () => { document.cookie = 'session=ada'; localStorage.cart = 'full' }</script>"""
    with loopback_site() as site, Desktop(keep_files=False, **options) as desktop:
        browser = desktop.app("chromium").browser
        urls = [site.page("/first"), site.page("/form", page), site.page("/last")]
        browser.navigate(url=urls[0])
        browser.tabs_open(url=urls[1])
        browser.tabs_open(url=urls[2], background=True)
        desktop.computer.screenshot()
        desktop.computer.click(x=300, y=500)
        desktop.computer.key(keys=["a"])

        def assert_is_back():
            assert [(tab.url, tab.active) for tab in browser.tabs_list().tabs] == [(u, u == urls[1]) for u in urls]
            assert [(each.name, each.expires) for each in browser.cookies_get().cookies] == [("session", -1)]
            assert browser.local_storage_get().origins[0].local_storage[0].value == "full"

        desktop.snapshots.save(name="typed")
        assert_is_back()
        desktop.reset()
        assert ([tab.url for tab in browser.tabs_list().tabs], browser.cookies_get().cookies) == (["about:blank"], [])
        desktop.snapshots.restore(name="typed")
        assert_is_back()
