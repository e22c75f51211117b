"""A worker: several desktops on one event loop, for as long as its pool wants them."""

import asyncio
import logging
import os
import pickle
import shutil
import socket
import tempfile
from collections.abc import AsyncIterator, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from pathlib import Path

from deskspec._util.concurrency import TaskScope, entered_in_thread, run_blocking
from deskspec._util.memory import release_memory, use_one_heap
from deskspec.computer import Fault
from deskspec.contract import Context, JsonObject, UsageError
from deskspec.desktop.config import DesktopConfig
from deskspec.desktop.lease import Lease, open_lease
from deskspec.desktop.machine import Machine, open_machine
from deskspec.fleet.errors import PoolError
from deskspec.fleet.host import DesktopPlan
from deskspec.generated import core, episodes
from deskspec.process.daemon.kernel import open_pidfd
from deskspec.process.rpc import Method, Peer, RemoteError

logger = logging.getLogger(__name__)

_THREADS = 64  # Made on demand. With asyncio's few, some desktops' file copies would hold up all the others.
_POOL = Context(core.DEFAULT_ROLE, "pool")

_Inbox = asyncio.Queue[tuple[str, asyncio.Future[object]] | None]
"""The names of the methods to call on a `HostedDesktop`, each with its reply. None stops the desktop."""


def work_for(caller: int, descriptor: int, scratch: str) -> None:
    """As a process of its own. If the caller dies, it ends its desktops and removes the pool's folder."""
    use_one_heap()
    try:
        with suppress(ProcessLookupError):  # It has died already.
            work(descriptor, open_pidfd(caller))
    finally:
        if os.getppid() != caller:
            shutil.rmtree(scratch, ignore_errors=True)


def work(descriptor: int, caller_pidfd: int | None = None) -> None:
    end = socket.socket(fileno=descriptor)
    end.set_inheritable(False)
    asyncio.run(_serve(end, caller_pidfd))


async def _serve(end: socket.socket, caller_pidfd: int | None) -> None:
    loop = asyncio.get_running_loop()
    loop.set_default_executor(ThreadPoolExecutor(_THREADS, "deskspec-worker"))
    server = _WorkerServer(end)
    if caller_pidfd is not None:  # The socket alone won't do: a fork of the caller would keep it open.
        loop.add_reader(caller_pidfd, server.stopping.set)
    await server.stopping.wait()
    if caller_pidfd is not None:
        loop.remove_reader(caller_pidfd)
    await server.aclose()


class _WorkerServer:
    """Serves a pool's calls. Each desktop has one task, which starts it, runs its requests in order, and stops it."""

    def __init__(self, connection: socket.socket) -> None:
        self.stopping = asyncio.Event()
        self._tasks = TaskScope("a pool's desktop")
        self._desktops: dict[int, tuple[asyncio.Task[None], _Inbox]] = {}
        methods: dict[str, Method] = {"run": self._run, "request": self._request, "stop": self._stop}
        self._peer = Peer(connection, methods, on_lost=self.stopping.set)

    async def aclose(self) -> None:
        for _, inbox in self._desktops.values():
            inbox.put_nowait(None)
        await self._tasks.join()
        await self._peer.close()

    async def _run(self, number: int, plan: bytes) -> None:
        """Start a desktop. The call lasts until the desktop is gone, and raises why it failed."""
        if not self.stopping.is_set():
            inbox = _Inbox()
            task = self._tasks.start(self._own(number, pickle.loads(plan), inbox), awaited=True)
            self._desktops[number] = task, inbox
            await asyncio.shield(task)

    async def _request(self, number: int, method: str) -> object:
        """A request that fails ends its desktop, and is answered once that is gone."""
        if number in self._desktops:
            (task, inbox), reply = self._desktops[number], asyncio.get_running_loop().create_future()
            inbox.put_nowait((method, reply))
            await asyncio.wait([reply, task], return_when=asyncio.FIRST_COMPLETED)
            if reply.done():
                return reply.result()
        raise RemoteError("the desktop has stopped")

    async def _stop(self) -> None:
        self.stopping.set()

    async def _own(self, number: int, plan: DesktopPlan, inbox: _Inbox) -> None:
        try:
            async with _host_desktop(plan, lambda: self._peer.notify("fault", number)) as desktop:
                while request := await inbox.get():
                    method, reply = request
                    reply.set_result(await getattr(desktop, method)())
        except UsageError:
            raise
        except Exception as failure:  # The pool logs it, so the peer needn't.
            logger.debug("desktop %d failed", number, exc_info=True)
            raise RemoteError(f"{type(failure).__name__}: {failure}") from None
        finally:
            del self._desktops[number]


