import pytest

from deskspec.generated import core
from tests.support.serving import served


class Notes(core.CoreHandler):
    def __init__(self):
        self.parts = []

    def capabilities(self):
        return ("add", "get")

    async def data_add(self, request, context):
        if request.parts[0].metadata == {"fail": True}:
            raise core.UnsupportedError("not that")
        self.parts += request.parts
        return core.DataAddResponse()

    async def data_get(self, request, context):
        return core.DataGetResponse(parts=self.parts)


@pytest.fixture
async def rpc():
    async with served([Notes()]) as server:

        async def call(method=None, params=None, *, body=None):
            message = {"jsonrpc": "2.0", "id": 7, "method": method, "params": params}
            response = await server.http.post(
                core.RPC_PATH, **({"json": message} if body is None else {"content": body})
            )
            assert response.status_code == 200
            return response.json()

        yield call


async def test_parts_come_back_without_their_nulls(rpc):
    parts = [
        {"kind": "text", "text": "5"},
        {"kind": "data", "data": {"a": None}},
        {"kind": "file", "file": {"uri": "u"}},
    ]
    sent = [
        {**parts[0], "metadata": None},
        parts[1],
        {"kind": "file", "file": {"uri": "u", "bytes": None, "name": None}},
    ]
    assert await rpc("data/add", {"parts": sent, "unknown": 1}) == {"jsonrpc": "2.0", "id": 7, "result": {}}
    assert (await rpc("data/get"))["result"] == {"parts": parts}


@pytest.mark.parametrize(
    ("body", "code"),
    [
        ("{", -32700),
        ("", -32600),
        ("[]", -32600),
        ('{"jsonrpc": "1.0", "method": "data/get"}', -32600),
        ('{"jsonrpc": "2.0", "method": []}', -32600),
        ('{"jsonrpc": "2.0", "method": "data/reset"}', -32601),
    ],
)
async def test_bad_envelopes(rpc, body, code):
    reply = await rpc(body=body)
    assert (reply["id"], reply["error"]["code"]) == (None, code)


@pytest.mark.parametrize(
    ("method", "params", "detail"),
    [
        ("data/add", {"parts": []}, "parts must have at least 1 item"),
        ("data/add", {"parts": [{"kind": "film"}]}, 'parts[0].kind must be one of "text", "data", "file"'),
        ("data/add", {"parts": [{"kind": "data", "data": []}]}, "parts[0].data must be an object"),
        ("data/add", "text", "the request must be an object"),
        ("data/get", {"paths": None}, "paths must be an array"),
        ("data/get", {"write_namespace": {"secret": "s3cr3t"}}, "write_namespace.secret is not a known field"),
    ],
)
async def test_bad_params_name_the_field_and_not_its_value(rpc, method, params, detail):
    error = (await rpc(method, params))["error"]
    assert (error["code"], error["message"], error["data"]["detail"]) == (-32602, "invalid_request", detail)
    assert "s3cr3t" not in str(error)


async def test_a_failure_has_the_wires_code_and_ours(rpc):
    error = (await rpc("data/add", {"parts": [{"kind": "text", "text": "", "metadata": {"fail": True}}]}))["error"]
    assert (error["code"], error["data"]["code"], error["data"]["error"]["code"]) == (
        -32000,
        "add_failed",
        "unsupported",
    )
