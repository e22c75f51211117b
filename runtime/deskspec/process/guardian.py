"""The guardian and its children, as their owner sees them."""

import asyncio
import contextlib
import errno
import os
import signal
import socket
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple, Self

from deskspec._util.concurrency import run_shielded
from deskspec.process.daemon.channel import MAX_FDS
from deskspec.process.errors import Field, GuardianError, SpawnError, explain
from deskspec.process.link import Link
from deskspec.process.user import User

GRACE_S = 2.0  # From SIGTERM to SIGKILL: enough for Xvfb to remove its lock, or a browser to save its profile.

StrPath = str | os.PathLike[str]


class Limits(NamedTuple):
    """What Landlock keeps a program to. None leaves files, or the network, as they are."""

    files: tuple[list[bytes], list[bytes]] | None
    """Those that it may read, and those that it may write."""
    scopes: int
    ports: list[int] | None


class Child:
    """A process that the guardian started. `pid` is for showing; signals go through the methods."""

    def __init__(self, link: Link, key: int) -> None:
        self.pid = 0
        self.returncode: int | None = None  # -N after signal N.
        self._link, self._key = link, key
        self._settled = asyncio.Event()

    async def wait(self) -> int:
        await self._settled.wait()
        if self.returncode is None:
            raise self._link.error()
        return self.returncode

    async def send_signal(self, sig: int) -> None:
        """Signal this process alone. Once it has ended, this does nothing."""
        if sig not in signal.valid_signals():
            raise ValueError(f"{sig} is not a signal")
        if self.returncode is None:
            await self._link.ask("signal", self._key, int(sig))[1]

    async def stop(self, grace_s: float = GRACE_S) -> None:
        """End this process, its session and their descendants, and wait until they are gone.

        It also ends what a finished child left behind. Cancelling the wait doesn't call it off. It is safe in clean-up
        code: without a guardian it signals nothing and returns.
        """
        with contextlib.suppress(GuardianError):
            await self._link.ask("stop", self._key, float(grace_s if self._link.gives_grace else 0))[1]


