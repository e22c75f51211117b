"""The stages of an install, in their order."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from deskspec.apps.declaration import AppDefinition
from deskspec.apps.install.actions import InstallAction, InstallError, InstallTarget
from deskspec.apps.install.apt import package_actions, source_actions
from deskspec.apps.install.files import copy_action, download_actions, venv_actions
from deskspec.apps.install.scripts import script_actions, step_actions


def install(
    app: AppDefinition,
    target: InstallTarget,
    announce: Callable[[InstallAction], None],
    *,
    copy_to: Path | None = None,
    dry_run: bool = False,
) -> None:
    """Announce each stage and carry it out, up to the first that fails. A dry run runs none of the app's code."""
    placed = replace(app, folder=copy_to) if copy_to else app
    try:
        actions = [
            *([copy_action(app, copy_to)] if copy_to else []),
            *source_actions(app, target.root),
            *package_actions(app, target.root),
            *download_actions(placed),
            *venv_actions(placed),
            *script_actions(placed, target),
            *step_actions(placed, target),
        ]
    except OSError as error:
        raise InstallError(f"can't see what is installed: {error}") from None
    for action in actions:
        announce(action)
        if action.run and not dry_run:
            try:
                action.run()
            except (InstallError, OSError) as error:
                raise InstallError(f"couldn't {action.summary}: {error}") from None
