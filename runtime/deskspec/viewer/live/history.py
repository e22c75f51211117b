"""The desktop's latest actions, kept for viewers who join later."""

import itertools
import time
from collections import OrderedDict
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager

from deskspec._util.listeners import registered
from deskspec.contract import JsonObject
from deskspec.episodes.activity import Activity
from deskspec.generated import core
from deskspec.generated.episode_format import WITHHELD, CallEvent, Event, NoteEvent
from deskspec.generated.view import MAX_HISTORY, PERSON_ROLE


class History:
    """Holds each action once, in its last state, and only as much of it as a viewer may see."""

    def __init__(self) -> None:
        self._events: OrderedDict[tuple[str, int], Event] = OrderedDict()
        self._numbers = itertools.count()
        self._subscribers: list[Callable[[Event], None]] = []
        self.dropped = 0

    def recording(self, activity: Activity) -> AbstractContextManager[None]:
        return activity.listening(lambda event, _: self._add(event), zero=0)

    @contextmanager
    def subscribed(self, on_event: Callable[[JsonObject], None]) -> Iterator[None]:
        """Receive the kept events at once, and then each new one, with `t` counted from now."""
        now = time.monotonic()

        def subscriber(event: Event) -> None:
            on_event({**event.to_wire(), "t": round(event.t - now, 4)})

        for event in self._events.values():
            subscriber(event)
        with registered(subscriber, self._subscribers):
            yield

    def _add(self, event: Event) -> None:
        if (shown := shown_to_viewers(event)) is None:
            return
        self._events[shown.type, shown.call if isinstance(shown, CallEvent) else next(self._numbers)] = _as_kept(shown)
        if len(self._events) > MAX_HISTORY:
            self._events.popitem(last=False)
            self.dropped += 1
        for subscriber in self._subscribers:
            subscriber(shown)


def _as_kept(event: Event) -> Event:
    """A person may type a password where no prompt is known, which whoever joins later must not see."""
    if isinstance(event, CallEvent) and event.role == PERSON_ROLE and "text" in event.arguments:
        return event.model_copy(update={"arguments": {**event.arguments, "text": WITHHELD}})
    return event


def shown_to_viewers(event: Event) -> Event | None:
    """What the view token may see of an event.

    Notes may hold a grade, results a file, and the controller's arguments and messages a task's secrets.
    """
    if isinstance(event, NoteEvent):
        return None
    if not isinstance(event, CallEvent):
        return event
    if event.kind == "tool":
        return event.model_copy(update={"result": None})
    error = event.error and core.Error(code=event.error.code, message=WITHHELD)
    return event.model_copy(update={"result": None, "arguments": {}, "error": error})
