"""A headless browser as the whole computer, driven only through the agent's tools."""

import asyncio
import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import jsonschema
import pytest

from deskspec.contract import CodedError
from deskspec.desktop import AsyncDesktopClient, Desktop
from deskspec.generated import browser_tools as wire
from deskspec.generated.browser import OriginStorage, StorageItem
from deskspec.imaging import Pixels
from tests.support.browser import LOOPBACK_ONLY
from tests.support.machine import reachable_folder
from tests.support.site import loopback_site
from tests.support.waiting import wait_until

SIZE = (803, 601)
SETTINGS = {"chromium": {"flags": [LOOPBACK_ONLY]}}
HOSTS = ("127.0.0.1", "localhost")  # Two sites, and so two processes.
# The element `it` fills the top left corner. F9 reports `state()` without disturbing the page.
FRAME = """<style>body {{margin: 0}} #it {{position: absolute; left: 0; top: 0; width: 200px; height: 40px}}</style>
{body}<script>
const log = [];
const listen = (types, note) => types.split(" ").forEach(type => addEventListener(type, event => {{
    if (event.key != "F9") log.push(note(event));
}}, true));
addEventListener("keydown", event => event.key == "F9" && report(JSON.stringify([{state}])));
{script}</script>"""


class Harness:
    """A headless desktop, and a site whose pages report the input that they get."""

    def __init__(self, desktop, site):
        self.desktop, self.site = desktop, site
        self.computer, self.tools = desktop.computer, desktop.browser_tools
        self.home = Path(desktop.info.home)

    def show(self, body="", script="", state="log"):
        url = self.site.page("/page", FRAME.format(body=body, script=script, state=state))
        self.tools.browser_navigate(url=url)
        self.computer.screenshot()

    def click(self, **options):
        return self.computer.click(**{"x": 20, "y": 20, **options})

    def press(self, *keys, **options):
        return self.computer.key(keys=list(keys), **options).summary

    def state(self):
        earlier = len(self.site.reports())
        self.press("F9")
        return json.loads(wait_until(lambda: self.site.reports()[earlier:])[0])[0]

    def tabs(self):
        return self.tools.browser_tabs().tabs

    def url(self):
        return next(tab.url for tab in self.tabs() if tab.active)

    def picture(self):
        return Pixels.decode(self.computer.screenshot().image.data).rgb()


@pytest.fixture(scope="module")
def shared():
    with (
        loopback_site() as site,
        Desktop(driver="browser", size=SIZE, app_settings=SETTINGS, keep_files=False) as desktop,
    ):
        yield Harness(desktop, site)


@pytest.fixture
def harness(shared):
    yield shared
    if len(tabs := shared.tabs()) > 1 or "is open" in shared.computer.wait(ms=0).summary:
        for tab in tabs:
            shared.tools.browser_close_tab(tab=tab.tab)


@pytest.fixture
def long_probe_timeouts(monkeypatch):
    """A busy machine may not answer a probe in the moment that it gets."""
    monkeypatch.setattr("deskspec.headless.shortcuts._PROBE_TIMEOUT_S", 20)
    monkeypatch.setattr("deskspec.headless.lists._TIMEOUT_S", 20)


def refusal(call, *arguments, **options):
    with pytest.raises(CodedError) as caught:
        call(*arguments, **options)
    return caught.value


def test_the_page_has_exactly_the_size_and_its_colours(harness):
    corner = "<div style='position: fixed; right: 0; bottom: 0; width: 1px; height: 1px; background: #123456'></div>"
    harness.show(corner, state="[innerWidth, innerHeight]")
    picture = harness.picture()
    assert harness.state() == list(SIZE)
    assert (picture.shape[:2], list(picture[-1, -1]), list(picture[-2, -2])) == (SIZE[::-1], [18, 52, 86], [255] * 3)


def test_text_of_any_script_arrives_exactly_and_as_keys(harness):
    text = "a<b>C -5 --help\nжд 日本 😀 e\u0301" + "".join(map(chr, range(0x4E00, 0x4E00 + 300)))
    harness.show("<textarea id=it></textarea>", "listen('keydown', e => e.key)", "[it.value, log]")
    harness.click()
    harness.computer.type_text(text=text.replace("\n", "\r\n"))
    value, keys = harness.state()
    assert value == text
    assert "".join(key for key in keys if key != "Shift") == text.replace("\n", "Enter")


