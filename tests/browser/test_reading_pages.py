"""`page/evaluate`, pictures, the logs and the exports, on one real browser."""

import base64
import hashlib
import io
import json
import socket
from pathlib import Path

import pytest
from PIL import Image

from deskspec.browser.lines import LineLog
from deskspec.contract.validation import Validator
from deskspec.desktop import Desktop
from deskspec.episodes import read_episode
from deskspec.generated import core
from deskspec.generated.browser import SCHEMAS, WITHHELD, DialogOpenError, NewCookie, ScriptFailedError
from tests.support.browser import LOOPBACK_ONLY
from tests.support.node import node_tools, run_tool
from tests.support.site import loopback_site
from tests.support.waiting import wait_until

VALIDATE_HAR = """
const Ajv = require("ajv"), ajv = new Ajv({strict: false, unicodeRegExp: false});
require("ajv-formats")(ajv);
ajv.addMetaSchema(require("ajv/dist/refs/json-schema-draft-06.json"));
Object.values(require("har-schema")).forEach(schema => ajv.addSchema(schema));
if (!ajv.validate("har.json#", JSON.parse(require("fs").readFileSync(process.argv[1])))) throw ajv.errorsText();
"""


@pytest.fixture(scope="module")
def site():
    with loopback_site() as site:
        yield site


@pytest.fixture(scope="module")
def desktop(site):
    settings = {"start_urls": [site.page("/start")], "flags": [LOOPBACK_ONLY]}
    with Desktop(driver="browser", size=(640, 480), app_settings={"chromium": settings}, keep_files=False) as desktop:
        yield desktop


@pytest.fixture
def browser(desktop):
    return desktop.app("chromium").browser


@pytest.fixture
def run(browser):
    return lambda expression, **options: browser.page_evaluate(expression=expression, **options).value


def test_values_come_back_as_plain_json_under_a_strict_policy(browser, run, site):
    headers = {
        "Content-Type": "text/html",
        "Content-Security-Policy": "default-src 'none'; require-trusted-types-for 'script'",
    }
    browser.navigate(url=site.serve("/strict", b"<title>Strict</title><p id=a>Hi</p>", headers))
    expected = {
        "document.title": "Strict",
        "undefined": None,
        "null": None,
        "NaN": None,
        "-0": 0,
        "Symbol()": None,
        "2n ** 70n": str(2**70),
        "'\\ud800!'": "\ufffd!",
        "const n = 2; n * 1.5 // A comment": 3,
        "const n = 3; n": 3,
        "typeof n": "undefined",
        "new Promise(done => setTimeout(done, 5, [1]))": [1],
        "(await Promise.resolve(2)) + 1": 3,
        "async () => document.title": "Strict",
        "async () => await 4": 4,
        "window.later = () => { throw 1 }": None,
        "{a: undefined, b: [NaN, 1n, '\\ud800'], c: new Date(0)}": {
            "a": None,
            "b": [None, "1", "\ufffd"],
            "c": "1970-01-01T00:00:00.000Z",
        },
        "const o = {}, twice = [1]; o.self = o; o.both = [twice, twice]; o": {"self": "[Circular]", "both": [[1], [1]]},
        "[a, a.firstChild, window, document.querySelectorAll('p')]": [
            '<p id="a">Hi</p>',
            "Hi",
            "[Window]",
            ['<p id="a">Hi</p>'],
        ],
        "[new Map([[1, 2]]), new Set('a'), new TypeError('no')]": [[[1, 2]], ["a"], "TypeError: no"],
        "Array.prototype.toJSON = () => 'text'; [[1]]": [[1]],
        "eval('1 + 1')": 2,
    }
    assert {expression: run(expression) for expression in expected} == expected
    statements = {text: value for text, value in expected.items() if not text.startswith(("{", "async"))}
    assert {text: run(f"await 0; {text}") for text in statements} == statements
    for large in ("'x'.repeat(2e7)", "(function* () { for (;;) yield 'x'.repeat(1e5) })()"):
        with pytest.raises(core.RequestTooLargeError):
            run(large)


@pytest.mark.parametrize(
    ("expression", "words"),
    [
        ("missing.field", "ReferenceError: missing is not defined"),
        ("1 +", "SyntaxError"),
        ("Promise.reject(new RangeError('far'))", "RangeError: far"),
        ("throw 'plain'", "plain"),
        ("({get a() { throw new Error('getter') }})", "Error: getter"),
    ],
)
def test_an_exception_is_a_coded_error(run, expression, words):
    with pytest.raises(ScriptFailedError, match=words):
        run(expression)


