"""Codex: `codex exec --json`."""

import contextlib
import functools
import json
import re
import shlex
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import ClassVar

from deskspec.agents.adapter import (
    SHAPE_ERRORS,
    CliAdapter,
    Invocation,
    McpConfigFile,
    ModelQuery,
    OwnFiles,
    Parsed,
    Parser,
    RunRequest,
    UsageDelta,
    Verdict,
)
from deskspec.agents.kinds.entries import entry_of, server_of
from deskspec.contract import JsonObject, UsageError
from deskspec.generated.agent_runs import (
    HttpServer,
    McpServer,
    Notice,
    Session,
    Text,
    Thinking,
    ToolCall,
    ToolImage,
    ToolResult,
)

_HEADERS_KEY = "http_headers"
# Given anything else to resume, Codex may quietly start a new conversation.
_SESSION_ID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)
# Codex goes on quietly without a server that isn't `required`.
_OWN_SERVER = {"enabled": True, "required": True, "startup_timeout_sec": 30, "default_tools_approval_mode": "approve"}
_ARGUMENTS = {
    "command_execution": ("command",),
    "file_change": ("changes",),
    "web_search": ("query",),
    "collab_tool_call": ("tool", "prompt"),
}
"""The built-in tools' items, and which of their fields say what was asked."""


class CodexAdapter(CliAdapter):
    """The adapter for Codex."""

    executable = "codex"
    tool_names: ClassVar = {"web_search": ("web_search",)}
    efforts = None

    def command(self, request: RunRequest) -> Invocation:
        if request.denied_tools and request.effort == "minimal":
            raise UsageError("codex can't deny web_search at the effort 'minimal': choose another effort")
        if request.session_id and not _SESSION_ID.fullmatch(request.session_id):
            raise UsageError(f"{request.session_id!r} isn't the id of a codex session: give the whole UUID of a run")
        env: dict[str, str] = {}
        files: dict[str, str] = {}
        # As settings, since `resume` has no --sandbox, and would go on with whatever the thread had before.
        confinement = {"sandbox_mode": "read-only" if request.is_probe else "workspace-write"}
        settings: JsonObject = {} if request.auto_approve else confinement | {"approval_policy": "never"}
        if request.effort:
            settings["model_reasoning_effort"] = request.effort
        if request.thinking:
            settings["model_reasoning_summary"] = "auto"
        if request.denied_tools:
            settings["web_search"] = "disabled"
        if request.is_probe:
            settings["features.shell_tool"] = False
        for server in request.mcp_servers:
            settings[f"mcp_servers.{server.name}"] = _without_secrets(server, request.scratch, env, files) | _OWN_SERVER
        args = [
            *(("exec", "resume") if request.session_id else ("exec",)),
            *("--json", "--skip-git-repo-check"),
            *(["--dangerously-bypass-approvals-and-sandbox"] if request.auto_approve else []),
            *(["--ephemeral"] if request.is_probe else []),
            *([f"--model={request.model}"] if request.model else []),
            *(f"--config={key}={_toml(value)}" for key, value in settings.items()),
            *([request.session_id] if request.session_id else []),
            "-",
        ]
        return Invocation(args, env, request.prompt, files)

    def parser(self) -> Parser:
        return _Parser()

    def models(self) -> ModelQuery:
        return ModelQuery(Invocation(["debug", "models"]), _read_models)

    def own_files(self, home: Path, env: Mapping[str, str]) -> OwnFiles:
        folder = self.mcp_config(home, env).path.parent
        return OwnFiles([folder], [folder / name for name in ("config.toml", "AGENTS.md", "hooks.json", "rules")])

    def mcp_config(self, home: Path, env: Mapping[str, str]) -> McpConfigFile:
        return McpConfigFile(
            Path(env.get("CODEX_HOME") or home / ".codex") / "config.toml",
            "mcp_servers",
            functools.partial(entry_of, headers_key=_HEADERS_KEY),
            functools.partial(server_of, headers_key=_HEADERS_KEY),
        )


