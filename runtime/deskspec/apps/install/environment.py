"""The app's venv: our interpreter, the app's packages, and ours behind them."""

import os
import shutil
import site
import sys
import sysconfig
import venv
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from deskspec.apps.declaration import INSTALLED_REQUIREMENTS, VENV, AppDefinition
from deskspec.apps.install.actions import Action, run_program


def venv_actions(app: AppDefinition) -> Iterator[Action]:
    # Never "already done": the requirements may include other files, and the installer is quick to see no change.
    if requirements := app.declaration.install.python:
        yield Action(f"install {requirements} into {VENV}", partial(_install, app, app.folder / requirements))


def _install(app: AppDefinition, requirements: Path) -> None:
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
