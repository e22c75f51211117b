"""Whether the session's user can read an app's folder. Root's checkout is often closed to it."""

import shlex
import stat
from pathlib import Path

from deskspec.apps.declaration import AppDefinition
from deskspec.contract import UsageError
from deskspec.process import User


def check_reach(app: AppDefinition, user: User | None) -> None:
    if user is None:
        return
    if closed := next(
        (place for place in (*reversed(app.folder.parents), app.folder) if _is_closed(place, user)), None
    ):
        raise UsageError(
            f"the session's user {user.name} can't read the app {app.folder}, since {closed} is closed to it; "
            f"run `deskspec app install --copy {shlex.quote(str(app.folder))}`, then name the app as {app.name}"
        )


def _is_closed(folder: Path, user: User) -> bool:
    status = folder.stat()
    if user.uid == 0:
        return False
    if status.st_uid == user.uid:
        return not status.st_mode & stat.S_IXUSR
    return not status.st_mode & (stat.S_IXGRP if status.st_gid in (user.gid, *user.groups) else stat.S_IXOTH)
