"""Lists, pickers, file inputs and sign-in prompts of a headless browser, in a page and in another site's frame."""

import base64
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest

from tests.headless.test_driver import SIZE, harness, long_probe_timeouts, refusal, shared  # noqa: F401
from tests.support.waiting import wait_until

pytestmark = pytest.mark.usefixtures("long_probe_timeouts")
# ruff: noqa: F811 (fixtures)

CONTROL = """<style>
#it {{position: absolute; left: 0; top: 0; width: 200px; height: 40px; box-sizing: border-box}}</style>
{body}<script>
for (const type of ["input", "change", "keydown", "keyup"]) document.addEventListener(type, event => report(
    JSON.stringify([type, event.isTrusted, [...it.selectedOptions ?? [it]].map(e => e.value).join(), event.timeStamp])
));
</script>"""
FRAMED = pytest.mark.parametrize("framed", [False, True], ids=["page", "frame"])


class Control:
    """A page whose element `it` is 200 by 40 pixels. Points count from that one's corner."""

    def __init__(self, harness, body, *, framed=False, at=(60, 50)):
        self.harness, self.at = harness, at
        url = harness.site.page("/control", CONTROL.format(body=body))
        url = url.replace("127.0.0.1", "localhost") if framed else url
        place = f"position: fixed; border: 0; left: {at[0]}px; top: {at[1]}px"
        harness.site.requests.clear()
        harness.show(f"<iframe src={url} style='{place}'></iframe>")

    def click(self, x, y, **options):
        return self.harness.click(x=self.at[0] + x, y=self.at[1] + y, screenshot=True, **options).summary

    def scroll(self, x, y, amount):
        self.harness.computer.scroll(
            x=self.at[0] + x, y=self.at[1] + y, direction="down", amount=amount, screenshot=True
        )

    def events(self):
        return [event[:3] for event in sorted(map(json.loads, self.harness.site.reports()), key=lambda event: event[3])]

    def expect(self, value):
        """Wait for this value, which must come with a trusted event."""
        wait_until(lambda: ["input", True, value] in self.events())

    def changes(self):
        return [value for kind, _, value in self.events() if kind == "change"]


OPTIONS = """<select id=it><option>one<option disabled>no<option hidden>unseen
<optgroup label=Group><option>two<option>three</optgroup><option>four<option>five</select>"""


@FRAMED
def test_an_option_is_picked_by_mouse_and_the_page_gets_no_keys(harness, framed):
    control = Control(harness, OPTIONS, framed=framed)
    assert "A list or picker is open" in control.click(20, 20)
    assert "Nothing there can be picked" in control.click(20, 80)
    assert "is open" not in control.click(40, 130)
    wait_until(control.changes)
    control.expect("two")
    assert sorted(control.events()) == [["change", True, "two"], ["input", True, "two"]]
    control.click(20, 20)
    assert "is open" not in control.click(500, 300)
    assert control.changes() == ["two"]


@pytest.mark.slow
def test_an_option_is_picked_on_a_page_that_never_rests(harness):
    style = "<style>@keyframes fade {to {background: blue}} html {animation: fade 1s infinite}</style>"
    harness.show(OPTIONS + style, state="it.value")
    harness.click(screenshot=True)
    harness.click(y=210)
    assert harness.state() == "five"


def test_a_click_in_an_empty_list_is_refused_and_is_no_fault_of_the_environments(harness):
    control = Control(harness, "<select id=it><option hidden>unseen</select>")
    assert "A list or picker is open" in control.click(20, 20)
    error = refusal(control.click, 20, 41)
    assert (error.code, error.applied) == ("unsupported", "no")
    assert "Escape" in error.hint


@pytest.mark.slow
def test_a_long_list_scrolls(harness):
    control = Control(harness, f"<select id=it>{''.join(f'<option>{n}' for n in range(300))}</select>")
    control.click(20, 20)
    control.scroll(20, 100, 13)  # 60 rows of 26 pixels.
    control.click(20, 53)
    control.expect("60")


