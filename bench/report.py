"""What a part is asked for, and what it hands back."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

Size = tuple[int, int]


class BenchError(Exception):
    """A figure would not mean what its row says."""


@dataclass(frozen=True)
class Options:
    """What the command line asks of every part."""

    sizes: Sequence[Size]
    calls: int | None
    """For every row and server. None leaves the count to each part."""


@dataclass(frozen=True)
class Comparison:
    """One call on one screen, in median milliseconds, for the chart and the README."""

    call: str
    page: str
    size: str
    ours: float
    reference: float
    floor: float

    @property
    def ratio(self) -> float:
        return self.reference / self.ours


@dataclass
class Report:
    """One part's table, and what it adds to the chart and the README."""

    caption: str
    """The conditions that a reader needs beside the figures."""
    rows: list[dict[str, str]] = field(default_factory=list)
    """Cells by column. Every row has the same columns."""
    comparisons: list[Comparison] = field(default_factory=list)
    headline: str = ""
    """Sentences for the README, under the part's own name."""
    derived: dict[str, "Report"] = field(default_factory=dict)
    """Further tables for the same page, by the name that marks each."""

    def markdown(self) -> str:
        columns = list(self.rows[0])
        lines = [columns, ["---"] * len(columns), *([row[column] for column in columns] for row in self.rows)]
        widths = [max(map(len, cells)) for cells in zip(*lines, strict=True)]
        table = (f"| {' | '.join(map(str.ljust, line, widths))} |" for line in lines)
        return "\n".join([self.caption, "", *table])


def median(values: Sequence[float]) -> float:
    return float(np.median(values))


def timing(milliseconds: Sequence[float]) -> str:
    """The median, with p99 in brackets. That is a call that happened: of 100 or fewer, the slowest."""
    return f"{median(milliseconds):.1f} ({np.percentile(milliseconds, 99, method='higher'):.1f})"


def size_name(size: Size) -> str:
    return f"{size[0]}x{size[1]}"
