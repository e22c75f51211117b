"""Desktops on this machine: the pool's side of its worker threads and processes."""

import asyncio
import itertools
import os
import pickle
import shutil
import socket
import subprocess
import sys
import threading
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any

from deskspec._util.imports import IDLE_NUMPY
from deskspec.contract import UsageError
from deskspec.desktop import AsyncDesktopClient
from deskspec.fleet.errors import PoolError
from deskspec.fleet.host import DesktopPlan, Host
from deskspec.fleet.leases import PoolLease
from deskspec.fleet.rollouts import ItemT, RolloutResult, ValueT, Work
from deskspec.generated.launch import ServerInfo
from deskspec.process.rpc import Peer, RemoteError

REPLY_TIMEOUT_S = 300  # Longer than a start's or a reset's own limits, so a worker that takes it is stuck.
# Not multiprocessing, which would run the caller's script again, with all that it imports.
# Modules never become garbage, so the collector neither runs during the imports nor searches them later.
_BOOT = (
    "import gc, sys; _, caller, descriptor, scratch, *sys.path[:] = sys.argv; "
    "gc.disable(); from deskspec.fleet.worker import work_for; gc.freeze(); gc.enable(); "
    "work_for(int(caller), int(descriptor), scratch)"
)


class Worker:
    """A process or a thread that runs desktops. It is started when needed, so again after it has died."""

    def __init__(self, scratch: Path, *, is_process: bool) -> None:
        self._scratch, self._is_process, self._cwd = scratch, is_process, Path.cwd()
        self.numbers = itertools.count()
        self.hosts: dict[int, Host] = {}
        """By the number of the desktop that each has here."""
        self._lock = asyncio.Lock()
        self._peer: Peer | None = None
        self._runner: subprocess.Popen[bytes] | threading.Thread | None = None

    async def connect(self) -> Peer:
        async with self._lock:
            if self._peer is None or self._peer.lost.is_set():
                await self._join()
                ours, theirs = socket.socketpair()
                with ours, theirs:
                    self._runner = _spawn(theirs, self._cwd, self._scratch) if self._is_process else _thread(theirs)
                    self._peer = Peer(ours.dup(), listeners={"fault": lambda number: self.hosts[number].on_trouble()})
            return self._peer

    async def aclose(self) -> None:
        """Wait until its desktops are gone, and it too."""
        async with self._lock:
            if self._peer:
                self._peer.request("stop")
                await self._join()
                await self._peer.close()

    def kill(self) -> None:
        if isinstance(self._runner, subprocess.Popen):
            self._runner.kill()

    async def _join(self) -> None:
        if isinstance(self._runner, threading.Thread):
            await asyncio.to_thread(self._runner.join, REPLY_TIMEOUT_S)
        elif self._runner:
            try:
                await asyncio.to_thread(self._runner.wait, REPLY_TIMEOUT_S)
            except subprocess.TimeoutExpired:
                self.kill()
                await asyncio.to_thread(self._runner.wait)
        self._runner = None


class WorkerHost(Host):
    """A `Host` in a worker, which it may share with others. `starts` limits how many of them start at once."""

    _peer: Peer
    _running: asyncio.Future[Any]  # The reply to `run`, which comes when the desktop is gone.

    def __init__(self, worker: Worker, plan: DesktopPlan, starts: asyncio.Semaphore) -> None:
        self._worker, self._plan, self._starts = worker, plan, starts
        self._number = -1
        self._home: str | None = None
        self.loss: Exception | None = None
        self.on_trouble: Callable[[], None] = lambda: None

    async def start(self) -> ServerInfo:
        async with self._starts:
            self._peer = await self._worker.connect()
            await self._remove_home()
            self._number = number = next(self._worker.numbers)
            self._worker.hosts[number], self.loss = self, None
            _, self._running = self._peer.request("run", number, pickle.dumps(self._plan))
            self._running.add_done_callback(lambda running: self._on_gone(number, running.exception()))
            info = ServerInfo.from_wire(await self._request("info"))
        self._home = info.home
        return info

    async def hand_over(self) -> ServerInfo:
        return ServerInfo.from_wire(await self._request("hand_over"))

    async def idle_s(self) -> float:
        return float(await self._request("idle_s"))

    async def invalidate_episode(self) -> None:
        await self._request("invalidate_episode")

    async def confirm(self, lease: PoolLease) -> bool:
        return True  # A worker's death is known at once.

    @asynccontextmanager
    async def lend(self, lease: PoolLease) -> AsyncIterator[AsyncDesktopClient]:
        is_cut_off = False
        try:
            yield lease.client
        except BaseException as error:
            is_cut_off = not isinstance(error, Exception)  # A cancellation or an interrupt.
            raise
        finally:
            if not (lease.ended.done() or is_cut_off):  # Not awaited: it is done before any later request.
                self._peer.request("request", self._number, "end_episode")

    async def run_attempt(self, lease: PoolLease, attempt: Work[ItemT, ValueT]) -> RolloutResult[ItemT, ValueT]:
        async with self.lend(lease) as desktop:
            return await attempt.run_on(desktop)

    async def stop(self) -> None:
        """This also ends the worker's other desktops."""
        await self._worker.aclose()
        await self._remove_home()

    async def _request(self, method: str) -> Any:
        if not self.loss:
            _, reply = self._peer.request("request", self._number, method)
            if await _is_answered(reply) and not reply.exception():
                return reply.result()
            # Why a request failed comes with the end of its desktop.
            if not (reply.done() and await _is_answered(self._running)):
                self._lose(PoolError(f"its worker didn't answer within {REPLY_TIMEOUT_S} s"))
                self._worker.kill()
        assert self.loss
        raise self.loss

    def _on_gone(self, number: int, error: BaseException | None) -> None:
        del self._worker.hosts[number]
        if number == self._number:
            why = str(error) if isinstance(error, RemoteError) else "its worker process died"
            self._lose(error if isinstance(error, UsageError) else PoolError(why))

    def _lose(self, why: Exception) -> None:
        self.loss = self.loss or why
        self.on_trouble()

    async def _remove_home(self) -> None:
        """Remove the last desktop's home, which a worker that was killed has left."""
        if self._home:
            await asyncio.to_thread(shutil.rmtree, self._home, ignore_errors=True)
            self._home = None


async def _is_answered(reply: asyncio.Future[Any]) -> bool:
    # The second wait lets a reply be read that came while the caller's own code blocked this loop.
    for seconds in (REPLY_TIMEOUT_S, 1):
        if (await asyncio.wait([reply], timeout=seconds))[0]:
            return True
    return False


def _spawn(end: socket.socket, cwd: Path, scratch: Path) -> "subprocess.Popen[bytes]":
    return subprocess.Popen(
        [sys.executable, "-c", _BOOT, *map(str, (os.getpid(), end.fileno(), scratch, *sys.path))],
        stdin=subprocess.DEVNULL,
        pass_fds=[end.fileno()],
        cwd=cwd,
        env={**IDLE_NUMPY, **os.environ},
        start_new_session=True,  # Ctrl-C goes to the caller, who then closes the pool in good order.
    )


def _thread(end: socket.socket) -> threading.Thread:
    from deskspec.fleet.worker import work

    thread = threading.Thread(target=work, args=(end.detach(),), name="deskspec-worker", daemon=True)
    thread.start()
    return thread
