"""A headless browser that reads the local storage on disk, for origins that the profile's own browser never showed."""

import contextlib
import os
import secrets
from collections.abc import Sequence

from deskspec._util.concurrency import run_shielded
from deskspec.browser import flags
from deskspec.browser.control import BLANK, Browser
from deskspec.browser.devtools import BROWSER_READS, BROWSER_WRITES
from deskspec.browser.operations import LocalStorage
from deskspec.generated.browser import OriginStorage
from deskspec.process import Session

_COPY_S = 60
_STORAGE = "Default/Local Storage"


async def read_stored(
    session: Session, of: Browser, argv: Sequence[str], origins: Sequence[str]
) -> list[OriginStorage]:
    """`argv` is the browser's program and its given flags. It works on a copy, so the profile stays as it is."""
    folder, (executable, *given) = session.runtime_dir / f"r{secrets.token_hex(4)}", argv
    settings = of.settings.model_copy(update={"start_urls": [BLANK]})
    browser = Browser(settings, of.home, profile=None, headless=True)
    line = flags.command_line(given, settings, folder, "profile", headless=True)
    script = f'mkdir -p "$2/Default" && cp -R "$1/{_STORAGE}" "$2/Default"'
    async with contextlib.AsyncExitStack() as stack:
        stack.push_async_callback(
            lambda: run_shielded(session.run(["rm", "-rf", folder], timeout_s=_COPY_S, output_limit=0))
        )
        copying = ["sh", "-c", script, "sh", f"./{of.profile}", str(folder / "profile")]
        if (await session.run(copying, timeout_s=_COPY_S, output_limit=0)).exit_code != 0:
            return []  # The profile has no storage.
        with contextlib.ExitStack() as its_ends:
            (its_reading, writing), (reading, its_writing) = os.pipe(), os.pipe()
            its_ends.callback(os.close, its_reading)
            its_ends.callback(os.close, its_writing)
            await stack.enter_async_context(browser.connected(reading, writing))
            fds = {BROWSER_READS: its_reading, BROWSER_WRITES: its_writing}
            child = await session.spawn([executable, *line, BLANK], env={"HOME": str(folder)}, fds=fds)
        stack.push_async_callback(lambda: run_shielded(child.stop(grace_s=1)))
        return await LocalStorage(browser).get(origins)
