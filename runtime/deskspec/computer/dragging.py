"""The points that a drag moves through, and when it moves to each."""

import asyncio
import math
import time
from collections.abc import Awaitable, Callable, Sequence
from itertools import pairwise

from deskspec.computer.driver import Point, UntilIdle

FRAME_S = 1 / 60
"""Apps take in motion once a frame."""

_FIRST_MOVE_PIXELS = 12  # Just more than any toolkit needs to start a drag.
_LAST_PIXELS = (2, 1, 0)


async def move_at_apps_pace(
    path: Sequence[Point], move: Callable[[Point], Awaitable[object]], until_idle: UntilIdle
) -> None:
    """With the button down: make few moves, and give the app a frame and all the time that it needs for each."""
    await until_idle()
    for point in short_route(path):
        frame_ends = time.monotonic() + FRAME_S
        await move(point)
        await asyncio.sleep(frame_ends - time.monotonic())
        await until_idle()


def short_route(path: Sequence[Point]) -> list[Point]:
    """The fewest points after the first with which apps take a drag as they would a slow one.

    It starts with a small move, since some apps measure from where they noticed the drag. It ends with three of a
    pixel: a target must see the pointer arrive before it takes a drop, and a map glides on after a fast release.
    """
    points = [path[0], *(point for _, point in route(path, 2 * len(path) - 3))]
    start = _towards(points[0], points[1], _FIRST_MOVE_PIXELS)
    end = [_towards(points[-1], points[-2], pixels) for pixels in _LAST_PIXELS]
    return [*([] if start == points[1] else [start]), *points[1:-1], *end]


def route(path: Sequence[Point], step_count: int) -> list[tuple[float, Point]]:
    """About `step_count` points after the first, through every waypoint, each with its share of the whole way."""
    total = sum(math.dist(start, end) for start, end in pairwise(path))
    if not total:
        return [(1.0, path[-1])]
    steps = []
    done = 0.0
    for start, end in pairwise(path):
        share = math.dist(start, end) / total
        count = math.ceil(share * step_count)
        steps += [(done + share * step / count, _between(start, end, step / count)) for step in range(1, count + 1)]
        done += share
    return steps


def _towards(start: Point, end: Point, pixels: float) -> Point:
    return _between(start, end, min(pixels / (math.dist(start, end) or 1), 1))


def _between(start: Point, end: Point, part: float) -> Point:
    return Point(round(start.x + (end.x - start.x) * part), round(start.y + (end.y - start.y) * part))
