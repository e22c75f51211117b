"""What a soak saw, as a table and a list of failures. Input events are worded as page.html words them."""

from collections import Counter, deque
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from statistics import median
from typing import TypeAlias

from bench.soak.usage import ALLOWANCES, Gauge

Input: TypeAlias = tuple[str, ...]
"""The events that one call must cause. The first is one that no other client causes."""

_QUOTED_EVENTS = 6

_EVENT_KINDS = {"down": "button presses", "up": "button releases", "text": "characters", "key": "keys"}
_LEAST_RECORDED = 0.95  # Of the run's time. A starved encoder leaves short gaps between segments.


@dataclass(frozen=True)
class Trend:
    """How one figure moved. `early` and `late` are its medians in the second and the last quarter of the run."""

    early: float
    late: float
    peak: float

    @classmethod
    def of(cls, samples: Sequence[float]) -> "Trend":
        quarter = len(samples) // 4
        return cls(median(samples[quarter : 2 * quarter]), median(samples[-quarter:]), max(samples))

    def is_flat(self, allowance: float) -> bool:
        return self.late - self.early <= allowance


@dataclass
class Outcome:
    """The samples, the input and the problems of one soak."""

    calls: int = 0
    seconds: float = 0
    video_s: float = 0
    samples: list[dict[Gauge, float]] = field(default_factory=list)
    sent: list[list[Input]] = field(default_factory=list)
    got: list[str] = field(default_factory=list)
    notches_sent: int = 0
    notches_got: float = 0
    problems: list[str] = field(default_factory=list)

    def failures(self) -> list[str]:
        failures = [*self.problems, *growth(self.samples, ALLOWANCES)]
        if discrepancy := first_discrepancy(self.sent, self.got):
            failures.append(discrepancy)
        if self.notches_got != self.notches_sent:
            failures.append(f"the page got {self.notches_got:g} of {self.notches_sent} notches")
        if self.video_s < _LEAST_RECORDED * self.seconds:
            failures.append(f"the recording has {self.video_s:.0f} of {self.seconds:.0f} s")
        return failures

    def table(self) -> str:
        lines = [f"{self.calls:,} calls in {self.seconds:.0f} s, with {self.video_s:.0f} s of video", ""]
        lines += trend_table(self.samples, ALLOWANCES)
        sent = _count_kinds(event for inputs in self.sent for events in inputs for event in events)
        got = _count_kinds(self.got)
        lines += ["", _row("", "sent", "got")]
        lines += [_row(name, sent[kind], got[kind]) for kind, name in _EVENT_KINDS.items()]
        lines.append(_row("wheel notches", self.notches_sent, f"{self.notches_got:g}"))
        return "\n".join(lines)


def growth(samples: Sequence[Mapping[Gauge, float]], allowances: Mapping[Gauge, float | None]) -> list[str]:
    """A sentence for each figure that isn't flat."""
    failures = []
    for (owner, unit), allowance in allowances.items():
        trend = Trend.of([usage[owner, unit] for usage in samples])
        if allowance is not None and not trend.is_flat(allowance):
            failures.append(f"{owner} grew from {trend.early:.1f} to {trend.late:.1f} {unit}")
    return failures


def trend_table(samples: Sequence[Mapping[Gauge, float]], allowances: Mapping[Gauge, float | None]) -> list[str]:
    lines = [_row("", "early", "late", "peak", "may grow")]
    for gauge, allowance in allowances.items():
        trend = Trend.of([usage[gauge] for usage in samples])
        figures = (f"{round(figure, 1):g}" for figure in (trend.early, trend.late, trend.peak))
        lines.append(_row(", ".join(gauge), *figures, "-" if allowance is None else allowance))
    return lines


def first_discrepancy(sent: Sequence[Sequence[Input]], got: Sequence[str]) -> str | None:
    """None if `got` is every client's inputs and nothing else: each one unbroken, and each client's in their order."""
    waiting = [deque(inputs) for inputs in sent]
    position = 0
    while position < len(got):
        client = next((n for n, inputs in enumerate(waiting) if inputs and inputs[0][0] == got[position]), None)
        if client is None:
            return f"event {position} begins no client's next input: {_quote(got, position)}"
        expected = waiting[client].popleft()
        for offset, event in enumerate(expected):
            if position == len(got) or got[position] != event:
                return (
                    f"at event {position} client {client} sent {_quote(expected, offset)}, not {_quote(got, position)}"
                )
            position += 1
    for client, inputs in enumerate(waiting):
        if inputs:
            return f"the page never got {_quote(inputs[0], 0)} of client {client}"
    return None


def _quote(events: Sequence[str], start: int) -> list[str]:
    return list(events[start : start + _QUOTED_EVENTS])


def _count_kinds(events: Iterable[str]) -> Counter[str]:
    return Counter(event.partition(" ")[0] for event in events)


def _row(name: str, *cells: object) -> str:
    return f"{name:<22}" + "".join(f"{cell!s:>10}" for cell in cells)
