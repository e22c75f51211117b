"""A user, a home and a clean environment to run programs in."""

import asyncio
import contextlib
import os
import shutil
import socket
import sys
from collections.abc import AsyncIterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from deskspec._util.concurrency import run_blocking, run_shielded
from deskspec._util.files import atomic_write, opened_folder
from deskspec.contract import UsageError
from deskspec.process.clock import Clock
from deskspec.process.guardian import Child, Guardian, Limits, StrPath
from deskspec.process.mounts import TMP, X_SOCKETS
from deskspec.process.pipes import PipeReader
from deskspec.process.user import User, own_name

SYSTEM_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"


@dataclass(frozen=True)
class Completed:
    """How a command ended. `exit_code` is -N after signal N, and None after a timeout."""

    exit_code: int | None
    stdout: bytes
    stderr: bytes
    truncated: bool
    timed_out: bool


@dataclass(frozen=True)
class RunningSandbox:
    """What a session needs to know to start programs in its sandbox, and to reach the files there."""

    init: int | None
    """Our pid for its first process. None if it has no namespaces."""
    scratch: Mapping[Path, Sequence[str]]
    """Its own temporary folders, each with the names of the mounts in it."""
    protected_dir: Path
    """A folder that its programs can read and not change."""
    limits: Limits | None
    home: Path | None = None
    """Where it shows the home, if not at the machine's path."""
    links: Mapping[Path, Mapping[str, Path]] = field(default_factory=dict)
    """For each of `scratch`, the links that it starts with."""
    has_own_network: bool = False
    spare_listeners: Sequence[socket.socket] = ()
    """Without namespaces, ports can't be allowed later, so these are bound to ports that are allowed from the start."""

    def reach(self, path: Path) -> Path:
        """The path by which we reach one inside the sandbox. It must have no link, which would lead to our files."""
        return Path(f"/proc/{self.init}/root", *path.parts[1:]) if self.init else path

    def limits_with(self, readable: Sequence[Path], writable: Sequence[Path]) -> Limits | None:
        if not (self.limits and self.limits.files):
            return self.limits
        read, write = self.limits.files
        return self.limits._replace(files=([*read, *map(os.fsencode, readable)], [*write, *map(os.fsencode, writable)]))


