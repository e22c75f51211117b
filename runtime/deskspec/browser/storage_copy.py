"""Copies of the local storage that ordinary and incognito tabs have shown, kept up to date by the pages' events."""

import asyncio
import contextlib
from collections.abc import Iterable, Mapping
from functools import partial

from deskspec.browser.devtools import DISCONNECTED, NO_ANSWER, DevTools, Event
from deskspec.contract import JsonObject
from deskspec.generated.browser import KEPT_ORIGINS

_CHANGES = {f"DOMStorage.domStorage{name}" for name in ("ItemAdded", "ItemUpdated", "ItemRemoved", "ItemsCleared")}


class StorageCopy:
    """Our copy of local storage. `items` holds names and values by origin, the most recently used last."""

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


class Incognito:
    """Tracks the tabs outside the context of a launch's first tab. `tabs` gives each open tab's session.

    DevTools reaches such a context only through one of its tabs. `storage` is a copy of their local storage.
    """

    def __init__(self, devtools: DevTools, tabs: Mapping[str, str]) -> None:
        self.storage = StorageCopy(devtools)
        self._devtools, self._tabs = devtools, tabs
        self._ordinary: str | None = None
        self._contexts: dict[str, str] = {}  # By session.

    def has(self, session: str | None) -> bool:
        return session in self._contexts

    def sessions(self) -> list[str]:
        """One for each context."""
        return list({context: session for session, context in self._contexts.items()}.values())

    def apply(self, event: Event) -> None:
        session = event.params.get("sessionId", "")
        if self.has(event.session):
            self.storage.apply(event)
        elif event.method == "Target.attachedToTarget" and session in self._tabs.values():
            context = event.params["targetInfo"].get("browserContextId", "")
            if self._ordinary is None:
                self._ordinary, self.storage = context, StorageCopy(self._devtools)
            elif context != self._ordinary:
                self._contexts[session] = context
        elif event.method == "Target.detachedFromTarget" and self.has(session):
            del self._contexts[session]
            # Its storage ends with its last tab. If that was the browser's last too, a grader still needs the copy.
            if self._tabs and not self._contexts:
                self.storage = StorageCopy(self._devtools)
        elif event.method == DISCONNECTED:
            self._ordinary, self._contexts = None, {}
