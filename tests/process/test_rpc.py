import asyncio
import socket
from contextlib import asynccontextmanager

import pytest

from deskspec.process.rpc import Peer, PeerLostError


@asynccontextmanager
async def connected(methods, listeners=None):
    ours, theirs = socket.socketpair()
    caller, server = Peer(ours), Peer(theirs, methods, listeners)
    try:
        yield caller, server
    finally:
        await caller.close()
        await server.close()


async def test_notifications_come_before_later_calls_even_if_a_listener_fails(caplog):
    heard = []

    async def so_far():
        return heard

    async with connected({"so_far": so_far}, {"add": heard.append, "divide": lambda by: 1 / by}) as (caller, _):
        caller.notify("divide", 0)
        caller.notify("add", "first")
        assert await caller.call("so_far") == ["first"]
    assert "divide failed" in caplog.text


async def test_a_cancelled_reply_leaves_the_work_running():
    done = []

    async def work(name):
        await asyncio.sleep(0)
        done.append(name)

    async with connected({"work": work}) as (caller, _):
        caller.request("work", "abandoned")[1].cancel()
        await caller.call("work", "awaited")
    assert done == ["abandoned", "awaited"]


async def test_hanging_up_fails_open_calls_and_later_ones():
    async with connected({"hang": asyncio.Event().wait}) as (caller, server):
        _, reply = caller.request("hang")
        await server.close()
        for call in (reply, caller.call("hang")):
            with pytest.raises(PeerLostError):
                await call
