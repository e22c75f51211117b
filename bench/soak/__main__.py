"""`python -m bench.soak`"""

import asyncio
import sys

import click

from bench.soak.episodes.run import FEWEST_EPISODES, soak_episodes
from bench.soak.run import CLIENTS, ROUNDS, soak


@click.command()
@click.option("--calls", type=click.IntRange(min=CLIENTS * ROUNDS), default=50_000, show_default=True)
@click.option("--episodes", type=click.IntRange(min=FEWEST_EPISODES), help="Play whole episodes, in place of calls.")
@click.option("--seed", default=0, show_default=True, help="Chooses the calls, or the episodes and their faults.")
def main(calls: int, episodes: int | None, seed: int) -> None:
    """Make mixed calls from 8 clients, or play episodes with faults. Exit with 1 if anything grows or is lost."""
    outcome = asyncio.run(soak_episodes(episodes, seed)) if episodes else asyncio.run(soak(calls, seed))
    failures = outcome.failures()
    print(outcome.table(), end="\n\n")
    passed = f"Passed: flat, and {'every episode' if episodes else 'all input'} accounted for."
    print("\n".join(f"FAILED: {failure}" for failure in failures) or passed)
    sys.exit(1 if failures else 0)


if __name__ == "__main__":
    main()