@asynccontextmanager
async def _host_desktop(plan: DesktopPlan, on_fault: Callable[[], None]) -> AsyncIterator["HostedDesktop"]:
    async with (
        entered_in_thread(tempfile.TemporaryDirectory(dir=plan.scratch, ignore_cleanup_errors=True)) as folder,
        open_machine(_load(plan.config)) as machine,
        AsyncExitStack() as lease_scope,
    ):
        machine.session.guardian.remove_on_abandon(machine.session.home)
        if plan.is_in_caller:
            machine.session.guardian.remove_on_abandon(plan.scratch)
        hosted = HostedDesktop(machine, Path(folder, "snapshots"), lease_scope)
        await hosted.open_lease()
        with machine.driver.faults.listening(lambda fault: on_fault()):
            yield hosted


class HostedDesktop:
    """A machine that serves one lease after another. `lease_scope` holds the current one."""

    _lease: Lease

    def __init__(self, machine: Machine, snapshots: Path, lease_scope: AsyncExitStack) -> None:
        self._machine, self._snapshots, self._lease_scope = machine, snapshots, lease_scope

    async def info(self) -> JsonObject:
        return self._lease.info.to_wire()

    async def idle_s(self) -> float:
        return self._lease.dispatcher.calls.idle_s

    async def invalidate_episode(self) -> None:
        """An episode that is open when its lease expires was cut off, so it must not be scored."""
        message = "the lease expired, since the desktop had no call for the pool's idle_s"
        self._lease.activity.fault(Fault(part="lease", message=message))

    async def end_episode(self) -> None:
        """End an episode that the holder left open, which the hand-over would otherwise mark as cut off."""
        root = self._lease.dispatcher
        with suppress(episodes.NoEpisodeError):
            await root.call(root.endpoints["method"][episodes.END.address], {}, _POOL)

    async def open_lease(self) -> None:
        await asyncio.to_thread(self._link_snapshots)
        self._lease = await self._lease_scope.enter_async_context(open_lease(self._machine, self._snapshots))

    async def hand_over(self) -> JsonObject:
        """Shut the last holder out, undo all that they did, and serve on the same port with new tokens."""
        machine, last = self._machine, self._lease
        assert machine.fresh_home, "a pool's desktop has no home of the user's"
        if last.recordings:
            await last.recordings.reset()
        with machine.listener.kept_open(), machine.session.guardian.without_grace():
            await self._lease_scope.aclose()
        async with machine.stopped(gently=False):
            seed = machine.fresh_home.seed
            await run_blocking(machine.restore_home, machine.fresh_home, seed.image, seed.open)
        settings = last.computer.settings
        if (keyboard := machine.driver.keyboard) and settings.current.layout != settings.initial.layout:
            await keyboard.set_layout(settings.initial.layout)  # A driver keeps its layout through a reset.
        await self.open_lease()
        if problems := await self._lease.computer.readiness.problems():
            raise PoolError(f"the computer isn't ready after its reset ({problems})")
        await asyncio.to_thread(release_memory)
        return await self.info()

    def _link_snapshots(self) -> None:
        """Link to the state folder's snapshots. A store replaces its files, so nothing is written through them."""
        with suppress(FileNotFoundError):
            shutil.rmtree(self._snapshots)
        if (shared := self._machine.state.snapshots).is_dir():
            shutil.copytree(shared, self._snapshots, copy_function=lambda source, link: Path(link).symlink_to(source))


def _load(pickled: bytes) -> DesktopConfig:
    try:
        config: DesktopConfig = pickle.loads(pickled)
    except (AttributeError, ImportError) as error:
        raise UsageError(
            f"a worker can't import the desktop's driver or handlers ({error}); move them to a module, or "
            "give the pool processes=0"
        ) from None
    return config
