"""What apps need to run: their programs and first files, and the paths and ports that a sandbox must allow."""

import re
import shlex
import shutil
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from urllib.parse import unquote, urlsplit

from deskspec.apps.associations import point_to_associations
from deskspec.apps.catalog import STOCK_FOLDER
from deskspec.apps.declaration import AppDefinition
from deskspec.apps.files import can_be_opened
from deskspec.browser.executable import ANY_BROWSER, find_browser
from deskspec.contract import UsageError
from deskspec.data import Home
from deskspec.process import Session
from deskspec.process.mounts import can_be_shown
from deskspec.process.session import SYSTEM_PATH

_IN_OPT = re.compile(r"(?<![\w.-])/opt/[\w+@-][\w.+@-]*")
_BROWSER_DATA = "resources.pak"  # It lies beside the program of any Chromium.
_BROWSER_CLASS = "deskspec.browser:BrowserApp"
_SCRIPT_BYTES = 4096


def prepare_for_apps(apps: Sequence[AppDefinition], session: Session, home: Home) -> None:
    """Refuse now what would fail at a later launch, and give the session the variables that the apps need."""
    for app in apps:
        require_program(app, session.env["PATH"])
        for path in app.boot_files:
            if not can_be_opened(home, path):
                raise UsageError(f"the app {app.name} is to open {path!r}, which isn't in the home; add it to the seed")
    if any(app.opens for app in apps):
        point_to_associations(session)
    session.starts_with_terminal = not any(map(_opens_browser_at_boot, apps))


def _opens_browser_at_boot(app: AppDefinition) -> bool:
    launch = app.declaration.launch
    return app.declaration.class_ == _BROWSER_CLASS and launch is not None and launch.at == "boot"


def require_program(app: AppDefinition, search_path: str) -> None:
    """Refuse an app whose packages haven't brought its program yet."""
    if program := missing_program(app, search_path):
        cure = f"run `deskspec app install {install_name(app)}`"
        raise UsageError(f"the app {app.name} needs {program}, which isn't installed; {cure}")


def missing_program(app: AppDefinition, search_path: str) -> str | None:
    """The app's program, if its packages are known not to have brought it yet."""
    launch, is_stock = app.declaration.launch, _is_stock(app)
    if not launch or not app.declaration.install.packages.apt or "PATH" in (launch.env or {}):
        return None
    program = launch.command[0]
    if program == ANY_BROWSER or "/" in program or "{{" in program or (app.declaration.class_ and not is_stock):
        return None  # Only its launch can tell.
    return None if shutil.which(program, path=search_path) else program


def install_name(app: AppDefinition) -> str:
    """What `deskspec app install` takes for it, quoted for a shell."""
    return app.name if _is_stock(app) else shlex.quote(str(app.folder))


def _is_stock(app: AppDefinition) -> bool:
    return app.folder.parent == STOCK_FOLDER.resolve()


def can_start_early(app: AppDefinition) -> bool:
    """Whether it is known to touch nothing outside its sandbox, and to show the same however long it has waited."""
    if not _is_stock(app):
        return False
    is_browser = app.declaration.class_ == _BROWSER_CLASS
    # A page runs on while it waits, and a flag or another program can open one.
    return not (is_browser and (app.boot_files or app.settings.get("flags") or app.settings.get("executable")))


def needed_paths(apps: Sequence[AppDefinition], hidden: Sequence[Path]) -> list[Path]:
    """Each app's folder, its programs, its local start pages, and the folders in /opt that it names.

    Not the folder around a program or a page, which may hold the task's grader. Only a browser needs its own.
    """
    wanted = [path for app in apps for path in _wanted_by(app)]
    return [*(app.folder for app in apps), *(path for path in dict.fromkeys(wanted) if can_be_shown(path, hidden))]


def own_ports(apps: Sequence[AppDefinition]) -> list[int]:
    ready = [app.declaration.launch.ready for app in apps if app.declaration.launch]
    declared = [port for app in apps for port in app.declaration.install.ports]
    return [*declared, *(check.port for check in ready if check and check.port)]


def _wanted_by(app: AppDefinition) -> Iterator[Path]:
    words = [repr(app.declaration.to_wire()), repr(app.settings)]
    for program, is_browser in _programs(app):
        for path in (program, program.resolve()):
            words.append(str(path))
            if not path.is_relative_to("/usr") and not path.parent.is_symlink():
                yield path.parent if is_browser and path.with_name(_BROWSER_DATA).exists() else path
        with suppress(OSError), program.open("rb") as file:
            if (start := file.read(_SCRIPT_BYTES)).startswith(b"#!"):  # Such as a launcher in /usr/bin.
                words.append(start.decode(errors="replace"))
    yield from map(Path, _IN_OPT.findall(" ".join(words)))
    urls = app.settings.get("start_urls")
    for url in urls if isinstance(urls, list) else ():
        if isinstance(url, str) and url.startswith("file:"):
            yield Path(unquote(urlsplit(url).path))


def _programs(app: AppDefinition) -> Iterator[tuple[Path, bool]]:
    """Each, and whether it is a browser."""
    launch, services = app.declaration.launch, app.declaration.install.services
    for name, *_ in [*([launch.command] if launch else []), *(service.command for service in services)]:
        if name == ANY_BROWSER:
            with suppress(UsageError):  # Its launch says so.
                yield Path(find_browser(str(app.settings.get("executable") or name))), True
        elif found := shutil.which(name, path=SYSTEM_PATH):
            yield Path(found).absolute(), False
