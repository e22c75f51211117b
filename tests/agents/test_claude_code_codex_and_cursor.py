"""The pure halves. tests/agents/real runs Claude Code and Codex themselves, and recorded what is parsed here."""

import json
import tomllib
from pathlib import Path

import pytest

from deskspec.agents import Agent, HttpServer, StdioServer
from deskspec.agents.adapter import SHAPE_ERRORS, RunRequest
from deskspec.agents.events import RunState
from deskspec.agents.kinds import adapter_for
from deskspec.contract import UsageError
from tests.agents.fake_cli import events_of

RECORDED = Path(__file__).with_name("recorded")
SERVERS = [
    HttpServer(name="web", url="http://127.0.0.1:1/mcp", headers={"Authorization": "Bearer secret-1"}),
    HttpServer(name="other", url="http://127.0.0.1:2/mcp", headers={"Authorization": "Bearer secret-2"}),
    StdioServer(name="local", command="serve", args=["a b"], env={"KEY": "secret-3"}),
]
CURSOR_OUTPUT = [
    {"type": "system", "subtype": "init", "session_id": "s1", "model": "Auto"},
    {"type": "thinking", "subtype": "delta", "text": "Let me "},
    {"type": "thinking", "subtype": "delta", "text": "look."},
    {"type": "thinking", "subtype": "completed"},
    *(
        {"type": "tool_call", "subtype": subtype, "call_id": call_id, "tool_call": {tool: body}}
        for call_id, tool, arguments, result in [
            ("c1", "shellToolCall", {"command": "ls"}, {"rejected": {"reason": "no"}}),
            ("c2", "mcpToolCall", {"name": "web-find", "args": {"word": "a"}}, {"success": {"content": []}}),
        ]
        for subtype, body in [("started", {"args": arguments}), ("completed", {"args": arguments, "result": result})]
    ),
    {"type": "assistant", "message": {"content": [{"type": "text", "text": "Found."}]}},
    {"type": "result", "subtype": "success", "is_error": False, "usage": {"outputTokens": 9}},
]

with_recordings = pytest.mark.parametrize("kind", ["claude_code", "codex"])


def command(kind, **fields):
    return adapter_for(kind).command(
        RunRequest(prompt="-the task", cwd=Path("/work"), scratch=Path("/scratch"), **fields)
    )


def parsed(kind, output):
    state = RunState(adapter_for(kind).parser(), thinking=True)
    events = state.feed(output) + state.feed(b"")
    return events, state.result("ok", state.reason(), 0, 0)


def replayed(kind, name):
    return parsed(kind, (RECORDED / f"{kind}-{name}.jsonl").read_bytes())


def lines(*objects):
    return "".join(json.dumps(each) + "\n" for each in objects).encode()


def fake_executable(folder, output):
    """A Cursor that notes its arguments and its input, and prints this."""
    (folder / "output").write_bytes(output)
    (folder / "cli").write_text('#!/bin/sh\nprintf "%s\\n" "$@" >arguments\ncat >input\ncat output\n')
    (folder / "cli").chmod(0o700)
    return Agent("cursor", folder / "cli")


@with_recordings
def test_neither_the_prompt_nor_a_secret_is_in_argv_and_nothing_else_is_approved(kind):
    invocation = command(kind, mcp_servers=SERVERS)
    assert not [arg for arg in invocation.args if "secret-" in arg or "the task" in arg or "dangerously" in arg]
    assert "-the task" in invocation.stdin
    private = "".join([*invocation.env.values(), *invocation.files.values()])
    assert all(f"secret-{number}" in private for number in (1, 2, 3))


def test_codex_sends_each_server_its_own_header():
    invocation = command("codex", mcp_servers=SERVERS)
    settings = tomllib.loads("\n".join(arg.partition("=")[2] for arg in invocation.args if arg.startswith("--config")))
    for server in SERVERS[:2]:
        variables = settings["mcp_servers"][server.name]["env_http_headers"]
        assert {header: invocation.env[variable] for header, variable in variables.items()} == server.headers


@pytest.mark.parametrize("auto_approve", [False, True])
def test_codex_resumes_with_the_flags_of_a_new_run(auto_approve):
    _, *flags, _ = command("codex", auto_approve=auto_approve).args
    session = "01a2c2bf-e638-7b60-8e01-1d79ae277871"
    resumed = command("codex", auto_approve=auto_approve, session_id=session)
    assert resumed.args == ["exec", "resume", *flags, session, "-"]
    with pytest.raises(UsageError, match="isn't the id of a codex session"):
        command("codex", session_id=session[:-1])


@pytest.mark.parametrize(
    ("kind", "options", "words"),
    [
        ("codex", {"denied_tools": ["bash"]}, "can't deny the tool 'bash'"),
        ("codex", {"denied_tools": ["web_search"], "effort": "minimal"}, "choose another effort"),
        ("cursor", {"denied_tools": ["edit"]}, "can't deny the tool 'edit'"),
        ("cursor", {"mcp_servers": SERVERS}, "can't be given an MCP server"),
    ],
)
def test_what_cannot_be_honoured_is_refused(kind, options, words):
    with pytest.raises(UsageError, match=words):
        Agent(kind, "true").check(**options)


