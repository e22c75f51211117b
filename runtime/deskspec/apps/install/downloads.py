"""Files fetched into the app's folder. One appears only once its hash is right."""

import hashlib
import platform
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import httpx

from deskspec.apps.declaration import AppDefinition
from deskspec.apps.install.actions import Action, InstallError, without_secrets
from deskspec.generated.app_files import Download

_ARCHITECTURES = {"x86_64": "amd64", "aarch64": "arm64"}
_LONGEST_SILENCE_S = 60


def download_actions(app: AppDefinition) -> Iterator[Action]:
    architecture = _ARCHITECTURES.get(platform.machine(), platform.machine())
    for download in app.declaration.install.downloads:
        if download.arch in (None, architecture):
            path = app.folder / download.to
            summary = f"download {without_secrets(download.url)} to {download.to}"
            yield Action(summary, None if _sha256(path) == download.sha256 else partial(_fetch, download, path))


def _sha256(path: Path) -> str | None:
    if not path.is_file():
        return None
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _fetch(download: Download, path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    unchecked = path.with_name(f".{path.name}.partial")
    try:
        _save(download.url, unchecked)
        if (found := _sha256(unchecked)) != download.sha256:
            raise InstallError(f"its sha256 is {found}, not {download.sha256}")
        unchecked.replace(path)
    finally:
        unchecked.unlink(missing_ok=True)


def _save(url: str, path: Path) -> None:
    # The hash is of the bytes as published, which a server may label as gzip-encoded when they are a .tar.gz.
    headers = {"Accept-Encoding": "identity"}
    try:
        with httpx.stream("GET", url, headers=headers, follow_redirects=True, timeout=_LONGEST_SILENCE_S) as response:
            if not response.is_success:
                raise InstallError(f"the server answered {response.status_code} {response.reason_phrase}")
            with path.open("wb") as file:
                file.writelines(response.iter_raw())
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        raise InstallError(f"{type(error).__name__}: {error}") from None
