"""Finding the browser, and whether its sandbox can start."""

import os
import re
import shutil
from pathlib import Path

from deskspec.contract import UsageError
from deskspec.process import Session
from deskspec.process.session import SYSTEM_PATH

ANY_BROWSER = "chromium"
CANDIDATES = (
    *("chromium", "chromium-browser", "google-chrome-stable", "google-chrome", "chrome"),
    "/Applications/Chromium.app/Contents/MacOS/Chromium",
    "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome",
)
PROBE_TIMEOUT_S = 30
_SCRIPT_BYTES = 4096
_SANDBOX_FAULT = re.compile(
    r"No usable sandbox|without --no-sandbox|SUID sandbox helper|Failed to move to new namespace|zygote_host_impl_linux"
)


def find_browser(name: str = ANY_BROWSER, search_path: str = SYSTEM_PATH) -> str:
    """The path of the named program. `chromium` stands for any Chromium or Chrome."""
    path = os.pathsep.join([os.environ.get("PATH", ""), search_path])
    names = CANDIDATES if name == ANY_BROWSER else (name,)
    found = [program for each in names if (program := shutil.which(each, path=path))]
    if usable := next((program for program in found if not _is_snap(program)), None):
        return str(Path(usable).absolute())
    if found:
        raise UsageError(f"{found[0]} is a snap, which can't use a desktop's own home: install Google Chrome's .deb")
    if name == ANY_BROWSER:
        raise UsageError("there is no Chromium or Chrome on PATH: install one, or name it in the setting `executable`")
    raise UsageError(f"the browser {name} isn't a program that can be run: correct the setting `executable`")


def _is_snap(program: str) -> bool:
    """Ubuntu's chromium-browser is a script that starts the snap."""
    path = Path(program)
    if path.resolve().name == "snap":
        return True
    try:
        with path.open("rb") as file:
            start = file.read(_SCRIPT_BYTES)
    except OSError:
        return False
    return start.startswith(b"#!") and b"/snap/bin/" in start


async def sandbox_fault(session: Session, program: str) -> str | None:
    """The browser's own words for why its sandbox can't start here, if that is so."""
    argv = [program, "--headless=new", f"--user-data-dir={session.runtime_dir / 'sandbox-probe'}", "--no-first-run"]
    argv += ["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND", "--dump-dom", "about:blank"]
    done = await session.run(argv, timeout_s=PROBE_TIMEOUT_S, output_limit=1 << 16)
    lines = done.stderr.decode(errors="replace").splitlines() if done.exit_code else []
    return next((line.rpartition("] ")[2] for line in lines if _SANDBOX_FAULT.search(line)), None)