@pytest.mark.parametrize(
    ("expression", "words"),
    [
        ("return 1", "leave out `return`"),
        ("return await 1", "leave out `return`"),
        ("function(){ return 1 }", "call it"),
    ],
)
def test_a_function_or_its_body_gets_a_hint(run, expression, words):
    with pytest.raises(ScriptFailedError, match="SyntaxError") as raised:
        run(expression)
    assert words in raised.value.hint


@pytest.mark.parametrize(
    ("expression", "words"),
    [
        ("for (;;);", "terminated"),
        ("new Promise(() => setTimeout(() => { for (;;); }))", "terminated"),
        ("new Promise(() => {})", "no value"),
    ],
)
def test_the_tab_is_usable_after_a_timeout(run, expression, words):
    run("window.kept = 7")
    with pytest.raises(core.TimeoutError, match=words):
        run(expression, timeout_s=0.3)
    assert run("new Promise(done => setTimeout(done, 0, kept))") == 7


def test_dialogs_other_tabs_and_leaving_the_page(browser, run, site):
    with pytest.raises(DialogOpenError, match="confirm"):
        run("window.answer = confirm('Sure?')")
    with pytest.raises(DialogOpenError) as refusal:
        run("window.answer = 'overwritten'")
    assert refusal.value.applied == "no"
    picture = browser.page_capture()
    assert (picture.blank, picture.png, picture.page.dialog.message) == (True, None, "Sure?")
    browser.dialog_answer(accept=True)
    assert run("answer") is True

    behind = browser.tabs_open(url=site.page("/behind"), background=True).tab
    assert run("document.title", tab=behind) == "behind" != run("document.title")
    assert run("location.href = '/start'; [1]", tab=behind) == [1]
    with pytest.raises(core.DeviceUnavailableError, match="no value came"):
        run("new Promise(() => location.reload())", tab=behind)
    browser.tabs_close(tab=behind)
    with pytest.raises(core.InvalidArgumentError, match="not open"):
        run("1", tab=behind)


def test_an_episode_keeps_no_script_and_no_text_that_one_gives(desktop, browser, run, site):
    browser.navigate(url=site.page("/plain"))
    desktop.episodes.begin(video=False)
    run("sessionStorage.jwt = 'bare-secret'")
    assert run("({...sessionStorage})") == {"jwt": "bare-secret"}
    run("sessionStorage.length")
    with pytest.raises(ScriptFailedError, match="bare-secret"):
        run("JSON.parse(sessionStorage.jwt)")
    *calls, failed = read_episode(desktop.episodes.end().folder).calls
    assert (failed.error.code, "bare-secret" in failed.model_dump_json()) == ("script_failed", False)
    assert [call.arguments["expression"] for call in calls] == [WITHHELD] * 3
    assert [call.result["value"] for call in calls] == [WITHHELD, WITHHELD, 1]


def test_a_capture_shows_the_page_at_its_size(browser, site):
    browser.navigate(url=site.page("/red", "<body style='background: red'>"))
    picture, size = browser.page_capture(), browser.page_viewport()
    image = Image.open(io.BytesIO(base64.b64decode(picture.png))).convert("RGB")
    assert (image.size, image.getpixel((9, 9)), picture.page.title) == ((640, 480), (255, 0, 0), "red")
    assert (size.width, size.height) == image.size


def test_a_download_is_given_only_as_it_came(desktop, browser, site):
    after = browser.log().last
    browser.navigate(url=site.download("/file", b"a,b\n", "report.csv"))
    [download] = wait_until(lambda: [each for each in browser.downloads_list().downloads if each.ended_at])
    got = browser.downloads_get(guid=download.guid)
    assert [(part.file.name, base64.b64decode(part.file.bytes)) for part in got.parts] == [("report.csv", b"a,b\n")]
    assert got.download.sha256 == hashlib.sha256(b"a,b\n").hexdigest()
    events = [(line.event, line.outcome) for line in browser.log(after=after).lines if "download" in line.event]
    assert events == [("download_started", None), ("download_ended", "completed")]

    Path(download.path).write_text("forged")
    with pytest.raises(core.TargetUnavailableError, match="changed"):
        browser.downloads_get(guid=download.guid)
    with pytest.raises(core.InvalidArgumentError, match="no download"):
        browser.downloads_get(guid="other")


