"""deskspec and Playwright, playing the same episode: a clean browser, a page, and a picture after each step."""

import asyncio
import shutil
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from typing import TypeVar
from urllib.parse import urlsplit

from playwright.async_api import Browser, async_playwright

from bench.episodes.site import CLICKS
from bench.report import BenchError, Size
from deskspec import Desktop, Pool, Sandbox
from deskspec.desktop import AsyncDesktopClient

AT_ONCE = 4

Pictures = list[bytes]
_ItemT = TypeVar("_ItemT")
_ResultT = TypeVar("_ResultT")


async def _nothing() -> None:
    pass


@dataclass(frozen=True)
class Player:
    """A contender that has started."""

    play: Callable[[int], Awaitable[list[Pictures]]]
    """Plays so many episodes."""
    finish: Callable[[], Awaitable[None]] = _nothing
    """Waits for the resets that follow the last episodes. No more can be played after it."""
    is_warm: bool = False
    """Whether it needs no episodes to warm up."""


async def several_at_once(work: Callable[[_ItemT], Awaitable[_ResultT]], items: Iterable[_ItemT]) -> list[_ResultT]:
    turns = asyncio.Semaphore(AT_ONCE)

    async def in_turn(item: _ItemT) -> _ResultT:
        async with turns:
            return await work(item)

    return await asyncio.gather(*map(in_turn, items))


@asynccontextmanager
async def deskspec(driver: str | None, url: str, size: Size, *, video: bool) -> AsyncIterator[Player]:
    """With `video` it is `Pool.map`, which stores each episode. Without, it is `Pool.lease`, which stores nothing."""
    sandbox = Sandbox(ports=[urlsplit(url).port or 80])
    desktop = Desktop(driver=driver, apps=["chromium"], size=size, sandbox=sandbox, keep_files=False)
    async with Pool(desktop, size=AT_ONCE) as pool, AsyncExitStack() as last_leases:

        async def leased(url: str) -> Pictures:
            async with pool.lease() as desktop:
                return await _rollout(desktop, url)

        async def play(count: int) -> list[Pictures]:
            if not video:
                return await several_at_once(leased, [url] * count)
            results = await pool.map(_rollout, [url] * count, progress=False)
            if failed := [result for result in results if not result.ok or result.attempts > 1]:
                raise BenchError(f"a rollout failed: {failed[0].error or failed[0].episode}")
            return [result.value or [] for result in results]

        async def finish() -> None:
            for _ in range(AT_ONCE):
                await last_leases.enter_async_context(pool.lease())

        yield Player(play, finish)


async def _rollout(desktop: AsyncDesktopClient, url: str) -> Pictures:
    await desktop.app("chromium").browser.navigate(url=url)
    await desktop.computer.screenshot()
    results = [await desktop.computer.click(x=x, y=y, screenshot=True) for x, y in CLICKS]
    return [result.image.data for result in results if result.image]


def program(name: str) -> str:
    if not (path := shutil.which(name)):
        raise BenchError(f"{name} is missing: install scripts/requirements/apt-bench.txt")
    return path


@asynccontextmanager
async def headless_shell() -> AsyncIterator[Browser]:
    shell = program("chromium-headless-shell")
    async with async_playwright() as driver, await driver.chromium.launch(executable_path=shell) as browser:
        yield browser


@asynccontextmanager
async def playwright(url: str, size: Size) -> AsyncIterator[Player]:
    """One browser, with a new context for each episode."""
    async with headless_shell() as browser:

        async def episode(url: str) -> Pictures:
            async with await browser.new_context(viewport={"width": size[0], "height": size[1]}) as context:
                page = await context.new_page()
                await page.goto(url)
                await page.screenshot()
                pictures = []
                for x, y in CLICKS:
                    await page.mouse.click(x, y)
                    pictures.append(await page.screenshot())
                return pictures

        yield Player(lambda count: several_at_once(episode, [url] * count))
