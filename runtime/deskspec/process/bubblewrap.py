"""A sandbox's namespaces and forwarded ports.

Bubblewrap builds the namespaces around an idle process, and the guardian's children join them.
"""

import asyncio
import json
import logging
import shutil
import socket
from collections.abc import AsyncIterator, Sequence
from contextlib import AsyncExitStack, ExitStack, asynccontextmanager, suppress
from functools import partial
from pathlib import Path

from deskspec._util.concurrency import in_background, until_readable
from deskspec.contract import UsageError
from deskspec.process.errors import GuardianError, SpawnError
from deskspec.process.guardian import Guardian
from deskspec.process.mounts import Mounts
from deskspec.process.pipes import PipeReader
from deskspec.process.sandbox import Sandbox
from deskspec.process.session import SYSTEM_PATH

logger = logging.getLogger(__name__)

START_TIMEOUT_S = 60
_INFO_FD = 3
_REPORT_BYTES = 4096
# As pid 1 it takes no signal from inside, and by ignoring SIGCHLD it reaps the orphans. Its echo says that it is up.
_INIT = ("env", "--ignore-signal=CHLD", "cat")
_OPTIONS = (
    *("--unshare-pid", "--unshare-ipc", "--unshare-uts", "--as-pid-1", "--die-with-parent"),
    *("--info-fd", str(_INFO_FD)),
    # A harmless right that the programs lack, which is what keeps them from tracing it.
    *("--cap-drop", "ALL", "--cap-add", "CAP_WAKE_ALARM"),
)
LOOPBACK = "127.0.0.1"
MAX_CONNECTIONS = 128  # To one port at once; the next wait. Each takes two of the server's descriptors.
_CHUNK_BYTES = 1 << 16
_PAUSE_S = 0.5  # After a failure to accept, as when we are out of descriptors.


class NoNamespacesError(Exception):
    """Bubblewrap is missing, or the machine refuses it namespaces."""


@asynccontextmanager
async def in_namespaces(guardian: Guardian, sandbox: Sandbox, mounts: Mounts) -> AsyncIterator[int]:
    """Make the namespaces, have the guardian join them, and give the pid of their first process."""
    if not (program := shutil.which("bwrap", path=SYSTEM_PATH)):
        raise NoNamespacesError("bwrap is missing: run `sudo apt-get install bubblewrap`")
    argv = [program, *_OPTIONS, *([] if sandbox.network else ["--unshare-net"]), *mounts.arguments(), *_INIT]
    async with AsyncExitStack() as stack:
        our_end, its_end = socket.socketpair()
        stack.enter_context(our_end)
        init = await _start(guardian, argv, our_end, its_end)
        try:
            await guardian.join_sandbox(init)
            (await guardian.sandbox_socket()).close()  # Shows that we may enter.
        except OSError as error:
            raise NoNamespacesError(f"its namespaces can't be entered: {error.strerror}") from None
        for port in () if sandbox.network else sandbox.ports:
            try:
                await stack.enter_async_context(_forwarding(guardian, port))
            except OSError as error:
                raise UsageError(f"the sandbox can't forward port {port}: {error.strerror}") from None
        try:
            yield init
        finally:
            with suppress(GuardianError):
                await guardian.end_all()  # With their grace period, which the sandbox's own end wouldn't give.


async def _start(guardian: Guardian, argv: Sequence[str | Path], our_end: socket.socket, its_end: socket.socket) -> int:
    """Return the pid of the sandbox's first process, which lasts until `our_end` is closed."""
    our_end.setblocking(False)
    our_end.send(b".")
    echo = b""
    with ExitStack() as stack:
        info, stderr = (stack.enter_context(PipeReader(guardian).keep(head=_REPORT_BYTES)) for _ in range(2))
        try:
            with its_end:
                fds = {0: its_end.fileno(), 1: its_end.fileno(), 2: stderr.writer, _INFO_FD: info.writer}
                guardian.disown(await guardian.spawn(argv, env={"PATH": SYSTEM_PATH}, cwd="/", fds=fds))
        except SpawnError as error:
            raise NoNamespacesError(str(error)) from None
        with suppress(ConnectionError, TimeoutError):
            async with asyncio.timeout(START_TIMEOUT_S):
                echo = await asyncio.get_running_loop().sock_recv(our_end, 1)
    if echo:
        return int(json.loads(info.head)["child-pid"])
    reason = " ".join(stderr.head.decode(errors="replace").split()) or "bwrap gave no answer"
    raise NoNamespacesError(reason)


@asynccontextmanager
async def _forwarding(guardian: Guardian, port: int) -> AsyncIterator[None]:
    with await guardian.sandbox_socket() as listener:
        listener.bind((LOOPBACK, port))
        listener.listen()
        async with in_background(forward(listener, (LOOPBACK, port)), f"forwarding port {port}"):
            yield


async def forward(listener: socket.socket, target: tuple[str, int] | str) -> None:
    """Relay each connection to our own port or Unix socket, until cancelled. The listener must not block."""
    loop, port = asyncio.get_running_loop(), listener.getsockname()[1]
    slots = asyncio.Semaphore(MAX_CONNECTIONS)

    async def relay(inner: socket.socket) -> None:
        try:
            with socket.socket(socket.AF_UNIX if isinstance(target, str) else socket.AF_INET) as outer:
                outer.setblocking(False)
                await loop.sock_connect(outer, target)
                async with asyncio.TaskGroup() as directions:
                    directions.create_task(_copy(inner, outer))
                    directions.create_task(_copy(outer, inner))
        except* OSError as errors:
            logger.debug("a connection from the sandbox to port %d ended: %s", port, errors.exceptions[0])

    def finish(inner: socket.socket, _: object) -> None:
        inner.close()
        slots.release()

    async with asyncio.TaskGroup() as connections:
        while True:
            await slots.acquire()
            await until_readable(listener.fileno())  # `loop.sock_accept` loses a connection if it is cancelled late.
            try:
                accepted, _ = listener.accept()
            except OSError:
                slots.release()
                await asyncio.sleep(_PAUSE_S)
            else:
                accepted.setblocking(False)
                relaying = connections.create_task(relay(accepted))
                relaying.add_done_callback(partial(finish, accepted))  # Even if it is cancelled before it starts.


async def _copy(source: socket.socket, sink: socket.socket) -> None:
    loop = asyncio.get_running_loop()
    if sink.family != socket.AF_UNIX:
        sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    while chunk := await loop.sock_recv(source, _CHUNK_BYTES):
        await loop.sock_sendall(sink, chunk)
        await asyncio.sleep(0)  # Neither call yields while there is data and room.
    with suppress(OSError):
        sink.shutdown(socket.SHUT_WR)
