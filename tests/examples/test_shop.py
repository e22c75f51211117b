"""The shop task in examples/. The tests are synchronous because Playwright is."""

import asyncio
import os
import signal
from contextlib import asynccontextmanager
from pathlib import Path

import psutil
import pytest

from deskspec.episodes import read_episode
from examples.shop import grader, task
from examples.shop.agent import ADD_TO_CART, PLACE_ORDER, RECEIPT, SEARCH, connect, shopper
from examples.shop.grader import Grade
from examples.shop.shop import open_shop
from tests.support.command import deskspec
from tests.support.playwright import chromium, opened


@asynccontextmanager
async def running(state):
    with open_shop() as shop:
        computer = task.computer(shop, state)
        computer.keep_files = False
        async with computer as desktop:
            yield desktop, shop


async def put_in_cart(tools, name):
    await tools.click(SEARCH)
    await tools.type(f"{name}\n")
    await tools.click(ADD_TO_CART)
    await tools.find(PLACE_ORDER)


async def idler(tools, prompt):
    pass


async def careless(tools, prompt):
    await put_in_cart(tools, "Red teapot")
    await tools.click(PLACE_ORDER)
    await tools.click(RECEIPT)


async def traces(desktop):
    browser = desktop.app("chromium").browser
    return {
        "cookies": {cookie.name: cookie.value for cookie in (await browser.cookies_get()).cookies},
        "files": [file.name for file in Path(desktop.info.home, "Downloads").iterdir()],
        "tabs": len((await browser.record()).tabs),
    }


async def buy_twice(state):
    async with running(state) as (desktop, shop):
        first = await task.attempt(desktop, shop, shopper)
        assert first.grade.score == 1, first
        async with connect(desktop.info.mcp_url, desktop.info.agent_token) as tools:
            await put_in_cart(tools, "Ochre mug")
        assert await traces(desktop) == {"cookies": {"cart": "Ochre%20mug"}, "files": ["receipt-1001.txt"], "tabs": 2}
        await task.reset(desktop, shop)
        assert await traces(desktop) == {"cookies": {}, "files": [], "tabs": 1}
        return first, await task.attempt(desktop, shop, shopper)


@pytest.mark.slow
def test_the_agent_buys_twice_from_a_clean_start_and_its_replay_opens(tmp_path):
    attempts = asyncio.run(buy_twice(tmp_path / "state"))

    for attempt, number in zip(attempts, (1001, 1002), strict=True):
        assert attempt.grade == Grade(1, f"Bought Blue teapot and kept receipt-{number}.txt.")
        episode = read_episode(attempt.episode.folder)
        assert (episode.summary.valid, episode.summary.errors) == (True, 0)
        notes = {event.kind: event for event in episode.events if event.type == "note"}
        assert (notes["prompt"].text, notes["grade"].data["score"]) == (task.PROMPT, 1)

    replay = tmp_path / "replay.html"
    written = deskspec("replay", attempts[1].episode.folder, "--out", replay)
    assert written.returncode == 0, written.stderr
    with chromium() as browser, opened(browser, replay.as_uri(), offline=True) as page:
        assert page.get_by_role("heading", level=1).inner_text() == "Buy from the shopping list"
        assert page.locator("#verdict").inner_text() == "Valid"
        page.locator("video:visible").wait_for()
        page.get_by_role("searchbox").fill("receipt-1002")
        page.get_by_role("option").filter(has_text="Bought Blue teapot").wait_for()


@pytest.mark.slow
def test_the_grader_fails_doing_nothing_and_buying_the_wrong_thing(tmp_path):
    async def grades():
        async with running(tmp_path / "state") as (desktop, shop):
            return [(await task.attempt(desktop, shop, agent)).grade for agent in (idler, careless)]

    assert asyncio.run(grades()) == [
        Grade(0, "Bought nothing, but the list says Blue teapot."),
        Grade(0, "Bought Red teapot, but the list says Blue teapot."),
    ]


@pytest.mark.slow
def test_the_grader_wants_the_receipt_as_it_was_downloaded(tmp_path, monkeypatch):
    async def hasty(tools, prompt):
        await put_in_cart(tools, "Blue teapot")
        await tools.click(PLACE_ORDER)
        await tools.find(RECEIPT)

    async def finisher(tools, prompt):
        await tools.click(RECEIPT)

    async def scenario():
        async with running(tmp_path / "state") as (desktop, shop):
            with monkeypatch.context() as patch:
                patch.setattr(grader, "DOWNLOAD_WAIT_S", 1)
                assert (await task.attempt(desktop, shop, hasty)).grade == Grade(0, "The receipt was not downloaded.")
            assert (await task.attempt(desktop, shop, finisher)).grade.score == 1
            Path(desktop.info.home, "Downloads/receipt-1001.txt").write_text("Total: $0")
            assert await grader.grade(desktop, shop) == Grade(0, "The receipt in Downloads is gone or was changed.")

    asyncio.run(scenario())


@pytest.mark.slow
def test_an_attempt_whose_display_dies_is_not_scored(tmp_path):
    others = set(psutil.Process().children(recursive=True))

    async def unlucky(tools, prompt):
        ours = set(psutil.Process().children(recursive=True)) - others
        # Unlike asking each for its name, this skips one of Chromium's that has just exited.
        [display] = [each for each in psutil.process_iter(["name"]) if each in ours and each.info["name"] == "Xvfb"]
        os.kill(display.pid, signal.SIGKILL)
        await shopper(tools, prompt)

    async def scenario():
        async with running(tmp_path / "state") as (desktop, shop):
            return await task.attempt(desktop, shop, unlucky)

    attempt = asyncio.run(scenario())
    assert (attempt.grade, attempt.episode.valid, attempt.episode.cause.part) == (None, False, "x_server")
