"""Ending a set of processes that may fork, stop or ignore us meanwhile."""

import signal
import time
from collections.abc import Callable, Collection

from .scanner import ScannedProcess, Scanner

KILL_TIMEOUT_S = 10.0  # After SIGKILL. What outlasts it is stuck in the kernel, and waiting on would hang the owner.

Identities = set[tuple[int, int]]
Chooser = Callable[[list[ScannedProcess], Identities], list[ScannedProcess]]


class Sweep:
    """Ends a set of processes: SIGTERM, a grace period, then SIGKILL, until none is left.

    `choose` picks the targets from all descendants. It is also told whom it picked before, since a target that loses
    its parent can no longer be told by its ancestry. Those that `unawaited` picks at first are only killed: that
    ends their code at once, while the kernel takes a while to free what a large program had.
    """

    def __init__(self, scanner: Scanner, choose: Chooser, grace_s: float, unawaited: Collection[Chooser] = ()) -> None:
        self._choose_unawaited, self._unawaited = unawaited, set[tuple[int, int]]()
        self._scanner = scanner
        self._choose = choose
        self._grace_s = grace_s
        self._began: float | None = None
        self._known: Identities = set()
        self._left_alone: Identities = set()

    def advance(self, descendants: list[ScannedProcess]) -> bool:
        """Send the signals that are due, and say whether the sweep is over."""
        now = time.monotonic()
        if self._began is None:  # Not earlier: on a busy machine, finding the targets could use up their grace.
            self._began = now
            self._unawaited = {p.identity for choose in self._choose_unawaited for p in choose(descendants, set())}
        overdue_s = now - self._began - self._grace_s
        targets = [p for p in self._choose(descendants, self._known) if p.running]
        targets = [p for p in targets if p.identity not in self._left_alone]
        # Later arrivals get no SIGTERM: they are likely the clean-up that the first one asked for.
        first_signals = () if self._known else (signal.SIGTERM, signal.SIGCONT)
        for target in targets:
            self._known.add(target.identity)
            try:
                for number in (signal.SIGKILL,) if overdue_s >= 0 else first_signals:
                    self._scanner.send(target, number)
            except ProcessLookupError:
                continue
            except PermissionError:  # It has become another user, as under sudo.
                self._left_alone.add(target.identity)
        if overdue_s >= 0:
            self._left_alone |= self._unawaited
        return not targets or overdue_s > KILL_TIMEOUT_S
