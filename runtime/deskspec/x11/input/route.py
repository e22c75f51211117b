"""The motion of a drag. Pure."""

import math
from collections.abc import Sequence
from itertools import pairwise

from deskspec.computer.driver import Point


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
        for step in range(1, count + 1):
            part = step / count
            point = Point(round(start.x + (end.x - start.x) * part), round(start.y + (end.y - start.y) * part))
            steps.append((done + share * part, point))
        done += share
    return steps
