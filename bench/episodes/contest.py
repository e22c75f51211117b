"""Timing one contender on one page."""

from collections.abc import Callable, Mapping
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass
from functools import partial

from bench.episodes import players
from bench.episodes.browsergym_pool import browsergym
from bench.episodes.meter import Cost, metered
from bench.episodes.site import Pages, serving, stale_pictures
from bench.report import BenchError, Size


@dataclass(frozen=True)
class Contender:
    """A row of the table."""

    title: str
    start: Callable[[str, Size], AbstractAsyncContextManager[players.Player]]
    episodes: int
    """How many are timed, unless the command line says."""
    has_video: bool = False


CONTENDERS: Mapping[str, Contender] = {
    "desktop": Contender("Desktop", partial(players.deskspec, None, video=False), 16),
    "headless": Contender("Headless driver", partial(players.deskspec, "browser", video=False), 16),
    "desktop-video": Contender("Desktop, `Pool.map`", partial(players.deskspec, None, video=True), 8, has_video=True),
    "headless-video": Contender(
        "Headless driver, `Pool.map`", partial(players.deskspec, "browser", video=True), 8, has_video=True
    ),
    "playwright": Contender("Playwright", players.playwright, 16),
    "browsergym": Contender("BrowserGym", browsergym, 4),
}


async def cost_of_episode(contender: Contender, page: str, size: Size, count: int) -> Cost:
    """The mean of `count`. The pictures are checked after the clock has stopped."""
    with serving(Pages) as port:
        async with contender.start(f"http://127.0.0.1:{port}/{page}", size) as player:
            if not player.is_warm:
                await player.play(min(count, players.AT_ONCE))
            async with metered() as cost:
                episodes = await player.play(count)
                await player.finish()
    if stale := sum(map(stale_pictures, episodes)):
        raise BenchError(f"{contender.title}: {stale} pictures of the {page} page don't show their click")
    return cost.shared_by(count)
