"""A coding agent's CLI behind A2A, and an agent on a real desktop."""

import re
import threading
from pathlib import Path

import pytest
from a2a.types import a2a_pb2 as a2a

from deskspec.agents.a2a import cli_agent, executor
from deskspec.client import AsyncClient
from deskspec.desktop import Desktop
from tests.agents.a2a.clients import request, said, served_with_clients
from tests.agents.fake_cli import HANG, OK, FakeCli, say, sleeper_is_gone
from tests.agents.real.harness import install, run_cases
from tests.support.waiting import eventually


@pytest.fixture
def fake_cli(tmp_path, monkeypatch):
    return FakeCli(tmp_path, monkeypatch)


async def test_a_run_gets_what_was_configured_and_its_context_resumes_it(fake_cli):
    agent = fake_cli.agent(
        say("Session", session_id="s1"),
        say("ToolCall", id="c1", name="click", arguments={}),
        say("Text", text="done"),
        say("UsageDelta", input_tokens=5, output_tokens=7),
        OK,
    )
    async with served_with_clients(agent, run_options={"denied_tools": ["bash"], "cwd": "."}) as clients:
        await clients.post("agent-config", model="m", system_prompt="Be brief.")
        await clients.post("mcp-config", url="http://127.0.0.1:1/mcp", name="desk")
        await clients.post("skill-config", name="s", description="A skill.", skill_md="Click twice.")
        opening, *rest = [each async for each in clients.streaming.send_message(request("--go", context_id="c"))]
        usage = {"tool_call_count": 1, "input_tokens": 5, "output_tokens": 7, "total_tokens": 12}
        assert [part.text for part in rest.pop(-2).artifact_update.artifact.parts] == ["done"]
        updates = [said(each.status_update.status) for each in rest]
        assert updates == [[], ["Calling click"], ["done"], ["done", {"usage": usage}]]
        run = fake_cli.adapter.request
        assert run.prompt == 'Be brief.\n\n<skill name="s">\nClick twice.\n</skill>\n\n--go'
        assert (run.model, run.session_id, run.denied_tools, run.mcp_servers[0].name) == ("m", None, ("Shell",), "desk")
        events = (await clients.post("trajectory", task_id=opening.task.id))["trajectory"]
        assert [event["type"] for event in events] == ["session", "tool_call", "text", "result"]
        await clients.send("again", context_id="c")
        assert (fake_cli.adapter.request.prompt, fake_cli.adapter.request.session_id) == ("again", "s1")


async def test_files_are_there_during_the_run_and_a_failure_is_reported(fake_cli):
    agent = fake_cli.agent("cat > prompt", """cat "$(sed -n 's/^Attached file: //p' prompt)" > copy""", "exit 3")
    async with served_with_clients(agent) as clients:
        task = await clients.send("read", more_parts=[a2a.Part(raw=b"\xffhi", filename="../a b.bin")])
        assert (task.status.state, said(task.status)[-1]["error_type"]) == (a2a.TASK_STATE_FAILED, "agent_error")
        assert Path("copy").read_bytes() == b"\xffhi"
        assert not Path(re.search("Attached file: (.*)", Path("prompt").read_text())[1]).exists()
        await clients.post("agent-config", effort="heroic")
        assert said((await clients.send("read")).status)[-1]["error_code"] == "agent.refused"


async def test_the_control_token_is_kept_from_the_cli_under_any_name(fake_cli, monkeypatch):
    token = "the-control-token-of-this-test"
    monkeypatch.setenv("MY_HEADER", f"Bearer {token}")
    async with served_with_clients(
        fake_cli.agent("env > seen", OK), control_token=token, run_options={"env": {"A": "1"}}
    ) as clients:
        await clients.send("go")
    assert "A=1" in Path("seen").read_text().splitlines()
    assert Path("seen").read_text().count(token) == 0


async def test_a_cancel_ends_the_process(fake_cli):
    async with served_with_clients(fake_cli.agent(HANG)) as clients:
        async for event in clients.streaming.send_message(request("go")):
            if said(event.status_update.status) == ["ready"]:
                assert not sleeper_is_gone()
                await clients.cancel(a2a.Task(id=event.status_update.task_id))
                assert sleeper_is_gone()
        assert event.status_update.status.state == a2a.TASK_STATE_CANCELED


async def test_the_trajectory_of_a_cancelled_task_ends_with_its_result_and_its_cost(fake_cli):
    final_output = say("UsageDelta", cost_usd=0.5)
    async with served_with_clients(
        fake_cli.agent(f"bye() {{ {final_output}; }}; trap bye EXIT; trap exit TERM", HANG)
    ) as clients:
        async for event in clients.streaming.send_message(request("go")):
            if said(event.status_update.status) == ["ready"]:
                task = await clients.cancel(a2a.Task(id=event.status_update.task_id))
        last = (await clients.post("trajectory", task_id=task.id))["trajectory"][-1]
    assert last.items() >= {"type": "result", "status": "cancelled", "cost_usd": 0.5}.items()


async def test_a_cancel_while_the_files_are_written_leaves_none(fake_cli, monkeypatch):
    write, paths, may_write, written = cli_agent._write, [], threading.Event(), threading.Event()

    def slow_write(path, content):
        paths.append(path)
        may_write.wait()
        write(path, content)
        written.set()

    monkeypatch.setattr(cli_agent, "_write", slow_write)
    monkeypatch.setattr(executor, "_CLEAN_UP_S", 0.05)
    async with served_with_clients(fake_cli.agent(OK)) as clients:
        try:
            task = await clients.send("read", wait=False, more_parts=[a2a.Part(raw=b"private")])
            [path] = await eventually(lambda: paths)
            await clients.cancel(task)
        finally:
            may_write.set()

        async def has_stopped():
            return (await clients.post("trajectory", task_id=task.id, after=0))["state"] == "canceled"

        await eventually(written.is_set)
        await eventually(has_stopped)
    assert not path.exists()


@pytest.mark.slow
async def test_an_agent_uses_a_real_desktop_and_its_skill_that_the_controller_handed_over():
    async def agent(assignment):
        server = assignment.mcp_servers["desktop"]
        token = server.headers["Authorization"].removeprefix("Bearer ")
        async with AsyncClient(server.url.removesuffix("/mcp"), token=token) as computer:
            await computer.computer.screenshot()
            await computer.computer.click(x=123, y=45)
        return assignment.skills["desktop"].skill_md

    async with Desktop(size=(640, 480)) as desktop, served_with_clients(agent) as clients:
        skill = (await desktop.skill.get(name="desktop")).to_wire()
        assert await clients.post("skill-config", **skill) == {"name": "desktop"}
        headers = {"Authorization": f"Bearer {desktop.info.agent_token}"}
        await clients.post("mcp-config", name="desktop", url=desktop.info.mcp_url, headers=headers)
        assert said((await clients.send("click")).status) == [skill["skill_md"]]
        pointer = await desktop.computer_pointer.position()
        assert (pointer.x, pointer.y) == (123, 45)


@pytest.mark.slow
@pytest.mark.timeout(900)
def test_the_real_programs():
    install("codex")
    run_cases("claude_code", "tests/agents/a2a/real_clis.py")
