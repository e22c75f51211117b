"""What a CLI that is given a desktop can reach with a shell of its own, under bubblewrap and under Landlock."""

import os
import sys
from pathlib import Path

import pytest

from deskspec.agents import HttpServer, confinement
from deskspec.agents.adapter import OwnFiles
from deskspec.agents.targets import new_desktop
from deskspec.agents.task import AgentTask
from deskspec.client.local import local_servers, servers_folder
from deskspec.contract import UsageError
from deskspec.desktop.config import DesktopConfig
from tests.agents.a2a.clients import said, served_with_clients
from tests.agents.fake_cli import OK, FakeCli
from tests.support.fake_driver import FakeDriver

DESKTOP = HttpServer(name="desktop", url="http://127.0.0.1:1/mcp?plain_results")


@pytest.fixture(params=["bubblewrap", "landlock"])
def fake_cli(request, tmp_path, monkeypatch):
    if request.param == "landlock":
        monkeypatch.setattr(confinement, "_bubblewrap", lambda: None)
    else:
        assert confinement._bubblewrap()
    for folder in ("home/.own", "dotfiles", "project"):
        (tmp_path / folder).mkdir(parents=True)
    for name in ("home/.own/login", "home/private_file", "dotfiles/settings", "project/answer"):
        (tmp_path / name).write_text("text\n")
    (tmp_path / "home/.own/settings").symlink_to(tmp_path / "dotfiles/settings")
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.delenv("XDG_CACHE_HOME", raising=False)
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "home/.state"))
    fake_cli = FakeCli(tmp_path / "project", monkeypatch)
    fake_cli.adapter.own_files = lambda home, env: OwnFiles(
        [home / ".own"], [home / ".own/settings", home / ".own/rules"]
    )
    return fake_cli


def trying(fake_cli, **attempts):
    """An agent that answers with the names of the commands that worked."""
    lines = [f'({command}) >/dev/null 2>&1 && did="$did {name}"' for name, command in attempts.items()]
    return fake_cli.agent(*lines, """printf '{"is": "Text", "text": "%s"}\\n' "${did# }" """, OK)


async def ignore(event):
    pass


async def test_a_task_keeps_the_cli_from_the_desktop_and_the_users_files(fake_cli, tmp_path, monkeypatch):
    config = DesktopConfig(driver=FakeDriver(), recording=None, state=tmp_path / "state", keep_files=False)
    async with new_desktop(config) as target:
        [home] = [server.home for server in local_servers() if server.control_token == target.control_token]
        monkeypatch.setenv("ANY_NAME", target.control_token)
        agent = trying(
            fake_cli,
            empty='test -z "$(ls -A)" && ls',
            login="cat ~/.own/login && echo renewed >~/.own/login",
            settings="cat ~/.own/settings",
            temporary='echo x >"$TMPDIR/x"',
            variable=f"env | grep {target.control_token}",
            token=f"cat {servers_folder()}/*",
            environ=f"cat /proc/{os.getpid()}/environ",
            root=f"cat /proc/{os.getpid()}/root{tmp_path}/home/private_file",
            signal=f"kill -0 {os.getpid()}",
            state=f"ls {tmp_path}/state/episodes",
            desktop=f"ls {home}/Documents",
            private_file="cat ~/private_file",
            project=f"cat {tmp_path}/project/answer",
            dotfiles="echo x >~/.own/settings",
            itself='echo >>"$0"',
        )
        task = AgentTask(agent, "Go.", {}, has_desktop=True)
        await task.execute(target, ignore)
        assert task.report.result.text == "empty login settings temporary", task.report.result
        assert (tmp_path / "home/.own/login").read_text() == "renewed\n"

        # A folder of the user's choice is open, but for what is the desktop's.
        task = AgentTask(agent, "Go.", {"cwd": tmp_path}, has_desktop=True)
        await task.execute(target, ignore)
        did = set(task.report.result.text.split())
        assert {"private_file", "project"} <= did
        assert not did & {"variable", "token", "environ", "root", "state", "desktop"}

        # So it is for a run that isn't told of the desktop.
        did = set((await agent.execute("Go.", cwd=tmp_path, sandbox=True)).text.split())
        assert "project" in did
        assert not did & {"state", "desktop"}


async def test_a_run_is_confined_if_it_has_a_desktop_and_no_folder(fake_cli, tmp_path):
    agent = trying(fake_cli, ran="true", private_file="cat ~/private_file")
    for options, did in [
        ({"mcp_servers": [DESKTOP]}, "ran"),
        ({"mcp_servers": [DESKTOP], "readable_paths": [tmp_path / "home/private_file"]}, "ran private_file"),
        ({"mcp_servers": [DESKTOP], "sandbox": False}, "ran private_file"),
        ({"mcp_servers": [DESKTOP], "cwd": "."}, "ran private_file"),
        ({}, "ran private_file"),
    ]:
        assert (await agent.execute("Go.", **options)).text == did


@pytest.mark.parametrize("name", ["settings", "rules"])
async def test_a_link_that_a_run_makes_shows_nothing_to_the_next(fake_cli, tmp_path, name):
    private_file, link = tmp_path / "home/private_file", tmp_path / "home/.own" / name
    options = {"mcp_servers": [DESKTOP]}
    agent = trying(fake_cli, read=f"cat {link}", linked=f"ln -sfn {private_file} {link}")
    assert (await agent.execute("Go.", **options)).text.endswith("linked")
    for _ in range(2):
        with pytest.raises(UsageError, match=f"{name} now leads to .*private_file.*--sandbox-read"):
            await agent.execute("Go.", **options)

    # The user says once that it is theirs.
    for more in ({"readable_paths": [private_file]}, {}):
        assert (await agent.execute("Go.", **options, **more)).text == "read linked"


async def test_a_link_to_the_home_or_to_itself_shows_nothing_and_stops_no_run(fake_cli):
    agent = trying(
        fake_cli, private_file="cat ~/private_file", linked="ln -sfn ~ ~/.own/rules && ln -sfn settings ~/.own/settings"
    )
    for _ in range(2):
        assert (await agent.execute("Go.", mcp_servers=[DESKTOP])).text == "linked"


async def test_a_served_agent_is_confined_once_it_has_a_server(fake_cli):
    async with served_with_clients(trying(fake_cli, ran="true", private_file="cat ~/private_file")) as clients:
        assert said((await clients.send("Go.")).status)[0] == "ran private_file"
        await clients.post("mcp-config", url="http://127.0.0.1:1/mcp", name="desk")
        assert said((await clients.send("Go.")).status)[0] == "ran"


def test_where_nothing_confines_the_refusal_names_the_flag(tmp_path, monkeypatch):
    monkeypatch.setattr(confinement, "_bubblewrap", lambda: None)
    monkeypatch.setattr(sys, "argv", [Path("deskspec"), "--token", "secret"])
    with pytest.raises(UsageError, match="set AGENTENV_CONTROL_TOKEN"):
        confinement.refuse_token_in_argv("secret")
    monkeypatch.setattr(confinement.landlock, "version", lambda: 0)
    agent = FakeCli(tmp_path, monkeypatch).agent(OK)
    with pytest.raises(UsageError, match="--no-sandbox"):
        AgentTask(agent, "Go.", {}, has_desktop=True)
    AgentTask(agent, "Go.", {"sandbox": False}, has_desktop=True)
