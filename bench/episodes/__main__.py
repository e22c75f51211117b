"""`python -m bench.episodes`: times one contender, as when profiling it."""

import asyncio

import click

from bench.episodes.contest import CONTENDERS, cost_of_episode
from bench.episodes.site import PAGES


@click.command()
@click.argument("contender", type=click.Choice(list(CONTENDERS)))
@click.option("--episodes", type=click.IntRange(1), default=4, show_default=True, help="After up to 4 to warm up.")
@click.option("--page", type=click.Choice(PAGES), default=PAGES[0], show_default=True)
def main(contender: str, episodes: int, page: str) -> None:
    """Play episodes at 1280x800, four at a time."""
    cost = asyncio.run(cost_of_episode(CONTENDERS[contender], page, (1280, 800), episodes))
    click.echo(f"{1 / cost.elapsed:.2f} episodes a second, and {1000 * cost.processor:.0f} ms of CPU for each")


if __name__ == "__main__":
    main()
