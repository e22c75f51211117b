"""Repositories and packages."""

import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path

from deskspec.apps.declaration import AppDefinition
from deskspec.apps.install.actions import InstallAction, InstallError, run_program, without_secrets

_SYSTEM = Path("/")
_STATE_FOLDERS = (
    "etc/apt/apt.conf.d",
    "etc/apt/preferences.d",
    "etc/apt/sources.list.d",
    "var/cache/apt/archives/partial",
    "var/lib/apt/lists/partial",
    "var/lib/dpkg",
    "var/log/apt",
)


def source_actions(app: AppDefinition, root: Path) -> Iterator[InstallAction]:
    for number, source in enumerate(app.declaration.install.sources, start=1):
        name = f"deskspec-{app.name}-{number}"
        key = (app.folder / source.key).read_bytes()
        # apt tells an armoured key from a binary one by the file's ending.
        keyring = root / "etc/apt/keyrings" / f"{name}.{'asc' if b'-----BEGIN PGP' in key else 'gpg'}"
        fields = {
            "Types": "deb",
            "URIs": source.apt,
            "Suites": source.suite,
            "Components": " ".join(source.components),
            "Signed-By": keyring,
        }
        stanza = "".join(f"{field}: {value}\n" for field, value in fields.items() if value)
        files = {keyring: key, root / "etc/apt/sources.list.d" / f"{name}.sources": stanza.encode()}
        is_done = all(path.is_file() and path.read_bytes() == content for path, content in files.items())
        summary = f"add the apt source {without_secrets(source.apt)} {source.suite}"
        yield InstallAction(summary, None if is_done else partial(_write, files, root))


def package_actions(app: AppDefinition, root: Path) -> Iterator[InstallAction]:
    if wanted := app.declaration.install.packages.apt:
        missing = [package for package in wanted if not _is_installed(package, root)]
        summary = f"install the packages {' '.join(missing or wanted)}"
        yield InstallAction(summary, partial(_install, missing, root) if missing else None)


def _write(files: Mapping[Path, bytes], root: Path) -> None:
    _require_apt(root)
    for path, content in files.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)


def _is_installed(package: str, root: Path) -> bool:
    if "/" in package or not shutil.which("dpkg-query"):  # Only apt knows which version a suite has.
        return False
    name, _, version = package.partition("=")
    query = ["dpkg-query", f"--admindir={root}/var/lib/dpkg", "-Wf", "${db:Status-Status} ${Version}\n", name]
    found = subprocess.run(query, capture_output=True, text=True).stdout
    return bool(re.search(f"^installed {re.escape(version) or '.+'}$", found, re.MULTILINE))


def _install(packages: Sequence[str], root: Path) -> None:
    _require_apt(root)
    env = {**os.environ, "DEBIAN_FRONTEND": "noninteractive"}
    with tempfile.NamedTemporaryFile("w", prefix="deskspec-apt-") as config:
        if root != _SYSTEM:
            config.write(_prepare_root(root))
            config.flush()
            env["APT_CONFIG"] = config.name
        run_program(["apt-get", "-q", "update"], root, env)
        run_program(["apt-get", "-qy", "install", "--no-install-recommends", "--no-remove", *packages], root, env)


def _prepare_root(root: Path) -> str:
    """Make what apt expects under another root, and give the configuration that keeps it and dpkg there."""
    for folder in _STATE_FOLDERS:
        (root / folder).mkdir(parents=True, exist_ok=True)
    (root / "var/lib/dpkg/status").touch()
    return (
        f'Dir "{root}/";\n'
        f'Dir::State::status "{root}/var/lib/dpkg/status";\n'
        f'DPkg::Options {{ "--root={root}"; "--log={root}/var/log/dpkg.log"; "--force-not-root"; }};\n'
    )


def _require_apt(root: Path) -> None:
    if not shutil.which("apt-get"):
        raise InstallError("this system has no apt-get, so install its own equivalents and remove these from the app")
    if root == _SYSTEM and os.geteuid() != 0:
        raise InstallError("only root can, so use sudo")
