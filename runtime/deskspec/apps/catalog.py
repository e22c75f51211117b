"""Finding an app's folder."""

from collections.abc import Mapping
from pathlib import Path

from deskspec.contract import UsageError
from deskspec.contract.validation import nearest
from deskspec.generated.app_files import APP_FILE, APPS_FOLDER, APPS_FOLDER_VARIABLE

STOCK_FOLDER = Path(__file__).parent / "stock"


def installed_folder(environ: Mapping[str, str]) -> Path:
    return Path(environ.get(APPS_FOLDER_VARIABLE) or APPS_FOLDER).absolute()


def named_apps(environ: Mapping[str, str]) -> dict[str, Path]:
    """The folders of the apps that a name finds. An installed app hides a stock one."""
    files = [file for place in (STOCK_FOLDER, installed_folder(environ)) for file in place.glob(f"*/{APP_FILE}")]
    return dict(sorted({file.parent.name: file.parent for file in files if file.parent.name[0] != "."}.items()))


def expanded(path: str | Path) -> Path:
    """As in a shell, `~name` stays as it is if there is no such user."""
    try:
        return Path(path).expanduser()
    except (RuntimeError, ValueError):
        return Path(path)


def find_app(name_or_dir: str | Path, environ: Mapping[str, str], base: Path = Path()) -> Path:
    """A name comes before a folder of that name, which `./name` reaches. A folder is relative to `base`."""
    known = named_apps(environ)
    if isinstance(name_or_dir, str) and name_or_dir in known:
        return known[name_or_dir].resolve()
    folder = base / expanded(name_or_dir)
    folder = folder.parent if folder.name == APP_FILE else folder
    try:
        if (folder / APP_FILE).exists():
            return folder.resolve()
        is_folder = folder.is_dir()
    except OSError as error:
        raise UsageError(f"can't read the app {folder}: {error.strerror}") from None
    if is_folder:
        raise UsageError(f"{folder} has no {APP_FILE}; name the folder that has it")
    match = nearest(str(name_or_dir), known)
    cure = f"did you mean {match}?" if match else "give a folder, or a name from `deskspec app list`"
    raise UsageError(f"there is no app {str(name_or_dir)!r}; {cure}")
