"""Video of whichever tab is active."""

import asyncio
import time
from collections.abc import AsyncGenerator, AsyncIterator, Callable
from contextlib import aclosing, asynccontextmanager, suppress

from deskspec.browser.devtools import DevToolsError, Event
from deskspec.computer import RecordedFrame, Recorder, RecordHints
from deskspec.headless.input import CdpInput
from deskspec.headless.page import Page
from deskspec.headless.viewport import Viewport
from deskspec.recording.polling import with_arrow

# Finer than the video that is made of it, and far cheaper than PNG for the browser to encode.
_FORMAT = {"format": "jpeg", "quality": 90}
# A page that is stuck paints nothing, and its last screenshot stands in.
_FIRST_PICTURE_S = 2.0


class Screencast(Recorder):
    """Records the active tab from DevTools' screencast, with its dialogs and the pointer drawn in."""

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
        async with _screencast(page) as newest:
            with suppress(TimeoutError):
                await page.browser.until(lambda: newest or page.is_blocked, _FIRST_PICTURE_S)
            painted, shown, due = viewport.last_picture_of(page), None, time.monotonic()
            while await viewport.page() == page:
                now = time.monotonic()
                if newest:
                    painted = await viewport.decode(newest.pop()) or painted
                dialog, tip = viewport.dialog(page), self._input.position if hints.cursor else None
                if (scene := (painted, dialog, dialog and dialog.fields, tip)) != shown:
                    shown, pixels = scene, await viewport.with_dialog(painted, dialog) if dialog else painted
                    yield RecordedFrame(await asyncio.to_thread(with_arrow, pixels, tip) if tip else pixels, now)
                due = max(due + 1 / hints.fps, time.monotonic())
                await asyncio.sleep(due - time.monotonic())


@asynccontextmanager
async def _screencast(page: Page) -> AsyncIterator[list[str]]:
    """A list that holds the newest picture, until it is taken. A session has one screencast, so each gets its own."""
    devtools = page.browser.devtools
    session = (await devtools.call("Target.attachToTarget", {"targetId": page.tab, "flatten": True}))["sessionId"]
    newest: list[str] = []

    def on_event(event: Event) -> None:
        if event.method == "Page.screencastFrame" and event.session == session:
            newest[:] = [event.params["data"]]
            # At once: the browser drops what it paints while it waits, and that may be the final picture.
            devtools.send("Page.screencastFrameAck", {"sessionId": event.params["sessionId"]}, session=session)

    try:
        with devtools.listening(on_event):
            with suppress(TimeoutError):  # It has started, but a blocked page can't say so.
                await devtools.call("Page.startScreencast", _FORMAT, session=session, timeout_s=_FIRST_PICTURE_S)
            yield newest
    finally:
        devtools.send("Target.detachFromTarget", {"sessionId": session})
