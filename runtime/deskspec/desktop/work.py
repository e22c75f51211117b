"""Telling somebody's work in a home from what programs write there by themselves."""

import fnmatch
import re
from collections.abc import Iterator

from deskspec.data.mirror import Folder

# Anything that isn't listed counts as work: keeping a home in vain costs less than removing one.
_AT_THE_TOP = """
    .cache .fontconfig .thumbnails .nv .npm .local/state .dbus .pki .local/share/pki .local/share/gvfs-metadata
    .*_history .lesshst .viminfo .wget-hsts .sudo_as_admin_successful .local/share/recently-used.xbel*
    .Xauthority .ICEauthority .xsession-errors* .pulse-cookie .config/pulse .config/dconf .config/ibus .config/procps
    .config/QtProject.conf .config/gtk-?.0/gtkfilechooser.ini .config/user-dirs.*
    .config/chromium .config/google-chrome .mozilla .config/mozilla .config/libreoffice
    .local/share/applications/agentenv-app-*.desktop .local/share/applications/mimeapps.list
"""
_ANYWHERE = "__pycache__ .~lock.*#"
_TOP_PATH = re.compile("|".join(map(fnmatch.translate, _AT_THE_TOP.split())))
_NAME = re.compile("|".join(map(fnmatch.translate, _ANYWHERE.split())))
_BROWSER_PROFILE = {"Local State", "Default"}  # Chromium's, wherever an app of the user's own keeps it.


def is_by_product(path: str) -> bool:
    """Whether this file or folder is a cache, a history, a lock or a program's profile."""
    return bool(_TOP_PATH.match(path) or _NAME.match(path.rpartition("/")[2]))


def new_work(now: Folder, first: Folder | None, path: str = "") -> Iterator[str]:
    """The files and links that are new or have changed. What was removed is still in the seed."""
    for name, entry in sorted(now.entries.items()):
        earlier = first.entries.get(name) if first else None
        if not isinstance(entry, Folder):
            if entry != earlier:
                yield path + name
        elif not (path + name).startswith(".") or not entry.entries.keys() >= _BROWSER_PROFILE:
            yield from new_work(entry, earlier if isinstance(earlier, Folder) else None, f"{path}{name}/")
