"""The program that runs a class's install steps, under the interpreter that has the app's requirements."""

import multiprocessing
import os
import sys
from pathlib import Path

from deskspec.apps.app import Installation, InstallStep
from deskspec.apps.declaration import AppDefinition, load_app
from deskspec.apps.install.actions import InstallTarget
from deskspec.apps.install.scripts import session_environment
from deskspec.contract import UsageError
from deskspec.process.user import session_user


def main(folder: str, root: str, user: str, home: str) -> None:
    app = load_app(Path(folder), environ={}, complete=False)
    target = InstallTarget(Path(root), session_user(user) if user else None, Path(home) if home else None)
    for step in app.load_class().install_steps():
        name = getattr(step.run, "__name__", "a step")
        print(f"{name} ({step.scope})", flush=True)
        # Forked, since the session's user may be unable to read our interpreter, and can't become root again.
        process = multiprocessing.get_context("fork").Process(target=_run, args=(step, app, target), name=name)
        process.start()
        process.join()
        if process.exitcode:
            sys.exit(f"the install step {name} failed")


def _run(step: InstallStep, app: AppDefinition, target: InstallTarget) -> None:
    try:
        if step.scope == "session":
            _enter_session(app, target)
        step.run(Installation(app.name, app.folder, app.build_settings, target.root))
    except (UsageError, PermissionError) as error:
        sys.exit(str(error))


def _enter_session(app: AppDefinition, target: InstallTarget) -> None:
    environment = session_environment(app, target)
    os.environ.clear()
    os.environ.update(environment)
    if user := target.user:
        os.setgroups(user.groups)
        os.setgid(user.gid)
        os.setuid(user.uid)


if __name__ == "__main__":
    try:
        main(*sys.argv[1:])
    except UsageError as error:
        sys.exit(str(error))