class Guardian:
    """The parent of every child. Leaving the block, or the death of this process, ends all their descendants."""

    def __init__(self, *, grace_s: float = GRACE_S) -> None:
        self._grace_s = grace_s
        self._started: Link | None = None
        self._children: dict[int, Child] = {}
        self.on_death: Callable[[], None] | None = None
        """Called if the guardian's process ends before the block does."""

    async def __aenter__(self) -> Self:
        if self._started:
            raise GuardianError("a guardian can be started only once")
        self._started = Link(self._grace_s, self._on_exit, self._on_lost)
        try:
            await self._started.ready
        except BaseException:
            await self.__aexit__()
            raise
        return self

    async def __aexit__(self, *_: object) -> None:
        self.on_death = None
        await run_shielded(self._link.close())

    @property
    def pid(self) -> int:
        return self._link.pid

    @property
    def children(self) -> list[Child]:
        """Those that are running."""
        return list(self._children.values())

    @contextlib.contextmanager
    def without_grace(self) -> Iterator[None]:
        """In this block, stopping a child kills it at once."""
        self._link.gives_grace = False
        try:
            yield
        finally:
            self._link.gives_grace = True

    async def spawn(
        self,
        argv: Sequence[StrPath],
        *,
        env: Mapping[str, str],
        cwd: StrPath,
        user: User | None = None,
        stdin: int | None = None,
        stdout: int | None = None,
        stderr: int | None = None,
        fds: Mapping[int, int] | None = None,
        sandboxed: bool = False,
        limits: Limits | None = None,
        is_service: bool = False,
    ) -> Child:
        """Start a program in a session of its own, looking for it on the PATH of `env`.

        It gets copies of the named descriptors and no others: `fds` maps its numbers to ours, and None is /dev/null.
        """
        command = _encode_argv(argv), _encode_env(env), _encode_cwd(cwd)
        places = {place: fd for place, fd in enumerate((stdin, stdout, stderr)) if fd is not None} | dict(fds or {})
        if len(places) > MAX_FDS:
            raise ValueError(f"a child can be given at most {MAX_FDS} descriptors")
        ids = user and (user.uid, user.gid, tuple(user.groups))
        confinement = sandboxed, limits and tuple(limits), is_service
        key, reply = self._link.ask("spawn", *command, ids, list(places), *confinement, fds=list(places.values()))
        child = self._children[key] = Child(self._link, key)
        try:
            result = await reply
        except asyncio.CancelledError:
            await run_shielded(child.stop(grace_s=0))
            raise
        if not isinstance(result, int):
            self._children.pop(key, None)
            step, code = result
            raise explain(step, code, *command)
        child.pid = result
        return child

    async def end_all(self, keep: Iterable[Child] = (), *, grace_s: float | None = None) -> None:
        """End every descendant but the processes of `keep` themselves, and any child spawned after this call."""
        grace_s = self._grace_s if grace_s is None else grace_s
        await self._link.ask("end_all", [child._key for child in keep], float(grace_s))[1]

    def disown(self, child: Child) -> None:
        """Leave a child out of `children`. It can no longer be waited for."""
        self._children.pop(child._key, None)

    async def join_sandbox(self, init: int) -> None:
        """Have `sandboxed` children start in the namespaces of this process, which `end_all` then spares."""
        _raise_errno(await self._link.ask("join_sandbox", init)[1])

    async def sandbox_socket(self) -> socket.socket:
        """A new TCP socket of the sandbox's network, which doesn't block."""
        ours, theirs = socket.socketpair()
        with ours:
            with theirs:
                _, reply = self._link.ask("sandbox_socket", fds=[theirs.fileno()])
            _raise_errno(await reply)
            loop, arrived = asyncio.get_running_loop(), asyncio.Event()
            loop.add_reader(ours, arrived.set)
            try:
                await arrived.wait()
            finally:
                loop.remove_reader(ours)
            _, fds, _, _ = socket.recv_fds(ours, 1, 1)
        if not fds:
            raise OSError(errno.EIO, "the sandbox gave no socket")
        made = socket.socket(fileno=fds[0])
        made.set_inheritable(False)
        made.setblocking(False)
        return made

    def remove_on_abandon(self, path: StrPath) -> None:
        """Have this folder removed if the owner dies without leaving the block."""
        self._link.tell("remove_on_abandon", os.fsencode(Path(path).absolute()))

    def discard_output(self, pipe: int) -> None:
        """Have a pipe read until its writers close it, so that they neither block nor get SIGPIPE."""
        self._link.tell("discard", fds=[pipe])

    @property
    def _link(self) -> Link:
        if self._started is None:
            raise GuardianError("the process guardian is not running: use it in `async with`")
        return self._started

    def _on_exit(self, key: int, returncode: int) -> None:
        if child := self._children.pop(key, None):
            child.returncode = returncode
            child._settled.set()

    def _on_lost(self) -> None:
        if self.on_death:
            self.on_death()
        while self._children:
            self._children.popitem()[1]._settled.set()


def _raise_errno(code: int | None) -> None:
    if code:
        raise OSError(code, os.strerror(code))


def _encode(field: Field, text: StrPath) -> bytes:
    try:
        data = os.fspath(text).encode(errors="surrogateescape")  # Sessions are UTF-8, whatever our own locale.
    except UnicodeEncodeError:
        raise SpawnError(field, f"{field} holds text that is not valid Unicode") from None
    if b"\0" in data:
        raise SpawnError(field, f"{field} must not hold a NUL character")
    return data


def _encode_argv(argv: Sequence[StrPath]) -> list[bytes]:
    if isinstance(argv, str) or not argv or not argv[0]:
        raise SpawnError("argv", "argv must be a list that starts with the name of a program")
    return [_encode("argv", argument) for argument in argv]


def _encode_env(env: Mapping[str, str]) -> dict[bytes, bytes]:
    for name in env:
        if not name or "=" in name:
            raise SpawnError("env", f"{name[:200]!r} is not a variable's name: it must not be empty or hold '='")
    return {_encode("env", name): _encode("env", value) for name, value in env.items()}


def _encode_cwd(cwd: StrPath) -> bytes:
    return _encode("cwd", Path(cwd).absolute())  # The guardian's own folder is not ours.
