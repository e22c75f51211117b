import asyncio
import errno
import io
import json
import os
from contextlib import aclosing

import httpx
import pytest
from jsonschema import Draft202012Validator

from deskspec.generated import core
from deskspec.server.dispatcher import Dispatcher
from deskspec.server.stdio import serve_stdio
from tests.support.lamp import Lamp, api, call_tool, list_tools, mcp
from tests.support.serving import served
from tests.support.waiting import eventually


async def test_numbers_and_lists_may_come_as_text_and_text_stays_text(server):
    result = await call_tool(server.http, "lamp_adjust", {"level": "3", "spot": '[10, "20"]', "label": "007"})
    assert result["structuredContent"]["arguments"] == {"level": 3, "spot": [10, 20], "label": "007", "dim": False}
    assert json.loads(result["content"][0]["text"]) == result["structuredContent"]


@pytest.mark.parametrize(
    ("name", "arguments", "code", "text"),
    [
        ("lamp_adjust", {"levle": 1}, "invalid_argument", "levle is not a known field (did you mean level?)"),
        ("lamp_adjust", {"level": "high"}, "invalid_argument", "level must be an integer"),
        ("lamp_adjust", {"spot": [1, "x"]}, "invalid_argument", "spot[1] must be a number"),
        ("lamp_adjust", {"colour": "green"}, "unsupported", 'colour must be one of "white", "red"'),
        ("lamp_adjust", [1], "invalid_argument", "the request must be an object"),
        ("lamp_ajust", {}, "invalid_argument", "there is no tool lamp_ajust (did you mean lamp_adjust?)"),
        ("lamp_adjust", {"label": "crash"}, "internal", "failed unexpectedly"),
    ],
)
async def test_every_refusal_has_its_code_in_the_text_and_the_structure(server, name, arguments, code, text):
    result = await call_tool(server.http, name, arguments)
    assert (result["isError"], result["structuredContent"]["code"]) == (True, code)
    assert result["content"][0]["text"].startswith(f"{code}: ")
    assert text in result["content"][0]["text"]


async def test_a_live_description_is_the_same_in_the_list_and_on_the_card(server):
    await call_tool(server.http, "lamp_adjust")
    listed = (await list_tools(server.http))["lamp_adjust"]
    on_card = (await server.client.card()).capabilities.tools[0]
    assert listed["description"].endswith("It has been called 1 times.")
    assert (listed["description"], listed["inputSchema"]) == (on_card.description, on_card.input_schema)
    assert "x-" not in json.dumps(listed)


@pytest.mark.parametrize(("offered", "agreed"), [("2025-03-26", "2025-03-26"), ("1999-01-01", "2025-11-25")])
async def test_initialize_agrees_on_a_version(server, offered, agreed):
    result = (await mcp(server.http, "initialize", {"protocolVersion": offered})).json()["result"]
    assert (result["protocolVersion"], result["serverInfo"]["name"]) == (agreed, "test")


@pytest.mark.parametrize(
    ("body", "code"),
    [
        ("{", -32700),
        ("", -32600),
        ('[{"jsonrpc": "2.0", "id": 1, "method": "ping"}]', -32600),
        ('{"jsonrpc": "2.0", "id": [], "method": "ping"}', -32600),
        ('{"jsonrpc": "2.0", "id": 1, "method": "dance"}', -32601),
        ('{"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": [1]}', -32602),
        ('{"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": {}}}', -32602),
    ],
)
async def test_malformed_messages(server, body, code):
    assert (await server.http.post(core.MCP_PATH, content=body)).json()["error"]["code"] == code


STATELESS = {
    "io.modelcontextprotocol/protocolVersion": "2026-07-28",
    "io.modelcontextprotocol/clientCapabilities": {},
}


@pytest.mark.parametrize(
    ("name", "status", "calls"),
    [("lamp_adjust", 200, 1), ("=?base64?bGFtcF9hZGp1c3Q=?=", 200, 1), ("lamp_hold", 400, 0), ("=?base64?*?=", 400, 0)],
)
async def test_a_stateless_call_runs_only_if_its_headers_name_it(server, lamp, name, status, calls):
    headers = {"MCP-Protocol-Version": "2026-07-28", "Mcp-Method": "tools/call", "Mcp-Name": name}
    response = await mcp(server.http, "tools/call", {"name": "lamp_adjust", "_meta": STATELESS}, headers=headers)
    assert (response.status_code, lamp.calls) == (status, calls)


async def test_an_ended_session_is_not_found_and_others_go_on(server):
    ended, other = [{"Mcp-Session-Id": (await mcp(server.http, "initialize")).headers["Mcp-Session-Id"]} for _ in "12"]
    await server.http.delete(core.MCP_PATH, headers=ended)
    assert [(await mcp(server.http, "ping", headers=one)).status_code for one in (ended, other)] == [404, 200]


@pytest.mark.parametrize(("client", "is_structured"), [("codex-mcp-client", False), ("mcp", True), ([], True)])
async def test_a_client_that_drops_images_is_known_by_its_name(server, client, is_structured):
    begun = await mcp(server.http, "initialize", {"clientInfo": {"name": client}})
    refusal = await call_tool(server.http, "lamp_ajust", headers={"Mcp-Session-Id": begun.headers["Mcp-Session-Id"]})
    assert ("structuredContent" in refusal) == is_structured


