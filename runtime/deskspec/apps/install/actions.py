"""What each stage of an install has in common."""

import os
import subprocess
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from deskspec._util.text import describe_exit
from deskspec.contract import UsageError
from deskspec.process import User


class InstallError(Exception):
    """A stage failed. What came before it stays, and the install can be run again."""


@dataclass(frozen=True)
class InstallTarget:
    """Where, and for which user, an app is installed."""

    root: Path = Path("/")
    """Where the system's files are."""
    user: User | None = None
    """Who the scope `session` runs as, if not ourselves."""
    home: Path | None = None
    """The home of the scope `session`."""

    def session_home(self) -> Path:
        if self.home is None:
            raise UsageError("the scope `session` needs a home; give --home DIR, and start the desktop with that home")
        return self.home

    def make_session_home(self) -> Path:
        home = self.session_home()
        if not home.exists():
            home.mkdir(parents=True)
            if self.user:
                os.chown(home, self.user.uid, self.user.gid)
        return home


@dataclass(frozen=True)
class InstallAction:
    """One stage of an install."""

    summary: str
    run: Callable[[], None] | None
    """None if it is already done."""


def run_program(argv: Sequence[str | Path], cwd: Path, env: Mapping[str, str], user: User | None = None) -> None:
    """Run it to its end. Its output goes to our stderr, so that stdout lists the stages alone."""
    code = subprocess.call(
        argv,
        cwd=cwd,
        env=env,
        stdin=subprocess.DEVNULL,
        stdout=2,
        user=user.uid if user else None,
        group=user.gid if user else None,
        extra_groups=user.groups if user else None,
    )
    if code:
        raise InstallError(f"{Path(argv[0]).name} {describe_exit(code)}, and its output is above")


def without_secrets(url: str) -> str:
    """A URL without its login and its query."""
    scheme, _, rest = url.partition("?")[0].partition("://")
    host, slash, path = rest.partition("/")
    return f"{scheme}://{host.rpartition('@')[2]}{slash}{path}"
