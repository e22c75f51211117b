"""Reading and changing a browser's address with only an agent's token."""

from deskspec.adapters.errors import CountedRefusalError, RefusalError
from deskspec.adapters.executor import ActionExecutor
from deskspec.adapters.plans import Plan, call
from deskspec.generated import browser_tools, core


class AddressBar:
    """A headless browser's address tools if the desktop has them, and otherwise the keys of a browser's window."""

    def __init__(self) -> None:
        self._has_tools: bool | None = None

    def read(self) -> Plan[str | None]:
        """The active tab's address. No tool tells an agent that of a window."""
        if self._has_tools is False:
            return None
        try:
            listed = yield from call(browser_tools.BROWSER_TABS)
        except (core.InvalidArgumentError, core.UnsupportedError, core.PermissionDeniedError):
            self._has_tools = False
            return None
        self._has_tools = True
        return next((tab.url for tab in listed.tabs if tab.active), None)

    def go(self, executor: ActionExecutor, url: str) -> Plan[None]:
        if not url.strip() or not url.isprintable():
            raise RefusalError("url: give an address, on one line")
        if self._has_tools is None:
            yield from self.read()
        if not self._has_tools:
            yield from executor.press([["Control", "l"]])
            yield from executor.type_text(url)
            # Without Delete, Enter would take the longer address that the browser has filled in from its history.
            yield from executor.press([["Delete"], ["Enter"]])
            return
        try:
            yield from executor.navigate(url)
        except (core.InvalidArgumentError, core.PermissionDeniedError, core.TimeoutError) as error:
            # These come of the address that the model chose, even when the browser has gone on to its error page.
            executor.tracker.forget_picture()
            raise CountedRefusalError(error.message) from error
