"""Chromium under control, over its DevTools pipe.

| Module | Job |
|---|---|
| `app` | `BrowserApp`: launches the browser. With `headless=True` it is headless, and needs no display |
| `control` | `Browser`, which lives across launches: tabs and their sessions, dialogs, the hidden page |
| `pages`, `front` | Parts of `Browser`: new pages, crashes, file choosers and origins; which tab is active |
| `devtools` | `DevTools`: calls and events. It lives across launches too, and so do its listeners; sessions don't |
| `record` | `Recorder`: what happened, as a pure function of the events |
| `evidence`, `storage_copy`, `reader` | The last page, cookies and storage, also of a browser that has ended |
| `stored_origins` | The origins that have local storage in a profile |
| `resuming` | The tabs and cookies that a snapshot hands to the next launch |
| `handler` | `browser/v1` over a `BrowserApp` |
| `operations` | What a controller or a tool can do with a `Browser`, with the wire's errors |
| `settings`, `flags`, `profile`, `executable` | What a launch is made of |

To run one: `async with app.launched(Command(["chromium"])) as program`, then `await app.browser.started()`.
Whoever entered the block stops the program before leaving it.
"""

from deskspec.browser.app import BrowserApp
from deskspec.browser.devtools import BrowserGoneError, DevTools, DevToolsError, DevToolsTimeoutError, Event

__all__ = ["BrowserApp", "BrowserGoneError", "DevTools", "DevToolsError", "DevToolsTimeoutError", "Event"]
