"""The runner, with real processes."""

import asyncio
import json
import os
import signal
import sys
from pathlib import Path

import psutil
import pytest

from deskspec.agents import Agent, AgentError, HttpServer
from deskspec.agents.adapter import Exchange, Invocation, ModelQuery
from deskspec.contract import UsageError
from deskspec.generated.agent_runs import Failure, Session, Text, ToolCall, ToolResult
from tests.agents.fake_cli import HANG, OK, READY, FakeCli, events_of, say, sleeper_is_gone
from tests.support.waiting import eventually

SILENT = (
    "the run timed out after 0.05 s, before any message: check the agent's login, and that its model's endpoint is up"
)


@pytest.fixture
def fake_cli(tmp_path, monkeypatch):
    return FakeCli(tmp_path, monkeypatch)


async def test_a_run_gives_its_events_and_then_its_result_and_leaves_no_descriptor(fake_cli):
    agent = fake_cli.agent(
        say("Session", session_id="s1"),
        say("ToolCall", id="c1", name="click", arguments={"x": 3}),
        say("ToolResult", id="c1", text="clicked"),
        say("Text", text="done"),
        say("UsageDelta", output_tokens=7),
        OK,
    )
    before = psutil.Process().num_fds()
    *events, result = await events_of(agent, session_id="s1")
    assert events == [
        Session(session_id="s1"),
        ToolCall(id="c1", name="click", arguments={"x": 3}),
        ToolResult(id="c1", text="clicked"),
        Text(text="done"),
    ]
    assert result.to_wire() == {
        "type": "result",
        "status": "ok",
        "text": "done",
        "session_id": "s1",
        "output_tokens": 7,
        "duration_s": result.duration_s,
        "exit_code": 0,
    }
    assert (fake_cli.adapter.request.session_id, fake_cli.adapter.request.auto_approve) == ("s1", False)
    assert psutil.Process().num_fds() <= before


@pytest.mark.parametrize("prompt", ["--help", "@/notes.txt", ("é€😀 " * 100 + "\n") * 1000], ids=["dash", "at", "1 MB"])
async def test_the_prompt_arrives_whole_while_both_outputs_are_drained(fake_cli, prompt):
    await fake_cli.agent("head -c 200000 /dev/zero >&2", "tee prompt", "echo", OK).execute(prompt)
    assert Path("prompt").read_bytes() == prompt.encode()


async def test_a_cli_that_never_reads_its_prompt_is_judged_by_its_exit(fake_cli):
    with pytest.raises(AgentError, match=r"^cli exited with 2: no login$"):
        await fake_cli.agent("exec <&-", "echo no login >&2", "exit 2").execute("x" * 1_000_000)


async def test_the_environment_is_laid_over_the_callers_without_our_tokens(fake_cli, monkeypatch):
    for name in ("KEPT", "CHANGED", "REMOVED", "AGENTENV_CONTROL_TOKEN", "DESKSPEC_APPS"):
        monkeypatch.setenv(name, "old")
    agent = fake_cli.agent(
        'echo "$KEPT,$CHANGED,${REMOVED-none},$AGENTENV_CONTROL_TOKEN$DESKSPEC_APPS,$PWD" > seen', OK
    )
    (work := fake_cli.folder / "work").mkdir()
    await agent.execute("go", cwd=work, env={"CHANGED": "new", "REMOVED": None})
    assert (work / "seen").read_text() == f"old,new,none,,{work}\n"
    await agent.execute("go", cwd=work, env={"CHANGED": "new"}, inherit_env=False)
    assert (work / "seen").read_text() == f",new,none,,{work}\n"


async def test_scratch_files_are_private_and_removed(fake_cli):
    agent = fake_cli.agent(
        'cd "$1"; stat -c %a . mcp/servers.json > "$OLDPWD/modes"; cp mcp/servers.json "$OLDPWD"', OK
    )
    await agent.execute("go", mcp_servers=[HttpServer(name="d", url="http://127.0.0.1/", headers={"Key": "secret"})])
    assert Path("modes").read_text().split() == ["700", "600"]
    assert json.loads(Path("servers.json").read_text())[0]["headers"] == {"Key": "secret"}
    assert not fake_cli.adapter.request.scratch.exists()