def test_chords_edit_and_have_the_right_key_and_code(harness):
    script = "listen('keydown keyup', e => [e.type, e.key, e.code, e.keyCode, e.ctrlKey, e.shiftKey].join())"
    harness.show("<input id=it value=old>", script, "[it.value, log]")
    harness.click()
    harness.press("Control", "a")
    harness.press("?")
    assert harness.state() == [
        "?",
        [
            *("keydown,Control,ControlLeft,17,true,false", "keydown,a,KeyA,65,true,false"),
            *("keyup,a,KeyA,65,true,false", "keyup,Control,ControlLeft,17,false,false"),
            *("keydown,Shift,ShiftLeft,16,false,true", "keydown,?,Slash,191,false,true"),
            *("keyup,?,Slash,191,false,true", "keyup,Shift,ShiftLeft,16,false,false"),
        ],
    ]
    harness.press("Meta", "a")
    harness.press("Control", "x")
    harness.press("Control", "v", repeat=3)
    harness.press("Backspace")
    assert harness.state()[0] == "??"


def test_clicks_have_their_place_button_count_and_modifiers(harness):
    harness.show(script="listen('mousedown dblclick', e => [e.type, e.x, e.y, e.button, e.detail, e.shiftKey].join())")
    harness.click(x=802, y=600, count=2, modifiers=["Shift"])
    harness.click(button="right")
    harness.click(button="middle")
    assert harness.state() == [
        *("mousedown,802,600,0,1,true", "mousedown,802,600,0,2,true", "dblclick,802,600,0,2,true"),
        *("mousedown,20,20,2,1,false", "mousedown,20,20,1,1,false"),
    ]


DROP_ZONE = "<div id=it draggable=true>drag</div>", "ondragover = e => e.preventDefault();"


@pytest.mark.parametrize("duration_ms", [0, 200])
def test_a_drag_drops_once_at_its_end(harness, duration_ms):
    harness.show(DROP_ZONE[0], DROP_ZONE[1] + "listen('dragstart drop', e => [e.type, e.x, e.y])")
    harness.computer.drag(path=[[20, 20], [300, 100]], duration_ms=duration_ms)
    assert wait_until(lambda: (log := harness.state())[1:] and log) == [["dragstart", 20, 20], ["drop", 300, 100]]


def test_a_scroll_is_in_notches(harness):
    script = "listen('wheel', e => [e.deltaX, e.deltaY])"
    harness.show("<div style='width: 9000px; height: 9000px'></div>", script, "[scrollX, scrollY, log]")
    for direction, amount in [("down", 3), ("right", 2), ("up", 1), ("left", 1)]:
        harness.computer.scroll(x=100, y=100, direction=direction, amount=amount)
    wait_until(lambda: harness.state()[:2] == [120, 240])
    assert harness.state()[2] == [[0, 120]] * 3 + [[120, 0]] * 2 + [[0, -120], [-120, 0]]


async def test_a_cancelled_drag_leaves_nothing_down_and_drops_nothing(harness):
    script = "listen('drop dragend', e => e.type); listen('mousemove', e => e.buttons + e.shiftKey);"
    harness.site.requests.clear()
    harness.show(DROP_ZONE[0], f"{DROP_ZONE[1]}{script} ondragstart = () => report('dragging')")
    async with AsyncDesktopClient(harness.desktop.info) as client:
        drag = client.computer.drag(path=[[20, 20], [700, 500]], duration_ms=10000, modifiers=["Shift"])
        dragging = asyncio.create_task(drag)
        await asyncio.to_thread(wait_until, lambda: "dragging" in harness.site.reports())
        dragging.cancel()
        await asyncio.wait([dragging])
    harness.click(x=400, y=300)
    log = harness.state()
    assert [entry for entry in log if isinstance(entry, str)] == ["dragend"], log
    assert log[-1] == 0


def test_a_dialog_is_named_and_drawn_and_blocks_until_a_key_answers_it(harness):
    harness.show("<button id=it onclick='log.push(confirm(`Sure?`))'>Go</button>")
    before = harness.picture()
    assert 'A dialog (confirm) is open: "Sure?"' in harness.click(screenshot=True).summary
    assert "Sure?" in harness.computer.screenshot().summary
    assert harness.picture()[-1, -1, 0] < before[-1, -1, 0]
    assert harness.desktop.browser.record().dialogs[-1].answer is None
    for error in (refusal(harness.click), refusal(harness.computer.type_text, text="x"), refusal(harness.show)):
        assert (error.code, error.applied, "Enter" in error.hint) == ("unsupported", "no", True)
    assert "is open" not in harness.press("Enter")
    harness.click()
    harness.press("Escape")
    assert harness.state() == [True, False]
    answers = [(dialog.answer, dialog.by) for dialog in harness.desktop.browser.record().dialogs[-2:]]
    assert answers == [("accepted", "agent"), ("dismissed", "agent")]


