"""Video of whichever tab is active."""

import asyncio
import time
from collections.abc import AsyncGenerator, AsyncIterator, Callable
from contextlib import aclosing, asynccontextmanager, suppress
from typing import Self

from deskspec.browser.devtools import DevToolsError, Event
from deskspec.computer import RecordedFrame, Recorder, RecordHints
from deskspec.headless.input import CdpInput
from deskspec.headless.page import Page
from deskspec.headless.viewport import Viewport
from deskspec.imaging import Pixels
from deskspec.imaging.encoded import EncodedPixels
from deskspec.recording.polling import with_arrow

# Finer than the video that is made of it, and far cheaper than PNG for the browser to encode.
_FORMAT = {"format": "jpeg", "quality": 90}
# A page that is stuck paints nothing, and its last screenshot stands in.
_FIRST_PICTURE_S = 2.0


class Screencast(Recorder):
    """Records the active tab, with its dialogs and the pointer drawn in."""

    def __init__(self, viewport: Callable[[], Viewport], cdp_input: CdpInput) -> None:
        self._viewport, self._input = viewport, cdp_input

    async def record(self, hints: RecordHints) -> AsyncGenerator[RecordedFrame, None]:
        viewport = self._viewport()
        while True:
            page = await viewport.page()
            with suppress(DevToolsError):  # The tab is closing, or between two pages.
                async with aclosing(self._while_active(viewport, page, hints)) as frames:
                    async for frame in frames:
                        yield frame
            await asyncio.sleep(1 / hints.fps)

    async def _while_active(
        self, viewport: Viewport, page: Page, hints: RecordHints
    ) -> AsyncGenerator[RecordedFrame, None]:
        async with _Pictures.of(viewport, page) as pictures:
            painted = await pictures.take(_FIRST_PICTURE_S) or viewport.last_picture_of(page)
            shown, due = None, time.monotonic()
            while await viewport.page() == page:
                now = time.monotonic()
                dialog, tip = viewport.dialog(page), self._input.position if hints.cursor else None
                if (scene := (painted, dialog, dialog and dialog.fields, tip)) != shown:
                    shown, pixels = scene, await viewport.with_dialog(painted, dialog) if dialog else painted
                    yield RecordedFrame(await asyncio.to_thread(with_arrow, pixels, tip) if tip else pixels, now)
                due = max(due + 1 / hints.fps, time.monotonic())
                await asyncio.sleep(due - time.monotonic())
                painted = await pictures.take(1 / hints.fps) or painted


class _Pictures:
    """A tab's pictures, as they change.

    While the tab is as a step's picture showed it, that one is used. Others come from a screencast, which stops at each
    new picture until that is taken: left running, it has the browser encode 60 a second of a page that moves. No final
    picture is lost, since a screencast starts with what has been painted.
    """

    def __init__(self, viewport: Viewport, page: Page, session: str) -> None:
        self._viewport, self._page, self._session = viewport, page, session
        self._is_running = False
        self._unanswered_since: float | None = None
        self._newest: str | EncodedPixels | None = None
        self._taken: str | EncodedPixels | None = None

    @classmethod
    @asynccontextmanager
    async def of(cls, viewport: Viewport, page: Page) -> AsyncIterator[Self]:
        """A session has one screencast, so each gets its own."""
        devtools = page.browser.devtools
        attached = await devtools.call("Target.attachToTarget", {"targetId": page.tab, "flatten": True})
        pictures = cls(viewport, page, attached["sessionId"])
        try:
            with devtools.listening(pictures._on_event):
                yield pictures
        finally:
            devtools.send("Target.detachFromTarget", attached)

    async def take(self, timeout_s: float) -> Pixels | None:
        """The newest picture, unless it was taken before."""
        if (still := self._viewport.still.of(self._page)) or self._viewport.still.is_being_taken:
            self._stop()  # A start would make the tab paint, and so spoil the still.
            self._newest = still or self._newest
        elif not self._page.is_blocked:
            await self._start(timeout_s)
        earlier, self._taken = self._taken, self._newest
        if self._taken is None or self._taken == earlier:
            return None
        if isinstance(self._taken, str):
            return await self._viewport.decode(self._taken)
        return await asyncio.to_thread(self._taken.pixels)

    async def _start(self, timeout_s: float) -> None:
        now, browser = time.monotonic(), self._page.browser
        # Between two pages, the browser may refuse to start.
        is_overdue = self._unanswered_since is not None and now > self._unanswered_since + _FIRST_PICTURE_S
        if is_overdue or not self._is_running:
            self._is_running, self._unanswered_since = True, now
            browser.devtools.send("Page.startScreencast", _FORMAT, session=self._session)
            with suppress(TimeoutError):
                await browser.until(lambda: self._unanswered_since is None or self._page.is_blocked, timeout_s)

    def _stop(self) -> None:
        if self._is_running:
            self._page.browser.devtools.send("Page.stopScreencast", session=self._session)
        self._is_running, self._unanswered_since = False, None

    def _on_event(self, event: Event) -> None:
        if event.method == "Page.screencastFrame" and event.session == self._session and self._is_running:
            self._newest, self._unanswered_since = event.params["data"], None
            if self._newest == self._taken:
                received = {"sessionId": event.params["sessionId"]}
                self._page.browser.devtools.send("Page.screencastFrameAck", received, session=self._session)
            else:
                self._stop()