@pytest.mark.parametrize(
    ("ending", "reason"),
    [("exit 3", "cli exited with 3"), ("kill -9 $$", "cli was ended by SIGKILL")],
)
async def test_a_silent_bad_exit_fails_a_run_that_claimed_success(fake_cli, ending, reason):
    failure, result = await events_of(fake_cli.agent(OK, ending))
    assert (failure, result.status, result.reason) == (Failure(message=reason), "failed", reason)


async def test_a_long_stderr_keeps_its_ends_and_the_error_keeps_the_result(fake_cli):
    with pytest.raises(AgentError) as caught:
        await fake_cli.agent(READY, "seq 100000 >&2", "exit 1").execute("go")
    start, end = str(caught.value).split(" [...] ")
    assert start.startswith("cli exited with 1: 1\n2\n")
    assert end.endswith("\n100000")
    assert len(start + end) < 1100
    assert caught.value.result.text == "ready"


async def test_a_leftover_that_holds_stdout_is_ended(fake_cli):
    result = await fake_cli.agent("setsid sleep 600 & echo $! > sleeper", OK).execute("go")
    assert result.status == "ok"
    assert sleeper_is_gone()


async def test_the_timeout_holds_while_nobody_reads(fake_cli):
    async with fake_cli.agent("exec sleep 600").stream("go", timeout_s=0.05) as run:
        await eventually(fake_cli.is_over)
        result = await run.result()
    assert (result.status, result.reason) == ("timed_out", SILENT)


@pytest.mark.slow
async def test_an_endless_line_is_noticed_and_does_not_hold_up_the_timeout(fake_cli, monkeypatch):
    monkeypatch.setattr("deskspec.agents.events.MAX_LINE_BYTES", 1000)
    async with fake_cli.agent("exec cat /dev/zero").stream("go") as run:
        assert "over 1,000 bytes" in (await anext(run)).message
    assert (await events_of(fake_cli.agent("exec cat /dev/zero"), timeout_s=0.05))[-1].status == "timed_out"


async def test_cancel_ends_one_run_with_grace_and_spares_the_other(fake_cli):
    final_output = say("UsageDelta", cost_usd=0.5)
    agent = fake_cli.agent(f"bye() {{ {final_output}; }}; trap bye EXIT; trap exit TERM", HANG)
    (one := fake_cli.folder / "one").mkdir()
    async with agent.stream("go", cwd=one) as first, agent.stream("go") as second:
        await anext(first), await anext(second)
        first.cancel()
        result = await first.result()
        assert (result.status, result.text, result.cost_usd) == ("cancelled", "ready", 0.5)
        assert sleeper_is_gone(one)
        assert not sleeper_is_gone()


@pytest.mark.slow
async def test_a_cli_that_ignores_sigterm_is_killed(fake_cli):
    async with fake_cli.agent("trap '' TERM", HANG).stream("go") as run:
        await anext(run)
        run.cancel()
        result = await run.result()
    assert (result.status, result.exit_code) == ("cancelled", -signal.SIGKILL)
    assert sleeper_is_gone()


async def test_cancel_after_the_end_changes_nothing(fake_cli):
    async with fake_cli.agent(OK).stream("go") as run:
        await run.result()
        run.cancel()
        assert (await run.result()).status == "ok"


async def test_an_abandoned_stream_is_ended_with_its_block(fake_cli):
    async with fake_cli.agent(HANG).stream("go") as run:
        async for _ in run:
            break
    assert sleeper_is_gone()
    assert not fake_cli.adapter.request.scratch.exists()
    assert (await run.result()).status == "cancelled"


async def test_a_run_that_ended_well_but_was_not_read_in_its_block_is_no_failure(fake_cli):
    async with fake_cli.agent(READY, OK).stream("go") as run:
        await run._process.wait()
    result = await run.result()
    assert (result.text, result.reason) == ("ready", None)


async def test_the_callers_exception_ends_the_run_and_stays_itself(fake_cli):
    async def read_and_fail():
        async with fake_cli.agent(HANG).stream("go") as run:
            raise KeyError(await anext(run))

    with pytest.raises(KeyError):
        await read_and_fail()
    assert sleeper_is_gone()


async def test_cancelling_the_task_ends_the_run(fake_cli):
    task = asyncio.create_task(fake_cli.agent("sleep 600 & echo $! > sleeper; touch up; wait").execute("go"))
    await eventually(Path("up").exists)
    task.cancel()
    with pytest.raises(asyncio.CancelledError):
        await task
    assert sleeper_is_gone()
    assert not fake_cli.adapter.request.scratch.exists()


