"""A desktop's home: making or adopting it, seeding it, and deciding whether it outlives the desktop."""

import fnmatch
import logging
import os
import re
import tempfile
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import BinaryIO

from deskspec._util.files import atomic_write, exchange, opened_folder
from deskspec._util.sparse import copy_with_holes
from deskspec.contract import UsageError
from deskspec.data import Home
from deskspec.data.mirror import Folder, Mirror
from deskspec.data.removal import remove
from deskspec.data.seed import Seed
from deskspec.generated.computer_recording import RECORDINGS_FOLDER
from deskspec.process import User

logger = logging.getLogger(__name__)

USUAL_FOLDERS = ("Desktop", "Documents", "Downloads")
_RECORDING = re.compile(rf"{re.escape(RECORDINGS_FOLDER)}/rec-[0-9a-f]+")
_SYSTEM_TREES = {"bin", "boot", "dev", "etc", "lib", "lib64", "proc", "sbin", "sys", "usr"}
_SYSTEM_FOLDERS = {"/", "/home", "/media", "/mnt", "/opt", "/root", "/run", "/srv", "/tmp", "/var", "/var/lib"}

# Anything that isn't listed counts as work: keeping a home in vain costs less than removing one.
_BY_PRODUCTS_AT_THE_TOP = """
    .cache .fontconfig .thumbnails .nv .npm .local/state .dbus .pki .local/share/pki .local/share/gvfs-metadata
    .*_history .lesshst .viminfo .wget-hsts .sudo_as_admin_successful .local/share/recently-used.xbel*
    .Xauthority .ICEauthority .xsession-errors* .pulse-cookie .config/pulse .config/dconf .config/ibus .config/procps
    .config/QtProject.conf .config/gtk-?.0/gtkfilechooser.ini .config/user-dirs.*
    .config/chromium .config/google-chrome .mozilla .config/mozilla .config/libreoffice
    .config/Mousepad .local/share/Mousepad .config/glib-2.0/settings .config/Thunar .config/xfce4/xfconf
    .local/share/applications/agentenv-app-*.desktop .local/share/applications/mimeapps.list
"""
_BY_PRODUCTS_ANYWHERE = "__pycache__ .~lock.*#"
_TOP_PATH = re.compile("|".join(map(fnmatch.translate, _BY_PRODUCTS_AT_THE_TOP.split())))
_NAME = re.compile("|".join(map(fnmatch.translate, _BY_PRODUCTS_ANYWHERE.split())))
_BROWSER_PROFILE = {"Local State", "Default"}  # Chromium's, wherever an app of the user's own keeps it.


class FreshHome:
    """A home folder that deskspec creates, and so may restore or remove. Its methods block."""

    def __init__(self, user: User | None) -> None:
        self.home = Home(Path(tempfile.mkdtemp(prefix="deskspec-home-", dir=scratch_folder(user))), user)
        self.mirror = Mirror(self.home.path, user)
        self.seed: Seed
        """Set by `fill`."""
        self._is_filled = self._is_spare = False
        self._seeded_videos: set[str] = set()
        _give(self.home.path, user)

    def fill(self, seed: Path | None) -> None:
        if seed:
            self.home.seed(seed)
        for folder in (self.home.path / name for name in USUAL_FOLDERS):
            if not os.path.lexists(folder):
                folder.mkdir()
                _give(folder, self.home.user)
        try:
            self.seed = Seed(self.mirror.describe(), seed)
        except OSError as error:
            raise UsageError(f"cannot copy the seed {seed} into {self.home.path}: {error}") from error
        self._seeded_videos = self._videos()
        self._is_filled = True

    def fill_like(self, first: "FreshHome") -> None:
        """Make this the spare of the first, with the content that the first began with."""
        one, other = (Path(tempfile.mkdtemp(dir=self.home.path)) for _ in range(2))
        exchange(one, other)  # Not every file system can, and a reset would be too late to learn that.
        self.mirror.restore(first.seed.image, first.seed.open)
        self.seed, self._seeded_videos = first.seed, first._seeded_videos
        self._is_filled = self._is_spare = True

    def change_places(self, spare: "FreshHome") -> None:
        """Exchange the two folders' paths. This one is then the spare."""
        exchange(self.home.path, spare.home.path)
        self.home, spare.home = spare.home, self.home
        for each in (self, spare):
            each.mirror.note_move(each.home.path)
        self._is_spare, spare._is_spare = True, False

    def was_seeded(self, path: str) -> bool:
        """Whether the seed has this path, or the snapshot that was last restored."""
        return any(image and image.has(path) for image in (self.seed.image, self.mirror.restored))

    def rescue_recordings(self, to: Path) -> None:
        """Copy out the recordings that the seed didn't have."""
        if self.home.path.is_symlink() or not self.home.path.is_dir():
            return
        seeded = {PurePosixPath(path).parent for path in self._seeded_videos}
        for path in map(PurePosixPath, self.home.walk([RECORDINGS_FOLDER])):
            if is_recording(str(path.parent)) and path.parent not in seeded and (file := self.home.open(str(path))):
                with file:
                    _copy_unless_there(file, to / path.parent.name / path.name)

    def discard(self, *, keep_files: bool) -> None:
        """Remove the home, unless that would lose work or video."""
        if keep_files and self._is_filled and not self._is_spare and (reason := self._reason_to_keep()):
            logger.warning("the home %s, so it is kept: %s", reason, self.home.path)
        else:
            _remove(self.home.path)

    def _reason_to_keep(self) -> str | None:
        if self.home.path.is_symlink() or not self.home.path.is_dir():
            return None
        try:
            now = self.mirror.describe(skips=lambda path: _is_by_product(path) or is_recording(path))
        except OSError as error:
            return f"can't be checked for new files ({error.strerror})"
        if path := next(_new_work(now, self.seed.image), None):
            return f"has new or changed files, such as {path[:200]!r}"
        return "has recordings" if self._videos() - self._seeded_videos else None

    def _videos(self) -> set[str]:
        return {path for path in self.home.walk([RECORDINGS_FOLDER]) if path.endswith(".mp4")}


