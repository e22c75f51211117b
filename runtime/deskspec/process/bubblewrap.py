"""A sandbox's namespaces: bubblewrap builds them around an idle process, which the guardian's children join."""

import asyncio
import json
import shutil
import socket
from collections.abc import AsyncIterator, Sequence
from contextlib import AsyncExitStack, ExitStack, asynccontextmanager, suppress
from pathlib import Path

from deskspec.contract import UsageError
from deskspec.process.errors import GuardianError, SpawnError
from deskspec.process.forwarding import LOOPBACK, forward
from deskspec.process.guardian import Guardian
from deskspec.process.mounts import Mounts
from deskspec.process.output import Output
from deskspec.process.sandbox import Sandbox
from deskspec.process.session import SYSTEM_PATH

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


class NoNamespacesError(Exception):
    """Bubblewrap is missing, or the machine refuses it namespaces."""


@asynccontextmanager
async def in_namespaces(guardian: Guardian, sandbox: Sandbox, mounts: Mounts) -> AsyncIterator[int]:
    """Make the namespaces, have the guardian join them, and give the pid of their first process."""
    if not (program := shutil.which("bwrap", path=SYSTEM_PATH)):
        raise NoNamespacesError("bwrap is missing: run `sudo apt-get install bubblewrap`")
    argv = [program, *_OPTIONS, *([] if sandbox.network else ["--unshare-net"]), *mounts.arguments(), *_INIT]
    async with AsyncExitStack() as stack:
        lifeline, its_end = socket.socketpair()
        stack.enter_context(lifeline)
        init = await _start(guardian, argv, lifeline, its_end)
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
                await guardian.end_all()  # With their time of grace, which the sandbox's own end wouldn't give.


async def _start(guardian: Guardian, argv: Sequence[str | Path], line: socket.socket, its_end: socket.socket) -> int:
    """Return the pid of the sandbox's first process, which lasts until `line` is closed."""
    line.setblocking(False)
    line.send(b".")
    echo = b""
    with ExitStack() as stack:
        info, complaint = (stack.enter_context(Output(guardian, None, _REPORT_BYTES)) for _ in range(2))
        try:
            with its_end:
                fds = {0: its_end.fileno(), 1: its_end.fileno(), 2: complaint.writer, _INFO_FD: info.writer}
                guardian.disown(await guardian.spawn(argv, env={"PATH": SYSTEM_PATH}, cwd="/", fds=fds))
        except SpawnError as error:
            raise NoNamespacesError(str(error)) from None
        with suppress(ConnectionError, TimeoutError):
            async with asyncio.timeout(START_TIMEOUT_S):
                echo = await asyncio.get_running_loop().sock_recv(line, 1)
    if echo:
        return int(json.loads(info.data)["child-pid"])
    reason = " ".join(complaint.data.decode(errors="replace").split()) or "bwrap gave no answer"
    raise NoNamespacesError(reason)


@asynccontextmanager
async def _forwarding(guardian: Guardian, port: int) -> AsyncIterator[None]:
    with await guardian.sandbox_socket() as listener:
        listener.bind((LOOPBACK, port))
        listener.listen()
        serving = asyncio.create_task(forward(listener))
        try:
            yield
        finally:
            serving.cancel()
            await asyncio.wait([serving])
