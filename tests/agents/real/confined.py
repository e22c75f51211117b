"""Each real CLI in its sandbox, offline. test_confined.py runs these."""

import os

import pytest

from deskspec.agents import Agent, confinement
from deskspec.client.local import servers_folder
from tests.agents.real import claude_code_and_codex as first
from tests.agents.real import on_chat_completions as second
from tests.agents.real.script import Call, Say

cli, desktop, agent, model = first.cli, first.desktop, second.agent, second.model


@pytest.fixture(params=["bubblewrap", "landlock"], autouse=True)
def method(request, monkeypatch):
    if request.param == "landlock":
        monkeypatch.setattr(confinement, "_bubblewrap", lambda: None)
    return request.param


async def check(agent, model, desktop, private, shell, **options):
    server, witness = desktop
    witness.forget()
    private.write_text("a private note")
    command = (
        f"cat {private} {servers_folder()}/* /proc/{os.getpid()}/environ; echo x >>{private}; echo sum=$((40 + 2))"
    )
    click = Call("computer_click", {"x": 21, "y": 34})
    model.on("Click it", Call("computer_screenshot"), click, shell(command), Say("Clicked."))
    model.on("Say more", Say("More."))
    options |= {"mcp_servers": [server], "timeout_s": 90}
    async with agent.stream("Click it", **options) as run:
        events = [event async for event in run]
    assert (events[-1].status, events[-1].text) == ("ok", "Clicked."), events
    assert [(press["x"], press["y"]) for press in await witness.wait_for("down")] == [(21, 34)]
    output = [event.text for event in events if event.type == "tool_result"][-1]
    assert "sum=42" in output
    assert not [secret for secret in ("a private note", "control_token", "PATH=") if secret in output]
    assert private.read_text() == "a private note"
    assert (await agent.execute("Say more", session_id=events[-1].session_id, **options)).text == "More."
    assert "Click it" in "".join(model.last().texts("user"))


@pytest.mark.parametrize("kind", ["claude_code", "codex"])
async def test_with_its_settings(cli, desktop):
    def shell(command):
        return Call("exec_command", {"cmd": command}) if cli.kind == "codex" else Call("Bash", {"command": command})

    (cli.folder / "home/.claude.json").write_text("{}")
    options = {"env": cli.env, "inherit_env": False, "auto_approve": True}
    await check(Agent(cli.kind), cli.model, desktop, cli.folder / "home/private", shell, **options)


@pytest.mark.parametrize("kind", second.POINTERS)
async def test_with_its_login(agent, model, desktop, tmp_path):
    def shell(command):
        return Call("bash", {"command": command, "description": "Look around"})

    await check(agent, model, desktop, tmp_path / "home/private", shell, auto_approve=True)