def adopt_home(path: Path, user: User | None, seed: Path | None) -> Home:
    """The user's own folder as the home. It is made if missing, and nothing in it is changed."""
    path = path.resolve()
    if user and (closed := _closed_parent(path, user)):
        raise UsageError(f"the user {user.name} can't reach {path}, as {closed} is closed to it; choose another --home")
    try:
        is_new = not path.exists()
        path.mkdir(parents=True, exist_ok=True)
    except FileExistsError:
        raise UsageError(f"{path} isn't a folder; choose another --home") from None
    except OSError as error:
        raise UsageError(f"can't use {path} as the home: {error.strerror}; choose another --home") from None
    if user and not _allows(path, user, os.W_OK | os.X_OK):
        _change_owner(path, user, is_new=is_new)
    elif not os.access(path, os.W_OK | os.X_OK):
        raise UsageError(f"you can't write to {path}; choose another --home")
    home = Home(path, user)
    if seed:
        home.seed(seed)
    return home


def scratch_folder(user: User | None) -> Path:
    """The temporary folder, or /tmp where the session's user can't reach that."""
    folder = Path(tempfile.gettempdir()).resolve()
    return Path("/tmp") if user and _closed_parent(folder / "any", user) else folder


def _change_owner(path: Path, user: User, *, is_new: bool) -> None:
    if path.stat().st_uid != os.geteuid():
        raise UsageError(f"{path} belongs to someone else; name its owner with --user")
    if not is_new and (str(path) in _SYSTEM_FOLDERS or path.parts[1] in _SYSTEM_TREES):
        raise UsageError(f"{path} is the system's, and won't be given to {user.name}; choose another --home")
    _give(path, user)
    if not is_new:
        logger.warning("%s now belongs to %s; what is in it keeps its owners", path, user.name)


def _give(path: Path, user: User | None) -> None:
    if user:
        os.chown(path, user.uid, user.gid, follow_symlinks=False)


def _closed_parent(path: Path, user: User) -> Path | None:
    parents = (parent for parent in reversed(path.parents) if parent.exists())
    return next((parent for parent in parents if not _allows(parent, user, os.X_OK)), None)


def _allows(path: Path, user: User, wanted: int) -> bool:
    status = path.stat()
    shift = 6 if status.st_uid == user.uid else 3 if status.st_gid in (user.gid, *user.groups) else 0
    return user.uid == 0 or (status.st_mode >> shift) & wanted == wanted


def is_recording(path: str) -> bool:
    """Whether this is the folder of a recording."""
    return bool(_RECORDING.fullmatch(path))


def _is_by_product(path: str) -> bool:
    """Whether this file or folder is a cache, a history, a lock or a program's profile."""
    return bool(_TOP_PATH.match(path) or _NAME.match(path.rpartition("/")[2]))


def _new_work(now: Folder, first: Folder | None, path: str = "") -> Iterator[str]:
    """The files and links that are new or have changed. What was removed is still in the seed."""
    for name, entry in sorted(now.entries.items()):
        earlier = first.entries.get(name) if first else None
        if not isinstance(entry, Folder):
            if entry != earlier:
                yield path + name
        elif not (path + name).startswith(".") or not entry.entries.keys() >= _BROWSER_PROFILE:
            yield from _new_work(entry, earlier if isinstance(earlier, Folder) else None, f"{path}{name}/")


def _copy_unless_there(content: BinaryIO, path: Path) -> None:
    """Whole or not at all, or the next try would take a piece of it for done."""
    if path.exists():
        return
    path.parent.mkdir(parents=True, exist_ok=True)
    with atomic_write(path) as copy:
        copy_with_holes(content, copy)


def _remove(path: Path) -> None:
    try:
        with opened_folder(path.parent) as parent:
            remove(parent, path.name)
    except OSError as error:
        logger.warning("the home %s can't be removed: %s", path, error.strerror)
