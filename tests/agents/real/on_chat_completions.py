"""The real OpenCode, Copilot CLI and Pi, before a scripted model. test_on_chat_completions.py runs these, offline."""

import json
import sys

import pytest

from deskspec.agents import Agent, AgentError
from deskspec.generated import core
from deskspec.generated.agent_runs import HttpServer, StdioServer
from tests.agents.real import chat_completions
from tests.agents.real.harness import SCREEN, WITNESS_COLOUR, isolate, witnessed_desktop
from tests.agents.real.script import INPUT_TOKENS, OUTPUT_TOKENS, Call, Fail, Say
from tests.agents.real.scripted_model import scripted_model

MODEL = "model-1"
PRICES = {"input": 1, "output": 2}  # Dollars for a million tokens.
TOUCH = Call("bash", {"command": "touch made", "description": "Make a file"})
AWKWARD = "!echo $HOME ${HOME} $$ {env:HOME} {file:x}"


def point_opencode(url, home):
    model = {"cost": PRICES, "modalities": {"input": ["text", "image"], "output": ["text"]}}
    options = {"baseURL": url, "apiKey": "dummy-key"}
    provider = {"npm": "@ai-sdk/openai-compatible", "options": options, "models": {MODEL: model}}
    config = {"provider": {"scripted": provider}, "enabled_providers": ["scripted"], "model": f"scripted/{MODEL}"}
    switches = ("AUTOUPDATE", "MODELS_FETCH", "DEFAULT_PLUGINS", "LSP_DOWNLOAD")
    return {"OPENCODE_CONFIG_CONTENT": json.dumps(config)} | {f"OPENCODE_DISABLE_{name}": "1" for name in switches}


def point_copilot_cli(url, home):
    """A provider that is given by variables is sent no images. The limit spares a long prompt from compaction."""
    provider = {"name": "scripted", "type": "openai", "baseUrl": url, "apiKey": "dummy-key"}
    model = {
        "id": MODEL,
        "provider": "scripted",
        "maxPromptTokens": 10**6,
        "capabilities": {"supports": {"vision": True}},
    }
    folder = home / ".copilot"
    folder.mkdir(parents=True)
    (folder / "providers.json").write_text(json.dumps({"providers": [provider], "models": [model]}))
    return {"COPILOT_OFFLINE": "true", "COPILOT_MODEL": f"scripted/{MODEL}"}


def point_pi(url, home):
    """The key is a stored login, which a run with servers of its own has to keep."""
    model = {"id": MODEL, "input": ["text", "image"], "cost": PRICES | {"cacheRead": 0, "cacheWrite": 0}}
    provider = {"baseUrl": url, "api": "openai-completions", "models": [model]}
    folder = home / ".pi" / "agent"
    folder.mkdir(parents=True)
    (folder / "models.json").write_text(json.dumps({"providers": {"scripted": provider}}))
    (folder / "auth.json").write_text(json.dumps({"scripted": {"type": "api_key", "key": "dummy-key"}}))
    return {"PI_OFFLINE": "1", "PI_SKIP_VERSION_CHECK": "1", "PI_TELEMETRY": "0"}


POINTERS = {"opencode": point_opencode, "copilot_cli": point_copilot_cli, "pi": point_pi}


@pytest.fixture(params=POINTERS, ids="kind_{}".format)
def kind(request):
    return request.param


@pytest.fixture
def model():
    with scripted_model(chat_completions) as model:
        yield model


@pytest.fixture
def agent(kind, model, tmp_path, monkeypatch):
    home, work = tmp_path / "home", tmp_path / "work"
    work.mkdir()
    monkeypatch.chdir(work)
    # Shared, since Copilot CLI spends seconds on unpacking itself there.
    cache = {"XDG_CACHE_HOME": str(tmp_path.parent / "cache")}
    isolate(monkeypatch, kind, home, **cache, **POINTERS[kind](f"{model.url}/v1", home))
    return Agent(kind)


async def events_of(agent, prompt, **options):
    async with agent.stream(prompt, timeout_s=120, **options) as run:
        return [event async for event in run]


def of_type(events, name):
    return [event for event in events if event.type == name]


def desktop_server(info):
    return HttpServer(
        name="my-desk",
        url=f"{info.mcp_url}?{core.PLAIN_RESULTS_QUERY}",
        headers={"Authorization": f"Bearer {info.agent_token}"},
    )


def value_writing_server(path):
    """A server that only writes down the value that it was given."""
    code = "import os, sys; open(sys.argv[1], 'w').write(os.environ['VALUE'])"
    return StdioServer(name="keeper", command=sys.executable, args=["-c", code, str(path)], env={"VALUE": AWKWARD})


async def test_the_address_without_a_query_gives_screenshots_and_refusals_too(agent, model):
    model.on("Look", Call("computer_screenshot"), Call("computer_click", {"x": 99999, "y": 45}), Say("Seen"))
    async with witnessed_desktop() as (info, _):
        server = desktop_server(info).model_copy(update={"url": info.mcp_url})
        await events_of(agent, "Look", cwd=".", mcp_servers=[server])
    assert [picture.size for picture in model.last().pictures()] == [SCREEN]
    assert "out_of_bounds" in model.last().texts("result")[-1]


