"""The app's own part of an install: its scripts, then its class's steps."""

import json
import os
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from deskspec.apps.declaration import AppDefinition, check_readable
from deskspec.apps.install.actions import InstallAction, InstallTarget, run_program
from deskspec.generated.app_files import APP_NAME_VARIABLE, BUILD_SETTINGS_VARIABLE, ROOT_VARIABLE, Script
from deskspec.process.session import SYSTEM_PATH
from deskspec.process.user import own_name

_LONGEST_SHEBANG = 256  # as Linux reads it


def script_actions(app: AppDefinition, target: InstallTarget) -> Iterator[InstallAction]:
    for script in app.declaration.install.run:
        if script.scope == "session":
            target.session_home()
        yield InstallAction(f"run {script.script} ({script.scope})", partial(_run_script, app, script, target))


def step_actions(app: AppDefinition, target: InstallTarget) -> Iterator[InstallAction]:
    if app.declaration.class_:
        yield InstallAction(f"run the install steps of {app.declaration.class_}", partial(_run_steps, app, target))


def session_environment(app: AppDefinition, target: InstallTarget) -> dict[str, str]:
    """As clean as a desktop's: nothing of the installer's own is in it."""
    name = target.user.name if target.user else own_name()
    home = str(target.make_session_home())
    return {
        "HOME": home,
        "USER": name,
        "LOGNAME": name,
        "PATH": SYSTEM_PATH,
        "LANG": "C.UTF-8",
        **_app_variables(app, target),
    }


def _app_variables(app: AppDefinition, target: InstallTarget) -> dict[str, str]:
    return {
        APP_NAME_VARIABLE: app.name,
        BUILD_SETTINGS_VARIABLE: json.dumps(dict(app.build_settings)),
        ROOT_VARIABLE: str(target.root).rstrip("/"),
    }


def _run_script(app: AppDefinition, script: Script, target: InstallTarget) -> None:
    argv = _command_for(app.folder / script.script)
    if script.scope == "system":
        run_program(argv, app.folder, {**os.environ, **_app_variables(app, target)})
    else:
        check_readable(app, target.user)
        run_program(argv, app.folder, session_environment(app, target), target.user)


def _command_for(script: Path) -> list[str | Path]:
    """A download or an archive loses the executable bit, so a script needs none."""
    with script.open("rb") as file:
        first_line = file.readline(_LONGEST_SHEBANG)
    if first_line.startswith(b"#!"):
        return [*os.fsdecode(first_line[2:]).strip().split(maxsplit=1), script]
    return [script] if os.access(script, os.X_OK) and b"\0" in first_line else ["sh", "-e", script]


def _run_steps(app: AppDefinition, target: InstallTarget) -> None:
    arguments = [str(app.folder), str(target.root), target.user.name if target.user else "", str(target.home or "")]
    argv = [app.python or sys.executable, "-P", "-m", "deskspec.apps.install.steps", *arguments]
    run_program(argv, app.folder, {**os.environ, **_app_variables(app, target)})