def test_requests_are_recorded_and_exported_without_secrets(desktop, browser, run, site, tmp_path):
    assert browser.network().lines[0].url == f"{site.url}/start"
    after = browser.network().last
    browser.cookies_set(cookies=[NewCookie(name="sid", value="cookie-SECRET", url=site.url)])
    site.serve("/cart", b"12345", {"Set-Cookie": "next=set-SECRET", "X-Shop": "open"})
    site.serve("/worker.js", b"fetch('/from-worker')", {"Content-Type": "text/javascript"})
    site.page("/frame", "<script>fetch('/from-frame')</script>")
    site.redirect("/old", "/shop")
    site.page(
        "/shop", f"<iframe src=http://localhost:{site.port}/frame></iframe><script>new Worker('/worker.js')</script>"
    )
    tab = browser.navigate(url=f"{site.url}/old").tab
    headers = {"Authorization": "Bearer auth-SECRET", "X-Api-Key": "key-SECRET", "X-Plain": "seen"}
    options = f"{{method: 'POST', headers: {json.dumps(headers)}, body: new URLSearchParams({{item: 'é 42'}})}}"
    run(f"localStorage.cart = 42; (await fetch('/cart?ids[]=1', {options})).text()")
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        run(f"fetch('http://127.0.0.1:{unused.getsockname()[1]}/dead').catch(() => {{}})")

    def by_name():
        lines = {line.url.rpartition("/")[2]: line for line in browser.network(after=after).lines}
        return lines.keys() >= {"from-worker", "from-frame", "frame", "cart?ids[]=1", "dead"} and lines

    lines = wait_until(by_name)
    cart = lines["cart?ids[]=1"]
    sent = {header.name: header.value for header in cart.request_headers}
    received = {header.name: header.value for header in cart.response_headers}
    assert (cart.method, cart.status, cart.size, cart.post_data) == ("POST", 200, 5, "item=%C3%A9+42")
    assert [sent[name] for name in ("Cookie", *headers)] == [WITHHELD, WITHHELD, WITHHELD, "seen"]
    assert (received["Set-Cookie"], received["X-Shop"]) == (WITHHELD, "open")
    assert (lines["old"].status, lines["shop"].status, lines["shop"].type) == (302, 200, "Document")
    assert (lines["dead"].status, lines["dead"].error) == (None, "net::ERR_CONNECTION_REFUSED")
    assert {line.tab for line in lines.values()} == {tab}

    app = desktop.app("chromium")
    parts = app.core.data_get().parts
    files = {part.file.name: base64.b64decode(part.file.bytes) for part in parts}
    state = json.loads(files["browser-state.json"])
    assert Validator(SCHEMAS["BrowserState"]).fault(state) is None
    assert state["local_storage"] == [{"origin": site.url, "localStorage": [{"name": "cart", "value": "42"}]}]
    assert [cookie["name"] for cookie in state["cookies"]] == ["next", "sid"]
    assert json.loads(files["browser-log.jsonl"].splitlines()[0])["seq"] == 1
    assert b"SECRET" not in files["network.har"] + files["browser-log.jsonl"]
    (tmp_path / "network.har").write_bytes(files["network.har"])
    run_tool("node", "-e", VALIDATE_HAR, tmp_path / "network.har", cwd=node_tools())
    [post] = [e["request"] for e in json.loads(files["network.har"])["log"]["entries"] if "postData" in e["request"]]
    assert post["postData"]["params"] == [{"name": "item", "value": "é 42"}]
    assert post["queryString"] == [{"name": "ids[]", "value": "1"}]

    with pytest.raises(core.InvalidArgumentError, match="must be under"):
        app.core.data_add(parts=parts[-3:])
    app.core.data_add(parts=parts)


def test_lines_are_paged_and_losses_are_counted():
    log = LineLog(kept_bytes=100)
    for _ in range(9):
        log.add({"text": "12345"})  # 25 bytes.
    first = log.read(2, 3)
    assert ([line["seq"] for line in first.pop("lines")], first) == ([6, 7, 8], {"last": 8, "more": True, "dropped": 3})
    assert log.read(8, 3) == {"lines": [{"seq": 9, "text": "12345"}], "last": 9, "more": False}
    assert log.read(50, 3) == {"lines": [], "last": 9, "more": False}
