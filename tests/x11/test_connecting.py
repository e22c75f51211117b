"""A server can end or change its mind between our probe and the client library's own connection."""

import asyncio
import socket
import struct
import threading
from contextlib import contextmanager

import pytest

from deskspec.generated.core import DeviceUnavailableError
from deskspec.process.mounts import X_SOCKETS
from deskspec.x11.connection import Connection, DisplayAddress
from tests.support.leaks import nothing_left_open
from tests.support.waiting import wait_until

TCP_BASE = 6000
ACCEPTED, REFUSED = b"\x01", struct.pack("=BBHHH4s", 0, 4, 11, 0, 1, b"full")


def answer(listener, reply):
    with listener.accept()[0] as client:
        client.recv(1024)
        client.sendall(reply)


def ends(listener):
    with listener.accept()[0] as probe:
        listener.close()
        probe.sendall(ACCEPTED)
        probe.recv(1024)


def refuses(listener):
    answer(listener, ACCEPTED)
    answer(listener, REFUSED)


def hangs_up(listener):
    answer(listener, ACCEPTED)
    answer(listener, b"")


@contextmanager
def mock_server(behave):
    """Gives its address, and a stranger's listener on the TCP port that goes with the same display number."""
    with socket.create_server(("127.0.0.1", 0)) as stranger, socket.socket(socket.AF_UNIX) as listener:
        stranger.setblocking(False)
        number = stranger.getsockname()[1] - TCP_BASE
        listener.bind(f"\0{X_SOCKETS}/X{number}")
        listener.listen()
        listener.settimeout(30)
        serving = threading.Thread(target=behave, args=[listener])
        serving.start()
        try:
            yield DisplayAddress(f":{number}", None), stranger
        finally:
            serving.join()


async def fail_to_connect(address):
    with pytest.raises(DeviceUnavailableError, match="refused the connection"):
        async with Connection.open(address):
            pass


@pytest.mark.parametrize("behave", [ends, refuses, hangs_up])
def test_a_failed_connection_leaves_no_socket_open(behave):
    threads = set(threading.enumerate())
    with nothing_left_open():
        with mock_server(behave) as (address, _):
            asyncio.run(fail_to_connect(address))
        wait_until(lambda: set(threading.enumerate()) <= threads)


async def test_the_cookie_is_not_offered_over_tcp_once_the_server_has_ended():
    with mock_server(ends) as (address, stranger):
        await fail_to_connect(address)
        with pytest.raises(BlockingIOError):
            stranger.accept()