@pytest.mark.slow
async def test_the_guardians_death_fails_the_run(fake_cli):
    result = (await events_of(fake_cli.agent("read prompt", OK, "kill -9 $PPID", "exec sleep 5")))[-1]
    assert (result.status, result.reason) == ("failed", "cli was lost, because its guardian died")


OWNER = """
import asyncio, deskspec.agents.agent as module
from tests.agents.fake_cli import FakeAdapter
module.adapter_for = lambda kind: FakeAdapter()
asyncio.run(module.Agent("made_up", "./cli").execute("go"))
"""


@pytest.mark.slow
async def test_the_owners_death_ends_the_run_and_removes_its_secrets(fake_cli, pytestconfig):
    fake_cli.agent('sleep 600 & echo $! > sleeper; printf %s "$1" > scratch; touch up; wait')
    env = {**os.environ, "PYTHONPATH": str(pytestconfig.rootpath)}
    owner = await asyncio.create_subprocess_exec(sys.executable, "-c", OWNER, env=env)
    await eventually(Path("up").exists)
    scratch = Path(Path("scratch").read_text())
    assert scratch.is_dir()
    owner.kill()
    await owner.wait()
    await eventually(lambda: sleeper_is_gone() and not scratch.exists())


async def test_a_missing_executable_is_one_line(fake_cli):
    message = "the program 'made-up-agent' was not found on PATH: install it, or give the path of its executable"
    with pytest.raises(UsageError, match=f"^{message}$"):
        await Agent("made_up").execute("go")
    assert (await Agent("made_up").health_check()).to_wire() == {"healthy": False, "reason": message}
    Path("notes").touch()
    with pytest.raises(UsageError, match="is not executable"):
        Agent("made_up", "./notes").check()


async def test_colour_codes_are_left_out_of_the_reason(fake_cli):
    health = await fake_cli.agent(r"printf '\033[91m\033[1mError:\033[0m no' >&2", "exit 1").health_check()
    assert health.reason == "cli exited with 1: Error: no"


async def test_a_health_check_approves_nothing_and_takes_the_tools_away(fake_cli):
    assert (await fake_cli.agent(OK).health_check()).to_wire() == {"healthy": True}
    request = fake_cli.adapter.request
    assert (request.auto_approve, request.is_probe, request.denied_tools) == (False, True, ("Shell", "Edit", "Write"))
    fake_cli.adapter.takes_allow_list = True
    health = await fake_cli.agent("exec sleep 600").health_check(timeout_s=0.05)
    assert (health.healthy, health.reason) == (False, SILENT)
    assert fake_cli.adapter.request.allowed_tools == ()


@pytest.mark.parametrize("models", [["b", "a"], []])
async def test_models_come_in_the_clis_order(fake_cli, models):
    assert await fake_cli.agent(f"echo '{json.dumps({'models': models})}'").list_models() == models


async def test_models_may_take_a_dialogue_after_which_the_cli_is_ended(fake_cli):
    dialogue = [Exchange("hi\n", lambda out: b"hi" in out), Exchange("list\n", lambda out: out.split()[1] == b"list")]
    fake_cli.adapter.query = ModelQuery(Invocation([]), lambda output: output.decode().split(), dialogue)
    agent = fake_cli.agent("sleep 600 & echo $! > sleeper", "read a; echo $a-1; read b; echo $b; wait")
    assert await agent.list_models() == ["hi-1", "list"]
    assert sleeper_is_gone()
    with pytest.raises(AgentError, match="exited before it had listed"):
        await fake_cli.agent("read a; echo $a").list_models()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("script", "timeout_s", "message"),
    [
        ("exec sleep 600", 0.05, "timed out"),
        ("""echo '{"models": []}'; exit 4""", 30, "exited with 4"),
        (r"printf '\377'", 30, "not a list of models"),
        ("""echo '{"models": [3]}'""", 30, "not a list of models"),
        ("exec cat /dev/zero", 30, "wrote over 16,777,216 bytes"),
    ],
)
async def test_a_failure_to_list_models_is_an_error(fake_cli, script, timeout_s, message):
    with pytest.raises(AgentError, match=message):
        await fake_cli.agent(script).list_models(timeout_s=timeout_s)
