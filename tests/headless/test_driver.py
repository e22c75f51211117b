"""A headless browser as the whole computer, driven only through the agent's tools."""

import asyncio
import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import av
import jsonschema
import pytest

from deskspec.contract import CodedError, UsageError
from deskspec.desktop import AsyncDesktopClient, Desktop
from deskspec.generated import browser_tools as wire
from deskspec.generated.browser import OriginStorage, StorageItem
from deskspec.imaging import Pixels
from deskspec.recording import join_recording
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


class Rig:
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
        yield Rig(desktop, site)


@pytest.fixture
def rig(shared):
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


def test_the_page_has_exactly_the_size_and_its_colours(rig):
    corner = "<div style='position: fixed; right: 0; bottom: 0; width: 1px; height: 1px; background: #123456'></div>"
    rig.show(corner, state="[innerWidth, innerHeight]")
    picture = rig.picture()
    assert rig.state() == list(SIZE)
    assert (picture.shape[:2], list(picture[-1, -1]), list(picture[-2, -2])) == (SIZE[::-1], [18, 52, 86], [255] * 3)


def test_text_of_any_script_arrives_exactly_and_as_keys(rig):
    text = "a<b>C -5 --help\nжд 日本 😀 e\u0301" + "".join(map(chr, range(0x4E00, 0x4E00 + 300)))
    rig.show("<textarea id=it></textarea>", "listen('keydown', e => e.key)", "[it.value, log]")
    rig.click()
    rig.computer.type_text(text=text.replace("\n", "\r\n"))
    value, keys = rig.state()
    assert value == text
    assert "".join(key for key in keys if key != "Shift") == text.replace("\n", "Enter")


def test_chords_edit_and_have_the_right_key_and_code(rig):
    script = "listen('keydown keyup', e => [e.type, e.key, e.code, e.keyCode, e.ctrlKey, e.shiftKey].join())"
    rig.show("<input id=it value=old>", script, "[it.value, log]")
    rig.click()
    rig.press("Control", "a")
    rig.press("?")
    assert rig.state() == [
        "?",
        [
            *("keydown,Control,ControlLeft,17,true,false", "keydown,a,KeyA,65,true,false"),
            *("keyup,a,KeyA,65,true,false", "keyup,Control,ControlLeft,17,false,false"),
            *("keydown,Shift,ShiftLeft,16,false,true", "keydown,?,Slash,191,false,true"),
            *("keyup,?,Slash,191,false,true", "keyup,Shift,ShiftLeft,16,false,false"),
        ],
    ]
    rig.press("Meta", "a")
    rig.press("Control", "x")
    rig.press("Control", "v", repeat=3)
    rig.press("Backspace")
    assert rig.state()[0] == "??"


def test_clicks_have_their_place_button_count_and_modifiers(rig):
    rig.show(script="listen('mousedown dblclick', e => [e.type, e.x, e.y, e.button, e.detail, e.shiftKey].join())")
    rig.click(x=802, y=600, count=2, modifiers=["Shift"])
    rig.click(button="right")
    rig.click(button="middle")
    assert rig.state() == [
        *("mousedown,802,600,0,1,true", "mousedown,802,600,0,2,true", "dblclick,802,600,0,2,true"),
        *("mousedown,20,20,2,1,false", "mousedown,20,20,1,1,false"),
    ]


DROP_ZONE = "<div id=it draggable=true>drag</div>", "ondragover = e => e.preventDefault();"


@pytest.mark.parametrize("duration_ms", [0, 200])
def test_a_drag_drops_once_at_its_end(rig, duration_ms):
    rig.show(DROP_ZONE[0], DROP_ZONE[1] + "listen('dragstart drop', e => [e.type, e.x, e.y])")
    rig.computer.drag(path=[[20, 20], [300, 100]], duration_ms=duration_ms)
    assert wait_until(lambda: (log := rig.state())[1:] and log) == [["dragstart", 20, 20], ["drop", 300, 100]]


def test_a_scroll_is_in_notches(rig):
    script = "listen('wheel', e => [e.deltaX, e.deltaY])"
    rig.show("<div style='width: 9000px; height: 9000px'></div>", script, "[scrollX, scrollY, log]")
    for direction, amount in [("down", 3), ("right", 2), ("up", 1), ("left", 1)]:
        rig.computer.scroll(x=100, y=100, direction=direction, amount=amount)
    wait_until(lambda: rig.state()[:2] == [120, 240])
    assert rig.state()[2] == [[0, 120]] * 3 + [[120, 0]] * 2 + [[0, -120], [-120, 0]]


