"""How a user's commands find the servers that the same user runs on this machine.

Each server keeps a locked file. The lock ends with the process, so a dead server's token is never sent to whoever has
its port now.
"""

import fcntl
import logging
import os
import secrets
import stat
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from deskspec._util.files import atomic_write
from deskspec.contract import UsageError
from deskspec.generated.core import MCP_PATH
from deskspec.generated.launch import ServerInfo

logger = logging.getLogger(__name__)

_SUFFIX = ".v1.json"


@contextmanager
def announced(info: ServerInfo) -> Iterator[None]:
    """Let `local_servers` find this server while the block runs."""
    if (folder := _private_folder()) is None:
        logger.warning(
            "%s isn't private, so commands won't find this server; give them --url and --token", servers_folder()
        )
        yield
        return
    local_servers()  # clears out what killed servers left
    path = folder / (secrets.token_hex(8) + _SUFFIX)
    with ExitStack() as stack:
        with atomic_write(path, mode=0o600) as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            stack.callback(os.close, os.dup(file.fileno()))  # The copy holds the lock.
            file.write(info.model_dump_json().encode())
        stack.callback(path.unlink, missing_ok=True)
        yield


def local_servers() -> list[ServerInfo]:
    folder = _private_folder()
    servers = []
    for path in sorted(folder.glob(f"*{_SUFFIX}")) if folder else ():
        with suppress(FileNotFoundError, ValueError), path.open() as file:
            try:
                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
            except BlockingIOError:
                servers.append(ServerInfo.model_validate_json(file.read(), extra="ignore"))
            else:
                path.unlink()
    return servers


def locate(url: str | None = None) -> tuple[str, str | None]:
    """The address to call and, if the server is one of ours, its control token."""
    tokens = {server.url: server.control_token for server in local_servers()}
    if url is None:
        chosen = [known for known in tokens if known.endswith(f":{os.environ.get('MCP_PORT')}")] or list(tokens)
        if len(chosen) > 1:
            raise UsageError(f"{len(chosen)} servers are running; choose one with --url: {', '.join(sorted(chosen))}")
        if not chosen:
            raise UsageError(
                "no desktop of yours is running; start one with `deskspec up`, or name a server with --url"
            )
        url = chosen[0]
    url = url.rstrip("/").removesuffix(MCP_PATH)
    return url, tokens.get(url.replace("//localhost:", "//127.0.0.1:"))


def servers_folder() -> Path:
    return Path(tempfile.gettempdir()) / f"deskspec-{os.geteuid()}"


def _private_folder() -> Path | None:
    folder = servers_folder()
    try:
        with suppress(FileExistsError):
            folder.mkdir(0o700)
        status = folder.lstat()
    except OSError:
        return None
    is_private = stat.S_ISDIR(status.st_mode) and status.st_uid == os.geteuid() and not status.st_mode & 0o077
    return folder if is_private else None
