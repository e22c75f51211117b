"""Wraps a CLI's command so that the kernel restricts it to its `AllowedPaths`, with bubblewrap or else Landlock."""

import contextlib
import functools
import json
import os
import shutil
import subprocess
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

from deskspec.agents.adapter import OwnFiles, RunRequest
from deskspec.agents.paths import AllowedPaths, allowed_paths, empty_folder, is_inside, real
from deskspec.contract import UsageError
from deskspec.process.daemon import landlock
from deskspec.process.session import SYSTEM_PATH

TEMPORARY = "tmp"
"""The CLI's TMPDIR, in the run's scratch folder."""

_LAUNCHER = Path(__file__).with_name("landlocked.py")
# With processes of its own it can't look into the server's.
_OPTIONS = ("--unshare-pid", "--unshare-ipc", "--cap-drop", "ALL", "--proc", "/proc", "--dev", "/dev")
_FOR_ROOT = ("--cap-add", "CAP_SETFCAP") if os.geteuid() == 0 else ()  # Or Codex can't make its own sandbox inside.
_DEVICES = ("null", "zero", "full", "random", "urandom", "ptmx", "pts", "tty")


def require_confinement() -> None:
    if not _bubblewrap() and landlock.version() < landlock.WITH_TRUNCATION:
        raise UsageError(
            "the agent's CLI can't be confined here, which needs bubblewrap or Linux 6.2's Landlock: "
            "give --no-sandbox (in Python, sandbox=False) to run it with all your rights"
        )


def refuse_token_in_argv(token: str | None) -> None:
    """Landlock keeps a CLI from other processes' variables and files, but not from their arguments."""
    if token and not _bubblewrap() and any(word in (token, f"--token={token}") for word in sys.argv):
        raise UsageError("the agent could read --token in the list of processes: set AGENTENV_CONTROL_TOKEN instead")


def confined(program: Path, own: OwnFiles, request: RunRequest) -> list[str | Path]:
    """What to run in place of the program. This blocks, and makes the folders that the CLI can't make for itself."""
    require_confinement()
    is_empty = request.cwd == empty_folder(request.env)
    work = request.scratch / "work"
    for folder in (*own.folders, request.cwd, work, request.scratch / TEMPORARY):
        try:
            folder.mkdir(0o700, parents=True, exist_ok=True)
        except OSError as error:
            raise UsageError(
                f"the agent needs the folder {folder}: {error.strerror}; set HOME to one of yours"
            ) from None
    allowed = allowed_paths(program, own, request)
    if bubblewrap := _bubblewrap():
        own_folder: list[str | Path] = ["--bind", work, request.cwd] if is_empty else []
        return [
            bubblewrap,
            *_OPTIONS,
            *_FOR_ROOT,
            *_mounts(allowed),
            *own_folder,
            "--chdir",
            request.cwd,
            "--",
            program,
        ]
    # Runs share the empty folder here, so none may write to it.
    outside = [path for path in allowed.read_only if not is_inside(path, allowed.writable)]
    read_only = [Path("/proc"), real(request.cwd), *outside]
    writable = [*(real(Path("/dev", name)) for name in _DEVICES), *allowed.writable]
    rules = [
        [str(part) for path in paths for part in _without_hidden(path, allowed.hidden)]
        for paths in (read_only, writable)
    ]
    return [sys.executable, "-I", "-S", _LAUNCHER, json.dumps(rules), program]


@functools.cache
def _bubblewrap() -> str | None:
    """None where it is missing, or may not make namespaces."""
    program = shutil.which("bwrap", path=SYSTEM_PATH)
    if program is None:
        return None
    probe = subprocess.run([program, "--ro-bind", "/", "/", *_OPTIONS, "true"], capture_output=True, check=False)
    return program if probe.returncode == 0 else None


def _mounts(allowed: AllowedPaths) -> list[str | Path]:
    binds = {
        path: option
        for option, paths in (("--ro-bind", allowed.read_only), ("--bind", allowed.writable))
        for path in paths
        if os.path.exists(path) and not is_inside(path, allowed.hidden)  # noqa: PTH110  (it never raises)
    }
    covers = [path for path in allowed.hidden if path.is_dir() and is_inside(path, binds)]
    steps: dict[Path, Sequence[str | Path]] = {Path("/tmp"): ("--perms", "1777", "--dir")}
    steps |= {link: ("--symlink", target) for link, target in allowed.links.items() if not is_inside(link, binds)}
    steps |= {place: (option, place) for place, option in binds.items()}
    steps |= dict.fromkeys(covers, ("--tmpfs",))
    return [word for place in sorted(steps) for word in (*steps[place], place)]


def _without_hidden(path: Path, hidden: Sequence[Path]) -> Iterator[Path]:
    """Landlock can only allow, so a folder with a hidden one inside is given entry by entry."""
    if is_inside(path, hidden):
        return
    if not any(each.is_relative_to(path) and each.exists() for each in hidden):
        yield path
        return
    with contextlib.suppress(OSError):
        for entry in path.iterdir():
            if not entry.is_symlink():
                yield from _without_hidden(entry, hidden)
