"""The locale in which pages write dates and numbers."""

from deskspec.browser.devtools import DevTools, Event

_BUILT_IN = "en-US"
_ATTACH = {"autoAttach": True, "waitForDebuggerOnStart": True, "flatten": True}
_FROM_BROWSER = {**_ATTACH, "filter": [{"type": "page"}, {"type": "shared_worker"}, {"type": "service_worker"}]}
_FROM_PAGE = {**_ATTACH, "filter": [{"type": "iframe"}]}  # A page's own workers share its process.


class PageLocale:
    """Gives the locale to each page, frame and worker before its first script runs.

    `Intl` otherwise follows the browser's menus, whose translations may not be installed and know few regions.
    """

    def __init__(self, devtools: DevTools, locale: str) -> None:
        self._devtools, self._locale = devtools, locale
        self._sessions: set[str] = set()

    async def attach(self) -> None:
        """Once for each launch, before any site loads."""
        self._sessions.clear()
        if self._locale != _BUILT_IN:
            session = (await self._devtools.call("Target.attachToBrowserTarget"))["sessionId"]
            self._devtools.divert(session, self._on_event)
            await self._devtools.call("Target.setAutoAttach", _FROM_BROWSER, session=session)

    def _on_event(self, event: Event) -> None:
        if event.method == "Target.attachedToTarget":
            self._sessions.add(session := event.params["sessionId"])
            self._devtools.divert(session, self._on_event)
            self._override(session)
            self._devtools.send("Target.setAutoAttach", _FROM_PAGE, session=session)
            self._devtools.send("Runtime.runIfWaitingForDebugger", session=session)
        elif event.method == "Target.detachedFromTarget":
            self._sessions.discard(event.params["sessionId"])
            self._devtools.divert(event.params["sessionId"], None)
            # One session holds the override for a whole process, and takes it along when it ends.
            for session in self._sessions:
                self._override(session)

    def _override(self, session: str) -> None:
        self._devtools.send("Emulation.setLocaleOverride", {"locale": self._locale}, session=session)
