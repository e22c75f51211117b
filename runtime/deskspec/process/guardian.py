"""The client of the guardian: the process that starts every child, and ends them all when its owner ends."""

import asyncio
import contextlib
import errno
import os
import signal
import socket
import subprocess
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple, Self

from deskspec._util.concurrency import run_shielded, until_readable
from deskspec.process.daemon.channel import MAX_FDS
from deskspec.process.daemon.sweep import KILL_TIMEOUT_S
from deskspec.process.errors import Field, GuardianError, SpawnError, explain
from deskspec.process.rpc import Peer, PeerLostError
from deskspec.process.user import User

GRACE_S = 2.0  # From SIGTERM to SIGKILL: enough for Xvfb to remove its lock, or a browser to save its profile.

# `daemon` is imported as a package of its own, because importing ours would bring in asyncio and pydantic.
_BOOT = "import sys; sys.path.append(sys.argv[2]); from daemon.main import main; main(*sys.argv[3:])"
_LOADER_VARIABLES = ("LD_LIBRARY_PATH", "DYLD_LIBRARY_PATH")  # The interpreter may need these to start at all.

StrPath = str | os.PathLike[str]


class Limits(NamedTuple):
    """The files and ports to which Landlock restricts a program. None leaves files, or the network, as they are."""

    files: tuple[list[bytes], list[bytes]] | None
    """Those that it may read, and those that it may write."""
    scopes: int
    ports: list[int] | None
    programs: list[bytes] | None = None
    """The only files that it may execute."""


class Child:
    """A process that the guardian started. `pid` is for showing; signals go through the methods."""

    def __init__(self, guardian: "Guardian", key: int) -> None:
        self.pid = 0
        self.returncode: int | None = None  # -N after signal N.
        self._guardian, self._key = guardian, key
        self._ended = asyncio.Event()

    async def wait(self) -> int:
        await self._ended.wait()
        if self.returncode is None:
            raise self._guardian._error()
        return self.returncode

    async def send_signal(self, sig: int) -> None:
        """Signal this process alone. Once it has ended, this does nothing."""
        if sig not in signal.valid_signals():
            raise ValueError(f"{sig} is not a signal")
        if self.returncode is None:
            await self._guardian._call("signal", self._key, int(sig))

    async def stop(self, grace_s: float = GRACE_S) -> None:
        """End this process, its session and their descendants, and wait until they are gone.

        It also ends what a finished child left behind. Cancelling the wait doesn't call it off. It is safe in clean-up
        code: without a guardian it signals nothing and returns.
        """
        with contextlib.suppress(GuardianError):
            await self._guardian._call("stop", self._key, float(grace_s if self._guardian._gives_grace else 0))


