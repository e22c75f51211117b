import asyncio
import gc
import socket
import weakref

import numpy as np
import pytest

from deskspec.client import AsyncClient, Client, transports
from deskspec.contract import UsageError
from deskspec.generated import core
from tests.support.lamp import Lamp, api
from tests.support.serving import served


@pytest.fixture
async def server():
    async with served([Lamp()]) as server:
        yield server


async def test_a_generated_client_works_over_every_transport(server):
    lamp = api.LampAsyncClient(server.client.transport)
    for operation in (lamp.get, lamp.set, lamp.adjust):
        echo = await operation(level=np.int64(3), dim=True, label="true", spot=(1, 2.5))
        assert echo.arguments == api.Arguments(level=3, dim=True, label="true", spot=[1, 2.5])


async def test_a_refusal_is_raised_as_its_own_class(server):
    lamp = api.LampAsyncClient(server.client.transport)
    for operation in (lamp.set, lamp.adjust):
        with pytest.raises(api.BurntOutError) as raised:
            await operation(label="burn")
        assert (raised.value.hint, raised.value.applied) == ("fit another", "unknown")
    with pytest.raises(core.InvalidArgumentError, match="level must be an integer"):
        await lamp.adjust(level="high")


async def test_what_the_server_lacks_is_unsupported(server):
    for call in (server.client.computer_ready.status, server.client.core.data_reset):
        with pytest.raises(core.UnsupportedError):
            await call()


async def test_the_sync_client_is_shared_by_threads_and_sends_its_role(server):
    with Client(server.url + "/", token=server.access.control_token, role="viewer") as client:
        lamp = api.LampClient(client.transport)
        echoes = await asyncio.gather(*(asyncio.to_thread(lamp.adjust, level=level) for level in range(9)))
    assert [(echo.arguments.level, echo.role) for echo in echoes] == [(level, "viewer") for level in range(9)]


async def test_anything_on_the_card_can_be_called_by_name(server):
    for name in ("lamp.get", "lamp.set", "lamp_adjust"):
        assert (await server.client.call(name, level=2)).value["arguments"]["level"] == 2
    with pytest.raises(core.InvalidArgumentError, match=r"did you mean lamp\.set"):
        await server.client.call("lamp.sett")


async def test_a_wrong_token_a_slow_call_and_a_dead_port_are_coded(server):
    async with AsyncClient(server.url, token="wrong") as client:
        with pytest.raises(core.UnauthorizedError):
            await api.LampAsyncClient(client.transport).adjust()
    async with AsyncClient(server.url, token=server.access.control_token, timeout_s=0.05) as client:
        with pytest.raises(core.TimeoutError):
            await api.LampAsyncClient(client.transport).hold()
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        with (
            Client(f"http://127.0.0.1:{deaf.getsockname()[1]}") as client,
            pytest.raises(core.UnreachableError) as raised,
        ):
            client.card()
    assert raised.value.applied == "no"


def test_an_address_needs_its_scheme():
    with pytest.raises(UsageError, match="isn't an http URL"):
        Client("localhost:18765")


async def test_half_of_a_surrogate_pair_is_an_invalid_argument(server):
    lamp = api.LampAsyncClient(server.client.transport)
    for operation in (lamp.get, lamp.set, lamp.adjust):
        with pytest.raises(core.InvalidArgumentError, match="surrogate") as raised:
            await operation(label="a\ud83d")
        assert raised.value.applied == "no"


async def test_a_token_may_end_in_the_newline_of_its_file(server):
    async with AsyncClient(server.url, token=server.access.control_token + "\n") as client:
        assert (await api.LampAsyncClient(client.transport).get()).role == "default"


@pytest.mark.parametrize("name", ["token", "role"])
@pytest.mark.parametrize("value", ["secret\nline", "secret é"])
def test_what_a_header_cannot_carry_is_refused_without_being_quoted(name, value):
    with pytest.raises(UsageError, match=f"the {name} ") as raised:
        Client("http://127.0.0.1", **{name: value})
    assert "secret" not in str(raised.value)


async def test_an_answer_is_freed_without_the_garbage_collector(server):
    gc.disable()
    try:
        answer = weakref.ref(await api.LampAsyncClient(server.client.transport).adjust())
        assert answer() is None
    finally:
        gc.enable()


async def test_a_closed_client_says_so(server):
    with Client(server.url) as client:
        app = client.app("editor")
    for closed in (client, app):
        with pytest.raises(UsageError, match="the client is closed"):
            closed.card()
    async with AsyncClient(server.url) as client:
        await client.card()
    with pytest.raises(UsageError, match="the client is closed"):
        await client.card()


async def test_a_burst_of_calls_gets_its_own_answers_and_its_connections_expire(server, monkeypatch):
    monkeypatch.setattr(transports, "_IDLE_S", 0)
    async with AsyncClient(server.url, token=server.access.control_token) as client:
        lamp = api.LampAsyncClient(client.transport)
        echoes = await asyncio.gather(*(lamp.adjust(label=str(number)) for number in range(200)))
        assert [echo.arguments.label for echo in echoes] == list(map(str, range(200)))
        await lamp.adjust()
        assert len(client.transport._pool._clients) == 1
