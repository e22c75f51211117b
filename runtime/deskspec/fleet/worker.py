"""A worker: several desktops on one event loop, for as long as its pool's socket is open."""

import asyncio
import logging
import os
import shutil
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from deskspec.contract import UsageError
from deskspec.fleet.channel import Channel, Faulted, Plan, Reply, Request
from deskspec.fleet.errors import PoolError
from deskspec.fleet.hosted import host_desktop
from deskspec.process.daemon.kernel import open_pidfd

logger = logging.getLogger(__name__)

_THREADS = 64  # Made on demand. With asyncio's few, some desktops' file copies would hold up all the others.


def work_for(caller: int, descriptor: int, scratch: str) -> None:
    """As a process of its own. If the caller dies, it ends its desktops and removes the pool's folder."""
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
    channel = await Channel.open(end)
    if caller_pidfd is not None:  # The socket alone won't do: a fork of the caller would keep it open.

        def hang_up() -> None:
            loop.remove_reader(caller_pidfd)
            channel.close()

        loop.add_reader(caller_pidfd, hang_up)
    inboxes: dict[int, asyncio.Queue[Request]] = {}
    try:
        async with asyncio.TaskGroup() as desktops:
            async for request in channel.messages():
                assert isinstance(request, Request)
                if request.plan:
                    inboxes[request.desktop] = asyncio.Queue()
                    desktops.create_task(_run(request.desktop, request.plan, inboxes, channel))
                elif request.desktop in inboxes:
                    inboxes[request.desktop].put_nowait(request)
            for number, inbox in inboxes.items():
                inbox.put_nowait(Request(number, "stop"))
    finally:
        channel.close()


async def _run(number: int, plan: Plan, inboxes: dict[int, asyncio.Queue[Request]], channel: Channel) -> None:
    """One desktop's life. A request that fails ends it, and is answered once the desktop is gone."""
    error: Exception | None = None
    try:
        async with host_desktop(plan, lambda: channel.send(Faulted(number))) as hosted:
            channel.send(Reply(number, hosted.info))
            while (verb := (await inboxes[number].get()).verb) != "stop":
                match verb:
                    case "end_episode":
                        await hosted.end_episode()
                    case "invalidate_episode":
                        hosted.invalidate_episode()
                    case "idle_s":
                        channel.send(Reply(number, hosted.idle_s))
                    case "hand_over":
                        channel.send(Reply(number, await hosted.hand_over()))
    except UsageError as mistake:
        error = UsageError(str(mistake))
    except Exception as failure:  # Not every exception survives pickling.
        logger.debug("desktop %d failed", number, exc_info=True)
        error = PoolError(f"{type(failure).__name__}: {failure}")
    del inboxes[number]
    channel.send(Reply(number, error=error))
