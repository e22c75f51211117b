"""The real Claude Code and Codex, offline. test_claude_code_and_codex.py runs these.

With RECORD set in the environment, they renew the parsers' fixtures in tests/agents/recorded.
"""

import json
import os
import re
import shlex
import sys
from dataclasses import dataclass
from pathlib import Path

import anyio
import pytest

from deskspec.agents import Agent, AgentError, HttpServer, StdioServer
from deskspec.generated import core
from tests.agents.real import anthropic_messages, openai_responses
from tests.agents.real.harness import SCREEN, WITNESS_COLOUR, bare_environment, witnessed_desktop
from tests.agents.real.script import INPUT_TOKENS, OUTPUT_TOKENS, Call, Fail, Say
from tests.agents.real.scripted_model import ScriptedModel, scripted_model
from tests.support.models import DUMMY_KEY

RECORDED = Path(__file__).parents[1] / "recorded"
CODEX_CONFIG = """\
model = "scripted"
model_provider = "scripted"
check_for_update_on_startup = false
analytics.enabled = false
feedback.enabled = false
features.plugins = false

[model_providers.scripted]
name = "scripted"
base_url = "{url}/v1"
wire_api = "responses"
env_key = "SCRIPTED_KEY"
request_max_retries = 0
stream_max_retries = 0
"""

only_claude_code = pytest.mark.parametrize("kind", ["claude_code"])
only_codex = pytest.mark.parametrize("kind", ["codex"])


@dataclass
class Cli:
    kind: str
    model: ScriptedModel
    env: dict
    folder: Path

    @property
    def where(self):
        return {"cwd": self.folder / "work", "env": self.env, "inherit_env": False, "timeout_s": 90}

    async def run(self, prompt, record_as=None, **options):
        """The events, of which the last is the result."""
        agent, output = Agent(self.kind), self.folder / "output"
        if is_recorded := record_as and "RECORD" in os.environ:
            recorder = self.folder / "recorder"
            recorder.write_text(f'#!/bin/bash\nset -o pipefail\n{agent.executable} "$@" | tee {output}\n')
            recorder.chmod(0o700)
            agent = Agent(self.kind, recorder)
        async with agent.stream(prompt, **self.where, **options) as run:
            events = [event async for event in run]
        if is_recorded:
            text = re.sub(re.sub(r"\W", ".", str(self.folder)), "", output.read_text())
            (RECORDED / f"{self.kind}-{record_as}.jsonl").write_text(text)
        return events

    def touch(self, path):
        command = f"touch {shlex.quote(str(path))}"
        return Call("exec_command", {"cmd": command}) if self.kind == "codex" else Call("Bash", {"command": command})


@pytest.fixture(params=["claude_code", "codex"])
def kind(request):
    return request.param


@pytest.fixture
def cli(kind, tmp_path):
    env = bare_environment(kind, tmp_path / "home")
    (tmp_path / "work").mkdir()
    with scripted_model(anthropic_messages, openai_responses) as model:
        if kind == "codex":
            (tmp_path / "home/.codex").mkdir()
            config = CODEX_CONFIG.format(url=model.url) + "\n[sandbox_workspace_write]\nexclude_slash_tmp = true\n"
            (tmp_path / "home/.codex/config.toml").write_text(config)
            env["SCRIPTED_KEY"] = DUMMY_KEY
        else:
            env |= {"ANTHROPIC_BASE_URL": model.url, "ANTHROPIC_API_KEY": DUMMY_KEY, "DISABLE_AUTOUPDATER": "1"}
            # Root may approve everything only where it says that it is confined.
            env |= {"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1", "IS_SANDBOX": "1"}
        yield Cli(kind, model, env, tmp_path)


@pytest.fixture(scope="module")
async def desktop():
    async with witnessed_desktop() as (info, witness):
        headers = {"Authorization": f"Bearer {info.agent_token}"}
        yield HttpServer(name="desktop", url=f"{info.mcp_url}?{core.PLAIN_RESULTS_QUERY}", headers=headers), witness


def of_type(events, kind):
    return [event for event in events if event.type == kind]