async def test_an_output_schema_admits_results_and_refusals_only(server):
    schema = (await list_tools(server.http))["lamp_adjust"]["outputSchema"]
    results = [await call_tool(server.http, "lamp_adjust", {"label": label}) for label in ("fine", "burn")]
    values = [*(result["structuredContent"] for result in results), {"role": "default"}]
    assert [Draft202012Validator(schema).is_valid(value) for value in values] == [True, True, False]
    assert list(schema["properties"]) == ["arguments", "role"]


async def test_only_a_long_call_streams_its_progress_and_leaving_cancels_it(server, lamp):
    meta, headers = {"progressToken": "p"}, {"Accept": "application/json, text/event-stream"}
    quick = await mcp(server.http, "tools/call", {"name": "lamp_adjust", "_meta": meta}, headers=headers)
    assert (quick.json()["result"]["isError"], core.CORRELATION_HEADER in quick.headers) == (False, True)
    message = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "lamp_hold", "_meta": meta}}
    async with (
        server.http.stream("POST", core.MCP_PATH, json=message, headers=headers) as stream,
        aclosing(stream.aiter_lines()) as lines,
    ):
        _, data = await anext(lines), await anext(lines)
    assert json.loads(data.removeprefix("data: "))["params"] == {"progressToken": "p", "progress": 1}
    await eventually(lambda: lamp.holding == 0)


async def test_a_client_that_goes_away_cancels_its_call(server, lamp):
    call = asyncio.create_task(call_tool(server.http, "lamp_hold"))
    await eventually(lambda: lamp.holding == 1)
    call.cancel()
    await eventually(lambda: lamp.holding == 0)


async def test_a_cancellation_reaches_only_its_own_session(server, lamp):
    def hold(session):
        return asyncio.create_task(mcp(server.http, "tools/call", {"name": "lamp_hold"}, headers=session))

    mine, other = {"Mcp-Session-Id": "mine"}, {"Mcp-Session-Id": "other"}
    cancelled, spared = hold(mine), hold(other)
    await eventually(lambda: lamp.holding == 2)
    notice = {"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": 1}}
    assert (await server.http.post(core.MCP_PATH, json=notice, headers=mine)).status_code == 202
    assert "cancelled" in (await cancelled).json()["error"]["message"]
    assert lamp.holding == 1
    spared.cancel()


async def test_a_stopping_server_tells_the_calls_under_way(lamp):
    async with httpx.AsyncClient(trust_env=False) as http:
        async with served([lamp]) as server:
            http.base_url, http.headers = server.url, server.http.headers
            call = asyncio.create_task(call_tool(http, "lamp_hold"))
            await eventually(lambda: lamp.holding == 1)
        error = (await call)["structuredContent"]
    assert (error["code"], error["applied"], lamp.holding) == ("device_unavailable", "unknown", 0)


class Mumbling(Lamp):
    """Quotes a file's name that isn't UTF-8, which JSON can't carry."""

    async def adjust(self, request, context):
        name = os.fsdecode(b"\xff")
        if request.label == "burn":
            raise api.BurntOutError(name)
        return api.Echo(arguments=request, role=name)

    set = adjust


@pytest.mark.parametrize("label", ["fine", "burn"])
async def test_a_reply_that_cannot_be_written_is_a_coded_error(label, caplog):
    async with served([Mumbling()]) as server:
        lamp = api.LampAsyncClient(server.client.transport)
        for operation in (lamp.set, lamp.adjust):
            with pytest.raises(core.InternalError, match="the server's log has it as") as raised:
                await operation(label=label)
            assert raised.value.applied == "unknown"
            assert f"{raised.value.message.split()[-1]} " in caplog.text
        assert (await mcp(server.http, "tools/call", {"name": "lamp_adjust"})).status_code == 200


@pytest.mark.parametrize("label", ["fine", "burn"])
async def test_a_reply_that_cannot_be_written_does_not_end_a_server_on_stdio(label):
    call = {"method": "tools/call", "params": {"name": "lamp_adjust", "arguments": {"label": label}}}
    lines = [json.dumps({"jsonrpc": "2.0", "id": 1, **call}), json.dumps({"jsonrpc": "2.0", "id": 2, "method": "ping"})]
    sink = io.BytesIO()
    await serve_stdio(Dispatcher("lamp", [Mumbling()]), io.BytesIO("\n".join(lines).encode()), sink)
    replies = {reply["id"]: reply for reply in map(json.loads, sink.getvalue().splitlines())}
    assert (replies[1]["error"]["code"], replies[2]["result"]) == (-32603, {})


async def test_an_input_that_breaks_ends_a_server_on_stdio(lamp):
    class HungUp(io.BytesIO):
        def readline(self, limit):
            raise OSError(errno.EIO, "the terminal has gone")

    async with asyncio.timeout(20):
        await serve_stdio(Dispatcher("lamp", [lamp]), HungUp(), sink := io.BytesIO())
    assert sink.getvalue() == b""
