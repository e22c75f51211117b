"""The stages of an install that fill the app's folder: its copy, its downloads and its venv."""

import hashlib
import os
import platform
import shutil
import site
import stat
import sys
import sysconfig
import venv
from collections.abc import Collection, Iterator
from functools import partial
from pathlib import Path

import httpx

from deskspec._util.files import atomic_path
from deskspec.apps.declaration import INSTALLED_REQUIREMENTS, VENV, AppDefinition
from deskspec.apps.install.actions import InstallAction, InstallError, run_program, without_secrets
from deskspec.contract import UsageError
from deskspec.generated.app_files import APP_FILE, Download

_ARCHITECTURES = {"x86_64": "amd64", "aarch64": "arm64"}
_READ_TIMEOUT_S = 60


def copy_action(app: AppDefinition, copy: Path) -> InstallAction:
    """Put the app among the installed ones, where its name finds it and every user can read it."""
    summary = f"copy the app to {copy}"
    if copy == app.folder:
        return InstallAction(summary, None)
    if copy.is_relative_to(app.folder) or app.folder.is_relative_to(copy):
        raise UsageError(f"can't copy {app.folder} to {copy}, since one is inside the other; move the app")
    if copy.is_dir() and any(copy.iterdir()) and not (copy / APP_FILE).exists():
        raise UsageError(f"{copy} is in the way and isn't an app; move it, or rename the app")
    return InstallAction(summary, partial(_replace, app, copy))


def _replace(app: AppDefinition, copy: Path) -> None:
    copy.mkdir(parents=True, exist_ok=True)
    _copy_readable(app.folder / APP_FILE, copy / APP_FILE)  # First, so that an interrupted copy counts as an app.
    # The copy's downloads have been checked against their hashes, and the source's may be out of date.
    fetched = {copy / download.to for download in app.declaration.install.downloads}
    _clear(copy, {copy / APP_FILE, copy / VENV, *fetched})
    _copy_content(app.folder, copy, fetched)


def _clear(folder: Path, kept: Collection[Path]) -> None:
    for path in (path for path in folder.iterdir() if path not in kept):
        if path.is_symlink() or not path.is_dir():
            path.unlink()
        elif any(other.is_relative_to(path) for other in kept):
            _clear(path, kept)
        else:
            shutil.rmtree(path)


def _copy_content(source: Path, copy: Path, kept: Collection[Path]) -> None:
    for path in source.iterdir():
        if path.name in (VENV, ".venv", ".git", "__pycache__") or copy / path.name in kept:
            continue
        if path.is_symlink():
            (copy / path.name).unlink(missing_ok=True)
            (copy / path.name).symlink_to(path.readlink())
        elif path.is_dir():
            (copy / path.name).mkdir(exist_ok=True)
            _copy_content(path, copy / path.name, kept)
        else:
            _copy_readable(path, copy / path.name)


def _copy_readable(source: Path, copy: Path) -> None:
    shutil.copyfile(source, copy)
    copy.chmod(0o755 if source.stat().st_mode & stat.S_IXUSR else 0o644)


def download_actions(app: AppDefinition) -> Iterator[InstallAction]:
    """A file appears only once its hash is right."""
    architecture = _ARCHITECTURES.get(platform.machine(), platform.machine())
    for download in app.declaration.install.downloads:
        if download.arch in (None, architecture):
            path = app.folder / download.to
            summary = f"download {without_secrets(download.url)} to {download.to}"
            yield InstallAction(summary, None if _sha256(path) == download.sha256 else partial(_fetch, download, path))


def _sha256(path: Path) -> str | None:
    if not path.is_file():
        return None
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _fetch(download: Download, path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    # The draft has a fixed name, so that the next install overwrites one that a killed install left.
    with atomic_path(path, draft=path.with_name(f".{path.name}.partial")) as unchecked:
        _save(download.url, unchecked)
        if (found := _sha256(unchecked)) != download.sha256:
            raise InstallError(f"its sha256 is {found}, not {download.sha256}")


def _save(url: str, path: Path) -> None:
    # The hash is of the bytes as published, which a server may label as gzip-encoded when they are a .tar.gz.
    headers = {"Accept-Encoding": "identity"}
    try:
        with httpx.stream("GET", url, headers=headers, follow_redirects=True, timeout=_READ_TIMEOUT_S) as response:
            if not response.is_success:
                raise InstallError(f"the server answered {response.status_code} {response.reason_phrase}")
            with path.open("wb") as file:
                file.writelines(response.iter_raw())
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        raise InstallError(f"{type(error).__name__}: {error}") from None


def venv_actions(app: AppDefinition) -> Iterator[InstallAction]:
    """The venv has our interpreter and the app's packages, and falls back on our own packages."""
    # Never "already done": the requirements may include other files, and the installer is quick to see no change.
    if requirements := app.declaration.install.python:
        yield InstallAction(
            f"install {requirements} into {VENV}", partial(_install_venv, app, app.folder / requirements)
        )


def _install_venv(app: AppDefinition, requirements: Path) -> None:
    folder = app.folder / VENV
    python = folder / "bin" / "python"
    if not app.has_current_venv() or python.resolve() != Path(sys.executable).resolve():
        venv.create(folder, clear=True, symlinks=True)
        (folder / ".gitignore").write_text("*\n")
    link = Path(sysconfig.get_path("purelib", "venv", {"base": str(folder)})) / "deskspec-host.pth"
    # Unlinked meanwhile, or pip would count our packages as the app's, and they may change under it.
    link.unlink(missing_ok=True)
    (folder / INSTALLED_REQUIREMENTS).unlink(missing_ok=True)
    if uv := shutil.which("uv"):
        run_program([uv, "pip", "install", "--python", python, "-r", requirements], app.folder, os.environ)
    else:
        run_program([python, "-m", "ensurepip"], app.folder, os.environ)
        pip = ["-m", "pip", "--disable-pip-version-check", "install"]
        run_program([python, *pip, "-r", requirements], app.folder, os.environ)
    ours = [place for place in sys.path if place in (*site.getsitepackages(), site.getusersitepackages())]
    # addsitedir appends, so the app's own packages win; it also follows the .pth file of an editable install.
    link.write_text("".join(f"import site; site.addsitedir({place!a})\n" for place in ours))
    shutil.copyfile(requirements, folder / INSTALLED_REQUIREMENTS)