class Session:
    """Runs programs as `user` (None is ourselves), with `env` and nothing of the server's environment."""

    def __init__(self, guardian: Guardian, home: Path, runtime_dir: Path, user: User | None) -> None:
        self.guardian = guardian
        self.home = home.absolute()
        self.runtime_dir = runtime_dir.absolute()
        self.user = user
        self.sandbox: RunningSandbox | None = None
        self.needs_confinement = False
        """Whether the user expects its programs to be confined, by our sandbox or by their own."""
        self.has_fresh_home = False
        """Whether we made the home for this desktop, so that it need not survive a power cut."""
        self.clock = Clock()
        self.is_locked = False
        """Whether an agent is kept to its task's apps, with no terminal and none of a browser's tools."""
        self.starts_with_terminal = True
        """False where a browser would cover it. A locked session has none either way."""
        self.locked_browsers: set[str] = set()
        """The programs that have been seen to obey a locked desktop's policies, which the session can't change."""
        self.may_execute: Mapping[str, Sequence[Path]] = {}
        """By a program's name, the only files that it and its children may execute."""
        name = user.name if user else own_name()
        self.env = {
            "HOME": str(self.home),
            "USER": name,
            "LOGNAME": name,
            "SHELL": shutil.which("bash", path=SYSTEM_PATH) or "/bin/sh",  # The account's own may be nologin.
            "LANG": "en_US.UTF-8" if sys.platform == "darwin" else "C.UTF-8",
            "PATH": SYSTEM_PATH,
            "XDG_RUNTIME_DIR": str(self.runtime_dir),
        }

    @property
    def inner_home(self) -> Path:
        """The home as the session's programs see it. `home` is for reaching its files from outside."""
        return (self.sandbox and self.sandbox.home) or self.home

    @property
    def protected_dir(self) -> Path:
        """A folder that a sandbox's programs can read and not change."""
        return self.sandbox.protected_dir if self.sandbox else self.runtime_dir

    async def spawn(
        self,
        argv: Sequence[StrPath],
        *,
        env: Mapping[str, str] | None = None,
        cwd: StrPath | None = None,
        stdin: int | None = None,
        stdout: int | None = None,
        stderr: int | None = None,
        fds: Mapping[int, int] | None = None,
        is_service: bool = False,
    ) -> Child:
        """`Guardian.spawn`, with `env` laid over the session's and `cwd` relative to the home.

        In a sandbox, a service such as the X server is out of the other programs' reach.
        """
        sandbox, display = self.sandbox, self.env.get("DISPLAY", "").removeprefix(":")
        # Xvfb has its keymap compiled in /tmp, whatever TMPDIR says.
        limits = sandbox.limits_with([X_SOCKETS / f"X{display}"], [TMP] if is_service else []) if sandbox else None
        if self.may_execute and argv and (programs := self.may_execute.get(Path(argv[0]).name)):
            limits = (limits or Limits(None, 0, None))._replace(programs=[*map(os.fsencode, programs)])
        return await self.guardian.spawn(
            argv,
            env={**self.env, **(env or {})},
            cwd=self.inner_home / (cwd or ""),
            user=self.user,
            stdin=stdin,
            stdout=stdout,
            stderr=stderr,
            fds=fds,
            sandboxed=bool(sandbox and sandbox.init),
            limits=limits,
            is_service=is_service,
        )

    async def new_socket(self) -> socket.socket:
        """A TCP socket that doesn't block, whose 127.0.0.1 is that of the session's programs."""
        if self.sandbox and self.sandbox.init:
            return await self.guardian.sandbox_socket()
        made = socket.socket()
        made.setblocking(False)
        return made

    async def run(
        self,
        argv: Sequence[StrPath],
        *,
        cwd: StrPath | None = None,
        env: Mapping[str, str] | None = None,
        timeout_s: float,
        output_limit: int,
    ) -> Completed:
        """Run a command with no input, and keep the first `output_limit` bytes of each stream.

        The call ends with the command, whose background children run on. A timeout or a cancellation kills them all.
        """
        exit_code = None
        with (
            PipeReader(self.guardian, self.user).keep(head=output_limit) as stdout,
            PipeReader(self.guardian, self.user).keep(head=output_limit) as stderr,
        ):
            child = await self.spawn(argv, env=env, cwd=cwd, stdout=stdout.writer, stderr=stderr.writer)
            try:
                with contextlib.suppress(TimeoutError):
                    async with asyncio.timeout(timeout_s):
                        await child.wait()
            finally:
                if (exit_code := child.returncode) is None:
                    await run_shielded(child.stop(grace_s=0))
        truncated = stdout.truncated or stderr.truncated
        return Completed(exit_code, bytes(stdout.head), bytes(stderr.head), truncated, timed_out=exit_code is None)

    def write_runtime_file(self, name: str, data: bytes, mode: int = 0o600) -> Path:
        """Put a small file of the user's in `runtime_dir`. A link of that name is replaced, never followed."""
        return self._write_file(self.runtime_dir, name, data, mode)

    def write_protected_file(self, name: str, data: bytes) -> Path:
        """Like `write_runtime_file`, for one that a sandbox's programs must not change."""
        return self._write_file(self.protected_dir, name, data, 0o600)

    def _write_file(self, path: Path, name: str, data: bytes, mode: int) -> Path:
        if name in ("", ".", "..") or "/" in name:
            raise ValueError(f"{name!r} is not a plain file name")
        with (
            opened_folder(path, follow_link=False) as folder,
            atomic_write(Path(name), mode=0o600, dir_fd=folder) as file,
        ):
            file.write(data)
            file.flush()
            _hand_over(file.fileno(), self.user, mode)
        return path / name


@contextlib.asynccontextmanager
async def open_session(home: Path, runtime_dir: Path, user: User | None) -> AsyncIterator[Session]:
    """A session under a guardian of its own. A `runtime_dir` that had to be made is removed with the session."""
    is_ours = False
    try:
        async with Guardian() as guardian:
            is_ours = _prepare_runtime_dir(runtime_dir, user)
            if is_ours:
                guardian.remove_on_abandon(runtime_dir)
            yield Session(guardian, home, runtime_dir, user)
    finally:
        if is_ours:
            await run_blocking(shutil.rmtree, runtime_dir, ignore_errors=True)


def _prepare_runtime_dir(path: Path, user: User | None) -> bool:
    """Make the folder private to the user, and say whether it is new."""
    try:
        is_new = not os.path.lexists(path)
        if is_new:
            path.mkdir(0o700, parents=True)
        with opened_folder(path, follow_link=False) as folder:
            if os.fstat(folder).st_uid not in (os.geteuid(), user and user.uid):
                raise UsageError(f"the runtime folder {path} belongs to another user: remove it")
            _hand_over(folder, user, 0o700)
    except OSError as error:
        raise UsageError(f"cannot use {path} as the runtime folder: {error.strerror}") from error
    return is_new


def _hand_over(fd: int, user: User | None, mode: int) -> None:
    os.fchmod(fd, mode)
    if user:
        os.fchown(fd, user.uid, user.gid)
