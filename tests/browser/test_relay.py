"""Playwright and Puppeteer on a desktop's browser, through `cdp`."""

import asyncio
import io
import json
from pathlib import Path

import httpx
import pytest
from PIL import Image
from playwright.sync_api import sync_playwright
from websockets.exceptions import ConnectionClosed, InvalidStatus
from websockets.sync.client import connect

from deskspec.client import Client
from deskspec.desktop import Desktop
from deskspec.fleet import Pool
from deskspec.generated import core
from deskspec.process.sandbox import Sandbox
from tests.support.browser import LOOPBACK_ONLY
from tests.support.node import node_tools, run_tool
from tests.support.site import loopback_site
from tests.support.waiting import wait_until

SIZE = (800, 600)
COVER = "style='position: fixed; inset: 0; width: 100%'"
LATE = f"<button {COVER} onclick=\"setTimeout(() => document.title = 'late', 300)\">Go</button>"
PUPPETEER = """
const browser = await (await import("puppeteer-core")).connect({browserWSEndpoint: process.argv[1]});
const [page] = await browser.pages();
await page.goto(process.argv[2]);
await page.type("input", "Ada");
await page.screenshot();
console.log(await page.$eval("input", input => input.value));
await browser.close();
"""


@pytest.fixture(scope="module")
def site():
    with loopback_site() as site:
        yield site


def confined(site, driver):
    """In the sandbox, with the network off."""
    settings = {"chromium": {"start_urls": [site.page("/start")], "flags": [LOOPBACK_ONLY]}}
    options = {"size": SIZE, "keep_files": False, "sandbox": Sandbox(ports=[site.port])}
    return Desktop(driver=None if driver == "x11" else driver, apps=["chromium"], app_settings=settings, **options)


@pytest.fixture(scope="module", params=["browser", pytest.param("x11", marks=pytest.mark.slow)])
def desktop(request, site):
    with confined(site, request.param) as desktop:
        yield desktop


@pytest.fixture
def browser(desktop):
    return desktop.app("chromium").browser


def click(desktop):
    size = Image.open(io.BytesIO(desktop.computer.screenshot().image.data)).size
    assert size == SIZE
    desktop.computer.click(x=400, y=400)


def ask(socket, method, **params):
    socket.send(json.dumps({"id": 1, "method": method, "params": params}))
    return json.loads(socket.recv(30))


def test_playwright_works_beside_the_agent_and_leaves_no_trace(desktop, browser, site):
    size = browser.page_viewport()
    with sync_playwright() as playwright:
        client = playwright.chromium.connect_over_cdp(browser.cdp(user="grader").http_url)
        [context] = client.contexts
        [page] = context.pages
        page.goto(site.page("/form", "<input><button onclick=\"document.title = confirm('Own?')\">Ask</button>"))
        page.fill("input", "Ada")
        assert page.evaluate("text => text.length", "x" * 300_000) == 300_000
        assert Image.open(io.BytesIO(page.screenshot())).size == (size.width, size.height)
        page.once("dialog", lambda dialog: dialog.accept())
        page.click("button")
        assert (page.title(), browser.page_evaluate(expression="document.querySelector('input').value").value) == (
            "true",
            "Ada",
        )

        other = context.new_page()
        other.goto(site.page("/other"))
        assert [tab.title for tab in browser.record().tabs if tab.active] == ["other"]
        other.close()
        wait_until(
            lambda: [(tab.title, tab.closed_by) for tab in browser.record().closed_tabs] == [("other", "agentenv")]
        )

        page.goto(site.page("/ask", f"<button {COVER} onclick=\"document.title = confirm('Agent?')\">Ask</button>"))
        click(desktop)
        wait_until(lambda: browser.page_state().dialog)
        context.cookies()  # Had Playwright heard of the dialog, it would have dismissed it by now.
        browser.dialog_answer(accept=True)
        assert page.title() == "true"

        with page.expect_download():
            browser.navigate(url=site.download("/file", b"1", "report.csv"))
        wait_until(lambda: any(each.ended_at for each in browser.downloads_list().downloads))
        client.close()

    browser.navigate(url=f"{site.url}/file")
    done = wait_until(
        lambda: len(got := [each for each in browser.downloads_list().downloads if each.sha256]) == 2 and got
    )
    assert [Path(each.path).parts[-2:] for each in done] == [
        ("Downloads", "report.csv"),
        ("Downloads", "report (1).csv"),
    ]
    assert [(dialog.message, dialog.answer) for dialog in browser.record().dialogs] == [
        ("Own?", "accepted"),
        ("Agent?", "accepted"),
    ]
    browser.navigate(url=site.page("/late", LATE))
    click(desktop)
    assert browser.page_evaluate(expression="[document.title, innerWidth, innerHeight]").value == [
        "late",
        size.width,
        size.height,
    ]


