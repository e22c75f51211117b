"""The tabs of incognito windows, whose cookies and storage are apart from the profile's."""

from collections.abc import Mapping

from deskspec.browser.devtools import DISCONNECTED, DevTools, Event
from deskspec.browser.storage_copy import StorageCopy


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
