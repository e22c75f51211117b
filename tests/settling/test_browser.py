"""Limits, the order of inputs, and what a page can tell of being watched."""

import json
import threading
import time
from contextlib import contextmanager

import pytest

from deskspec.desktop import Desktop
from deskspec.imaging import Pixels
from tests.support.browser import LOOPBACK_ONLY
from tests.support.site import loopback_site
from tests.support.waiting import wait_until

DRIVERS = [pytest.param({}, id="desktop"), pytest.param({"driver": "browser"}, id="headless")]
RED = "document.body.style.background = 'red'"


@contextmanager
def browsing(**options):
    settings = {"chromium": {"flags": [LOOPBACK_ONLY]}}
    with Desktop(apps=["chromium"], app_settings=settings, keep_files=False, **options) as desktop:
        yield desktop


@pytest.fixture(scope="module")
def site():
    with loopback_site() as site:
        yield site


@pytest.fixture(scope="module", params=DRIVERS)
def desktop(request):
    with browsing(**request.param) as desktop:
        yield desktop


def visit(desktop, site, body):
    site.requests.clear()
    desktop.app("chromium").browser.navigate(url=site.page("/page", f"<body style='margin: 0; height: 100vh'>{body}"))
    return desktop.computer.screenshot()


def click(desktop):
    return desktop.computer.click(x=600, y=500, screenshot=True)


def is_red(result):
    return bool((Pixels.decode(result.image.data).rgb()[500, 600] == (255, 0, 0)).all())


def title(desktop):
    return desktop.app("chromium").browser.page_state().title


def test_the_first_frame_after_navigating_has_what_the_page_then_fetched(desktop, site):
    assert is_red(visit(desktop, site, f"<script>onload = () => setTimeout(() => {RED}, 400)</script>"))


def test_a_controllers_read_waits_for_the_last_input(desktop, site):
    visit(desktop, site, "<script>onclick = () => setTimeout(() => document.title = 'late', 400)</script>")
    desktop.computer.click(x=600, y=500)
    assert title(desktop) == "late"


def test_the_windows_title_is_in_the_frame(site):
    with browsing() as desktop:
        visit(desktop, site, "<script>onclick = () => document.title = 'renamed'</script>")
        click(desktop)
        assert desktop.windows.list().windows[0].title.startswith("renamed")


def test_a_new_pages_title_is_in_its_first_frame_whenever_it_is_set(site):
    bodies = {
        "page": "",
        "early": "<script>document.title = 'early'</script>",
        "late": "<script>onload = () => document.title = 'late'</script>",
    }
    with browsing() as desktop:
        for expected, body in bodies.items():
            visit(desktop, site, body)
            assert desktop.windows.list().windows[0].title.startswith(expected)


def test_a_loop_that_the_click_starts_is_named_and_then_becomes_background(desktop, site):
    visit(desktop, site, "<script>onclick = () => { setInterval(() => self.ticks++, 100); onclick = null }</script>")
    first, second = click(desktop), click(desktop)
    assert (first.settled, first.busy, second.settled) == (False, ["timer"], True)


def test_an_editors_caret_holds_up_one_key_at_most(desktop, site):
    blink = "onkeydown = () => { clearInterval(self.id); id = setInterval(() => self.blinks++, 530) }"
    visit(desktop, site, f"<script>{blink}</script>")
    click(desktop)
    desktop.computer.key(keys=["a"], screenshot=True)
    desktop.computer.wait(ms=600)
    assert desktop.computer.key(keys=["a"], screenshot=True).settled


LOOP = "let job; (function loop() { job?.(); requestAnimationFrame(loop) })()"
FADE = "{ background: 'white' }, { delay: 3000, duration: 99, fill: 'forwards' }"
LATE = {
    "a running frame loop's request": f"{LOOP}; onclick = () => job = () => void fetch('/slow').then(red, job = null)",
    "a refresh": "onclick = () => location = '/refreshing'",
    "a message that fades out later": f"onclick = () => {{ red(); document.body.animate({FADE}) }}",
    "a beacon that is never answered": "onclick = () => { red(); fetch('/slow?60', { keepalive: true }) }",
}


@pytest.mark.parametrize("script", LATE.values(), ids=LATE)
def test_the_frame_is_the_one_that_a_person_would_wait_for(desktop, site, script):
    released = threading.Event()
    site.routes["/slow"] = lambda request: (released.wait(60 if "60" in request.target else 0.4), ({}, []))[1]
    site.page("/refreshing", "<meta http-equiv=refresh content='1; url=/red'>")
    site.page("/red", "<body style='background: red'>")
    visit(desktop, site, f"<script>const red = () => {RED}; {script}</script>")
    result = click(desktop)
    released.set()
    assert (is_red(result), result.settled) == (True, True)


def test_a_quiet_time_may_be_longer_than_the_wait_for_drawing(site):
    with browsing(driver="browser", settings={"settle_quiet_ms": 2100}) as desktop:
        assert desktop.computer.key(keys=["a"], screenshot=True).settled


def test_a_dialog_ends_the_wait(desktop, site):
    visit(desktop, site, "<script>onclick = () => alert('Sure?')</script>")
    assert click(desktop).settled
    desktop.app("chromium").browser.dialog_answer(accept=True)


