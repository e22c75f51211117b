"""The desktop's latest actions, kept for viewers who join later."""

import itertools
import time
from collections import OrderedDict
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager

from deskspec.contract import JsonObject
from deskspec.episodes.activity import Activity
from deskspec.generated.episode_format import WITHHELD, CallEvent, Event
from deskspec.generated.view import MAX_HISTORY, PERSON_ROLE
from deskspec.viewer.live.feed import shown_to_viewers


class History:
    """Holds each action once, in its last state, and only as much of it as a viewer may see."""

    def __init__(self) -> None:
        self._events: OrderedDict[tuple[str, int], Event] = OrderedDict()
        self._numbers = itertools.count()
        self._followers: list[Callable[[Event], None]] = []
        self.dropped = 0

    def recording(self, activity: Activity) -> AbstractContextManager[None]:
        return activity.listening_with_images(lambda event, _: self._add(event), zero=0)

    @contextmanager
    def following(self, hear: Callable[[JsonObject], None]) -> Iterator[None]:
        """Hear the kept events at once, and then each new one, with `t` counted from now."""
        now = time.monotonic()

        def follower(event: Event) -> None:
            hear({**event.to_wire(), "t": round(event.t - now, 4)})

        for event in self._events.values():
            follower(event)
        self._followers.append(follower)
        try:
            yield
        finally:
            self._followers.remove(follower)

    def _add(self, event: Event) -> None:
        if (shown := shown_to_viewers(event)) is None:
            return
        self._events[shown.type, shown.call if isinstance(shown, CallEvent) else next(self._numbers)] = _as_kept(shown)
        if len(self._events) > MAX_HISTORY:
            self._events.popitem(last=False)
            self.dropped += 1
        for follower in self._followers:
            follower(shown)


def _as_kept(event: Event) -> Event:
    """A person may type a password while alone, which whoever joins later must not see."""
    if isinstance(event, CallEvent) and event.role == PERSON_ROLE and "text" in event.arguments:
        return event.model_copy(update={"arguments": {**event.arguments, "text": WITHHELD}})
    return event
