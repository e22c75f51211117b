import json
import os
import signal
import threading
import uuid
from contextlib import asynccontextmanager, contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from Xlib import X
from Xlib.error import BadWindow

from deskspec.x11.connection import Connection, DisplayAddress
from tests.support.waiting import eventually

HERE = Path(__file__).parent
SYSTEM_PYTHON = "/usr/bin/python3"
START_TIMEOUT_S = 90
CHROMIUM_FLAGS = [
    *("--kiosk", "--no-sandbox", "--test-type", "--no-first-run", "--disable-gpu", "--disable-dev-shm-usage"),
    *("--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"),
    *("--password-store=basic", "--disable-features=Translate", "--no-proxy-server"),
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]


class Witness:
    """A running app. Events are dicts with a `type`; those that entered text also have `text`."""

    def __init__(self, child, log):
        self.child = child
        self._log = log
        self._forgotten = 0

    def events(self, *types):
        """The events since `forget`, of these types or of all."""
        events = [json.loads(line) for line in self._lines()[self._forgotten :]]
        return [event for event in events if not types or event["type"] in types]

    def text(self):
        return "".join(event.get("text", "") for event in self.events())

    def forget(self):
        self._forgotten = len(self._lines())

    async def wait_for(self, kind, count=1):
        """All events of a type, once there are at least `count`."""
        await eventually(lambda: len(self.events(kind)) >= count)
        return self.events(kind)

    async def expect_text(self, expected):
        """Assert that exactly this text arrives, and forget it."""
        await eventually(lambda: (text := self.text()) == expected or not expected.startswith(text))
        assert self.text() == expected, f"got {self.text()!r}, not {expected!r}"
        self.forget()

    @contextmanager
    def stalled(self):
        os.kill(self.child.pid, signal.SIGSTOP)
        try:
            yield
        finally:
            os.kill(self.child.pid, signal.SIGCONT)

    def _lines(self):
        return self._log.read_bytes().split(b"\n")[:-1]


@asynccontextmanager
async def tk(session):
    """Fills the screen. Reports keydown, keyup, down, up and move, with X's button numbers and `state`."""
    log = _new_log(session)
    async with _running(session, [SYSTEM_PYTHON, _copy(session, "tk_app.py"), log], log) as witness:
        yield witness


@asynccontextmanager
async def xterm(session):
    """Reports the text that a program in the terminal reads."""
    log = _new_log(session)
    argv = ["xterm", "-e", SYSTEM_PYTHON, _copy(session, "terminal_app.py"), log]
    async with _running(session, argv, log) as witness, Connection.open(address_of(session)) as connection:
        await eventually(lambda: connection.call(lambda display: _focused_pid(display) == witness.child.pid))
        yield witness


@asynccontextmanager
async def chromium(session):
    """Fills the screen: a textarea at (300, 300), a drag source at (100, 100), a drop target at (300, 100)."""
    log = _new_log(session)
    with _site(log) as url:
        argv = ["chromium", *CHROMIUM_FLAGS, f"--user-data-dir={log.with_suffix('.profile')}", url]
        async with _running(session, argv, log) as witness:
            await _wait_until_page_takes_keys(session, witness)
            yield witness


def address_of(session):
    authority = session.env.get("XAUTHORITY")
    return DisplayAddress(session.env["DISPLAY"], Path(authority) if authority else None)


async def _wait_until_page_takes_keys(session, witness):
    """Chromium drops input for a while after a page has loaded, and nothing announces the end of that."""
    shift, control = 50, 37

    def tap(display, keycode):
        display.xtest_fake_input(X.KeyPress, keycode)
        display.xtest_fake_input(X.KeyRelease, keycode)
        display.sync()

    async with Connection.open(address_of(session)) as connection:

        async def takes_shift():
            await connection.call(lambda display: tap(display, shift))
            return witness.events("keydown")

        await eventually(takes_shift)
        await connection.call(lambda display: tap(display, control))
    await eventually(lambda: any(event["key"] == "Control" for event in witness.events("keydown")))
    witness.forget()


def _focused_pid(display):
    focus = display.get_input_focus().focus
    with suppress(BadWindow):
        if not isinstance(focus, int) and (pid := focus.get_full_property(display.get_atom("_NET_WM_PID"), 0)):
            return pid.value[0]
    return None


def _new_log(session):
    return session.write_runtime_file(f"witness-{uuid.uuid4().hex}.log", b"")


def _copy(session, name):
    """The session's user may not be able to read the checkout."""
    return session.write_runtime_file(name, (HERE / name).read_bytes())


@asynccontextmanager
async def _running(session, argv, log):
    child = await session.spawn(argv)
    try:
        witness = Witness(child, log)
        await eventually(lambda: witness.events("ready") or child.returncode is not None, START_TIMEOUT_S)
        assert child.returncode is None, f"{argv[0]} ended with {child.returncode}"
        witness.forget()
        yield witness
    finally:
        await child.stop(grace_s=0)


@contextmanager
def _site(log):
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self._reply((HERE / "page.html").read_bytes())

        def do_POST(self):
            events = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            with log.open("a") as file:
                file.write("".join(json.dumps(event) + "\n" for event in events))
            self._reply(b"")

        def _reply(self, body):
            self.send_response(200)
            self.send_header("Content-Type", "text/html")
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        thread = threading.Thread(target=server.serve_forever, args=(0.02,))
        thread.start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/"
        finally:
            server.shutdown()
            thread.join()