@pytest.mark.slow
def test_a_list_in_the_last_corner_stays_on_the_screen(harness):
    control = Control(harness, OPTIONS, framed=True, at=(SIZE[0] - 120, SIZE[1] - 40))
    control.click(20, 20)
    control.click(60, -13)
    control.expect("five")


@pytest.mark.slow
@FRAMED
def test_several_options_are_picked(harness, framed):
    control = Control(harness, "<select id=it multiple><option>a<option>b</select>", framed=framed)
    control.click(20, 8)
    control.click(20, 28, modifiers=["Control"])
    control.expect("a,b")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("start", "y"),
    [
        ("<select id=it multiple size=1>", 78),
        ("<style>select {appearance: base-select}</style><select id=it>", 82),
        ("<style>select, ::picker(select) {appearance: base-select}</style><select id=it>", 78),
    ],
)
def test_other_kinds_of_drop_down_take_clicks(harness, start, y):
    control = Control(harness, f"{start}<option>a<option>b<option>c</select>", framed=True)
    control.click(20, 20)
    control.click(20, y)
    control.expect("b")


def test_a_day_is_picked_with_one_change(harness):
    control = Control(harness, "<input id=it type=date value=2026-03-02>", framed=True)
    control.click(188, 20)
    assert "is open" not in control.click(137, 184)
    control.expect("2026-03-19")
    assert wait_until(control.changes) == ["2026-03-19"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("attributes", "clicks", "value"),
    [
        ("type=date value=2026-03-02", [(193, 63), (137, 184)], "2026-04-16"),
        ("type=date value=2026-03-02", [(36, 298)], ""),
        ("type=date value=2026-03-02", [(50, 63), (85, 165), (137, 184)], "2026-06-18"),
        ("type=date value=2026-03-02 min=2026-03-02 step=2", [(109, 184)], "2026-03-18"),
        ("type=month value=2026-03", [(182, 163)], "2026-12"),
        ("type=week value=2026-W10", [(157, 184)], "2026-W12"),
        ("type=time value=10:20", [(30, 110), (88, 146), (140, 110)], "23:22"),
        ("type=datetime-local value=2026-03-02T10:20", [(137, 184), (304, 145)], "2026-03-19T10:22"),
        (
            "type=date list=days><datalist id=days><option>2026-01-05<option>2026-07-04</datalist",
            [(40, 100)],
            "2026-07-04",
        ),
    ],
)
def test_each_picker_takes_clicks(harness, attributes, clicks, value):
    control = Control(harness, f"<input id=it {attributes}>")
    control.click(186, 20)
    for point in clicks:
        control.click(*point)
    control.expect(value)


@pytest.mark.slow
def test_a_year_is_reached_by_wheel_and_by_click(harness):
    control = Control(harness, "<input id=it type=date value=2026-03-02>")
    control.click(188, 20)
    control.click(50, 63)
    control.click(85, 250)
    control.scroll(85, 165, 2)
    harness.press("Enter")
    control.expect("2036-03-02")


@pytest.mark.slow
def test_a_colour_is_picked_and_typed(harness):
    control = Control(harness, "<input id=it type=color>", framed=True)
    control.click(20, 20)
    control.harness.computer.drag(path=[[160, 150], [400, 10]], screenshot=True)
    wait_until(lambda: any(value > "#f8" and value[3] == value[5] == "0" for _, _, value in control.events()))
    for x, text in [(50, "18"), (110, "52"), (170, "86")]:
        control.click(x, 240, count=3)
        harness.computer.type_text(text=text)
    control.expect("#123456")