def test_typed_text_fills_a_prompt(harness):
    harness.show("<button id=it onclick='log.push(prompt(`Name?`, `Ann`))'>Go</button>")
    assert 'holds "Ann"' in harness.click().summary
    harness.press("Enter")
    harness.click()
    harness.computer.type_text(text="日本x")
    assert 'holds "日本"' in harness.press("Backspace")
    harness.computer.type_text(text="!\n")
    assert harness.state() == ["Ann", "日本!"]


def test_typing_stops_at_a_dialog_and_says_so(harness):
    harness.show("<input id=it oninput='this.value == `aB` && alert(`stop`)'>", state="it.value")
    harness.click()
    assert "Only the first 2 arrived" in harness.computer.type_text(text="aBcd").summary
    harness.press("Enter")
    harness.computer.type_text(text="e")
    assert harness.state() == "aBe"


def test_leaving_a_page_can_be_cancelled_or_confirmed(harness):
    harness.show(script="onbeforeunload = e => e.preventDefault()")
    harness.click()
    away = harness.site.page("/away")
    assert "beforeunload" in harness.tools.browser_navigate(url=away).summary
    harness.press("Escape")
    assert harness.state() == []
    harness.tools.browser_navigate(url=away)
    harness.press("Enter")
    wait_until(lambda: harness.url() == away)


@pytest.mark.usefixtures("long_probe_timeouts")
def test_a_selects_list_shows_and_takes_keys(harness):
    harness.show("<select id=it><option>one<option>two<option>three</select>", state="it.value")
    assert "A list or picker is open" in harness.click().summary
    wait_until(lambda: harness.picture()[45:100, :200].min() < 128)
    harness.computer.type_text(text="th\n")
    assert harness.state() == "three"


def test_tabs_by_tool_by_shortcut_and_by_the_page(harness):
    other = harness.site.page("/other", "<body style='background: #00ff00'>", title="Other")
    harness.show(f"<a id=it href={other} target=_blank>Open</a>")
    assert "which the page opened, is now active" in harness.click(screenshot=True).summary
    wait_until(lambda: list(harness.picture()[-1, -1]) == [0, 255, 0])
    first, second = harness.tabs()
    assert (first.active, second.active, second.title) == (False, True, "Other")
    assert f"Tab {first.tab} is now active" in harness.tools.browser_switch_tab(tab=first.tab).summary
    assert list(harness.picture()[-1, -1]) == [255] * 3
    harness.press("Control", "Tab")
    assert harness.url() == other
    harness.press("Control", "t")
    assert (len(harness.tabs()), harness.url()) == (3, "about:blank")
    harness.press("Control", "w")
    assert harness.desktop.browser.record().closed_tabs[-1].closed_by == "unknown"
    harness.tools.browser_close_tab(tab=second.tab)
    assert refusal(harness.tools.browser_switch_tab, tab=second.tab).hint == f"the open tabs are {first.tab}"
    harness.tools.browser_close_tab()
    assert [tab.url for tab in harness.tabs()] == ["about:blank"]


def test_history_by_tool_by_shortcut_and_by_mouse(harness):
    one, two = harness.site.page("/one"), harness.site.page("/two")
    harness.tools.browser_navigate(url=one.removeprefix("http://"))
    harness.tools.browser_navigate(url=two, screenshot=True)
    assert one in harness.tools.browser_history(direction="back").summary
    assert two in harness.press("Alt", "ArrowRight")
    loads = [request.path for request in harness.site.requests].count("/two")
    harness.press("F5")
    assert [request.path for request in harness.site.requests].count("/two") == loads + 1
    harness.click(button="back")
    wait_until(lambda: harness.url() == one)


@pytest.mark.usefixtures("long_probe_timeouts")
def test_a_shortcut_that_cannot_work_is_refused_unless_the_page_takes_it(harness):
    harness.show(script="onkeydown = e => { if (e.key == 's') { e.preventDefault(); log.push('saved') } }")
    assert "browser_navigate" in refusal(harness.press, "Control", "l").hint
    assert "find bar" in refusal(harness.press, "Control", "f").message
    harness.press("Control", "s")
    assert harness.state() == ["saved"]
    harness.show("<div id=it contenteditable>word</div>", state="it.innerHTML")
    harness.click(count=3)
    harness.press("Control", "u")
    assert harness.state() == "<u>word</u>"


def test_a_file_chooser_is_named_and_takes_an_upload(harness):
    (harness.home / "Uploads" / "cv.txt").write_text("hire me")
    harness.show("<input id=it type=file onchange='this.files[0].text().then(report)'>")
    summary = harness.click(screenshot=True).summary
    assert "browser_choose_files" in summary
    assert '"cv.txt"' in summary
    assert harness.press("Escape") == "Pressed Escape. Cancelled the file chooser."
    assert "chooser is open" in harness.click(screenshot=True).summary
    assert refusal(harness.tools.browser_choose_files, paths=["../.config"]).code == "invalid_argument"
    assert harness.tools.browser_choose_files(paths=["cv.txt"]).summary == "Chose 1 file."
    wait_until(lambda: "hire me" in harness.site.reports())


