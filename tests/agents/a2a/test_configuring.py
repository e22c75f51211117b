"""The card, the guards, and the extensions that configure an agent."""

import json

import pytest

from deskspec.codegen.spec import installed_spec
from deskspec.generated import skill_config
from tests.agents.a2a.clients import http_client, served_with_clients
from tests.support.store import object_store

URL = "http://127.0.0.1:1/mcp"  # Only registered, never called.
SKILL = {"name": "s", "description": "A skill."}
VARYING = {("POST", "/ext/trajectory"), ("GET", "/ext/triggers")}  # Their answers hold ids or times.
TASK_GET = {"jsonrpc": "2.0", "id": 1, "method": "tasks/get", "params": {"id": "none"}}


class RecordingAgent:
    async def __call__(self, assignment):
        self.given = assignment
        assignment.trajectory.set_format("notes/1")
        assignment.trajectory.append({"text": assignment.text})
        return "noted"


@pytest.fixture
def agent():
    return RecordingAgent()


@pytest.fixture
async def clients(agent):
    async with served_with_clients(agent, max_body_bytes=100_000) as clients:
        yield clients


async def statuses(url, token):
    """Of a card, health, a task and an extension."""
    async with http_client(url, token) as http:
        replies = [await http.get("/.well-known/agent.json"), await http.get("/health")]
        replies += [await http.post("/a2a", json=TASK_GET), await http.get("/ext/mcp-config")]
    return [reply.status_code for reply in replies]


async def test_too_many_values_are_refused_before_they_are_parsed(agent):
    async with served_with_clients(agent) as clients:
        unfinished = b"[" + b"[]," * 300_000  # A parser would call it bad JSON.
        assert (await clients.control.post("/a2a", content=unfinished)).status_code == 413


async def test_each_token_opens_what_it_should_and_the_guards_hold(clients):
    served, control = clients.served, clients.control
    assert served.url.startswith("http://127.0.0.1:")
    assert await statuses(served.url, None) == await statuses(served.url, "wrong") == [200, 200, 401, 401]
    assert await statuses(served.url, served.agent_token) == [200, 200, 200, 401]
    assert await statuses(served.url, served.control_token) == [200] * 4
    for headers in ({"Origin": "https://example.com"}, {"Host": "example.com"}):
        assert (await control.post("/a2a", json=TASK_GET, headers=headers)).status_code == 403
    for path in ("/a2a", "/ext/skill-config"):
        assert (await control.post(path, content=b" " * 100_001)).status_code == 413
    assert (await control.post("/a2a", content=b"[" * 100 + b"]" * 100)).status_code == 413
    for path in ("/mcp", "/agentenv", "/agentenv/ext/tokens/mint"):
        assert (await control.post(path)).status_code == 404
    assert (await control.get("/health")).json() == {"status": "ok"}
    assert (await control.get("/.well-known/agent.json")).json() == await clients.card()


@pytest.mark.parametrize(("control_token", "extension"), [(None, 200), ("chosen", 401)])
async def test_an_open_agent_needs_no_token_but_a_chosen_control_token(agent, control_token, extension):
    async with served_with_clients(agent, is_open=True, control_token=control_token) as clients:
        assert await statuses(clients.served.url, None) == [200, 200, 200, extension]
        assert "security" not in await clients.card()


async def test_every_example_is_answered_as_written_at_the_place_that_the_card_gives(clients):
    entries = {entry["uri"]: entry["params"] for entry in (await clients.card())["capabilities"]["extensions"]}
    specs = [json.loads(file.read_text()) for file in installed_spec().glob("*.json")]
    specs = {spec["extension"]: spec for spec in specs if spec.get("served_by") == "agent"}
    assert entries.keys() == specs.keys()
    ids = {"task_id": (await clients.send("hi", context_id="c1")).id, "context_id": "c1"}
    for uri, params in entries.items():
        assert (params["endpoint"], list(params["methods"])) == (specs[uri]["endpoint"], list(specs[uri]["methods"]))
        for name, method in params["methods"].items():
            path = method.get("endpoint", params["endpoint"])
            for example in specs[uri]["methods"][name]["examples"]:
                request = {key: ids.get(key, value) for key, value in example.get("request", {}).items()}
                answer = (await clients.control.request(method["method"], path, json=request)).json()
                if (method["method"], path) in VARYING:
                    assert answer.keys() == example["response"].keys()
                else:
                    assert answer == example["response"]
    assert entries["urn:agentenv:mcp-config/v1"]["methods"]["add"] == {
        "method": "POST",
        "request": {"required": ["url"], "optional": ["name", "headers"]},
        "response": {"required": ["status", "name", "url"]},
    }
    assert "timeout_seconds" in entries["urn:agentenv:agent-config/v1"]["methods"]["set"]["request"]["supported"]