def test_puppeteer_works_and_its_close_only_disconnects(desktop, browser, site):
    size, arguments = browser.page_viewport(), (browser.cdp(user="grader").ws_url, site.page("/name", "<input>"))
    assert run_tool("node", "--input-type=module", "-e", PUPPETEER, *arguments, cwd=node_tools()) == "Ada\n"
    found = browser.page_evaluate(expression="[document.querySelector('input').value, innerWidth, innerHeight]").value
    assert found == ["Ada", size.width, size.height]
    assert [launch.event for launch in browser.record().launches] == ["launch"]


def test_a_client_that_is_paused_holds_up_no_tab(browser, site):
    with connect(browser.cdp(user="paused").ws_url, proxy=None, max_queue=None) as socket:
        ask(socket, "Target.setAutoAttach", autoAttach=True, waitForDebuggerOnStart=True, flatten=True)
        browser.tabs_close(tab=browser.tabs_open(url=site.page("/new"), timeout_s=20).tab)


def test_agents_pages_and_bad_messages_are_refused(desktop, browser):
    urls = browser.cdp(user="grader")
    assert urls == browser.cdp(user="grader") != browser.cdp(user="other")
    assert browser.cdp(user="grader", origin="https://gateway.test").ws_url.startswith(
        "wss://gateway.test/svc/chromium/"
    )
    token = urls.http_url.split("/")[-2]
    with Client(desktop.info.url, token=desktop.info.agent_token) as agent, pytest.raises(core.UnauthorizedError):
        agent.app("chromium").browser.cdp(user="agent")
    with httpx.Client(trust_env=False) as http:
        assert [page["type"] for page in http.get(f"{urls.http_url}json/list").json()] == ["page"]
        for headers in ({"Origin": "http://shop.test"}, {"Origin": "null"}, {"Host": "shop.test"}):
            assert http.get(f"{urls.http_url}json/version", headers=headers).status_code == 403
        assert http.get(f"{urls.http_url}json/list".replace(token, desktop.info.agent_token)).status_code == 403
    for url, origin in ((urls.ws_url, "http://shop.test"), (urls.ws_url.replace(token, "0" * 48), None)):
        with pytest.raises(InvalidStatus, match="403"):
            connect(url, origin=origin, proxy=None).close()

    with connect(urls.ws_url, proxy=None) as socket:
        for bad in (
            "{",
            "[]",
            '{"id": 1, "method": "A.b", "params": {"a": NaN}}',
            '{"id": 1, "method": "A.b", "sessionId": "x"}',
        ):
            socket.send(bad)
            assert "error" in json.loads(socket.recv(30))
        assert "error" in ask(socket, "No.such")
        assert "product" in ask(socket, "Browser.getVersion")["result"]


def test_the_address_stays_out_of_episodes_and_outlasts_a_reset(desktop, browser):
    desktop.episodes.begin()
    urls = browser.cdp(user="grader")
    with pytest.raises(core.InvalidArgumentError):
        browser.tabs_activate(tab=f"marker {{Authorization: 'Bearer SECRET'}} {urls.ws_url} Cookie: sid=SECRET")
    desktop.episodes.end()
    written = b"".join(path.read_bytes() for path in Path(desktop.info.state).rglob("*.json*"))
    assert b"marker" in written
    assert urls.http_url.split("/")[-2].encode() not in written
    assert b"SECRET" not in written

    with connect(urls.ws_url, proxy=None) as socket:
        desktop.core.data_reset()
        with pytest.raises(ConnectionClosed, match="the browser has ended"):
            socket.recv(30)
    with connect(urls.ws_url, proxy=None) as socket:
        assert "result" in ask(socket, "Browser.getVersion")


def title_by_playwright(url):
    with sync_playwright() as playwright:
        return playwright.chromium.connect_over_cdp(url).contexts[0].pages[0].title()


@pytest.mark.slow
async def test_the_relay_ends_with_a_pools_lease(site):
    async with Pool(confined(site, "browser"), size=1) as pool:
        async with pool.lease() as desktop:
            urls = await desktop.app("chromium").browser.cdp(user="grader")
            assert await asyncio.to_thread(title_by_playwright, urls.http_url) == "start"
            socket = await asyncio.to_thread(connect, urls.ws_url, proxy=None)
        with socket:
            async with pool.lease() as desktop, httpx.AsyncClient(trust_env=False) as http:
                with pytest.raises(ConnectionClosed):
                    await asyncio.to_thread(socket.recv, 30)
                old = desktop.info.url + httpx.URL(urls.http_url).path
                assert (await http.get(f"{old}json/version")).status_code == 403
