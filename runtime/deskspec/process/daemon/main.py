"""The guardian's loop: start children, reap everything, and end it all when the owner goes."""

import contextlib
import errno
import marshal
import os
import resource
import selectors
import signal
import socket
import time
from collections.abc import Callable, Collection

from . import kernel
from .channel import READ_BYTES, Channel, close_all
from .launch import Launch
from .namespaces import Namespaces
from .scanner import ScannedProcess, Scanner, best_scanner, with_descendants
from .sweep import Chooser, Identities, Sweep

SWEEP_INTERVAL_S = 0.02  # Only our own children announce their end; the others have to be looked for.
OWNER_INTERVAL_S = 0.5  # How often to look for the owner where there are no pidfds.
LAST_SWEEPS = 3  # Further rounds at the end, while the kernel says that we still have children.
NO_REQUEST = -1  # Names the sweeps at the end, which nobody asked for.
OPEN_FILES = 8192  # Half of them may be pipes whose output we discard.
IGNORED = (signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGTERM, signal.SIGUSR1, signal.SIGUSR2)


class Daemon:
    """The guardian's event loop. A child is named by the id of the request that started it, never by its pid."""

    def __init__(self, channel: Channel, scanner: Scanner, owner: int, grace_s: float) -> None:
        self._channel, self._scanner, self._owner, self._grace_s = channel, scanner, owner, grace_s
        self._selector = selectors.DefaultSelector()
        self._sessions: dict[int, int] = {}  # Child to session id, for as long as the session has members.
        self._running: dict[int, int] = {}  # Pid to child, until it is reaped.
        self._starting: dict[int, int] = {}  # Child to the pipe that reports on its exec.
        self._sweeps: dict[int, Sweep] = {}  # By request.
        self._next_sweep = 0.0
        self._discarded: list[int] = []
        self._folders: list[bytes] = []
        self._sandbox: Namespaces | None = None
        self._owner_open_files = resource.getrlimit(resource.RLIMIT_NOFILE)
        self._max_discarded = _raise_open_files() // 2
        self._serving = True
        self._closed_by_owner = False

    def run(self) -> None:
        try:
            self._serve()
        finally:
            self._end_everything()
            if not self._closed_by_owner or os.getppid() != self._owner:
                self._remove_folders()

    def _serve(self) -> None:
        signals, wake = os.pipe()
        os.set_blocking(wake, False)
        signal.set_wakeup_fd(wake, warn_on_full_buffer=False)
        signal.signal(signal.SIGCHLD, lambda *_: None)
        self._watch(signals, lambda: self._on_child_signal(signals))
        self._watch(self._channel.fileno(), self._on_requests)
        # The socket alone won't do: a fork of the owner would keep it open.
        if (owner_fd := kernel.open_pidfd(self._owner)) is not None:
            self._watch(owner_fd, lambda: None)
        while self._serving and os.getppid() == self._owner:
            self._poll(SWEEP_INTERVAL_S if self._sweeps else OWNER_INTERVAL_S if owner_fd is None else None)
        if self._serving:
            self._on_requests()  # Its last messages may name a folder to remove.
        self._selector.unregister(self._channel.fileno())
        if owner_fd is not None:
            self._unwatch(owner_fd)

    def _poll(self, timeout_s: float | None) -> None:
        flushed = self._channel.flush()
        for key, _ in self._selector.select(timeout_s if flushed else SWEEP_INTERVAL_S):
            if self._selector.get_map().get(key.fd) is key:  # An earlier callback may have closed it.
                key.data()
        if self._sweeps and time.monotonic() >= self._next_sweep:
            self._advance_sweeps()

    def _watch(self, fd: int, on_readable: Callable[[], None]) -> None:
        self._selector.register(fd, selectors.EVENT_READ, on_readable)

    def _unwatch(self, fd: int) -> None:
        self._selector.unregister(fd)
        os.close(fd)

    def _reply(self, request: int, result: object = None) -> None:
        self._channel.queue(("result", request, result))

    def _on_requests(self) -> None:
        """Handle the calls and notifications of the owner's `rpc.Peer`."""
        try:
            for (_, request, (method, arguments)), fds in self._channel.receive():
                match (method, *arguments):
                    case ("ping",):
                        self._reply(request)
                    case ("spawn", argv, env, cwd, ids, places, is_sandboxed, limits, is_service):
                        launch = Launch(argv, env, cwd, ids, dict(zip(places, fds, strict=True)), limits, is_service)
                        self._spawn(request, launch, is_sandboxed)
                        close_all(fds)
                    case ("join_sandbox", init):
                        self._reply(request, self._join_sandbox(init))
                    case ("sandbox_socket",):
                        self._reply(request, self._send_socket(*fds))
                        close_all(fds)
                    case ("signal", child, number):
                        self._signal(child, number)
                        self._reply(request)
                    case ("stop", child, grace_s):
                        self._start_sweep(request, self._tree_of(child), grace_s)
                    case ("end_all", keep, grace_s, unawaited):
                        self._start_sweep(request, self._all_but(keep, request), grace_s, unawaited)
                    case ("discard",):
                        self._discard(*fds)
                    case ("remove_on_abandon", folder):
                        self._folders.append(folder)
                    case ("close",):
                        self._serving, self._closed_by_owner = False, True
        except EOFError:
            self._serving = False

    def _join_sandbox(self, init: int) -> int | None:
        """Return the errno of a failure."""
        try:
            self._sandbox = Namespaces(init)
        except OSError as error:
            return error.errno
        return None

    def _joined_sandbox(self) -> Namespaces:
        if self._sandbox is None:
            raise OSError(errno.ESRCH, "there is no sandbox")
        return self._sandbox

    def _send_socket(self, connection: int) -> int | None:
        """Return the errno of a failure."""
        try:
            self._joined_sandbox().send_socket(connection)
        except OSError as error:
            return error.errno
        return None

    def _spawn(self, child: int, launch: Launch, is_sandboxed: bool) -> None:
        try:
            pid, report = launch.start(self._owner_open_files, self._joined_sandbox() if is_sandboxed else None)
        except OSError as error:
            self._reply(child, ("setup", error.errno))
            return
        self._sessions = {other: session for other, session in self._sessions.items() if session != pid}
        self._sessions[child], self._running[pid], self._starting[child] = pid, child, report
        self._watch(report, lambda: self._on_started(child, pid))

    def _on_started(self, child: int, pid: int) -> None:
        report = self._starting.pop(child)
        failure = os.read(report, READ_BYTES)
        self._unwatch(report)
        self._reply(child, marshal.loads(failure) if failure else pid)

    def _signal(self, child: int, number: int) -> None:
        pid = self._sessions.get(child)
        if pid in self._running:  # Its number is its own until we reap it.
            with contextlib.suppress(OSError):
                os.kill(pid, number)

    def _on_child_signal(self, signals: int) -> None:
        os.read(signals, READ_BYTES)
        self._reap()
        self._next_sweep = 0.0

    def _reap(self) -> bool:
        """Reap what has ended, and say whether we have children left."""
        try:
            while (ended := os.waitpid(-1, os.WNOHANG))[0]:
                pid, status = ended
                if (child := self._running.pop(pid, None)) is not None:
                    if child in self._starting:
                        self._on_started(child, pid)
                    self._channel.queue(("notify", None, ("exit", (child, os.waitstatus_to_exitcode(status)))))
        except ChildProcessError:
            return False
        finally:
            self._channel.flush()
            self._drop_empty_sessions()
        return True

    def _drop_empty_sessions(self) -> None:
        """The number of an empty session is free for reuse, so we must not remember it."""
        if leaderless := set(self._sessions.values()).difference(self._running):
            empty = leaderless - self._scanner.with_members(leaderless)
            self._sessions = {child: session for child, session in self._sessions.items() if session not in empty}

    def _tree_of(self, child: int) -> Chooser:
        def choose(descendants: list[ScannedProcess], known: Identities) -> list[ScannedProcess]:
            session = self._sessions.get(child)
            return with_descendants(descendants, lambda p: session in (p.session, p.pid) or p.identity in known)

        return choose

    def _all_but(self, keep: list[int], request: int) -> Chooser:
        def choose(descendants: list[ScannedProcess], known: Identities) -> list[ScannedProcess]:
            newer = {session for child, session in self._sessions.items() if child > request}
            spared = {p.pid for p in with_descendants(descendants, lambda p: bool(newer & {p.session, p.pid}))}
            spared.update(pid for pid, child in self._running.items() if child in keep)
            if self._sandbox:  # Its first process, and the bubblewrap that waits for that.
                spared.update(pid for p in descendants if p.pid == self._sandbox.init for pid in (p.pid, p.parent))
            return [process for process in descendants if process.pid not in spared]

        return choose

    def _start_sweep(self, request: int, choose: Chooser, grace_s: float, unawaited: Collection[int] = ()) -> None:
        self._sweeps[request] = Sweep(self._scanner, choose, grace_s, [*map(self._tree_of, unawaited)])
        self._next_sweep = 0.0

    def _advance_sweeps(self) -> None:
        self._drop_empty_sessions()
        descendants = self._scanner.descendants(self._sessions.values())
        over = [request for request, sweep in self._sweeps.items() if sweep.advance(descendants)]
        self._reap()  # So that the owner hears of each exit before it hears that the sweep is over.
        for request in over:
            del self._sweeps[request]
            if request != NO_REQUEST:
                self._reply(request)
        self._next_sweep = time.monotonic() + SWEEP_INTERVAL_S

    def _discard(self, pipe: int) -> None:
        def close(pipe: int) -> None:
            self._discarded.remove(pipe)
            self._unwatch(pipe)

        def drain() -> None:
            with contextlib.suppress(BlockingIOError):
                if not os.read(pipe, READ_BYTES):
                    close(pipe)

        if len(self._discarded) >= self._max_discarded:
            close(self._discarded[0])
        self._discarded.append(pipe)
        self._watch(pipe, drain)

    def _end_everything(self) -> None:
        self._serving = False
        # The kernel knows exactly whether we have children. A scan can miss one that keeps forking and exiting.
        for grace_s in (self._grace_s, *[0.0] * LAST_SWEEPS):
            self._start_sweep(NO_REQUEST, lambda descendants, _: descendants, grace_s)
            self._advance_sweeps()
            while self._sweeps:
                self._poll(SWEEP_INTERVAL_S)
            if not self._reap():
                break
        self._channel.flush()

    def _remove_folders(self) -> None:
        import shutil

        for folder in self._folders:
            shutil.rmtree(os.fsdecode(folder), ignore_errors=True)


def _raise_open_files() -> int:
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = OPEN_FILES if hard == resource.RLIM_INFINITY else min(OPEN_FILES, hard)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, wanted), hard))
    return wanted


def main(fd: str, owner: str, grace_s: str) -> None:
    for number in IGNORED:
        signal.signal(number, signal.SIG_IGN)
    signal.pthread_sigmask(signal.SIG_SETMASK, ())  # The mask of the owner's thread is inherited.
    Daemon(Channel(socket.socket(fileno=int(fd))), best_scanner(), int(owner), float(grace_s)).run()
