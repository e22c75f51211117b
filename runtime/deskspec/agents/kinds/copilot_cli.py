"""GitHub Copilot CLI: `copilot --output-format json`, which reads its prompt from a pipe."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import ClassVar

from deskspec.agents.adapter import (
    CliAdapter,
    Exchange,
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
    Failure,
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

SERVERS_FILE = "mcp.json"
SETTINGS = (
    "settings.json",
    "mcp-config.json",
    "providers.json",
    "copilot-instructions.md",
    "agents",
    "hooks",
    "skills",
)
PERMISSIONS = {"bash": "shell", "edit": "write"}  # By tool. A permission also binds subagents, and tools yet to come.
RESERVED = ("shell", "write", "read", "url", "memory")  # To approve a server of such a name would approve these.
NO_TOOL = "none"  # An empty list would leave every tool available.
FRAME_HEADER = re.compile(rb"Content-Length: (\d+)\r\n(?:[^\r]+\r\n)*\r\n")


class CopilotCliAdapter(CliAdapter):
    """The adapter for GitHub Copilot CLI."""

    executable = "copilot"
    tool_names: ClassVar[Mapping[str, Sequence[str]]] = {
        "bash": ("bash", "read_bash", "stop_bash", "list_bash"),
        "edit": ("edit", "create", "apply_patch"),
    }
    native_names = (
        "shell", "write", "url",  # Permissions.
        "fetch_copilot_cli_documentation", "glob", "grep", "list_agents", "read_agent", "session_store_sql", "skill",
        "sql", "task", "view", "write_agent",
    )  # fmt: skip
    rule_forms: ClassVar = {
        "shell(COMMAND), write(PATH), url(URL)": r"(?:shell|write|url)\(.+\)",
        "SERVER(TOOL)": r"(?P<other>[\w-]+)\([\w.-]+\)",
        "SERVER or SERVER-TOOL for a server of the run": r"{server}(?:-\S+)?",
    }
    takes_allow_list = True
    efforts = ("none", "minimal", "low", "medium", "high", "xhigh", "max")

    def command(self, request: RunRequest) -> Invocation:
        args = ["--output-format=json", "--no-auto-update", "--no-ask-user", *_tool_flags(request)]
        values = {"model": request.model, "reasoning-effort": request.effort, "resume": request.session_id}
        args += [f"--{flag}={value}" for flag, value in values.items() if value]
        args += ["--enable-reasoning-summaries"] * request.thinking + ["--disable-builtin-mcps"] * request.is_probe
        env = {} if request.auto_approve else {"COPILOT_ALLOW_ALL": "false"}
        if not request.mcp_servers:
            return Invocation(args, env, stdin=request.prompt)
        servers = {server.name: _encode(_by_reference(server, env)) for server in request.mcp_servers}
        args.append(f"--additional-mcp-config=@{request.scratch / SERVERS_FILE}")
        return Invocation(args, env, stdin=request.prompt, files={SERVERS_FILE: json.dumps({"mcpServers": servers})})

    def parser(self) -> Parser:
        return _parse

    def models(self) -> ModelQuery:
        invocation = Invocation(["--headless", "--no-auto-update", "--stdio"])
        return ModelQuery(invocation, _read_models, [_ask("connect"), _ask("models.list")])

    def own_files(self, home: Path, env: Mapping[str, str]) -> OwnFiles:
        folder = self.mcp_config(home, env).path.parent
        cache = Path(env.get("XDG_CACHE_HOME") or home / ".cache") / "copilot"
        github = Path(env.get("GH_CONFIG_DIR") or Path(env.get("XDG_CONFIG_HOME") or home / ".config") / "gh")
        return OwnFiles([folder, cache], [*(folder / name for name in SETTINGS), github])

    def mcp_config(self, home: Path, env: Mapping[str, str]) -> McpConfigFile:
        folder = Path(env.get("COPILOT_HOME") or home / ".copilot")
        return McpConfigFile(folder / "mcp-config.json", "mcpServers", _encode, _decode)


def _tool_flags(request: RunRequest) -> Iterator[str]:
    servers = [server.name for server in request.mcp_servers]
    if reserved := [name for name in servers if name.lower() in RESERVED]:
        raise UsageError(f"to copilot_cli {reserved[0]!r} is a permission: give the MCP server another name")
    yield from ["--allow-all"] if request.auto_approve else (f"--allow-tool={name}" for name in servers)
    # A native name may be a permission, as `shell(git push)` is, or a tool. Each flag ignores the other sort.
    for name in request.denied_tools:
        yield f"--deny-tool={PERMISSIONS.get(name, name)}"
        if "(" not in name:
            yield f"--excluded-tools={name}"
    if request.allowed_tools is not None:
        available = [name for name in [*request.allowed_tools, *servers] if name not in request.denied_tools]
        yield from (f"--available-tools={name}" for name in available or [NO_TOOL])


def _by_reference(server: McpServer, env: dict[str, str]) -> McpServer:
    """Copilot fills in `$NAME`, once. So a value with a dollar sign is put in `env`, and named instead."""

    def refer(value: str) -> str:
        if "$" not in value:
            return value
        variable = f"DESKSPEC_MCP_VALUE_{len(env)}"
        env[variable] = value
        return f"${{{variable}}}"

    if isinstance(server, HttpServer):
        return server.model_copy(update={"headers": {name: refer(value) for name, value in server.headers.items()}})
    variables = {name: refer(value) for name, value in server.env.items()}
    return server.model_copy(update={"env": variables, "args": [refer(value) for value in server.args]})


def _parse(line: JsonObject) -> Iterator[Parsed]:
    data = line.get("data", {})
    match line["type"]:
        case "assistant.message":
            yield UsageDelta(output_tokens=data.get("outputTokens"))
            # `assistant.reasoning` and its deltas repeat this. A subagent's words reach the agent as a tool's result.
            if not (data.get("parentToolCallId") or line.get("agentId")):
                yield Thinking(text=data.get("reasoningText") or "")
                yield Text(text=data["content"])
        case "tool.execution_start":
            given = data.get("arguments") or {}
            arguments = given if isinstance(given, dict) else {"input": given}  # A patch is bare text.
            yield ToolCall(id=data["toolCallId"], name=data["toolName"], arguments=arguments)
        case "tool.execution_complete":
            yield _tool_result(data)
        case "session.mcp_servers_loaded":
            for server in data["servers"]:
                if server["status"] in ("failed", "needs-auth"):
                    yield Notice(message=f"the MCP server {server['name']}: {server.get('error') or server['status']}")
        case "session.warning":
            yield Notice(message=data["message"])
        case "session.error":
            yield Failure(message=data["message"])
        case "result":
            yield Verdict(ok=line["exitCode"] == 0)
            yield Session(session_id=line["sessionId"])


def _tool_result(data: JsonObject) -> ToolResult:
    result = data.get("result") or {}
    images = [
        ToolImage(mime_type=binary["mimeType"], data=binary["data"])
        for binary in result.get("binaryResultsForLlm", ())
        if binary["type"] == "image" and "data" in binary
    ]
    text = result.get("content") or data.get("error", {}).get("message", "")
    return ToolResult(id=data["toolCallId"], text=text, images=images, is_error=not data["success"])


def _ask(method: str) -> Exchange:
    """A JSON-RPC request, whose id is its method's name."""
    body = json.dumps({"jsonrpc": "2.0", "id": method, "method": method, "params": {}})
    return Exchange(f"Content-Length: {len(body)}\r\n\r\n{body}", lambda output: method in _answers(output))


def _answers(output: bytes) -> dict[str, JsonObject]:
    """The whole messages so far, by id."""
    answers, position = {}, 0
    while (header := FRAME_HEADER.search(output, position)) and header.end() + int(header[1]) <= len(output):
        position = header.end() + int(header[1])
        message = json.loads(output[header.end() : position].decode())
        answers[message.get("id")] = message
    return answers


def _read_models(output: bytes) -> list[str]:
    answers = _answers(output)
    for answer in answers.values():
        if "error" in answer:
            raise ValueError(answer["error"]["message"])
    return [model["id"] for model in answers["models.list"]["result"]["models"]]


def _encode(server: McpServer) -> JsonObject:
    return {"type": "http" if isinstance(server, HttpServer) else "local", **entry_of(server), "tools": ["*"]}


def _decode(name: str, entry: JsonObject) -> McpServer:
    return server_of(name, entry | {"type": "stdio"} if entry.get("type") == "local" else entry)


ADAPTER = CopilotCliAdapter()