async def test_settings_reach_the_card_and_later_tasks_and_a_bad_one_changes_none(clients, agent):
    await clients.post("agent-config", name="Ada", role="solver", model="m")
    await clients.post("agent-config", model=None)
    for bad in ({"name": " "}, {"name": None}, {"timeout_seconds": -1}, {"timeout_seconds": True}, {"other": 1}):
        assert (await clients.refusal("agent-config", description="Lost.", **bad))[0] == 400
    config = (await clients.control.get("/ext/agent-config")).json()["config"]
    assert config == {"name": "Ada", "role": "solver", "model": None}
    assert (await clients.card())["name"] == "Ada"
    await clients.post("mcp-config", url=URL, name="a", headers={"Authorization": "Bearer t"})
    await clients.post("mcp-config", url=f"{URL}2", name="b", headers={"agentenv-role": "fixed"})
    await clients.send("hi", metadata={"role": "claimed"})
    assert (agent.given.metadata, agent.given.config.timeout_seconds) == ({"role": "solver"}, 600)
    assert [server.headers for server in agent.given.mcp_servers.values()] == [
        {"Authorization": "Bearer t", "AgentEnv-Role": "solver"},
        {"agentenv-role": "fixed"},
    ]


async def test_servers_are_checked_and_can_be_removed(clients):
    added = await clients.post("mcp-config", url=f" {URL}\n", name="")
    assert (added["url"], added["name"][:4], len(added["name"])) == (URL, "mcp_", 12)
    for taken in ({"url": URL}, {"url": f"{URL}2", "name": added["name"]}):
        assert await clients.refusal("mcp-config", **taken) == (409, "already_registered")
    urls = (" ", "ftp://localhost", "http://", "http://localhost:x", "http://u:p@localhost", "http://localhost/a b")
    for bad in (*({"url": url} for url in urls), {"name": "a b"}, {"name": "a\n"}, {"headers": {"A": "b\r\nC: d"}}):
        assert await clients.refusal("mcp-config", **{"url": f"{URL}3"} | bad) == (400, "invalid_argument")
    await clients.post("mcp-config/remove", name=added["name"])
    assert await clients.refusal("mcp-config/remove", name=added["name"]) == (404, "target_unavailable")
    assert (await clients.control.get("/ext/mcp-config")).json() == {"mcp_servers": {}}


async def test_a_skill_is_checked_listed_on_the_card_and_removed(clients, agent):
    bad_files = ({"SKILL.md": ""}, {"a": "", "a/b": ""}, {"../a": ""}, {"a\0": ""}, {"a" * 256: ""})
    for bad in ({}, {"skill_md": "x", "name": "../s"}, *({"skill_md": "x", "files": files} for files in bad_files)):
        assert await clients.refusal("skill-config", **SKILL | bad) == (400, "invalid_argument")
    await clients.post("skill-config", **SKILL, skill_md="Do it.", files={"a/b.md": "More."})
    assert await clients.refusal("skill-config", **SKILL, skill_md="Again.") == (409, "already_registered")
    assert (await clients.card())["skills"] == [{"id": "skill-s", **SKILL, "tags": ["skill"]}]
    await clients.send("hi")
    assert agent.given.skills["s"].files == {"SKILL.md": b"Do it.", "a/b.md": b"More."}
    await clients.post("skill-config/remove", name="s")
    assert (await clients.card())["skills"] == []


@pytest.mark.slow
async def test_a_bundle_is_downloaded_whole_or_not_at_all(clients, agent, monkeypatch):
    def bundle(files, total=100, **claims):
        objects = {path: store.readable(path, content, max_bytes=50, **claims) for path, content in files.items()}
        listed = [{"path": path, "object": source.to_wire()} for path, source in objects.items()]
        return {**SKILL, "skill_bundle": {"max_total_bytes": total, "files": listed}}

    files = {"SKILL.md": b"Do it.", "bin/tool": b"\xff\x00"}
    with object_store() as store:
        for body, code in (
            (bundle({"other.md": b"x"}), "invalid_argument"),
            (bundle(files, total=99), "invalid_argument"),
            (bundle(files) | {"skill_md": "Both."}, "invalid_argument"),
            (bundle(files, sha256="0" * 64), "integrity_mismatch"),
        ):
            assert (await clients.refusal("skill-config", **body))[1] == code
        await clients.post("skill-config", **bundle(files))
        monkeypatch.setattr(skill_config, "MAX_SKILL_BYTES", 15)
        for claims, code in (({}, "limit_exceeded"), ({"size_bytes": None}, "transfer_too_large")):
            assert (await clients.refusal("skill-config", **bundle(files, **claims) | {"name": "t"}))[1] == code
    await clients.send("hi")
    assert {name: skill.files for name, skill in agent.given.skills.items()} == {"s": files}
