"""One tab of Chromium or of Firefox behind the same few calls, with real mouse and keyboard input.

Playwright drives only its own build of Firefox, so the system's is driven with WebDriver BiDi.
"""

import base64
import itertools
import json
import os
import shutil
import socket
import subprocess
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path

from websockets.sync.client import connect

from tests.support.playwright import chromium, opened
from tests.support.waiting import wait_until

_PATIENCE_S = 60
_WEBDRIVER_KEYS = {
    "Tab": "\ue004",
    "Enter": "\ue006",
    "Control": "\ue009",
    "Alt": "\ue00a",
    "Escape": "\ue00c",
    "End": "\ue010",
    "Home": "\ue011",
    "ArrowLeft": "\ue012",
    "ArrowUp": "\ue013",
    "ArrowRight": "\ue014",
}
# Firefox's own requests go to a closed port on loopback, so that none leaves the machine.
_PREFERENCES = {"network.proxy.type": 1, "network.proxy.socks": "127.0.0.1", "network.proxy.failover_direct": False}


class Tab:
    """What both browsers' tabs do in the same way."""

    def read(self, selector, name="textContent"):
        return self.evaluate(f"document.querySelector({json.dumps(selector)})?.{name}")

    def expect(self, selector, words, name="textContent"):
        wait_until(lambda: words in str(self.read(selector, name)))

    def click(self, selector):
        box = self.read(selector, "getBoundingClientRect().toJSON()")
        self.click_at(round(box["x"] + box["width"] / 2), round(box["y"] + box["height"] / 2))


class ChromiumTab(Tab):
    """A page of Playwright's."""

    def __init__(self, page):
        self._page = page
        self.goto, self.click_at, self.screenshot = page.goto, page.mouse.click, page.screenshot

    def evaluate(self, expression):
        try:
            return self._page.evaluate(expression)
        except Exception as error:
            if "context was destroyed" not in str(error):
                raise
            return None

    def press(self, *chords):
        for chord in chords:
            self._page.keyboard.press(chord)

    def resize(self, width, height):
        self._page.set_viewport_size({"width": width, "height": height})


class FirefoxTab(Tab):
    """The first tab of a BiDi session."""

    def __init__(self, link):
        self._socket, self._ids, self.faults = link, itertools.count(), []
        self._call("session.new", capabilities={"alwaysMatch": {"unhandledPromptBehavior": "accept"}})
        self._call("session.subscribe", events=["log.entryAdded"])
        self._context = self._call("browsingContext.getTree")["contexts"][0]["context"]

    def goto(self, url):
        self._call("browsingContext.navigate", context=self._context, url=url, wait="complete")

    def evaluate(self, expression):
        """None while the page is being replaced."""
        source = f"(async () => JSON.stringify((await ({expression})) ?? null))()"
        reply = self._ask("script.evaluate", expression=source, target={"context": self._context}, awaitPromise=True)
        if reply["type"] == "error":
            return None
        assert reply["result"]["type"] == "success", reply
        return json.loads(reply["result"]["result"]["value"])

    def click_at(self, x, y):
        presses = [{"type": kind, "button": 0} for kind in ("pointerDown", "pointerUp")]
        self._perform("pointer", [{"type": "pointerMove", "x": x, "y": y}, *presses])

    def press(self, *chords):
        for chord in chords:
            keys = [_WEBDRIVER_KEYS.get(key, key) for key in chord.split("+")]
            downs = [{"type": "keyDown", "value": key} for key in keys]
            self._perform("key", downs + [{"type": "keyUp", "value": key} for key in reversed(keys)])

    def resize(self, width, height):
        self._call("browsingContext.setViewport", context=self._context, viewport={"width": width, "height": height})

    def screenshot(self):
        return base64.b64decode(self._call("browsingContext.captureScreenshot", context=self._context)["data"])

    def _perform(self, kind, actions):
        self._call(
            "input.performActions", context=self._context, actions=[{"type": kind, "id": kind, "actions": actions}]
        )

    def _call(self, method, **params):
        reply = self._ask(method, **params)
        assert reply["type"] == "success", reply
        return reply["result"]

    def _ask(self, method, **params):
        self._socket.send(json.dumps({"id": next(self._ids), "method": method, "params": params}))
        while (reply := json.loads(self._socket.recv(_PATIENCE_S)))["type"] == "event":
            if reply["params"]["type"] == "javascript" and reply["params"]["level"] == "error":
                self.faults.append(reply["params"]["text"])
        return reply


@contextmanager
def chromium_tab():
    with chromium() as browser, opened(browser, "about:blank") as page:
        yield ChromiumTab(page)


@contextmanager
def firefox_tab():
    """An uncaught error in a page fails the test."""
    program = shutil.which("firefox-esr") or shutil.which("firefox")
    assert program, "install Firefox"
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as profile, _dead_end() as port:
        preferences = {**_PREFERENCES, "network.proxy.socks_port": port}
        lines = (f"user_pref({json.dumps(name)}, {json.dumps(value)});\n" for name, value in preferences.items())
        Path(profile, "user.js").write_text("".join(lines))
        command = [
            program,
            "--headless",
            "--no-remote",
            "--profile",
            profile,
            "--remote-debugging-port=0",
            "about:blank",
        ]
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        with subprocess.Popen(command, env={**os.environ, "HOME": profile}, **quiet) as process:
            try:
                with connect(wait_until(lambda: _bidi_address(profile)), proxy=None, max_size=None) as link:
                    yield (tab := FirefoxTab(link))
            finally:
                process.terminate()
    assert not [fault for fault in tab.faults if "establish a connection" not in fault and "interrupted" not in fault]


def _bidi_address(profile):
    with suppress(OSError, ValueError):
        server = json.loads(Path(profile, "WebDriverBiDiServer.json").read_text())
        return f"ws://{server['ws_host']}:{server['ws_port']}/session"
    return None


@contextmanager
def _dead_end():
    """A port of ours that refuses every connection."""
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        yield reserved.getsockname()[1]