class Guardian:
    """The parent of every child. Leaving the block, or the death of this process, ends all their descendants."""

    _process: subprocess.Popen[bytes]

    def __init__(self, *, grace_s: float = GRACE_S) -> None:
        self._grace_s = grace_s
        self._gives_grace = True
        self._peer: Peer | None = None
        self._is_closing = False
        self._children: dict[int, Child] = {}
        self.on_death: Callable[[], None] | None = None
        """Called if the guardian's process ends before the block does."""

    async def __aenter__(self) -> Self:
        if self._peer:
            raise GuardianError("a guardian can be started only once")
        self._process, connection = _start_daemon(self._grace_s)
        self._peer = Peer(connection, listeners={"exit": self._on_exit}, on_lost=self._on_lost)
        try:
            await self._call("ping")
        except BaseException:
            await self.__aexit__()
            raise
        return self

    async def __aexit__(self, *_: object) -> None:
        self.on_death = None
        if self._peer:
            await run_shielded(self._close(self._peer))

    @property
    def pid(self) -> int:
        return self._process.pid

    @property
    def children(self) -> list[Child]:
        """Those that are running."""
        return list(self._children.values())

    @contextlib.contextmanager
    def without_grace(self) -> Iterator[None]:
        """In this block, stopping a child kills it at once."""
        self._gives_grace = False
        try:
            yield
        finally:
            self._gives_grace = True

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
        key, reply = self._open_peer().request(
            "spawn", *command, ids, list(places), *confinement, fds=[*places.values()]
        )
        child = self._children[key] = Child(self, key)
        try:
            result = await self._result(reply)
        except asyncio.CancelledError:
            await run_shielded(child.stop(grace_s=0))
            raise
        if not isinstance(result, int):
            self._children.pop(key, None)
            step, code = result
            raise explain(step, code, *command)
        child.pid = result
        return child

    async def end_all(
        self, keep: Iterable[Child] = (), *, grace_s: float | None = None, unawaited: Iterable[Child] = ()
    ) -> None:
        """End every descendant but the processes of `keep` themselves, and any child spawned after this call.

        The `unawaited`, and their descendants, have been killed when this returns, but may not be gone yet.
        """
        grace_s = self._grace_s if grace_s is None else grace_s
        await self._call("end_all", [child._key for child in keep], float(grace_s), [child._key for child in unawaited])

    def disown(self, child: Child) -> None:
        """Leave a child out of `children`. It can no longer be waited for."""
        self._children.pop(child._key, None)

    async def join_sandbox(self, init: int) -> None:
        """Have `sandboxed` children start in the namespaces of this process, which `end_all` then spares."""
        _raise_errno(await self._call("join_sandbox", init))

    async def sandbox_socket(self) -> socket.socket:
        """A new TCP socket of the sandbox's network, which doesn't block."""
        ours, theirs = socket.socketpair()
        with ours:
            with theirs:
                _, reply = self._open_peer().request("sandbox_socket", fds=[theirs.fileno()])
            _raise_errno(await self._result(reply))
            await until_readable(ours.fileno())
            _, fds, _, _ = socket.recv_fds(ours, 1, 1)
        if not fds:
            raise OSError(errno.EIO, "the sandbox gave no socket")
        made = socket.socket(fileno=fds[0])
        made.set_inheritable(False)
        made.setblocking(False)
        return made

    def remove_on_abandon(self, path: StrPath) -> None:
        """Have this folder removed if the owner dies without leaving the block."""
        self._open_peer().notify("remove_on_abandon", os.fsencode(Path(path).absolute()))

    def discard_output(self, pipe: int) -> None:
        """Have a pipe read until its writers close it, so that they neither block nor get SIGPIPE."""
        self._open_peer().notify("discard", fds=[pipe])

    async def _close(self, peer: Peer) -> None:
        """Have the guardian end everything, then reap it."""
        peer.notify("close")
        self._is_closing = True
        self._process.send_signal(signal.SIGCONT)  # In case a child stopped it.
        try:
            async with asyncio.timeout(self._grace_s + 2 * KILL_TIMEOUT_S):
                await peer.lost.wait()
        except TimeoutError:
            self._process.kill()
            await peer.lost.wait()
        await asyncio.to_thread(self._process.wait)

    async def _call(self, method: str, *arguments: object) -> Any:
        return await self._result(self._open_peer().request(method, *arguments)[1])

    async def _result(self, reply: asyncio.Future[Any]) -> Any:
        try:
            return await reply
        except PeerLostError:
            raise self._error() from None

    def _open_peer(self) -> Peer:
        if self._peer is None:
            raise GuardianError("the process guardian is not running: use it in `async with`")
        if self._is_closing or self._peer.lost.is_set():
            raise self._error()
        return self._peer

    def _error(self) -> GuardianError:
        if self._is_closing:
            return GuardianError("the process guardian has been closed")
        return GuardianError(f"the process guardian (pid {self.pid}) has died")

    def _on_exit(self, key: int, returncode: int) -> None:
        if child := self._children.pop(key, None):
            child.returncode = returncode
            child._ended.set()

    def _on_lost(self) -> None:
        if self.on_death:
            self.on_death()
        while self._children:
            self._children.popitem()[1]._ended.set()


def _start_daemon(grace_s: float) -> tuple[subprocess.Popen[bytes], socket.socket]:
    ours, theirs = socket.socketpair()
    arguments = ("deskspec-guardian", Path(__file__).parent, theirs.fileno(), os.getpid(), grace_s)
    with theirs:
        try:
            process = subprocess.Popen(
                [sys.executable, "-I", "-S", "-c", _BOOT, *map(str, arguments)],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
                cwd="/",
                env={name: os.environ[name] for name in _LOADER_VARIABLES if name in os.environ},
                start_new_session=True,  # Out of reach of the terminal's Ctrl-C.
            )
        except OSError as error:
            ours.close()
            raise GuardianError(f"the process guardian could not be started: {error}") from error
    return process, ours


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
