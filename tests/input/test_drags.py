"""Drags that name no duration, and so go at the app's pace."""

from pathlib import Path

import pytest

from deskspec.computer import Point
from deskspec.computer.dragging import short_route
from deskspec.desktop import Desktop
from deskspec.x11 import X11Driver
from tests.support.browser import LOOPBACK_ONLY
from tests.support.site import loopback_site
from tests.support.waiting import wait_until

STYLE = "<style>body { margin: 0 } #it { position: fixed; inset: 0 auto 0 0; width: 200px }</style>"
DROP = """<div id=it draggable=true>drag</div><script>
    let got = [];
    ondragover = (event) => event.preventDefault();
    ondrop = (event) => got.push(event.x);"""
# Each page leaves in `got` what a drag from x = 100 to x = 500 must give it.
PAGES = {
    "drop": (DROP, [500]),
    "drop on a slow page": (
        DROP + "ondragstart = ondragenter = () => { for (const end = Date.now() + 150; Date.now() < end; ); }",
        [500],
    ),
    "drop on a target that appears after the start": (
        DROP + "ondragover = null; ondragstart = () => setTimeout(() => (ondragover = (e) => e.preventDefault()))",
        [500],
    ),
    "slider that moves once a frame": (
        """<script>
        let got, frame;
        onpointerdown = () => (onpointermove = ({ x }) => (frame = requestAnimationFrame(() => (got = x))));
        onpointerup = () => (onpointermove = cancelAnimationFrame(frame));""",
        500,
    ),
    "list that measures from where it noticed the drag": (
        """<script>
        let got, from;
        onpointermove = ({ x, buttons }) => buttons && x > 105 && (got = Math.round((x - (from ??= x)) / 50));""",
        8,
    ),
    "map that glides on after a fast release": (
        """<script>
        let got, moves = [];
        onpointermove = (event) => event.buttons && moves.push(event);
        onpointerup = (up) => (got = moves.some((move) => up.timeStamp - move.timeStamp < 50 && move.x < 490));""",
        False,
    ),
    "selection": (
        """<div id=it style="left: 90px; width: 420px; line-height: 100vh">
        <span style="margin: 50px">all of it</span></div>
        <script>let got; onmouseup = () => (got = String(getSelection()))""",
        "all of it",
    ),
}


@pytest.fixture(scope="module", params=[None, "browser"], ids=["desktop", "headless"])
def browser_desktop(request):
    settings = {"chromium": {"flags": [LOOPBACK_ONLY]}}
    with Desktop(driver=request.param, apps=["chromium"], app_settings=settings, keep_files=False) as desktop:
        yield desktop


@pytest.mark.slow
@pytest.mark.parametrize("name", PAGES)
def test_a_page_follows_a_drag(browser_desktop, name):
    browser, (page, wanted) = browser_desktop.app("chromium").browser, PAGES[name]
    y = 300 + 20 * list(PAGES).index(name)
    with loopback_site() as site:
        browser.navigate(url=site.page("/page", f"{STYLE}{page}</script>"))
        browser_desktop.computer.screenshot()

        browser_desktop.computer.drag(path=[[100, y], [500, y]], screenshot=True)

        assert browser.page_evaluate(expression="got").value == wanted


@pytest.mark.slow
def test_a_file_is_dropped_into_a_folder(tmp_path):
    (tmp_path / "box").mkdir()
    (tmp_path / "box" / "kept.txt").touch()
    (tmp_path / "note.txt").touch()
    with Desktop(apps=["thunar"], seed=tmp_path, keep_files=False) as desktop:
        desktop.computer.screenshot()
        middles = {e.name: [e.x + e.width // 2, e.y + e.height // 2] for e in desktop.elements.list().elements}

        desktop.computer.drag(path=[middles["note.txt"], middles["box"]], screenshot=True)

        wait_until(Path(desktop.info.home, "box", "note.txt").exists)


def test_a_window_moves_as_far_as_its_title_is_dragged():
    with Desktop(keep_files=False) as desktop:
        desktop.computer.screenshot()
        [before] = desktop.windows.list().windows
        x, y = before.x + 200, before.y - 8

        desktop.computer.drag(path=[[x, y], [x + 90, y + 70]])

        [after] = desktop.windows.list().windows
        assert (after.x - before.x, after.y - before.y) == (90, 70)


def test_a_subclass_of_the_stock_driver_gets_each_drag_in_its_own_method():
    durations = []

    class Logging(X11Driver):
        async def drag(self, path, button, duration_ms, modifiers):
            durations.append(duration_ms)

    with Desktop(driver=Logging(size=(320, 240)), keep_files=False) as desktop:
        desktop.computer.screenshot()
        desktop.computer.drag(path=[[10, 10], [90, 90]])

    assert durations == [500]


@pytest.mark.parametrize("path", [[(0, 0), (400, 0)], [(5, 5), (5, 5)], [(0, 0), (1, 1)], [(9, 9), (90, 0), (9, 9)]])
def test_a_short_route_passes_every_point_and_stays_among_them(path):
    points = short_route([Point(*point) for point in path])

    rest = iter(points)
    assert all(point in rest for point in path[1:])
    assert points[-1] == path[-1]
    for axis, values in enumerate(zip(*path, strict=True)):
        assert all(min(values) <= point[axis] <= max(values) for point in points)
