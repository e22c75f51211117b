"""The clients' own HTTP connections, against a server that answers with given bytes."""

import asyncio
from contextlib import asynccontextmanager

import httpx
import pytest

from deskspec.client import AsyncClient, Client
from deskspec.client.loopback import AsyncLoopbackConnection
from deskspec.generated import core

CARD = b'{"name": "far"}'
WHOLE = b"HTTP/1.1 200 OK\r\nContent-Length: 15\r\n\r\n" + CARD
ANSWERS = {
    "of a stated length": WHOLE,
    "in chunks": b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\nf\r\n" + CARD + b"\r\n0\r\n\r\n",
    "until the end": b"HTTP/1.0 200 OK\r\n\r\n" + CARD,
    "after an interim one": b"HTTP/1.1 103 Early Hints\r\nContent-Length: 0\r\n\r\n" + WHOLE,
}


@asynccontextmanager
async def answering_once(answer, host="127.0.0.1"):
    """Gives its URL, and a queue that gets an item each time that it has answered and hung up."""
    hung_up = asyncio.Queue()

    async def serve(reader, writer):
        await reader.readuntil(b"\r\n\r\n")
        writer.write(answer)
        writer.close()
        await writer.wait_closed()
        hung_up.put_nowait(None)

    async with await asyncio.start_server(serve, "127.0.0.1", 0) as server:
        yield f"http://{host}:{server.sockets[0].getsockname()[1]}", hung_up


@pytest.fixture(params=["sync", "async"])
def cards_of(request):
    @asynccontextmanager
    async def cards_of(url):
        if request.param == "async":
            async with AsyncClient(url) as client:
                yield client.card
        else:
            with Client(url) as client:
                yield lambda: asyncio.to_thread(client.card)

    return cards_of


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost"], ids=["own", "httpx"])
@pytest.mark.parametrize("form", ANSWERS)
async def test_an_answer_is_read_and_a_closed_connection_is_not_used_again(cards_of, form, host):
    async with answering_once(ANSWERS[form], host) as (url, hung_up), cards_of(url) as card:
        for _ in range(2):
            assert (await card()).name == "far"
            await hung_up.get()


@pytest.mark.parametrize("answer", [b"", WHOLE[:-1], WHOLE[:20], b"SSH-2.0\r\n"])
async def test_a_broken_answer_may_have_been_applied(cards_of, answer):
    async with answering_once(answer) as (url, hung_up), cards_of(url) as card:
        with pytest.raises(core.UnreachableError) as raised:
            await card()
        await hung_up.get()
    assert raised.value.applied == "unknown"


async def test_a_connection_that_is_closed_as_its_answer_arrives_keeps_no_socket():
    async with answering_once(WHOLE) as (url, hung_up):
        connection = AsyncLoopbackConnection(httpx.URL(url), httpx.Timeout(5))
        connection.close()  # As another thread may, once the pool has lent it.
        assert (await connection.send(httpx.Request("GET", url))).content == CARD
        await hung_up.get()
    assert connection._socket is None
