"""What can't be honoured is refused before anything starts."""

from pathlib import Path

import pytest

from deskspec.agents import Agent, HttpServer, StdioServer
from deskspec.agents.kinds import adapter_for
from deskspec.agents.options import request_for
from deskspec.contract import UsageError
from tests.agents.fake_cli import FakeCli

URL = "http://127.0.0.1/mcp"


@pytest.fixture
def fake_cli(tmp_path, monkeypatch):
    return FakeCli(tmp_path, monkeypatch)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"denied_tools": ["read"]}, "can't deny the tool 'read': of the common names it can deny bash, edit, web_f"),
        ({"denied_tools": ["Task"]}, "can't deny the tool 'Task'"),
        ({"denied_tools": ["bash,edit"]}, "each name by itself"),
        ({"allowed_tools": []}, "can't be held to a list"),
        ({"effort": "max"}, "choose from low, high"),
        ({"model": "--yolo"}, "can't be the model"),
        ({"session_id": ""}, "can't be the session_id"),
        ({"cwd": "missing"}, "not a folder"),
        ({"timeout_s": 0}, "more than 0"),
        ({"timeout_s": "3"}, "not '3'"),
        ({"env": {"A": 1}}, "`env` has 'A'"),
        ({"timeout_s": float("nan")}, "more than 0"),
        ({"prompt": " \n"}, "is empty"),
        ({"prompt": "a\udcff"}, "not valid Unicode at character 1"),
        ({"env": {"AGENTENV_CONTROL_TOKEN": "hunter2"}}, "never given"),
        ({"env": {"A": "hunter2\0"}}, "NUL"),
        ({"mcp_servers": [HttpServer(name="a", url=URL)] * 2}, "two MCP servers"),
        ({"mcp_servers": [HttpServer(name="a.b", url=URL)]}, "bad `name`"),
        ({"mcp_servers": [HttpServer(name="a\n", url=URL)]}, "bad `name`"),
        ({"mcp_servers": [HttpServer(name="a", url="127.0.0.1")]}, "bad `url`"),
        ({"mcp_servers": [HttpServer(name="a", url=URL, headers={"Key": "hunter2\n"})]}, "bad `headers`"),
        ({"mcp_servers": [StdioServer(name="a", command="")]}, "bad `command`"),
    ],
)
async def test_a_bad_option_is_refused_in_one_line(fake_cli, options, message):
    with pytest.raises(UsageError, match=message) as caught:
        await fake_cli.agent("touch started").execute(**{"prompt": "go", **options})
    assert "\n" not in str(caught.value)
    assert "hunter2" not in str(caught.value)
    assert not Path("started").exists()


@pytest.mark.parametrize("options", [{"disallowed_tools": ["bash"]}, {"denied_tools": "bash"}, {"mcp_servers": [{}]}])
def test_a_misspelt_or_mistyped_option_is_not_ignored(fake_cli, options):
    with pytest.raises(TypeError):
        fake_cli.agent().check(**options)


def test_denies_reach_the_adapter_in_its_own_names_each_once(fake_cli):
    fake_cli.adapter.native_names = ("Task",)
    fake_cli.agent().check(denied_tools=["edit", "Write", "web_fetch", "Task", "bash"])
    assert fake_cli.adapter.request.denied_tools == ("Edit", "Write", "Task", "Shell")
    with pytest.raises(UsageError, match="can't deny the tool 'read'"):
        fake_cli.agent().check(denied_tools=["read"])


@pytest.mark.parametrize(
    ("kind", "name", "hint"),
    [
        *((kind, "bsh", "mean 'bash'") for kind in ("claude_code", "opencode", "copilot_cli", "pi")),
        ("opencode", "Bash", "mean 'bash'"),
        ("opencode", "shell", "mean 'bash'"),
        ("opencode", "web_serch", "mean 'web_search'"),
        ("opencode", "web_search*", "mean 'web_search'"),
        ("opencode", "dusk_click", "SERVER_TOOL"),
        ("claude_code", "Bsh(rm:*)", "mean 'bash'"),
        ("copilot_cli", "shel(rm)", "mean 'shell'"),
        ("pi", "xyz", "choose from bash"),
    ],
)
def test_a_deny_that_would_take_nothing_away_is_refused(kind, name, hint):
    with pytest.raises(UsageError, match=f"has no tool .*{hint}"):
        Agent(kind, "true").check(denied_tools=[name], mcp_servers=[HttpServer(name="desk", url=URL)])


@pytest.mark.parametrize(
    ("kind", "names"),
    [
        ("claude_code", ["Bash", "Task", "Bash(git push:*)", "mcp__own", "mcp__desk__click"]),
        ("opencode", ["webfetch", "grep", "desk_click", "own_*", "own_click*"]),
        ("copilot_cli", ["view", "shell", "shell(git push)", "desk", "desk-click", "own(click)"]),
        ("pi", ["write", "ls", "mcp__own__*"]),
    ],
)
def test_a_kinds_own_spellings_can_be_denied(kind, names):
    servers = [HttpServer(name="desk", url=URL)]
    request = request_for(kind, adapter_for(kind), "go", Path(), {"denied_tools": names, "mcp_servers": servers})
    assert list(request.denied_tools) == names


def test_an_unknown_kind_is_refused_with_the_known_ones():
    with pytest.raises(UsageError, match="choose from claude_code, codex, opencode, copilot_cli, cursor, pi"):
        Agent("claude")
