"""Who a session runs as."""

import os
import pwd
from dataclasses import dataclass

from deskspec.contract import UsageError

DEFAULT_USER = "nobody"


@dataclass(frozen=True)
class User:
    """The Unix account that a session's programs run as."""

    name: str
    uid: int
    gid: int
    groups: tuple[int, ...] = ()


def session_user(name: str | None) -> User | None:
    """As root, the named user or `nobody`. Otherwise None, which means ourselves."""
    is_root = os.geteuid() == 0
    if not is_root and name in (None, own_name()):
        return None
    if not is_root:
        raise UsageError(f"only root can run the session as {name!r}: start as root, or leave out --user")
    name = DEFAULT_USER if name is None else name
    try:
        entry = pwd.getpwnam(name)
    except (KeyError, ValueError):
        raise UsageError(f"there is no user {name!r}: create it, or name another with --user") from None
    return User(entry.pw_name, entry.pw_uid, entry.pw_gid, tuple(os.getgrouplist(entry.pw_name, entry.pw_gid)))


def own_name() -> str:
    try:
        return pwd.getpwuid(os.geteuid()).pw_name
    except KeyError:  # A container may run under a uid that has no name.
        return str(os.geteuid())
