"""The builders and parsers alone. The recordings are of the pinned CLIs, less their own prompts and most image data."""

import json
from pathlib import Path

import pytest

from deskspec.agents import HttpServer, StdioServer
from deskspec.agents.adapter import SHAPE_ERRORS, RunRequest
from deskspec.agents.events import RunState
from deskspec.agents.kinds import adapter_for
from deskspec.agents.options import request_for
from deskspec.contract import UsageError

RECORDED = Path(__file__).with_name("recorded")
DESK = HttpServer(name="desk", url="http://127.0.0.1:1/mcp", headers={"Authorization": "Bearer secret"})
LOCAL = StdioServer(name="local", command="run", args=["-x"], env={"KEY": "!a $b $$ {env:C}"})
every_kind = pytest.mark.parametrize("kind", ["opencode", "copilot_cli", "pi"])


def command(kind, prompt="Hello", **options):
    adapter = adapter_for(kind)
    return adapter.command(request_for(kind, adapter, prompt, Path("/scratch"), {"inherit_env": False, **options}))


def recording(name):
    return [json.loads(line) for line in (RECORDED / f"{name}.jsonl").read_text().splitlines()]


def replay(kind, lines):
    state = RunState(adapter_for(kind).parser(), thinking=True)
    events = state.feed("".join(json.dumps(line) + "\n" for line in lines).encode())
    return events, state.result("ok", state.reason(), 0, 0)


def framed(**message):
    body = json.dumps(message, ensure_ascii=False).encode()
    return b"Content-Length: %d\r\n\r\n%s" % (len(body), body)


@every_kind
def test_the_prompt_and_secrets_stay_out_of_the_arguments(kind):
    request = RunRequest(prompt="--help @me", cwd=Path(), scratch=Path("/scratch"), mcp_servers=[DESK])
    invocation = adapter_for(kind).command(request)
    assert invocation.stdin == "--help @me"
    assert not [word for word in invocation.args if "@me" in word or "secret" in word]
    assert "Bearer secret" in "".join([*invocation.env.values(), *invocation.files.values()])


@every_kind
def test_the_model_effort_and_session_are_passed_on(kind):
    words = " ".join(command(kind, model="a/b", effort="xhigh", session_id="s-1").args).replace("=", " ").split()
    assert {"a/b", "xhigh", "s-1"} <= set(words)


@every_kind
@pytest.mark.parametrize("server", [DESK, LOCAL])
def test_a_server_comes_back_from_its_entry(kind, server):
    config = adapter_for(kind).mcp_config(Path("/home/user"), {})
    assert config.decode(server.name, config.encode(server)) == server
    with pytest.raises(SHAPE_ERRORS):
        config.decode("odd", {"enabled": False})


@pytest.mark.parametrize(
    ("kind", "env", "path"),
    [
        ("opencode", {"XDG_CONFIG_HOME": "/x"}, "/x/opencode/opencode.json"),
        ("copilot_cli", {"COPILOT_HOME": "/x"}, "/x/mcp-config.json"),
        ("pi", {"PI_CODING_AGENT_DIR": "/x"}, "/x/mcp.json"),
        ("pi", {"PI_CODING_AGENT_DIR": "~/x"}, "/home/user/x/mcp.json"),
    ],
)
def test_a_variable_moves_the_users_config(kind, env, path):
    assert adapter_for(kind).mcp_config(Path("/home/user"), env).path == Path(path)


@every_kind
def test_a_recorded_run_has_each_thing_once(kind):
    events, result = replay(kind, recording(f"{kind}-tools"))
    types = [event.type for event in events if event.type != "session"]
    assert types == ["tool_call", "tool_result"] * 3 + ["thinking", "text"]
    assert (result.text, result.reason) == ("Done it", None)
    assert result.session_id
    calls, answers = ([event for event in events if event.type == name] for name in ("tool_call", "tool_result"))
    assert [call.id for call in calls] == [answer.id for answer in answers]
    assert answers[0].text.startswith("Frame f1")
    assert [(image.mime_type, image.data) for image in answers[0].images] == [("image/png", "iVBORw0KGgoA")]
    assert (calls[2].arguments, answers[2].is_error) == ({"x": "bad"}, True)
    spent = (result.cost_usd, result.input_tokens, result.output_tokens)
    assert spent == ((None, None, None) if kind == "copilot_cli" else (pytest.approx(0.000456), 400, 28))


