import httpx
import pytest

from deskspec.generated import core
from deskspec.server import Access
from deskspec.server.tool_access import ToolAccess
from tests.support.lamp import api, call_tool, list_tools, mcp
from tests.support.serving import served


def bearer(token):
    return {"Authorization": f"Bearer {token}" if token else ""}


async def statuses(server, headers):
    """For the card, MCP, a method, the data plane and tool access."""
    async with httpx.AsyncClient(base_url=server.url, headers=headers, trust_env=False) as http:
        responses = [
            await http.get(core.CARD_PATH),
            await mcp(http, "ping"),
            await http.post(api.SET.path),
            await http.post(core.RPC_PATH),
            await http.post("/tools/enable", json={"role": "r", "tools": []}),
        ]
    return [response.status_code for response in responses]


async def role_seen(server, token, claim=None, meta=None):
    headers = {**bearer(token), **({core.ROLE_HEADER: claim} if claim else {})}
    return (await call_tool(server.http, "lamp_adjust", headers=headers, meta=meta))["structuredContent"]["role"]


async def test_each_token_opens_its_own_routes(server):
    agent = server.access.agent_token()
    assert await statuses(server, bearer(server.access.control_token)) == [200] * 5
    assert await statuses(server, bearer(agent)) == [200, 200, 401, 401, 401]
    other_role = "YWRtaW4." + agent.partition(".")[2]
    for wrong in (None, "guess", agent[:-1], other_role, Access().agent_token()):
        assert await statuses(server, bearer(wrong)) == [200, 401, 401, 401, 401]


@pytest.mark.parametrize(("control_token", "expected"), [(None, [200] * 5), ("secret", [200, 200, 401, 401, 401])])
async def test_an_open_server_follows_the_wire(lamp, control_token, expected):
    async with served([lamp], access=Access(control_token, is_open=True)) as server:
        assert await statuses(server, {}) == expected
        assert await role_seen(server, None, claim="guest") == "guest"


@pytest.mark.parametrize("is_open", [False, True])
async def test_other_web_pages_are_refused(lamp, is_open):
    async with served([lamp], access=Access(is_open=is_open)) as server:
        token = bearer(server.access.control_token)
        rebound = {"Host": "evil.example", "Origin": "http://evil.example"}
        for foreign in (
            {"Origin": "http://evil.example"},
            {"Origin": "null"},
            {"Origin": "http://127.0.0.1:1"},
            rebound,
        ):
            assert await statuses(server, {**token, **foreign}) == [403] * 5
        assert await statuses(server, {**token, "Host": "127.0.0.1.evil.example"}) == [403] * 5
        assert await statuses(server, {**token, "Origin": server.url}) == [200] * 5
        assert await statuses(server, {**token, "Host": "localhost:8000"}) == [200] * 5


def test_beyond_loopback_any_host_name_will_do_but_not_a_rebound_page():
    access = Access(is_open=True)
    access.check_site("desktop-7:18765", None, bound_to_loopback=False)
    with pytest.raises(core.PermissionDeniedError):
        access.check_site("evil.example", "http://evil.example", bound_to_loopback=False)


async def test_an_agent_token_is_its_role_whatever_it_claims(server):
    minted = await server.client.tokens.mint(role=" reviewer ")
    assert await role_seen(server, minted.token, claim="admin", meta={core.ROLE_META_KEY: "admin"}) == "reviewer"
    assert await role_seen(server, server.access.agent_token(), claim="admin") == "default"


async def test_the_controller_claims_a_role_and_meta_overrides_the_header(server):
    token = server.access.control_token
    assert await role_seen(server, token, claim="header") == "header"
    assert await role_seen(server, token, claim="header", meta={core.ROLE_META_KEY: " meta "}) == "meta"
    assert await role_seen(server, token, claim="header", meta={core.ROLE_META_KEY: None}) == "default"


async def test_a_disabled_tool_is_unlisted_and_refused_before_validation(server):
    viewer = {core.ROLE_HEADER: "viewer"}
    rules = await server.client.disable_tool.disable(role="viewer", tools=["lamp_adjust"])
    assert rules.to_wire() == {"role": "viewer", "disabled": ["lamp_adjust"], "allowed": []}
    assert list(await list_tools(server.http, viewer)) == ["lamp_hold"]
    refused = await call_tool(server.http, "lamp_adjust", {"level": "bad"}, headers=viewer)
    assert refused["structuredContent"]["code"] == "permission_denied"
    assert not (await call_tool(server.http, "lamp_adjust"))["isError"]


async def test_a_hidden_tool_must_be_enabled_by_name(server):
    await server.client.enable_tool.enable(role="default", tools="*")
    assert "lamp_unscrew" not in await list_tools(server.http)
    assert (await call_tool(server.http, "lamp_unscrew"))["isError"]
    await server.client.enable_tool.enable(role="default", tools=["lamp_unscrew"])
    assert (await list_tools(server.http))["lamp_unscrew"]["_meta"] == {core.HIDDEN_META_KEY: True}
    assert not (await call_tool(server.http, "lamp_unscrew"))["isError"]


@pytest.mark.parametrize("body", [{"role": " ", "tools": []}, {"role": "r", "tools": "all"}, {"role": "r"}])
async def test_a_bad_rule_is_invalid_params(server, body):
    assert (await server.http.post("/tools/disable", json=body)).json()["error"]["code"] == "invalid_params"


@pytest.mark.parametrize(
    ("changes", "allowed"),
    [
        ([("*", "*", False)], False),
        ([("*", "*", False), ("*", "t", True)], True),
        ([("*", "t", False), ("r", "*", True)], True),
        ([("r", "*", True), ("*", "t", False)], False),
        ([("r", "t", False), ("r", "*", True)], True),
        ([("r", "*", False), ("r", "t", True)], True),
        ([("r", "t", False), ("*", "*", True)], True),
        ([("other", "*", False)], True),
    ],
)
def test_the_order_of_rules(changes, allowed):
    access = ToolAccess()
    for role, tool, allow in changes:
        access.change(role, [tool], allowed=allow)
    assert access.allows("r", "t", hidden=False) is allowed
