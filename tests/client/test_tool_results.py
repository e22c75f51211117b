"""Tool results that another server might send."""

import json

import httpx
import pytest

from deskspec.client.protocol import ClientProtocol, Reply, Target
from deskspec.generated import computer_ready, core


def reply_to(result):
    exchange = ClientProtocol("http://127.0.0.1", {}).untyped(Target("tool", "lamp_adjust"), {})
    request = next(exchange)
    while True:
        is_call = json.loads(request.content)["method"] == "tools/call"
        body = {"result": result if is_call else {"protocolVersion": "2025-06-18"}}
        try:
            request = exchange.send(httpx.Response(200, json=body, request=request))
        except StopIteration as end:
            return end.value


def test_a_result_without_content_is_accepted():
    assert reply_to({"structuredContent": {"level": 3}}) == Reply({"level": 3})
    assert reply_to({}) == reply_to({"content": None}) == Reply("")


def test_an_error_without_content_keeps_its_code_or_names_the_tool():
    with pytest.raises(core.UnsupportedError, match="no dimmer"):
        reply_to({"isError": True, "structuredContent": {"code": "unsupported", "message": "no dimmer"}})
    with pytest.raises(core.InternalError, match="lamp_adjust failed"):
        reply_to({"isError": True})


@pytest.mark.parametrize(
    "result",
    [
        None,
        {"content": "on"},
        {"content": [{"type": "text"}]},
        {"content": [{"type": "image", "data": "a", "mimeType": "image/png"}]},
    ],
)
def test_a_malformed_result_is_a_coded_error(result):
    with pytest.raises(core.InternalError, match="lamp_adjust with something that isn't an MCP tool result") as raised:
        reply_to(result)
    assert raised.value.applied == "unknown"


@pytest.mark.parametrize("result", [None, {}, {"protocolVersion": 3}])
def test_a_malformed_handshake_is_a_coded_error(result):
    exchange = ClientProtocol("http://127.0.0.1", {}).untyped(Target("tool", "lamp_adjust"), {})
    request = next(exchange)
    with pytest.raises(core.InternalError, match="no protocol version") as raised:
        exchange.send(httpx.Response(200, json={"result": result}, request=request))
    assert raised.value.applied == "no"


@pytest.mark.parametrize(
    "begin",
    [ClientProtocol.card, lambda protocol: protocol.typed(computer_ready.STATUS, computer_ready.StatusRequest())],
    ids=["card", "method"],
)
def test_an_answer_of_another_shape_is_a_coded_error(begin):
    exchange = begin(ClientProtocol("http://127.0.0.1", {}))
    with pytest.raises(core.InternalError, match=r"doesn't fit its spec \((name|ready): ") as raised:
        exchange.send(httpx.Response(200, json={"hello": "world"}, request=next(exchange)))
    assert raised.value.applied == "unknown"