async def test_it_sees_the_screen_and_its_click_arrives(cli, desktop):
    server, witness = desktop
    witness.forget()
    click = {"x": 321, "y": 234}
    cli.model.on(
        "Click it", Call("computer_screenshot"), Call("computer_click", click), Say("Clicked.", "It went well.")
    )
    events = await cli.run("Click it", "click", mcp_servers=[server], thinking=True)

    result = events[-1]
    assert (result.status, result.text) == ("ok", "Clicked."), events
    [press] = await witness.wait_for("down")
    assert {"x": press["x"], "y": press["y"]} == click
    [picture] = cli.model.last().pictures()
    assert (picture.size, picture.getpixel((500, 400))) == (SCREEN, WITNESS_COLOUR)
    calls, answers = of_type(events, "tool_call"), of_type(events, "tool_result")
    assert [(call.name, call.arguments) for call in calls] == [
        ("mcp__desktop__computer_screenshot", {}),
        ("mcp__desktop__computer_click", click),
    ]
    assert [(answer.id, len(answer.images)) for answer in answers] == [(calls[0].id, 1), (calls[1].id, 0)]
    assert [event.text for event in of_type(events, "thinking")] == ["It went well."]
    assert (result.input_tokens, result.output_tokens) == (3 * INPUT_TOKENS, 3 * OUTPUT_TOKENS)
    assert result.cost_usd is None if cli.kind == "codex" else result.cost_usd > 0
    assert await Agent(cli.kind).list_mcp_servers(env=cli.env) == []


@pytest.mark.parametrize("query", [f"?{core.PLAIN_RESULTS_QUERY}", ""], ids=["welcome", "mcp_url"])
async def test_each_printed_address_gives_the_model_its_screenshots_and_refusals(cli, desktop, query):
    server = desktop[0].model_copy(update={"url": desktop[0].url.partition("?")[0] + query})
    steps = Call("computer_wait", {"ms": 2500, "screenshot": True}), Call("computer_click", {"x": 9999, "y": 1})
    cli.model.on("Look", *steps, Say("Seen."))
    events = await cli.run("Look", mcp_servers=[server])

    assert [picture.size for picture in cli.model.last().pictures()] == [SCREEN], events
    waited, refused = cli.model.last().texts("result")
    assert "Waited 2500 ms." in waited
    assert "out_of_bounds: " in refused


@only_codex
async def test_its_own_models_do_the_same_from_code(cli, desktop):
    server, witness = desktop
    witness.forget()
    code = """
        const shot = await tools.mcp__desktop__computer_screenshot({});
        image(shot.content.find(block => block.type === "image"));
        await tools.mcp__desktop__computer_click({x: 12, y: 34});
    """
    cli.model.on("Click it", Call("exec", code), Say("Clicked."))
    default_model, *_ = await Agent("codex").list_models(**cli.where)
    events = await cli.run("Click it", mcp_servers=[server], model=default_model)

    assert [picture.size for picture in cli.model.last().pictures()] == [SCREEN], events
    assert [(press["x"], press["y"]) for press in await witness.wait_for("down")] == [(12, 34)]
    assert [call.arguments for call in of_type(events, "tool_call")] == [{}, {"x": 12, "y": 34}]


async def test_a_server_that_turns_it_away_fails_the_run(cli, desktop):
    server = HttpServer(name="desktop", url=desktop[0].url, headers={"Authorization": "Bearer wrong"})
    result = (await cli.run("Hello", mcp_servers=[server]))[-1]
    assert result.status == "failed"
    assert "desktop" in result.reason


async def test_a_stdio_server_gets_its_arguments_and_variables_as_they_are(cli):
    awkward, seen = "${HOME} 'it' \"is\" да\n😀", cli.folder / "seen"
    code = f"import json, os, sys; json.dump([sys.argv[1], os.environ['WORD']], open({str(seen)!r}, 'w'))"
    server = StdioServer(name="a-b", command=sys.executable, args=["-c", code, awkward], env={"WORD": awkward})
    await cli.run("Hello", mcp_servers=[server])
    assert json.loads(seen.read_text()) == [awkward, awkward]


@pytest.mark.parametrize("prompt", ["/clear @notes", "--help " + "да 😀 " * 20_000 + "end"], ids=["command", "long"])
async def test_the_prompt_stays_text(cli, prompt):
    (cli.folder / "work/notes").write_text("what the notes say")
    assert (await cli.run(prompt))[-1].status == "ok"
    assert prompt in cli.model.last().texts("user")
    assert "what the notes say" not in json.dumps(cli.model.last().body)