@every_kind
def test_a_models_error_is_the_reason_and_costs_an_unknown_sum(kind):
    _, result = replay(kind, recording(f"{kind}-refused"))
    assert "no such luck" in result.reason
    assert (result.cost_usd, result.output_tokens) == (None, None)


@every_kind
def test_a_run_that_stops_short_has_failed(kind):
    assert replay(kind, recording(f"{kind}-tools")[:-2])[1].reason == "the agent stopped without a result"


def test_pi_adds_up_every_loop_and_the_last_one_decides():
    tools, refused = recording("pi-tools"), recording("pi-refused")
    compaction = {"type": "compaction_end", "result": {"usage": tools[-2]["messages"][-1]["usage"]}}
    _, result = replay("pi", [*tools, *refused, compaction, *tools])
    assert (result.reason, result.output_tokens) == (None, 9 * 7)


def test_opencode_counts_cached_and_reasoning_tokens_and_fails_a_cut_answer():
    last = recording("opencode-tools")[-1]
    last["part"] |= {"reason": "length", "cost": 0}
    last["part"]["tokens"] |= {"reasoning": 5, "cache": {"read": 20, "write": 3}}
    _, result = replay("opencode", [last])
    assert (result.cost_usd, result.input_tokens, result.output_tokens) == (None, 123, 12)
    assert result.reason == "the model stopped early: length"


def test_opencode_puts_its_denies_after_inherited_rules():
    env = {"OPENCODE_PERMISSION": '{"edit": "allow", "*": "allow"}'}
    rules = command("opencode", env=env, denied_tools=["write"], auto_approve=True).env["OPENCODE_PERMISSION"]
    assert list(json.loads(rules).items()) == [("*", "allow"), ("edit", "deny"), ("task", "deny")]
    rules = command("opencode", env={"OPENCODE_PERMISSION": '"deny"'}).env["OPENCODE_PERMISSION"]
    assert json.loads(rules) == {"*": "deny"}


@pytest.mark.parametrize(
    ("kind", "options", "words"),
    [
        ("opencode", {"env": {"OPENCODE_PERMISSION": "[]"}}, "must be a JSON object"),
        ("opencode", {"env": {"OPENCODE_CONFIG_CONTENT": '{"mcp": 1}'}}, "must be an object"),
        ("opencode", {"allowed_tools": ["Bash"]}, "no built-in tool 'Bash'"),
        ("copilot_cli", {"denied_tools": ["read"]}, "can't deny"),
        ("copilot_cli", {"mcp_servers": [DESK.model_copy(update={"name": "shell"})]}, "another name"),
        ("pi", {"effort": "none"}, "choose from off"),
    ],
)
def test_what_cannot_be_honoured_is_refused(kind, options, words):
    with pytest.raises(UsageError, match=words):
        command(kind, **options)


def test_copilots_models_are_read_once_their_frame_is_whole():
    query = adapter_for("copilot_cli").models()
    models = [{"id": "auto", "name": "Äuto"}, {"id": "gpt-4.1"}]
    output = (
        framed(id="connect", result={}) + framed(method="note") + framed(id="models.list", result={"models": models})
    )
    assert [step.is_answered(output[:-1]) for step in query.dialogue] == [True, False]
    assert query.dialogue[1].is_answered(output)
    assert query.read(output) == ["auto", "gpt-4.1"]


@pytest.mark.parametrize(("kind", "none"), [("opencode", b""), ("pi", b"No models available. Use /login\n")])
def test_no_models_is_a_list_and_other_words_are_not(kind, none):
    read = adapter_for(kind).models().read
    assert read(none) == []
    with pytest.raises(SHAPE_ERRORS):
        read(b"Something went wrong\n")