def _without_secrets(server: McpServer, scratch: Path, env: dict[str, str], files: dict[str, str]) -> JsonObject:
    """An entry that may stand in argv. What may be secret is added to `env` or `files`."""
    if isinstance(server, HttpServer):
        variables = {header: f"DESKSPEC_MCP_SECRET_{number}" for number, header in enumerate(server.headers, len(env))}
        env.update({variable: server.headers[header] for header, variable in variables.items()})
        return {"url": server.url, "env_http_headers": variables}
    # Codex could pass on variables of its own, but then a server's PATH or key would be Codex's too.
    exports = "".join(f"export {name}={shlex.quote(value)}\n" for name, value in server.env.items())
    files[f"{server.name}.sh"] = f"{exports}exec {shlex.join([server.command, *server.args])}\n"
    return {"command": "/bin/sh", "args": [str(scratch / f"{server.name}.sh")]}


def _toml(value: object) -> str:
    if isinstance(value, dict):
        return "{" + ",".join(f"{_toml(key)}={_toml(item)}" for key, item in value.items()) + "}"
    return json.dumps(value, ensure_ascii=False)  # TOML has no escape for half a character.


def _read_models(output: bytes) -> list[str]:
    return [model["slug"] for model in json.loads(output)["models"] if model["visibility"] == "list"]


class _Parser:
    """Parses one run, and remembers the open tool calls so that each is reported once."""

    def __init__(self) -> None:
        self._open_calls: set[str] = set()

    def __call__(self, line: JsonObject) -> Iterator[Parsed]:
        match line["type"]:
            case "thread.started":
                yield Session(session_id=line["thread_id"])
            case "item.started" if call := _call(line["item"]):
                self._open_calls.add(call.id)
                yield call
            case "item.completed":
                yield from self._completed(line["item"])
            case "error":  # Retries are reported so too. One that is final is followed by `turn.failed`.
                yield Notice(message=_message(line))
            case "turn.failed":
                yield Verdict(False, _message(line["error"]))
            case "turn.completed":
                yield Verdict(True)
                yield UsageDelta(None, line["usage"].get("input_tokens"), line["usage"].get("output_tokens"))

    def _completed(self, item: JsonObject) -> Iterator[Parsed]:
        match item["type"]:
            case "agent_message":
                yield Text(text=item["text"])
            case "reasoning":
                yield Thinking(text=item["text"])
            case "error":
                yield Notice(message=item["message"])
            case _ if call := _call(item):
                if call.id not in self._open_calls:
                    yield call
                self._open_calls.discard(call.id)
                yield _result(item)


def _call(item: JsonObject) -> ToolCall | None:
    if item["type"] == "mcp_tool_call":
        return ToolCall(id=item["id"], name=f"mcp__{item['server']}__{item['tool']}", arguments=item["arguments"] or {})
    if fields := _ARGUMENTS.get(item["type"]):
        return ToolCall(id=item["id"], name=item["type"], arguments={field: item.get(field) for field in fields})
    return None


def _result(item: JsonObject) -> ToolResult:
    blocks = (item.get("result") or {}).get("content", [])
    text = "\n".join(block["text"] for block in blocks if block["type"] == "text")
    images = [block for block in blocks if block["type"] == "image"]
    return ToolResult(
        id=item["id"],
        text=item["error"]["message"] if item.get("error") else item.get("aggregated_output", text),
        images=[ToolImage(mime_type=image["mimeType"], data=image["data"]) for image in images],
        is_error=item.get("status", "completed") != "completed",
    )


def _message(error: JsonObject) -> str:
    """Codex passes on an API's error as the JSON that it came in."""
    with contextlib.suppress(*SHAPE_ERRORS):
        return str(json.loads(error["message"])["error"]["message"])
    return str(error["message"])


ADAPTER = CodexAdapter()