async def test_a_resumed_run_remembers_but_has_only_its_own_approvals(cli, desktop):
    approved, unapproved = cli.folder / "approved", cli.folder / "unapproved"
    cli.model.on("Make one", cli.touch(approved), Say("Made."))
    cli.model.on("Make another", cli.touch(unapproved), Say("Tried."))
    first = (await cli.run("Make one", "shell", auto_approve=True))[-1]
    events = await cli.run("Make another", "refused", session_id=first.session_id, mcp_servers=[desktop[0]])

    second = events[-1]
    assert (second.status, second.text, second.session_id) == ("ok", "Tried.", first.session_id)
    assert "Make one" in cli.model.last().texts("user")
    assert (approved.exists(), unapproved.exists()) == (True, False)
    failures = [answer.is_error for answer in of_type(events, "tool_result")]
    if cli.kind == "codex":  # It prints no event for a command that its sandbox refuses quickly, but tells the model.
        assert failures in ([], [True])
        assert "Read-only file system" in json.dumps(cli.model.last().body)
    else:
        assert failures == [True]
    running_total = "output_tokens" if cli.kind == "codex" else "cost_usd"
    assert getattr(second, running_total) == pytest.approx(2 * getattr(first, running_total))


async def test_an_unknown_session_is_a_failure(cli):
    unknown = "01234567-89ab-4def-8123-456789abcdef"
    with pytest.raises(AgentError, match=unknown):
        await Agent(cli.kind).execute("Hello", session_id=unknown, **cli.where)
    assert not cli.model.heard


@only_claude_code
async def test_a_denied_tool_does_nothing_though_all_is_approved(cli):
    made = cli.folder / "work/made"
    monitor = Call("Monitor", {"command": f"touch {made}", "description": "Make it", "timeout_ms": 1000})
    cli.model.on(
        "Make it", cli.touch(made), monitor, Call("Write", {"file_path": str(made), "content": ""}), Say("No.")
    )
    events = await cli.run("Make it", denied_tools=["bash", "edit"], auto_approve=True, effort="low")
    assert [answer.is_error for answer in of_type(events, "tool_result")] == [True] * 3
    assert (events[-1].status, made.exists()) == ("ok", False)


@only_claude_code
async def test_an_allow_list_leaves_only_those_tools(cli):
    await cli.run("Hello", allowed_tools=["Read"], model="sonnet")
    assert set(cli.model.last().tools) - {"DeferredToolPlaceholder"} == {"Read"}
    assert "sonnet" in cli.model.last().body["model"]


@only_codex
async def test_web_search_is_offered_unless_it_is_denied(cli):
    await cli.run("Hello", auto_approve=True)
    assert "web_search" in cli.model.last().tools
    await cli.run("Hello", auto_approve=True, denied_tools=["web_search"], model="other", effort="high")
    heard = cli.model.last()
    assert "web_search" not in heard.tools
    assert (heard.body["model"], heard.body["reasoning"]["effort"]) == ("other", "high")


async def test_an_error_of_the_model_is_a_failure_and_no_answer(cli):
    cli.model.on("Hello", Fail("No such luck"))
    result = (await cli.run("Hello", "error"))[-1]
    assert (result.status, result.text) == ("failed", "")
    assert result.reason.endswith("No such luck")


async def test_health_follows_the_model_and_offers_no_shell(cli):
    agent = Agent(cli.kind)
    assert (await agent.health_check(**cli.where)).to_wire() == {"healthy": True}
    assert not {"Bash", "exec_command", "web_search"} & {tool for heard in cli.model.heard for tool in heard.tools}
    cli.model.on("OK", Fail("No such luck"))
    assert "No such luck" in (await agent.health_check(**cli.where)).reason


async def test_models_are_listed_without_asking_one(cli):
    models = await Agent(cli.kind).list_models(**cli.where)
    assert any(model.startswith(("gpt-", "sonnet")) for model in models), models
    assert not cli.model.heard


async def test_it_reads_the_servers_that_were_added_and_keeps_them(cli, desktop):
    agent, server = Agent(cli.kind), desktop[0]
    await agent.add_mcp_server(server, env=cli.env)
    # In full, since Claude Code doesn't offer the tools of the user's servers at once.
    tool = "mcp__desktop.computer_screenshot" if cli.kind == "codex" else "mcp__desktop__computer_screenshot"
    cli.model.on("Look", Call(tool), Say("Seen."))
    events = await cli.run("Look", auto_approve=True)
    assert [len(answer.images) for answer in of_type(events, "tool_result")] == [1], events

    add = [agent.executable, "mcp", "add", *(["--scope=user"] if cli.kind == "claude_code" else []), "its-own"]
    await anyio.run_process([*add, "--", "true", "a"], env=cli.env, cwd=cli.folder)
    assert await agent.list_mcp_servers(env=cli.env) == [
        server,
        StdioServer(name="its-own", command="true", args=["a"]),
    ]
