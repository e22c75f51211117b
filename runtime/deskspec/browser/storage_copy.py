"""A copy of the local storage that tabs have shown, kept up to date by the pages' events."""

import asyncio
import contextlib
from collections.abc import Iterable
from functools import partial

from deskspec.browser.devtools import DISCONNECTED, NO_ANSWER, DevTools, Event
from deskspec.contract import JsonObject
from deskspec.generated.browser import KEPT_ORIGINS

_CHANGES = {f"DOMStorage.domStorage{name}" for name in ("ItemAdded", "ItemUpdated", "ItemRemoved", "ItemsCleared")}


class StorageCopy:
    """`items` holds names and values by origin, the most recently used last."""

    def __init__(self, devtools: DevTools) -> None:
        self.items: dict[str, dict[str, str]] = {}
        self._devtools = devtools
        self._whole: set[str] = set()  # Read in full during this launch.
        self._stale: set[str] = set()
        self._readers: list[tuple[str, list[Event]]] = []

    def follow(self, origin: str, session: str) -> None:
        """The session's page shows this origin. Events tell only of changes, so the rest is read once."""
        if origin not in self._whole and origin.startswith(("http://", "https://")):
            place = {"storageId": {"storageKey": f"{origin}/", "isLocalStorage": True}}
            answer = self._devtools.request("DOMStorage.getDOMStorageItems", place, session=session)
            self._readers.append(reader := (origin, list[Event]()))
            answer.add_done_callback(partial(self._on_items, reader))

    def replace(self, origin: str, items: Iterable[Iterable[str]]) -> None:
        self._items_of(origin).clear()
        self.items[origin].update((name, value) for name, value in items)
        self._whole.add(origin)

    def expect(self, origins: Iterable[str]) -> None:
        """The profile holds storage of these, which has yet to be read."""
        self._stale.update(origins)

    def take_stale(self) -> list[str]:
        """The origins to read anew after a launch, since the profile may have changed before it."""
        stale, self._stale = sorted(self._stale - self._whole), set()
        return stale

    def apply(self, event: Event) -> None:
        if event.method == DISCONNECTED:
            self.expect(origin for origin, items in self.items.items() if items)
            self._whole.clear()
        elif event.method in _CHANGES:
            place = event.params["storageId"]
            # The key of a frame inside another site goes on after the slash. No call reads such storage.
            if place["isLocalStorage"] and (key := place.get("storageKey", "")).endswith("/") and "^" not in key:
                self._change(key[:-1], event)
                for origin, missed in self._readers:
                    missed += [event] * (origin == key[:-1])

    def _on_items(self, reader: tuple[str, list[Event]], answer: asyncio.Future[JsonObject]) -> None:
        self._readers = [other for other in self._readers if other is not reader]
        origin, missed = reader
        with contextlib.suppress(*NO_ANSWER):
            self.replace(origin, answer.result()["entries"])
            for event in missed:  # Some may be newer than the answer, and the older ones lead to the same end.
                self._change(origin, event)

    def _change(self, origin: str, event: Event) -> None:
        items, params = self._items_of(origin), event.params
        if "newValue" in params:
            items[params["key"]] = params["newValue"]
        elif "key" in params:
            items.pop(params["key"], None)
        else:
            items.clear()

    def _items_of(self, origin: str) -> dict[str, str]:
        items = self.items[origin] = self.items.pop(origin, {})
        if len(self.items) > KEPT_ORIGINS:
            # An empty one goes first, so that visiting many sites pushes no evidence out.
            others = [other for other in self.items if other != origin]
            oldest = next((other for other in others if not self.items[other]), others[0])
            del self.items[oldest]
            self._whole.discard(oldest)
        return items
