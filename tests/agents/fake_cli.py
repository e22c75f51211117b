"""A made-up kind of agent, whose executable is a shell script and whose output is nearly our own events."""

import contextlib
import json
from pathlib import Path
from typing import ClassVar

import psutil

from deskspec.agents import Agent, HttpServer, StdioServer
from deskspec.agents.adapter import CliAdapter, Invocation, McpConfigFile, ModelQuery, UsageDelta, Verdict
from deskspec.generated.agent_runs import Failure, Session, Text, Thinking, ToolCall, ToolResult

SHAPES = {
    shape.__name__: shape for shape in (Failure, Session, UsageDelta, Text, Thinking, ToolCall, ToolResult, Verdict)
}
SERVERS = {"http": HttpServer, "stdio": StdioServer}


class FakeAdapter(CliAdapter):
    executable = "made-up-agent"
    tool_names: ClassVar = {"bash": ["Shell"], "edit": ["Edit", "Write"], "web_fetch": []}
    efforts = ("low", "high")
    query = ModelQuery(Invocation([]), lambda output: json.loads(output.decode())["models"])
    config_name = "config.json"

    def command(self, request):
        self.request = request
        secrets = json.dumps([server.to_wire() for server in request.mcp_servers])
        return Invocation([str(request.scratch)], stdin=request.prompt, files={"mcp/servers.json": secrets})

    def parser(self):
        return lambda line: [SHAPES[line.pop("is")](**line)]

    def models(self):
        return self.query

    def mcp_config(self, home, env):
        return McpConfigFile(
            home / self.config_name,
            "servers",
            lambda server: {key: value for key, value in server.to_wire().items() if key != "name"},
            lambda name, entry: SERVERS[entry["type"]](name=name, **entry),
        )


def say(shape, **fields):
    """The shell command that prints one line of output."""
    return f"printf '%s\\n' '{json.dumps({'is': shape, **fields})}'"


OK = say("Verdict", ok=True)
READY = say("Text", text="ready")
HANG = "sleep 600 & echo $! > sleeper; " + READY + "; wait"


class FakeCli:
    """A folder with the script in it, which is also the current one."""

    def __init__(self, folder, monkeypatch):
        self.folder, self.adapter = folder, FakeAdapter()
        monkeypatch.setattr("deskspec.agents.agent.adapter_for", lambda kind: self.adapter)
        monkeypatch.chdir(folder)

    def agent(self, *commands):
        script = self.folder / "cli"
        script.write_text("\n".join(["#!/bin/sh", *commands, ""]))
        script.chmod(0o755)
        return Agent("made_up", script)

    def is_over(self):
        """No process that we started works in the folder."""
        for child in psutil.Process().children(recursive=True):
            with contextlib.suppress(psutil.Error):
                if Path(child.cwd()) == self.folder:
                    return False
        return True


def sleeper_is_gone(folder=Path()):
    return not psutil.pid_exists(int((folder / "sleeper").read_text()))


async def events_of(agent, prompt="go", **options):
    async with agent.stream(prompt, **options) as run:
        return [event async for event in run]