@with_recordings
def test_a_recorded_click(kind):
    events, result = replayed(kind, "click")
    _, look, picture, click, clicked, thinking, _ = [event for event in events if event.type != "notice"]
    assert (click.name, click.arguments) == ("mcp__desktop__computer_click", {"x": 321, "y": 234})
    assert (picture.id, [image.mime_type for image in picture.images]) == (look.id, ["image/png"])
    assert (clicked.id, clicked.is_error, "Clicked left." in clicked.text) == (click.id, False, True)
    assert (thinking.text, result.text, result.reason) == ("It went well.", "Clicked.", None)
    assert (result.input_tokens, result.output_tokens) == (300, 21)
    assert result.cost_usd == {"claude_code": 0.00162, "codex": None}[kind]


@with_recordings
@pytest.mark.parametrize(("name", "is_error"), [("shell", False), ("refused", True)])
def test_a_recorded_command(kind, name, is_error):
    events, result = replayed(kind, name)
    call, answer = [event for event in events if event.type.startswith("tool_")]
    assert "touch /" in call.arguments["command"]
    assert (answer.id, answer.is_error, result.reason) == (call.id, is_error, None)


@with_recordings
def test_a_recorded_error(kind):
    _, result = replayed(kind, "error")
    assert (result.text, result.reason.removeprefix("API Error: 400 ")) == ("", "No such luck")


def test_claude_codes_running_cost_is_counted_once():
    results = [
        {"type": "result", "is_error": False, "total_cost_usd": total, "usage": {"output_tokens": 5}}
        for total in (0.25, 0.75)
    ]
    _, result = parsed("claude_code", lines(*results))
    assert (result.cost_usd, result.output_tokens) == (0.75, 10)


def test_codex_may_recover_from_an_error_and_report_a_call_only_at_its_end():
    change = {"id": "i1", "type": "file_change", "changes": [{"path": "a", "kind": "add"}], "status": "completed"}
    events, result = parsed(
        "codex",
        lines(
            {"type": "error", "message": "Reconnecting... 1/5"},
            {"type": "item.completed", "item": change},
            {"type": "turn.completed", "usage": {}},
        ),
    )
    assert [event.type for event in events] == ["notice", "tool_call", "tool_result"]
    assert (result.reason, result.output_tokens) == (None, None)


@pytest.mark.parametrize("kind", ["claude_code", "codex", "cursor"])
def test_config_entries_are_read_back_and_strange_ones_are_not(kind):
    config = adapter_for(kind).mcp_config(Path("/home"), {})
    assert [config.decode(server.name, config.encode(server)) for server in SERVERS] == SERVERS
    for entry in [{}, {"url": 1}, {"command": "a", "args": "b"}, {"type": "sse", "url": "http://127.0.0.1"}, "text"]:
        with pytest.raises(SHAPE_ERRORS):
            config.decode("strange", entry)


@pytest.mark.parametrize("kind", ["claude_code", "codex", "cursor"])
def test_a_message_is_no_list_of_models(kind):
    with pytest.raises(SHAPE_ERRORS):
        adapter_for(kind).models().read(b"Please log in - see the manual\n")


async def test_a_run_of_cursor(tmp_path):
    agent = fake_executable(tmp_path, lines(*CURSOR_OUTPUT))
    events = await events_of(agent, "--force", cwd=tmp_path, thinking=True, model="auto", session_id="s1")
    _, thinking, shell, rejected, find, found, _, result = events
    assert (tmp_path / "input").read_text() == "--force"
    assert (tmp_path / "arguments").read_text().split()[-3:] == ["--trust", "--model=auto", "--resume=s1"]
    assert [(call.name, call.arguments) for call in (shell, find)] == [
        ("shell", {"command": "ls"}),
        ("web-find", {"word": "a"}),
    ]
    assert [(answer.id, answer.is_error) for answer in (rejected, found)] == [("c1", True), ("c2", False)]
    assert (thinking.text, result.status, result.text, result.session_id) == ("Let me look.", "ok", "Found.", "s1")
    assert (result.cost_usd, result.input_tokens, result.output_tokens) == (None, None, 9)


async def test_cursors_models_and_health(tmp_path):
    listing = b"Available models\n\nauto - Auto (current)\nbig-1 - Big - Fast\n\nTip: use --model <id> - or not\n"
    assert await fake_executable(tmp_path, listing).list_models(cwd=tmp_path) == ["auto", "big-1"]
    failing = fake_executable(tmp_path, lines({"type": "result", "is_error": True, "result": "Out of credit"}))
    assert (await failing.health_check(cwd=tmp_path)).reason == "Out of credit"
