"""Calls to one tab, which never wait for a dialog."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from deskspec.browser.control import Browser
from deskspec.browser.devtools import BrowserGoneError, DevToolsError, Event
from deskspec.contract.model import JsonObject
from deskspec.generated.browser import Dialog
from deskspec.generated.core import DeliveryFailedError, DeviceUnavailableError

# An input is answered once the page has handled it. One that takes longer is stuck in a script.
ANSWER_TIMEOUT_S = 10.0


class PageInterrupted(Exception):  # noqa: N818 (it is no failure)
    """The tab shows a dialog or has closed, quite possibly because of the call."""


@dataclass(frozen=True)
class Page:
    """One tab of the browser. A call to it raises `PageInterrupted` once it shows a dialog or closes."""

    browser: Browser
    tab: str

    @property
    def dialog(self) -> Dialog | None:
        """The dialog that waits for the agent."""
        return self.browser.dialog(self.tab) if self.browser.settings.dialogs == "agent" else None

    @property
    def is_blocked(self) -> bool:
        return self.dialog is not None or self.tab not in self.browser.sessions

    def send(self, method: str, params: JsonObject) -> None:
        """A call whose answer doesn't matter."""
        if not self.is_blocked:
            self.browser.devtools.send(method, params, session=self.browser.sessions[self.tab])

    async def call(
        self,
        method: str,
        params: JsonObject | None = None,
        timeout_s: float = ANSWER_TIMEOUT_S,
        *,
        session: str | None = None,
    ) -> JsonObject:
        """`session` is that of one of its frames."""
        devtools = self.browser.devtools

        def give_up_if_blocked(_: Event) -> None:
            if self.is_blocked and not alarm.expired():
                alarm.reschedule(0)

        try:
            if not self.is_blocked:
                async with asyncio.timeout(None) as alarm:
                    with devtools.listening(give_up_if_blocked):
                        session = session or self.browser.sessions[self.tab]
                        return await devtools.call(method, params, session=session, timeout_s=timeout_s)
        except (TimeoutError, DevToolsError):
            if not (self.is_blocked or alarm.expired()):
                raise
        if not devtools.is_connected:
            raise BrowserGoneError("the browser has ended")
        raise PageInterrupted


@contextmanager
def coded_failures() -> Iterator[None]:
    """Give the browser's failures during an input their codes."""
    try:
        yield
    except BrowserGoneError as error:
        raise DeviceUnavailableError(str(error), applied="unknown") from error
    except TimeoutError as error:
        raise DeliveryFailedError("the page isn't responding", hint="wait, or close its tab") from error
    except DevToolsError as error:
        raise DeliveryFailedError(f"the browser refused: {error.reason}") from error