async def test_a_cancelled_drag_leaves_nothing_down_and_drops_nothing(rig):
    script = "listen('drop dragend', e => e.type); listen('mousemove', e => e.buttons + e.shiftKey);"
    rig.site.requests.clear()
    rig.show(DROP_ZONE[0], f"{DROP_ZONE[1]}{script} ondragstart = () => report('dragging')")
    async with AsyncDesktopClient(rig.desktop.info) as client:
        drag = client.computer.drag(path=[[20, 20], [700, 500]], duration_ms=10000, modifiers=["Shift"])
        dragging = asyncio.create_task(drag)
        await asyncio.to_thread(wait_until, lambda: "dragging" in rig.site.reports())
        dragging.cancel()
        await asyncio.wait([dragging])
    rig.click(x=400, y=300)
    log = rig.state()
    assert [entry for entry in log if isinstance(entry, str)] == ["dragend"], log
    assert log[-1] == 0


def test_a_dialog_is_named_and_drawn_and_blocks_until_a_key_answers_it(rig):
    rig.show("<button id=it onclick='log.push(confirm(`Sure?`))'>Go</button>")
    before = rig.picture()
    assert 'A dialog (confirm) is open: "Sure?"' in rig.click(screenshot=True).summary
    assert "Sure?" in rig.computer.screenshot().summary
    assert rig.picture()[-1, -1, 0] < before[-1, -1, 0]
    assert rig.desktop.browser.record().dialogs[-1].answer is None
    for error in (refusal(rig.click), refusal(rig.computer.type_text, text="x"), refusal(rig.show)):
        assert (error.code, error.applied, "Enter" in error.hint) == ("unsupported", "no", True)
    assert "is open" not in rig.press("Enter")
    rig.click()
    rig.press("Escape")
    assert rig.state() == [True, False]
    answers = [(dialog.answer, dialog.by) for dialog in rig.desktop.browser.record().dialogs[-2:]]
    assert answers == [("accepted", "agent"), ("dismissed", "agent")]


def test_typed_text_fills_a_prompt(rig):
    rig.show("<button id=it onclick='log.push(prompt(`Name?`, `Ann`))'>Go</button>")
    assert 'holds "Ann"' in rig.click().summary
    rig.press("Enter")
    rig.click()
    rig.computer.type_text(text="日本x")
    assert 'holds "日本"' in rig.press("Backspace")
    rig.computer.type_text(text="!\n")
    assert rig.state() == ["Ann", "日本!"]


def test_typing_stops_at_a_dialog_and_says_so(rig):
    rig.show("<input id=it oninput='this.value == `aB` && alert(`stop`)'>", state="it.value")
    rig.click()
    assert "Only the first 2 arrived" in rig.computer.type_text(text="aBcd").summary
    rig.press("Enter")
    rig.computer.type_text(text="e")
    assert rig.state() == "aBe"


def test_leaving_a_page_can_be_cancelled_or_confirmed(rig):
    rig.show(script="onbeforeunload = e => e.preventDefault()")
    rig.click()
    away = rig.site.page("/away")
    assert "beforeunload" in rig.tools.browser_navigate(url=away).summary
    rig.press("Escape")
    assert rig.state() == []
    rig.tools.browser_navigate(url=away)
    rig.press("Enter")
    wait_until(lambda: rig.url() == away)


@pytest.mark.usefixtures("long_probe_timeouts")
def test_a_selects_list_shows_and_takes_keys(rig):
    rig.show("<select id=it><option>one<option>two<option>three</select>", state="it.value")
    assert "A list or picker is open" in rig.click().summary
    wait_until(lambda: rig.picture()[45:100, :200].min() < 128)
    rig.computer.type_text(text="th\n")
    assert rig.state() == "three"


