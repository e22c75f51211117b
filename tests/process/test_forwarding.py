"""The relay from a sandbox's port to one of ours."""

import asyncio
import socket

import pytest

from deskspec.process.bubblewrap import forward
from tests.support.leaks import nothing_left_open


@pytest.mark.parametrize("turns", range(8))
def test_stopping_as_a_connection_arrives_leaves_nothing_open(turns, caplog):
    async def stop_early(listener, target):
        forwarding = asyncio.create_task(forward(listener, target.getsockname()))
        await asyncio.sleep(0)
        with socket.create_connection(listener.getsockname()):
            for _ in range(turns):
                await asyncio.sleep(0)
            forwarding.cancel()
            await asyncio.wait([forwarding])

    loopback = ("127.0.0.1", 0)
    with nothing_left_open(), socket.create_server(loopback) as listener, socket.create_server(loopback) as target:
        listener.setblocking(False)
        asyncio.run(stop_early(listener, target))
    assert not caplog.text
