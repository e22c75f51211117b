"""The record of what is held down, by whom, and until when."""

from collections.abc import Iterable
from typing import NamedTuple

from deskspec.generated.computer import Button


class HeldKey(NamedTuple):
    caller: str
    key: str


class HeldButton(NamedTuple):
    button: Button


Hold = HeldKey | HeldButton


class Held:
    """Holds in the order pressed, each with the time at which it must end."""

    def __init__(self) -> None:
        self._deadlines: dict[Hold, float] = {}

    def __contains__(self, hold: Hold) -> bool:
        return hold in self._deadlines

    def hold(self, holds: Iterable[Hold], until: float) -> None:
        self._deadlines.update(dict.fromkeys(holds, until))

    def move_deadline(self, holds: Iterable[Hold], until: float) -> None:
        """Like `hold`, but what has gone up stays up."""
        self.hold([hold for hold in holds if hold in self], until)

    def forget(self, holds: Iterable[Hold]) -> None:
        for hold in holds:
            self._deadlines.pop(hold, None)

    def keys_of(self, caller: str) -> list[HeldKey]:
        return [hold for hold in self._deadlines if isinstance(hold, HeldKey) and hold.caller == caller]

    def holders(self, keys: Iterable[str]) -> list[HeldKey]:
        """Every caller's hold on these keys: there is one keyboard, so a key that goes up does so for all."""
        wanted = set(keys)
        return [hold for hold in self._deadlines if isinstance(hold, HeldKey) and hold.key in wanted]

    def due(self, now: float) -> list[Hold]:
        """What must go up by `now`, last pressed first."""
        return [hold for hold, deadline in reversed(self._deadlines.items()) if deadline <= now]

    def next_deadline(self) -> float | None:
        return min(self._deadlines.values(), default=None)
