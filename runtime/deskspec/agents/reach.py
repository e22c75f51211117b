"""The files that a confined CLI may use: the system, its own program, login and settings, and nothing else."""

import os
import shutil
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from deskspec.agents.adapter import OwnFiles, Request
from deskspec.agents.links import is_inside, links_to, real, require_same_target
from deskspec.client.local import servers_folder
from deskspec.generated.agent_runs import StdioServer

_SYSTEM = (
    *("/usr", "/etc", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32", "/nix/store", "/snap"),
    "/etc/resolv.conf",  # Often a link into /run.
    *("/sys/devices/system/cpu", "/sys/fs/cgroup", "/sys/kernel/mm"),
)
_FILE_VARIABLES = ("NODE_EXTRA_CA_CERTS", "SSL_CERT_FILE", "SSL_CERT_DIR", "GOOGLE_APPLICATION_CREDENTIALS")


@dataclass(frozen=True)
class Reach:
    """No path has a link in it. `read_only` inside `writable` holds only in bubblewrap. `hidden` outranks both."""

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


def reach_of(program: Path, own: OwnFiles, request: Request) -> Reach:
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
    return Reach(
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