@FRAMED
def test_suggestions_are_drawn_and_picked(harness, framed):
    options = "<option>Oslo<option value=Tokyo label=東京><option value='<b>Rome</b>'>"
    control = Control(harness, f"<input id=it list=towns><datalist id=towns>{options}</datalist>", framed=framed)
    assert 'suggestions is open: "Oslo", "Tokyo (東京)", "<b>Rome</b>".' in control.click(20, 20)
    assert harness.picture()[150:170, 65:200].min() < 64
    assert "is open" not in control.click(20, 110)
    control.expect("<b>Rome</b>")
    assert np.all(harness.picture()[150:170, 65:200] == 255)
    harness.press("Control", "a")
    assert 'open: "Tokyo (東京)".' in harness.computer.type_text(text="tok").summary
    harness.press("ArrowDown")
    harness.press("Enter")
    control.expect("Tokyo")


@pytest.mark.slow
def test_a_page_can_neither_see_nor_mislead_the_search_for_its_list(harness):
    traps = """<script>
    for (const [owner, name] of [[Element, "matches"], [Document, "querySelector"], [EventTarget, "dispatchEvent"]])
        owner.prototype[name] = () => report('["trap", true, "", 0]');
    new MutationObserver(() => document.readyState == "complete" && report('["mutation", true, "", 0]'))
        .observe(document, {subtree: true, attributes: true, childList: true});
    </script>"""
    control = Control(harness, OPTIONS + traps)
    control.click(20, 20)
    control.click(40, 130)
    control.expect("two")
    assert {kind for kind, _, _ in control.events()} <= {"input", "change"}


def test_a_file_is_attached_in_another_sites_frame(harness):
    (harness.home / "Uploads" / "cv.txt").write_text("hire me")
    control = Control(harness, "<input id=it type=file onchange='this.files[0].text().then(report)'>", framed=True)
    assert "chooser is open" in control.click(20, 10)
    assert harness.tools.browser_choose_files(paths=["cv.txt"]).summary == "Chose 1 file."
    wait_until(lambda: "hire me" in harness.site.reports())


@pytest.fixture
def guarded():
    """A site that lets only ann in. Its refusal of /bare has no page."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            is_ann = self.headers["Authorization"] == f"Basic {base64.b64encode('ann:sécret'.encode()).decode()}"
            body = b"<body bgcolor=#00ff00>" if is_ann else b"" if self.path == "/bare" else b"<body bgcolor=#ff0000>"
            self.send_response(200 if is_ann else 401)
            self.send_header("WWW-Authenticate", 'Basic realm="Staff"')
            self.send_header("Content-Type", "text/html")
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        thread = threading.Thread(target=server.serve_forever, kwargs={"poll_interval": 0.02})
        thread.start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()
        thread.join()


@pytest.mark.parametrize("path", ["/page", pytest.param("/bare", marks=pytest.mark.slow)])
def test_a_sign_in_prompt_is_drawn_and_answered(harness, guarded, path):
    assert f"{guarded} asks for a user name" in harness.tools.browser_navigate(url=guarded + path).summary
    assert harness.picture()[-1, -1].max() < 160
    assert "Escape" in refusal(harness.click).hint
    assert "refused the last" in harness.computer.type_text(text="ann\twrong\n").summary
    assert "sécret" not in harness.computer.type_text(text="ann\tsécret").summary
    assert "is open" not in harness.press("Enter")
    assert list(harness.picture()[-1, -1]) == [0, 255, 0]


@pytest.mark.slow
def test_a_sign_in_prompt_can_be_cancelled_or_left_and_also_serves_a_frame(harness, guarded):
    harness.tools.browser_navigate(url=guarded)
    assert "is open" not in harness.press("Escape")
    assert list(harness.picture()[-1, -1]) == [255, 0, 0]
    assert "is open" in harness.press("F5")
    assert "is open" not in harness.tools.browser_navigate(url="about:blank").summary
    assert "is open" in harness.tools.browser_open_tab(url=f"{guarded}/bare").summary
    harness.show(f"<iframe id=it src={guarded}></iframe>")
    harness.computer.type_text(text="ann\tsécret\n")
    wait_until(lambda: list(harness.picture()[20, 20]) == [0, 255, 0])