def test_tabs_by_tool_by_shortcut_and_by_the_page(rig):
    other = rig.site.page("/other", "<body style='background: #00ff00'>", title="Other")
    rig.show(f"<a id=it href={other} target=_blank>Open</a>")
    assert "which the page opened, is now active" in rig.click(screenshot=True).summary
    wait_until(lambda: list(rig.picture()[-1, -1]) == [0, 255, 0])
    first, second = rig.tabs()
    assert (first.active, second.active, second.title) == (False, True, "Other")
    assert f"Tab {first.tab} is now active" in rig.tools.browser_switch_tab(tab=first.tab).summary
    assert list(rig.picture()[-1, -1]) == [255] * 3
    rig.press("Control", "Tab")
    assert rig.url() == other
    rig.press("Control", "t")
    assert (len(rig.tabs()), rig.url()) == (3, "about:blank")
    rig.press("Control", "w")
    assert rig.desktop.browser.record().closed_tabs[-1].closed_by == "unknown"
    rig.tools.browser_close_tab(tab=second.tab)
    assert refusal(rig.tools.browser_switch_tab, tab=second.tab).hint == f"the open tabs are {first.tab}"
    rig.tools.browser_close_tab()
    assert [tab.url for tab in rig.tabs()] == ["about:blank"]


def test_history_by_tool_by_shortcut_and_by_mouse(rig):
    one, two = rig.site.page("/one"), rig.site.page("/two")
    rig.tools.browser_navigate(url=one.removeprefix("http://"))
    rig.tools.browser_navigate(url=two, screenshot=True)
    assert one in rig.tools.browser_history(direction="back").summary
    assert two in rig.press("Alt", "ArrowRight")
    loads = [request.path for request in rig.site.requests].count("/two")
    rig.press("F5")
    assert [request.path for request in rig.site.requests].count("/two") == loads + 1
    rig.click(button="back")
    wait_until(lambda: rig.url() == one)


@pytest.mark.usefixtures("long_probe_timeouts")
def test_a_shortcut_that_cannot_work_is_refused_unless_the_page_takes_it(rig):
    rig.show(script="onkeydown = e => { if (e.key == 's') { e.preventDefault(); log.push('saved') } }")
    assert "browser_navigate" in refusal(rig.press, "Control", "l").hint
    assert "find bar" in refusal(rig.press, "Control", "f").message
    rig.press("Control", "s")
    assert rig.state() == ["saved"]
    rig.show("<div id=it contenteditable>word</div>", state="it.innerHTML")
    rig.click(count=3)
    rig.press("Control", "u")
    assert rig.state() == "<u>word</u>"


def test_a_file_chooser_is_named_and_takes_an_upload(rig):
    (rig.home / "Uploads" / "cv.txt").write_text("hire me")
    rig.show("<input id=it type=file onchange='this.files[0].text().then(report)'>")
    summary = rig.click(screenshot=True).summary
    assert "browser_choose_files" in summary
    assert '"cv.txt"' in summary
    assert rig.press("Escape") == "Pressed Escape. Cancelled the file chooser."
    assert "chooser is open" in rig.click(screenshot=True).summary
    assert refusal(rig.tools.browser_choose_files, paths=["../.config"]).code == "invalid_argument"
    assert rig.tools.browser_choose_files(paths=["cv.txt"]).summary == "Chose 1 file."
    wait_until(lambda: "hire me" in rig.site.reports())


def test_local_files_open_only_inside_the_home(rig):
    with reachable_folder() as folder:
        outside = folder / "outside.html"
        outside.write_text("<title>Outside</title>")
        (rig.home / "link.html").symlink_to(outside)
        inside = rig.home / "inside.html"
        inside.write_text(f"<title>Inside</title><a href='{outside.as_uri()}' style='font-size: 40px'>Leave</a>")
        climbing = f"{rig.home.as_uri()}/{'%2e%2e/' * len(rig.home.parts)}{outside}"
        for url in (outside.as_uri(), str(rig.home / "link.html"), climbing, f"view-source:{outside.as_uri()}"):
            assert refusal(rig.tools.browser_navigate, url=url).code == "permission_denied"
            assert refusal(rig.tools.browser_open_tab, url=url).code == "permission_denied"
        assert '"Inside"' in rig.tools.browser_navigate(url=inside.as_uri(), screenshot=True).summary
        rig.click(x=30, y=30, screenshot=True)
        wait_until(lambda: rig.url() == outside.as_uri())
        assert "Outside" not in rig.computer.wait(ms=0, screenshot=True).summary + rig.tabs()[0].title
        assert "didn't load" in refusal(rig.tools.browser_history, direction="reload").message


