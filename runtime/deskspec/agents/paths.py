"""The files that a confined CLI may use: the system, its own program, login and settings, and nothing else."""

import hashlib
import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from deskspec._util.files import atomic_write
from deskspec.agents.adapter import OwnFiles, RunRequest
from deskspec.client.local import servers_folder
from deskspec.contract import UsageError
from deskspec.generated.agent_runs import StdioServer

_SYSTEM = (
    *("/usr", "/etc", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32", "/nix/store", "/snap"),
    "/etc/resolv.conf",  # Often a link into /run.
    *("/sys/devices/system/cpu", "/sys/fs/cgroup", "/sys/kernel/mm"),
)
_FILE_VARIABLES = ("NODE_EXTRA_CA_CERTS", "SSL_CERT_FILE", "SSL_CERT_DIR", "GOOGLE_APPLICATION_CREDENTIALS")
_MOST_LINKS = 40  # The kernel's own limit.


@dataclass(frozen=True)
class AllowedPaths:
    """The paths that a confined CLI may read and write, with links resolved.

    `read_only` inside `writable` holds only in bubblewrap. `hidden` outranks both.
    """

    read_only: Sequence[Path]
    writable: Sequence[Path]
    hidden: Sequence[Path]
    links: Mapping[Path, Path]
    """The links by which the CLI comes to those paths, with their targets."""


def home_of(env: Mapping[str, str]) -> Path:
    return Path(env.get("HOME") or Path.home())


def default_state() -> Path:
    """A state folder that outlives the command, by the XDG rules."""
    chosen = Path(os.environ.get("XDG_STATE_HOME", ""))
    return (chosen if chosen.is_absolute() else Path.home() / ".local/state") / "deskspec"


def empty_folder(env: Mapping[str, str]) -> Path:
    """Where a confined CLI starts. It is one path for all runs, since a CLI files a conversation under its folder."""
    cache = Path(env.get("XDG_CACHE_HOME", ""))
    return (cache if cache.is_absolute() else home_of(env) / ".cache") / "deskspec" / "empty"


def allowed_paths(program: Path, own: OwnFiles, request: RunRequest) -> AllowedPaths:
    """This blocks. The empty folder is left to the caller."""
    env = request.env
    commands = ["node", *(server.command for server in request.mcp_servers if isinstance(server, StdioServer))]
    programs = [program, *(Path(found) for name in commands if (found := shutil.which(name, path=env.get("PATH"))))]
    private = [real(path) for path in (home_of(env), Path(tempfile.gettempdir()))]

    def is_private(path: Path) -> bool:
        return any(each.is_relative_to(path) for each in private)

    wanted = [
        *map(Path, _SYSTEM),
        *(Path(env[name]) for name in _FILE_VARIABLES if env.get(name)),
        *(path for each in programs for path in _installation(each.absolute(), home_of(env))),
        *request.readable_paths,
    ]
    # Each is resolved once, so that what is checked is what is shown.
    targets = {path: target for path in own.settings if not is_private(target := real(path))}
    targets |= {path: real(path) for path in wanted}
    writable = [*own.folders, request.scratch, *([] if request.cwd == empty_folder(env) else [request.cwd])]
    _refuse_new_links(targets, [real(folder) for folder in own.folders], request.readable_paths)
    # A desktop may have been given the user's own home, which is closed anyway but for what the CLI needs.
    hidden = [path for path in map(real, request.hidden_paths) if not is_private(path)]
    return AllowedPaths(
        read_only=list(targets.values()),
        writable=[real(path) for path in writable],
        hidden=[real(servers_folder()), real(default_state()), *hidden],
        links={link: target for path in (*targets, *writable) for link, target in links_to(path)},
    )


def _refuse_new_links(targets: Mapping[Path, Path], folders: Sequence[Path], chosen: Sequence[Path]) -> None:
    """An agent can put a link in its own `folders`, which must not show the target to its next run."""
    changeable = [
        path
        for path, target in targets.items()
        if is_inside(target, folders) or any(is_inside(link, folders) for link, _ in links_to(path))
    ]
    fixed = {path: target for path, target in targets.items() if path not in changeable}
    for path in changeable:
        require_same_target(
            path.absolute(),
            targets[path],
            default_state() / "agent-links",
            is_open=is_inside(targets[path], [*folders, *fixed.values()]),
            is_chosen=targets[path] in map(fixed.get, chosen),
        )


def _installation(program: Path, home: Path) -> Iterator[Path]:
    """The program, and what it was installed with by npm, or by a manager of Node's versions."""
    yield program
    for path in (program, real(program)):
        if packages := [folder for folder in path.parents if folder.name == "node_modules"]:
            yield packages[-1]
        prefix = path.parent.parent
        is_managed = path.parent.name == "shims" or (path.parent.name == "bin" and path.name == "node")
        if is_managed and not (home / ".local").is_relative_to(prefix):
            yield prefix


def real(path: Path) -> Path:
    """Unlike `Path.resolve`, this doesn't raise for a loop."""
    return Path(os.path.realpath(path))


def is_inside(path: Path, folders: Iterable[Path]) -> bool:
    return any(path.is_relative_to(folder) for folder in folders)


def links_to(path: Path) -> Iterator[tuple[Path, Path]]:
    """Each link on the way to a path, with its target."""
    path = path.absolute()
    for _ in range(_MOST_LINKS):
        link = next((each for each in (*reversed(path.parents), path) if os.path.islink(each)), None)  # noqa: PTH114
        if link is None:
            return
        target = link.readlink()
        yield real(link.parent) / link.name, target
        path = link.parent / target / path.relative_to(link)


def require_same_target(path: Path, target: Path, records: Path, *, is_open: bool, is_chosen: bool) -> None:
    """Refuse a path that leads elsewhere than before the first run that could change it.

    A target that `is_open` to the CLI anyway passes. One that `is_chosen` by the user passes from now on.
    """
    record = records / hashlib.sha256(os.fsencode(path)).hexdigest()
    try:
        if is_chosen or not record.exists():
            for folder in (records.parent, records):  # `parents` ignores the mode, and the state folder is private.
                folder.mkdir(0o700, parents=True, exist_ok=True)
            with atomic_write(record, mode=0o600) as file:
                file.write(os.fsencode(target))
        is_same = record.read_bytes() == os.fsencode(target)
    except OSError as error:
        raise UsageError(
            f"a confined run needs the folder {records}: {error.strerror}; set XDG_STATE_HOME to one of yours"
        ) from None
    if not (is_same or is_open):
        raise UsageError(
            f"{path} now leads to {str(target)!r}, and an earlier run's agent may have made that link: remove it or, "
            "if it is yours, give its target once with --sandbox-read (in Python, readable_paths)"
        )