def test_a_download_is_complete_by_the_frame(desktop, site):
    def slowly():
        yield b"a"
        threading.Event().wait(0.5)
        yield b"b"

    site.routes["/file"] = lambda _: ({"Content-Disposition": "attachment; filename=late.txt"}, slowly())
    visit(desktop, site, "<script>onclick = () => location = '/file'</script>")
    assert click(desktop).settled
    assert desktop.app("chromium").browser.record().downloads[-1].state == "completed"


@pytest.mark.slow
def test_a_long_text_has_arrived_when_the_call_answers():
    with browsing() as desktop, loopback_site() as site:
        slow = "for (end = Date.now() + 2; Date.now() < end; ); value.length == 3000 && report(Date.now())"
        visit(desktop, site, f"<textarea style='width: 99vw; height: 99vh' oninput='{slow}'></textarea>")
        click(desktop)
        desktop.computer.type_text(text="0123456789" * 300)
        answered_at = time.time()
        assert int(wait_until(site.reports)[0]) / 1000 <= answered_at

        desktop.computer.type_text(text="0123456789" * 100)
        desktop.computer.key(keys=["Control", "l"])
        desktop.computer.type_text(text=site.page("/next") + "\n")
        assert title(desktop) == "next"


@pytest.mark.parametrize("options", DRIVERS)
def test_a_request_past_the_limit_is_named(options, site):
    released = threading.Event()
    site.routes["/never"] = lambda _: (released.wait(60), ({}, []))[1]
    with browsing(settings={"settle_timeout_ms": 1500}, **options) as desktop:
        visit(desktop, site, "<script>onclick = () => { fetch('/never'); onclick = null }</script>")
        first, second = click(desktop), click(desktop)
        released.set()
    assert (first.settled, first.busy, second.settled) == (False, ["network"], True)
    assert "something was still loading (busy: network)" in first.summary


@pytest.mark.slow
@pytest.mark.parametrize("options", DRIVERS)
def test_the_way_out_of_a_stuck_page_works(options, site):
    with browsing(**options) as desktop:
        browser = desktop.app("chromium").browser
        browser.tabs_open()
        visit(desktop, site, "<script>onclick = () => setTimeout(() => { for (;;); }, 50)</script>")
        stuck = click(desktop)
        assert (stuck.settled, stuck.busy) == (False, ["program"])
        assert "stuck in a script. To leave it, close its tab with Control+w." in stuck.summary
        desktop.computer.key(keys=["Control", "w"])
        wait_until(lambda: len(browser.tabs_list().tabs) == 1)
        assert desktop.computer.wait(ms=0, screenshot=True).settled


CHECKS = """<script>(async () => {
  const seen = {}, next = (target, type) => new Promise(done => target.addEventListener(type, done));
  const functions = [setTimeout, clearTimeout, setInterval, requestAnimationFrame, fetch, WebSocket, XMLHttpRequest,
    MessageChannel, Worker, XMLHttpRequest.prototype.send, Response.prototype.json, Element.prototype.attachShadow,
    Function.prototype.toString, Object.getOwnPropertyDescriptor(Response.prototype, 'body').get];
  seen.functions = functions.map(each => [`${each}`, each.name, each.length, Reflect.ownKeys(each).map(String)]);
  const blank = document.body.appendChild(document.createElement('iframe')).contentWindow;
  seen.extraGlobals = Reflect.ownKeys(self).filter(key => !(key in blank));
  seen.descriptor = { ...Object.getOwnPropertyDescriptor(self, 'fetch'), value: 0 };
  class Own extends XMLHttpRequest {}
  seen.classes = [new Own() instanceof Own, new XMLHttpRequest().constructor === XMLHttpRequest, WebSocket.OPEN];
  seen.iterator = ReadableStream.prototype.values === ReadableStream.prototype[Symbol.asyncIterator];
  seen.arguments = await new Promise(done => setTimeout(function (...all) { done([this === self, all]) }, 0, 1, 2));
  seen.order = await new Promise(done => {
    const order = [], cancelled = setTimeout(() => order.push('cancelled'));
    setTimeout(() => { order.push('first'); Promise.resolve().then(() => order.push('microtask')) });
    seen.ids = setTimeout('0') - cancelled;
    clearInterval(cancelled);
    setTimeout(() => done(order));
  });
  setTimeout(() => { throw new Error('thrown') });
  seen.error = (await next(self, 'error')).message;
  fetch('http://127.0.0.1:1/');
  seen.rejection = (await next(self, 'unhandledrejection')).reason.name;
  try { setTimeout.call({}, () => {}) } catch (error) { seen.misuse = error.message }
  report(JSON.stringify(seen));
})()</script>"""


def test_a_page_cant_tell_that_it_is_watched(desktop, site, monkeypatch):
    visit(desktop, site, CHECKS)
    watched = json.loads(wait_until(site.reports)[0])
    monkeypatch.setattr("deskspec.browser.work._script", lambda: "() => ({})")
    with browsing(driver="browser") as unwatched:
        visit(unwatched, site, CHECKS)
        assert watched == json.loads(wait_until(site.reports)[0])
    assert watched["order"] == ["first", "microtask"]