def test_a_screenshot_during_a_navigation_shows_a_page(rig):
    urls = [
        rig.site.page(f"/{host}", "<body style='background: #00ff00'>").replace("127.0.0.1", host) for host in HOSTS
    ]
    rig.tools.browser_navigate(url=urls[1])
    with ThreadPoolExecutor() as threads:
        touring = threads.submit(lambda: [rig.tools.browser_navigate(url=url) for url in urls * 2])
        while not touring.done():
            assert "responding" not in rig.computer.screenshot().summary
        touring.result()


def test_each_of_our_tools_answers_as_the_spec_says(rig):
    (rig.home / "Uploads" / "report.pdf").write_bytes(b"%PDF")
    rig.show("<input id=it type=file>")
    rig.click(screenshot=True)
    first = rig.tabs()[0].tab
    answers = {
        wire.BROWSER_CHOOSE_FILES.name: rig.tools.browser_choose_files(paths=["report.pdf"]),
        wire.BROWSER_NAVIGATE.name: rig.tools.browser_navigate(url="about:blank", screenshot=True),
        wire.BROWSER_HISTORY.name: rig.tools.browser_history(direction="reload"),
        wire.BROWSER_OPEN_TAB.name: rig.tools.browser_open_tab(),
        wire.BROWSER_TABS.name: rig.tools.browser_tabs(),
        wire.BROWSER_SWITCH_TAB.name: rig.tools.browser_switch_tab(tab=first),
        wire.BROWSER_CLOSE_TAB.name: rig.tools.browser_close_tab(),
    }
    for operation in wire.EXTENSION.operations:
        jsonschema.validate(answers[operation.name].to_wire(), operation.response_schema)


def test_our_tools_take_turns_with_input(rig):
    rig.show(script="onmousedown = () => report('pressed'); onmouseup = () => report('released')")
    with ThreadPoolExecutor() as threads:
        drag = threads.submit(rig.computer.drag, path=[[300, 300], [400, 400]], duration_ms=500)
        wait_until(lambda: "pressed" in rig.site.reports())
        rig.tools.browser_navigate(url="about:blank")
        drag.result()
    wait_until(lambda: "released" in rig.site.reports())


def test_a_recording_follows_the_active_tab(rig, tmp_path):
    def colours():
        """Those of the video so far, in order, each as the index of its one strong channel."""
        with suppress(UsageError):  # No frame has been written yet.
            join_recording(rig.home, tmp_path / "video.mp4")
            with av.open(tmp_path / "video.mp4") as video:
                seen = [tuple(frame.to_ndarray(format="rgb24")[500, 700] > 128) for frame in video.decode(video=0)]
            return [colour.index(True) for colour in dict.fromkeys(seen) if sum(colour) == 1]

    rig.show("<body style='background: #ff0000'>", "onclick = () => document.body.style.background = '#0000ff'")
    recording = rig.desktop.computer_recording.start(request_id="tabs")
    rig.click()
    wait_until(lambda: colours() == [0, 2])
    rig.tools.browser_open_tab(url=rig.site.page("/green", "<body style='background: #00ff00'>"))
    wait_until(lambda: colours() == [0, 2, 1])
    manifest = rig.desktop.computer_recording.end(recording_id=recording.recording_id)
    assert {(segment.width, segment.height) for segment in manifest.segments} == {(802, 600)}


@pytest.mark.slow
def test_the_tab_that_was_active_is_so_again_when_a_later_one_goes(rig):
    popup = rig.site.page("/popup", "<script>onkeyup = () => close()</script>")
    rig.show(script=f"onclick = () => open('{popup}')")
    opener = rig.url()
    rig.desktop.browser.tabs_open(background=True)
    refusal(rig.tools.browser_open_tab, url="http://nowhere.test/")
    assert rig.url() == opener
    rig.click()
    wait_until(lambda: rig.tabs()[-1].title == "popup")
    wait_until(lambda: rig.press("x") and len(rig.tabs()) == 2)
    assert rig.url() == opener


@pytest.mark.slow
def test_the_browsers_two_routes_know_the_same_origins():
    written = OriginStorage(origin="http://written.test", local_storage=[StorageItem(name="cart", value="42")])
    with Desktop(driver="browser", app_settings=SETTINGS, keep_files=False) as desktop:
        desktop.browser.local_storage_set(origins=[written])
        assert desktop.app("chromium").browser.local_storage_get().origins == [written]
