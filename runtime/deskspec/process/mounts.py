"""The files that a sandbox shows: nothing but what is listed."""

import os
import re
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from deskspec.contract import UsageError
from deskspec.process.overlays import overlay_arguments

TMP = Path("/tmp")
X_SOCKETS = TMP / ".X11-unix"
SCRATCH = (TMP, X_SOCKETS, Path("/dev/shm"))
"""Each is the sandbox's own, in memory, and anyone inside may write to it."""

INNER_HOME = Path("/home/user")
_ACCOUNTS = Path("/etc/passwd")
_SYSTEM = (
    *("/usr", "/etc", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32"),
    "/var/cache/fontconfig",  # Or each desktop would scan the fonts again.
    "/sys/devices/system/cpu",
)
_TERMINALS = Path("/dev/pts")  # Every terminal emulator needs a device from here.
_OWN = (Path("/"), Path("/dev"), Path("/proc"), *SCRATCH)


class Mounts:
    """The mounts of a sandbox. The constructor blocks.

    `hidden` stays out of sight even inside a folder that is shown, as do our home and the temporary folder.
    """

    def __init__(self, writable: Sequence[Path], read_only: Iterable[Path], hidden: Iterable[Path]) -> None:
        secret = self._secret = _secrets(hidden)
        self._mounts: dict[Path, tuple[str | Path, ...]] = {}
        self._locks: list[str | Path] = []
        for path in map(Path, _SYSTEM):
            if path.is_symlink():
                self._mounts[path] = ("--symlink", path.readlink())
            elif path.exists():
                self._mounts[path] = ("--ro-bind", path)
        for option, paths in (("--ro-bind", read_only), ("--bind", writable)):
            for path in paths:
                self._show(option, path, secret)
        sources = {place: Path(how[1]) for place, how in self._mounts.items() if how[0] != "--symlink"}
        covers = {
            place / path.relative_to(source)
            for place, source in sources.items()
            for path in secret
            if path.is_relative_to(source) and path.is_dir()
        }
        # The folders that lead to a mount are closed too, or a reset would have to tell them from a program's.
        covers.update(top for place in sources if (top := _top_in_scratch(place)))
        self._covers = sorted(covers.difference(self._mounts, _OWN))
        self._mounts.update(dict.fromkeys(self._covers, ("--tmpfs",)))
        self._mounts.update(dict.fromkeys(SCRATCH, ("--perms", "1777", "--tmpfs")))

    def move_home(self, home: Path, accounts: Path | None, alias: Path | None = None) -> bool:
        """Show the home at `INNER_HOME`, with a link at its own path or at `alias`, and `accounts` as /etc/passwd.

        False if something that is shown has that place. After this, `paths` is of no use.
        """
        if any(place.is_relative_to(INNER_HOME) or INNER_HOME.is_relative_to(place) for place in self._mounts):
            return False
        source = home.resolve()
        inside = [place for place in self._mounts if place.is_relative_to(source)]
        moved = {place: INNER_HOME / place.relative_to(source) for place in inside}
        self._mounts.update({new: self._mounts[place] for place, new in moved.items()})
        self._covers += [new for place, new in moved.items() if place in self._covers]
        # In a folder that is shown, the path is taken. Elsewhere a link is better than a second mount, across which
        # no file could be renamed.
        if not any(parent in self._mounts and parent not in (*self._covers, *SCRATCH) for parent in source.parents):
            self._mounts = {place: how for place, how in self._mounts.items() if place not in moved}
            self._covers = [place for place in self._covers if place not in moved]
            self._mounts[source] = ("--symlink", INNER_HOME)
        if alias:
            self._mounts[alias.resolve()] = self._mounts.pop(source)
        if accounts:
            self._mounts[_ACCOUNTS] = ("--ro-bind", accounts)
        return True

    def links_in(self, folder: Path) -> dict[str, Path]:
        """The entries of a scratch folder that are links, which a program may be able to replace."""
        links = ((place, how) for place, how in self._mounts.items() if how[0] == "--symlink")
        return {place.name: Path(how[1]) for place, how in links if place.parent == folder}

    def lock(self, files: Mapping[Path, Path]) -> None:
        """Show these files at their places in the system's folders, and leave no way to make a terminal."""
        self._locks = [*overlay_arguments(files), "--tmpfs", _TERMINALS, "--remount-ro", _TERMINALS]

    def arguments(self) -> list[str | Path]:
        """For bubblewrap."""
        arguments: list[str | Path] = ["--proc", "/proc", "--dev", "/dev", "--dir", "/var"]
        arguments += ["--symlink", TMP, "/var/tmp"] if not self._uses(Path("/var/tmp")) else []
        for place in sorted(self._mounts):
            holder = next((parent for parent in place.parents if parent in self._mounts), Path("/"))
            if holder in (*self._covers, *SCRATCH, Path("/")):
                # Left to bubblewrap, they would be closed to a session that is another user.
                between = [parent for parent in reversed(place.parents) if holder in parent.parents]
                arguments += [word for parent in between for word in ("--dir", parent)]
            arguments += [*self._mounts[place], place]
        arguments += self._locks
        for place in (*self._covers, Path("/dev"), Path("/")):
            arguments += ["--remount-ro", place]
        return arguments

    def paths(self) -> tuple[list[Path], list[Path]]:
        """For Landlock: those that may be read, and those that may be written."""

        def sources(option: str) -> list[Path]:
            tops = (Path(how[1]) for how in self._mounts.values() if how[0] == option)
            return [path for top in tops for path in self._around_secrets(top)]

        return sources("--ro-bind"), sources("--bind")

    def _around_secrets(self, path: Path) -> Iterator[Path]:
        """Landlock can't hide a part of a folder, so the rest is named piece by piece."""
        if not any(secret.is_relative_to(path) for secret in self._secret):
            yield path
        elif path not in self._secret:
            for entry in path.iterdir():
                if not entry.is_symlink():
                    yield from self._around_secrets(entry)

    def names_in(self, folder: Path) -> list[str]:
        """The entries of a scratch folder that are mounts."""
        links = self.links_in(folder)
        return [place.name for place in self._mounts if place.parent == folder and place.name not in links]

    def _uses(self, folder: Path) -> bool:
        return any(place.is_relative_to(folder) or folder.is_relative_to(place) for place in self._mounts)

    def _show(self, option: str, path: Path, secret: set[Path]) -> None:
        try:
            source = path.resolve(strict=True)
        except (OSError, ValueError, RuntimeError):
            raise UsageError(f"the sandbox can't show {path}, which isn't there") from None
        if _is_forbidden(source, secret):
            raise UsageError(f"the sandbox keeps {source} from its programs: name a folder with only what they need")
        self._mounts[source] = (option, source)
        # A path through a link works inside too: either the link is shown already, or this stands in for it.
        named = Path(os.path.normpath(path.absolute()))
        if not any(named.is_relative_to(place) for place in self._mounts):
            self._mounts[named] = (option, source)


def accounts_with_home(uid: int) -> bytes | None:
    """/etc/passwd with `INNER_HOME` as this user's home, for programs that ask there, as Java does."""
    if _ACCOUNTS.is_symlink() or not os.access(_ACCOUNTS, os.R_OK):
        return None
    entry = re.compile(rb"^([^:\n]*:[^:\n]*:%d:[^:\n]*:[^:\n]*:)[^:\n]*" % uid, re.MULTILINE)
    return entry.sub(rb"\g<1>" + os.fsencode(INNER_HOME), _ACCOUNTS.read_bytes())


def can_be_shown(path: Path, hidden: Iterable[Path]) -> bool:
    """Whether it is there, and is nothing that a sandbox keeps from its programs."""
    return os.path.exists(path) and not _is_forbidden(path.resolve(), _secrets(hidden))  # noqa: PTH110 (Path's can raise)


def _secrets(hidden: Iterable[Path]) -> set[Path]:
    return {path.resolve() for path in (*hidden, Path(tempfile.gettempdir()), *_own_home())}


def _is_forbidden(source: Path, secret: set[Path]) -> bool:
    return source in secret or source in _OWN or source.is_relative_to("/proc")


def _own_home() -> list[Path]:
    try:
        return [Path.home()]
    except RuntimeError:  # A container may run under a uid that has none.
        return []


def _top_in_scratch(place: Path) -> Path | None:
    return next((path for path in place.parents if path.parent in SCRATCH), None)
