"""Questions to a page that an input depends on. They leave nothing in it, and can't see into another site's frame."""

from collections.abc import Awaitable, Callable
from contextlib import suppress

from deskspec.browser.devtools import DevToolsError
from deskspec.contract.model import JsonObject
from deskspec.headless.page import Interrupted, Page

# A page that is being replaced answers nothing until the next one arrives, and input must not wait for that.
_TIMEOUT_S = 0.5

_FOCUSED = """
let focused = document.activeElement;
for (let inner; inner = (focused?.shadowRoot ?? focused?.contentDocument)?.activeElement; ) focused = inner;
"""
_WATCH_KEYS = f"""(() => {{{_FOCUSED}
const view = focused?.ownerDocument.defaultView ?? window;
let last;
const note = event => last = event;
view.addEventListener("keydown", note, true);
return () => {{
  view.removeEventListener("keydown", note, true);
  const underlines = last?.code == "KeyU" && focused?.isContentEditable;
  return !!(underlines || last?.defaultPrevented);
}};
}})()"""


async def page_takes(page: Page, press: Callable[[], Awaitable[None]]) -> bool:
    """Press a chord, and say whether the page kept it from the browser, as an editor does with Control+s."""
    watch = (await _ask(page, "Runtime.evaluate", {"expression": _WATCH_KEYS})).get("objectId")
    try:
        await press()
    finally:
        ending = {"objectId": watch, "functionDeclaration": "function () { return this() }"}
        verdict = await _ask(page, "Runtime.callFunctionOn", ending) if watch else {}
        if watch:
            await _ask(page, "Runtime.releaseObject", {"objectId": watch})
    return verdict.get("value") is True or page.is_blocked


async def _ask(page: Page, method: str, params: JsonObject) -> JsonObject:
    with suppress(Interrupted, DevToolsError, TimeoutError):
        answer = await page.call(method, params, _TIMEOUT_S)
        return {} if "exceptionDetails" in answer else dict(answer.get("result", {}))
    return {}
