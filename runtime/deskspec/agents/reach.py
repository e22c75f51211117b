"""The files that a confined CLI may use: the system, its own program, login and settings, and nothing else."""

import os
import shutil
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from deskspec.agents.adapter import OwnFiles, Request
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
    """A path may lead through links. `read_only` inside `writable` holds only in bubblewrap. `hidden` outranks both."""

    read_only: Sequence[Path]
    writable: Sequence[Path]
    hidden: Sequence[Path]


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
    """This blocks. The run's folder is left to the caller."""
    env = request.env
    commands = ["node", *(server.command for server in request.mcp_servers if isinstance(server, StdioServer))]
    programs = [program, *(Path(found) for name in commands if (found := shutil.which(name, path=env.get("PATH"))))]
    # The agent can plant a link among its own files, which must not open a home to its next run.
    private = [path.resolve() for path in (home_of(env), Path(tempfile.gettempdir()))]
    settings = [path for path in own.settings if not any(each.is_relative_to(path.resolve()) for each in private)]
    # A desktop may have been given the user's own home, which is closed anyway but for what the CLI needs.
    hidden = [path for path in request.hidden_paths if not any(each.is_relative_to(path.resolve()) for each in private)]
    return Reach(
        read_only=[
            *map(Path, _SYSTEM),
            *(Path(env[name]) for name in _FILE_VARIABLES if env.get(name)),
            *(path for each in programs for path in _installation(each.absolute(), home_of(env))),
            *settings,
            *request.readable_paths,
        ],
        writable=[*own.folders, request.scratch],
        hidden=[servers_folder(), default_state(), *hidden],
    )


def _installation(program: Path, home: Path) -> Iterator[Path]:
    """The program, and what it was installed with by npm, or by a manager of Node's versions."""
    yield program
    for path in (program, program.resolve()):
        if packages := [folder for folder in path.parents if folder.name == "node_modules"]:
            yield packages[-1]
        prefix = path.parent.parent
        is_managed = path.parent.name == "shims" or (path.parent.name == "bin" and path.name == "node")
        if is_managed and not (home / ".local").is_relative_to(prefix):
            yield prefix
