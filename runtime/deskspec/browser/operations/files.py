"""Answering a page's file chooser."""

import asyncio
import contextlib
from collections.abc import Sequence

from deskspec.browser.control import Browser
from deskspec.browser.devtools import DevToolsError
from deskspec.browser.operations.reaching import find_tab, reaching, refuse_crashed, unless_asked
from deskspec.data import Home, PathError
from deskspec.generated.browser import UPLOADS
from deskspec.generated.core import InvalidArgumentError


async def choose_files(browser: Browser, paths: Sequence[str]) -> None:
    """Give files of ~/Uploads to the active tab's chooser. A relative path starts in that folder."""
    async with reaching(browser):
        tab = await find_tab(browser, None)
        refuse_crashed(browser, tab)
        chooser = browser.file_choosers.get(tab)
        if chooser is None:
            hint = "click a file input first" if browser.headless else "on a desktop, the chooser is a window"
            raise InvalidArgumentError("no file chooser is waiting", hint=hint)
        if browser.dialog(tab):
            raise InvalidArgumentError("the tab shows a dialog", hint="answer it first")
        if len(paths) > 1 and not chooser.multiple:
            raise InvalidArgumentError(f"paths has {len(paths)} files, and the chooser takes one")
        session = chooser.session or browser.sessions[tab]
        files = await asyncio.to_thread(lambda: [_upload(browser.home, path) for path in paths])
        params = {"files": files, "backendNodeId": chooser.node}
        try:
            await unless_asked(browser, tab, browser.devtools.call("DOM.setFileInputFiles", params, session=session))
        except DevToolsError as error:
            raise InvalidArgumentError(f"the chooser's input is gone: {error.reason}") from error
        finally:
            if browser.file_choosers.get(tab) is chooser:
                del browser.file_choosers[tab]


def _upload(home: Home, path: str) -> str:
    """The real path of a file in the folder, so that the browser has no link to follow."""
    root = home.path.resolve()
    folder = root / UPLOADS  # Not resolved: if it is a link itself, nothing lies inside it.
    with contextlib.suppress(OSError, RuntimeError, ValueError, PathError):
        real = (root / path[2:] if path.startswith("~/") else folder / path).resolve(strict=True)
        if real.is_relative_to(folder) and (file := home.open(str(real.relative_to(root)))):
            file.close()
            return str(real)
    # One answer for every cause, which tells nothing of what lies outside.
    raise InvalidArgumentError(f"paths: {path[:200]!r} is not a readable file inside ~/{UPLOADS}")
