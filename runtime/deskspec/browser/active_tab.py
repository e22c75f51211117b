"""Which tab is active. No event says, so the pages are asked, and what we did ourselves is remembered."""

import asyncio
import contextlib
from collections.abc import Collection

from deskspec.browser.devtools import NO_ANSWER, DevTools
from deskspec.browser.record import RecordBuilder

QUICK_TIMEOUT_S = 2.0  # For a question that a read can do without. A page in an endless loop never answers.

_HIDDEN, _VISIBLE, _FOCUSED = 0, 1, 2
# A hidden page may claim the focus.
_VISIBILITY = {"expression": "document.visibilityState == 'visible' ? 1 + document.hasFocus() : 0"}


class ActiveTabTracker:
    """Finds the active tab, and remembers the order in which tabs were in front."""

    def __init__(self, devtools: DevTools, record: RecordBuilder, crashed: Collection[str]) -> None:
        self._devtools, self._record, self._crashed = devtools, record, crashed
        self._raised: list[str] = []  # The latest is last.

    def note(self, tab: str) -> None:
        """The tab has been opened in front, or activated."""
        self._raised = [*(other for other in self._raised if other != tab and other in self._record.tabs), tab]

    def latest(self, among: Collection[str]) -> str | None:
        """The one of these tabs that was last in front, or else the newest."""
        return next((tab for tab in reversed([*among, *self._raised]) if tab in among), None)

    async def visible(self, *, or_likeliest: bool = False) -> str | None:
        """The visible tab that has the focus, or else a visible one. `or_likeliest` guesses if no page says so."""
        sessions = self._record.sessions
        tabs = list(sessions)
        ranks = dict(zip(tabs, await asyncio.gather(*map(self._visibility, tabs)), strict=True))
        if visible := {tab: rank for tab, rank in ranks.items() if rank and tab in sessions}:
            self.note(front := max(visible, key=visible.__getitem__))
            return front
        if or_likeliest:  # A page that is stuck can't say, and in a minimised window all are hidden.
            silent = [tab for tab in sessions if ranks.get(tab) is None or tab in self._crashed]
            return self.latest(silent or sessions)
        # A crashed tab can't be asked, but is in front if all the others say that they are hidden.
        return None if None in ranks.values() else self.latest([tab for tab in sessions if tab in self._crashed])

    async def _visibility(self, tab: str) -> int | None:
        """None if the page is silent."""
        record = self._record
        if tab in self._crashed:
            return _HIDDEN
        if record.open_dialog(tab):
            return _VISIBLE
        # A dialog also stops the other pages of its process.
        limit = QUICK_TIMEOUT_S / 8 if any(map(record.open_dialog, record.tabs)) else QUICK_TIMEOUT_S
        with contextlib.suppress(KeyError, *NO_ANSWER):
            session = record.sessions[tab]
            answer = await self._devtools.call("Runtime.evaluate", _VISIBILITY, session=session, timeout_s=limit)
            return rank if (rank := answer["result"]["value"]) in (_VISIBLE, _FOCUSED) else _HIDDEN
        return _HIDDEN if tab in self._crashed else None
