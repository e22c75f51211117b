"""What waits to be said to one viewer. Nobody who puts something in ever waits for that viewer."""

import asyncio
from collections import deque

from deskspec.contract import JsonObject
from deskspec.generated.view import MAX_HISTORY
from deskspec.generated.view_messages import Action, Company, Refusal

MAX_ACTIONS = 2 * MAX_HISTORY  # A page's worth, since a call is told twice. Older ones are dropped, and counted.


class Outbox:
    """Of the company and of refusals, only the latest is kept."""

    def __init__(self, missed: int = 0) -> None:
        self._latest: dict[str, Company | Refusal] = {}
        self._events: deque[JsonObject] = deque(maxlen=MAX_ACTIONS)
        self._missed = missed
        self._filled = asyncio.Event()

    def put(self, message: Company | Refusal) -> None:
        self._latest[message.type] = message
        self._filled.set()

    def put_event(self, event: JsonObject) -> None:
        self._missed += len(self._events) == MAX_ACTIONS
        self._events.append(event)
        self._filled.set()

    async def take(self) -> Company | Refusal | Action:
        while not (self._latest or self._events):
            self._filled.clear()
            await self._filled.wait()
        if self._latest:
            return self._latest.pop(next(iter(self._latest)))
        missed, self._missed = self._missed, 0
        return Action(event=self._events.popleft(), missed=missed)