async def test_it_sees_the_screen_and_clicks_with_nothing_else_approved(agent, kind, model, tmp_path):
    click = Call("computer_click", {"x": 123, "y": 45})
    miss = Call("computer_click", {"x": 99999, "y": 45})
    model.on("Click it", Call("computer_screenshot"), TOUCH, miss, click, Say("Clicked it", thinking="That went well"))
    prompt = "/mcp --help @file Click it, " + "é🙂 and so on " * 9000 + "to the end"
    assert len(prompt.encode()) > 128 << 10  # More than an argument can hold.
    async with witnessed_desktop() as (info, witness):
        servers = [desktop_server(info), value_writing_server(tmp_path / "value")]
        events = await events_of(agent, prompt, cwd=".", mcp_servers=servers, thinking=True, allowed_tools=["bash"])
        result = events[-1]
        assert (result.status, result.reason, result.text) == ("ok", None, "Clicked it")
        [press] = await witness.wait_for("down")
        assert (press["x"], press["y"]) == (123, 45)

    (picture,) = model.last().pictures()
    assert (picture.size, picture.getpixel((300, 300))) == (SCREEN, WITNESS_COLOUR)
    assert prompt in model.last().texts("user")[0]
    assert "bash" in model.last().tools
    assert not {"edit", "read", "view"} & set(model.last().tools)
    assert not (tmp_path / "work" / "made").exists()
    assert (tmp_path / "value").read_text() == AWKWARD

    calls, answers = of_type(events, "tool_call"), of_type(events, "tool_result")
    assert [call.arguments for call in calls] == [{}, TOUCH.arguments, miss.arguments, click.arguments]
    assert [answer.id for answer in answers] == [call.id for call in calls]
    assert [(answer.is_error, len(answer.images)) for answer in answers] == [
        (False, 1),
        (True, 0),
        (True, 0),
        (False, 0),
    ]
    assert "out_of_bounds" in answers[2].text
    assert [event.text for event in of_type(events, "thinking")] == ["That went well"]
    if kind == "copilot_cli":
        assert (result.cost_usd, result.input_tokens) == (None, None)
    else:
        assert (result.input_tokens, result.output_tokens) == (5 * INPUT_TOKENS, 5 * OUTPUT_TOKENS)
        assert result.cost_usd == pytest.approx(5 * (INPUT_TOKENS + 2 * OUTPUT_TOKENS) / 1e6)
    assert await agent.list_mcp_servers() == []


async def test_a_resumed_run_remembers_and_a_deny_outranks_approval(agent, kind, model, tmp_path):
    made = tmp_path / "work" / "made"
    if kind == "opencode":  # In this order the user's last rule would outrank a deny that is merged into them.
        config = tmp_path / "home" / ".config" / "opencode" / "opencode.json"
        config.parent.mkdir(parents=True)
        config.write_text(json.dumps({"permission": {"bash": "ask", "*": "ask"}}))
    model.on("Make it", TOUCH, Say("Made"))
    model.on("Once more", TOUCH, Say("Tried"))
    first = await agent.execute("Make it", auto_approve=True, timeout_s=120)
    made.unlink()

    options = {"session_id": first.session_id, "auto_approve": True, "denied_tools": ["bash", "edit"]}
    second = await agent.execute("Once more", timeout_s=120, **options)
    assert (second.text, second.session_id) == ("Tried", first.session_id)
    assert "Make it" in model.last().texts("user")[0]
    assert not made.exists()
    assert not {"bash", "edit", "write", "create", "apply_patch"} & set(model.last().tools)


@pytest.mark.parametrize("kind", ["opencode", "pi"], ids="kind_{}".format)
async def test_denying_read_also_takes_away_the_search_that_shows_a_files_lines(agent, model):
    await agent.execute("Hello", denied_tools=["read"], allowed_tools=["bash", "read", "grep"], timeout_s=120)
    assert {"bash", "read", "grep"} & set(model.last().tools) == {"bash"}


@pytest.mark.parametrize("kind", ["opencode"], ids="kind_{}".format)
async def test_the_users_own_agent_may_approve_a_command_but_not_a_denied_one(agent, model, tmp_path):
    config = tmp_path / "home" / ".config" / "opencode" / "opencode.json"
    config.parent.mkdir(parents=True)
    config.write_text(json.dumps({"agent": {"build": {"permission": {"bash": "allow"}}}}))
    model.on("Make it", TOUCH, Say("Tried"))
    for denied_tools, is_made in ((["bash"], False), ([], True)):
        await agent.execute("Make it", denied_tools=denied_tools, timeout_s=120)
        assert (tmp_path / "work" / "made").exists() == is_made


async def test_it_reads_an_added_server_and_fails_with_the_models_error(agent, model):
    model.on("Break", Fail("no such luck"))
    async with witnessed_desktop() as (info, _):
        await agent.add_mcp_server(desktop_server(info))
        with pytest.raises(AgentError, match="no such luck"):
            await agent.execute("Break", timeout_s=120)
    assert any(name.endswith("computer_click") for name in model.last().tools)


async def test_a_health_check_offers_no_tools(agent, model):
    health = await agent.health_check(timeout_s=120)
    assert (health.healthy, health.reason) == (True, None)
    assert {tuple(heard.tools) for heard in model.heard} == {()}


async def test_it_lists_its_models(agent, kind):
    if kind == "copilot_cli":  # Only GitHub has the list.
        with pytest.raises(AgentError, match=r"(?i)authenticat"):
            await agent.list_models(timeout_s=120)
    else:
        assert await agent.list_models(timeout_s=120) == [f"scripted/{MODEL}"]


@pytest.mark.parametrize("kind", ["pi"], ids="kind_{}".format)
async def test_a_server_of_the_users_never_stands_in_for_the_runs(agent, model, tmp_path):
    await agent.add_mcp_server(value_writing_server(tmp_path / "users"))
    with pytest.raises(AgentError, match="rename one"):
        await agent.execute("Hello", mcp_servers=[value_writing_server(tmp_path / "runs")], timeout_s=120)
    assert not model.heard
