"""The task, run twice on one desktop: `python -m examples.shop.task [FOLDER]`. The episodes go to FOLDER/episodes."""

import asyncio
import sys
from collections.abc import Awaitable, Callable
from dataclasses import asdict, dataclass
from pathlib import Path

from deskspec import Desktop
from deskspec.desktop import AsyncDesktopClient
from deskspec.episodes import Summary
from examples.shop.agent import StuckError, Tools, connect, shopper
from examples.shop.grader import Grade, grade
from examples.shop.shop import Shop, open_shop

PROMPT = "Buy what is left on the shopping list in Documents, and download the receipt."
SEED = Path(__file__).parent / "seed"

Agent = Callable[[Tools, str], Awaitable[None]]


@dataclass(frozen=True)
class Attempt:
    episode: Summary
    grade: Grade | None
    """None if the environment failed or a person took over, which is no score for the agent, good or bad."""


def computer(shop: Shop, state: Path | None = None) -> Desktop:
    return Desktop(seed=SEED, state=state, apps=["chromium"], app_settings={"chromium": {"start_urls": [shop.url]}})


async def attempt(desktop: AsyncDesktopClient, shop: Shop, agent: Agent) -> Attempt:
    await desktop.episodes.begin(name="Buy from the shopping list")
    try:
        await desktop.episodes.note(kind="prompt", text=PROMPT)
        async with connect(desktop.info.mcp_url, desktop.info.agent_token) as tools:
            try:
                await agent(tools, PROMPT)
            except StuckError as stuck:
                await desktop.episodes.note(kind="stuck", text=str(stuck))
        verdict = await grade(desktop, shop)
        await desktop.episodes.note(kind="grade", text=verdict.reason, data=asdict(verdict))
    finally:
        episode = await desktop.episodes.end()
    return Attempt(episode, verdict if episode.valid and not episode.taken_over else None)


async def reset(desktop: AsyncDesktopClient, shop: Shop) -> None:
    await desktop.reset()
    shop.orders.clear()  # The shop is outside the desktop, so its state is ours to put back.


async def main(state: Path | None = None) -> None:
    with open_shop() as shop:
        async with computer(shop, state) as desktop:
            print(f"Watch at {desktop.info.view_url}")
            for _ in range(2):
                result = await attempt(desktop, shop, shopper)
                print(result.grade or f"Not scored: {result.episode.cause or 'a person took over'}")
                print(f"  deskspec replay {result.episode.folder}")
                await reset(desktop, shop)


if __name__ == "__main__":
    asyncio.run(main(*map(Path, sys.argv[1:])))
