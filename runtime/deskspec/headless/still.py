"""The picture of a page at rest, and whether the page has painted since.

A screenshot makes the page paint again, and tells nothing of what follows. A screencast begins with what has been
painted already, and sends another frame at the next repaint, whatever its cause.
"""

import base64
import time
from contextlib import suppress

from deskspec.browser.control import Browser
from deskspec.browser.devtools import DISCONNECTED, Event
from deskspec.headless.page import Page
from deskspec.imaging.encoded import EncodedPixels

# The oldest Chromium whose screencast is known to give the very bytes of a screenshot.
_OLDEST_VERSION = 156
_FIRST_FRAME_S = 0.5


class StillPicture:
    """Takes a tab's picture from a screencast, and holds it until the tab paints. Give `on_event` every event."""

    def __init__(self, browser: Browser) -> None:
        self._browser = browser
        self._session: str | None = None
        self._picture: EncodedPixels | None = None
        self._taken_at = 0.0

    @property
    def is_being_taken(self) -> bool:
        return self._session is not None and self._picture is None

    async def take(self, page: Page) -> EncodedPixels | None:
        """None if the browser gives none, or the page paints again meanwhile. It shows no list or picker."""
        self.drop()
        major = self._browser.version.partition(".")[0]
        if page.is_blocked or not major.isdecimal() or int(major) < _OLDEST_VERSION:
            return None
        self._session, self._taken_at = self._browser.sessions[page.tab], time.monotonic()
        page.send("Page.startScreencast", {"format": "png"})
        try:
            with suppress(TimeoutError):
                await self._browser.until(lambda: self._picture or not self._session or page.is_blocked, _FIRST_FRAME_S)
        finally:
            if self._picture is None:
                self.drop()
        return self._picture

    def of(self, page: Page) -> EncodedPixels | None:
        """The picture that was taken, unless there has been a repaint or an action since."""
        is_current = self._session == self._browser.sessions.get(page.tab) and not page.is_blocked
        return self._picture if is_current and self._browser.work.watched_at < self._taken_at else None

    def drop(self) -> None:
        """End the screencast, since each further frame would cost the browser a PNG."""
        if self._session:
            self._browser.devtools.send("Page.stopScreencast", session=self._session)
        self._session = self._picture = None

    def on_event(self, event: Event) -> None:
        if event.method == DISCONNECTED:
            self._session = self._picture = None
        elif event.method == "Page.screencastFrame" and self._session and event.session == self._session:
            if self._picture:
                self.drop()
            else:
                self._picture = EncodedPixels(base64.b64decode(event.params["data"]))
                received = {"sessionId": event.params["sessionId"]}
                self._browser.devtools.send("Page.screencastFrameAck", received, session=self._session)