def test_local_files_open_only_inside_the_home(harness):
    with reachable_folder() as folder:
        outside = folder / "outside.html"
        outside.write_text("<title>Outside</title>")
        (harness.home / "link.html").symlink_to(outside)
        inside = harness.home / "inside.html"
        inside.write_text(f"<title>Inside</title><a href='{outside.as_uri()}' style='font-size: 40px'>Leave</a>")
        climbing = f"{harness.home.as_uri()}/{'%2e%2e/' * len(harness.home.parts)}{outside}"
        for url in (outside.as_uri(), str(harness.home / "link.html"), climbing, f"view-source:{outside.as_uri()}"):
            assert refusal(harness.tools.browser_navigate, url=url).code == "permission_denied"
            assert refusal(harness.tools.browser_open_tab, url=url).code == "permission_denied"
        assert '"Inside"' in harness.tools.browser_navigate(url=inside.as_uri(), screenshot=True).summary
        harness.click(x=30, y=30, screenshot=True)
        wait_until(lambda: harness.url() == outside.as_uri())
        assert "Outside" not in harness.computer.wait(ms=0, screenshot=True).summary + harness.tabs()[0].title
        assert "didn't load" in refusal(harness.tools.browser_history, direction="reload").message


def test_a_screenshot_during_a_navigation_shows_a_page(harness):
    urls = [
        harness.site.page(f"/{host}", "<body style='background: #00ff00'>").replace("127.0.0.1", host) for host in HOSTS
    ]
    harness.tools.browser_navigate(url=urls[1])
    with ThreadPoolExecutor() as threads:
        touring = threads.submit(lambda: [harness.tools.browser_navigate(url=url) for url in urls * 2])
        while not touring.done():
            assert "responding" not in harness.computer.screenshot().summary
        touring.result()


def test_each_of_our_tools_answers_as_the_spec_says(harness):
    (harness.home / "Uploads" / "report.pdf").write_bytes(b"%PDF")
    harness.show("<input id=it type=file>")
    harness.click(screenshot=True)
    first = harness.tabs()[0].tab
    answers = {
        wire.BROWSER_CHOOSE_FILES.name: harness.tools.browser_choose_files(paths=["report.pdf"]),
        wire.BROWSER_NAVIGATE.name: harness.tools.browser_navigate(url="about:blank", screenshot=True),
        wire.BROWSER_HISTORY.name: harness.tools.browser_history(direction="reload"),
        wire.BROWSER_OPEN_TAB.name: harness.tools.browser_open_tab(),
        wire.BROWSER_TABS.name: harness.tools.browser_tabs(),
        wire.BROWSER_SWITCH_TAB.name: harness.tools.browser_switch_tab(tab=first),
        wire.BROWSER_CLOSE_TAB.name: harness.tools.browser_close_tab(),
    }
    for operation in wire.EXTENSION.operations:
        jsonschema.validate(answers[operation.name].to_wire(), operation.response_schema)


def test_our_tools_take_turns_with_input(harness):
    harness.show(script="onmousedown = () => report('pressed'); onmouseup = () => report('released')")
    with ThreadPoolExecutor() as threads:
        drag = threads.submit(harness.computer.drag, path=[[300, 300], [400, 400]], duration_ms=500)
        wait_until(lambda: "pressed" in harness.site.reports())
        harness.tools.browser_navigate(url="about:blank")
        drag.result()
    wait_until(lambda: "released" in harness.site.reports())


@pytest.mark.slow
def test_the_tab_that_was_active_is_so_again_when_a_later_one_goes(harness):
    popup = harness.site.page("/popup", "<script>onkeyup = () => close()</script>")
    harness.show(script=f"onclick = () => open('{popup}')")
    opener = harness.url()
    harness.desktop.browser.tabs_open(background=True)
    refusal(harness.tools.browser_open_tab, url="http://nowhere.test/")
    assert harness.url() == opener
    harness.click()
    wait_until(lambda: harness.tabs()[-1].title == "popup")
    wait_until(lambda: harness.press("x") and len(harness.tabs()) == 2)
    assert harness.url() == opener


@pytest.mark.slow
def test_the_browsers_two_routes_know_the_same_origins():
    written = OriginStorage(origin="http://written.test", local_storage=[StorageItem(name="cart", value="42")])
    with Desktop(driver="browser", app_settings=SETTINGS, keep_files=False) as desktop:
        desktop.browser.local_storage_set(origins=[written])
        assert desktop.app("chromium").browser.local_storage_get().origins == [written]
