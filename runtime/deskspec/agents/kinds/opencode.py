"""OpenCode 1.x: `opencode run --format json`."""

import json
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar

from deskspec.agents.adapter import (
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
from deskspec.contract import JsonObject, UsageError
from deskspec.generated.agent_runs import (
    Failure,
    HttpServer,
    McpServer,
    Session,
    StdioServer,
    Text,
    Thinking,
    ToolCall,
    ToolImage,
    ToolResult,
)

CONFIG, PERMISSION = "OPENCODE_CONFIG_CONTENT", "OPENCODE_PERMISSION"
NEED_APPROVAL = ("bash", "edit", "webfetch", "websearch")  # Left to itself, OpenCode runs these unasked.
BUILT_IN = (*NEED_APPROVAL, "read", "glob", "grep", "list", "lsp", "skill", "task", "todowrite", "question")
FOLDERS = {
    "XDG_CONFIG_HOME": ".config",
    "XDG_DATA_HOME": ".local/share",
    "XDG_STATE_HOME": ".local/state",
    "XDG_CACHE_HOME": ".cache",
}
SETTINGS = ("opencode.json", "opencode.jsonc", "AGENTS.md", "agents", "commands", "plugins", "skills", "tools")
RESTRICTED_AGENT = "deskspec-restricted"


class OpenCodeAdapter(CliAdapter):
    """The adapter for OpenCode."""

    executable = "opencode"
    tool_names: ClassVar[Mapping[str, Sequence[str]]] = {
        "bash": ("bash",),
        "edit": ("edit",),
        "read": ("read", "grep"),
        "web_search": ("websearch",),
        "web_fetch": ("webfetch",),
        # These tools ask for the permission `edit`, so a rule under their own names would do nothing.
        "write": ("edit",),
        "apply_patch": ("edit",),
    }
    native_names = BUILT_IN
    # Any name with an underscore could be an MCP tool's, so that of an unknown server must be marked as a pattern.
    rule_forms: ClassVar = {
        "SERVER_TOOL for a server of the run": r"{server}_\S+",
        "SERVER_TOOL* or SERVER_* for any": r"(?P<other>[\w-]+_[\w-]*)\*",
    }
    takes_allow_list = True
    efforts = ("none", "minimal", "low", "medium", "high", "xhigh", "max")

    def command(self, request: RunRequest) -> Invocation:
        denies = dict.fromkeys(_denied(request), "deny")
        # With a title of its own a run makes no request for one, whose cost OpenCode wouldn't report.
        args = ["run", "--format=json", *([] if request.session_id else ["--title=deskspec run"])]
        values = {"model": request.model, "variant": request.effort, "session": request.session_id}
        args += [f"--{flag}={value}" for flag, value in values.items() if value]
        args += ["--thinking"] * request.thinking + ["--auto"] * request.auto_approve
        args += [f"--agent={RESTRICTED_AGENT}"] * bool(denies)
        env = {CONFIG: _config(request, denies), PERMISSION: _permission(request, denies)}
        return Invocation(args, env, stdin=request.prompt)

    def parser(self) -> Parser:
        return _parse

    def models(self) -> ModelQuery:
        return ModelQuery(Invocation(["models"]), _read_models)

    def own_files(self, home: Path, env: Mapping[str, str]) -> OwnFiles:
        folders = [Path(env.get(variable) or home / usual) / "opencode" for variable, usual in FOLDERS.items()]
        named = [Path(env[variable]) for variable in ("OPENCODE_CONFIG", "OPENCODE_CONFIG_DIR") if env.get(variable)]
        return OwnFiles(folders, [*(folders[0] / name for name in SETTINGS), *named])

    def mcp_config(self, home: Path, env: Mapping[str, str]) -> McpConfigFile:
        folder = Path(env.get("XDG_CONFIG_HOME") or home / ".config")
        return McpConfigFile(folder / "opencode" / "opencode.json", "mcp", _encode, _decode)


def _denied(request: RunRequest) -> list[str]:
    if request.is_probe:
        return ["*"]
    denied = list(request.denied_tools)
    if request.allowed_tools is not None:
        if unknown := [name for name in request.allowed_tools if name not in BUILT_IN]:
            raise UsageError(f"opencode has no built-in tool {unknown[0]!r}: choose from {', '.join(BUILT_IN)}")
        denied += [name for name in BUILT_IN if name not in request.allowed_tools]
    # A subagent's own rules outrank the run's, so it would be a way round them.
    if denied and "task" not in (request.allowed_tools or ()):
        denied.append("task")
    return denied


def _permission(request: RunRequest, denies: Mapping[str, str]) -> str:
    """The last rule that matches wins. Nobody is there to answer `ask`, so without `--auto` it refuses."""
    rules = _inherited(request, PERMISSION)
    if not request.auto_approve and rules.get("*") != "deny":
        rules |= {name: "ask" for name in NEED_APPROVAL if name not in rules}
    last = {f"{server.name}_*": "allow" for server in request.mcp_servers} | dict(denies)
    return json.dumps({name: rule for name, rule in rules.items() if name not in last} | last)


def _config(request: RunRequest, denies: Mapping[str, str]) -> str:
    config = _inherited(request, CONFIG)
    entries = {server.name: _encode(server) for server in request.mcp_servers}
    # Only an agent's rules come after all of the user's, whatever order those are in.
    agents = {RESTRICTED_AGENT: {"mode": "primary", "permission": denies}} if denies else {}
    # Otherwise the first refusal would end the run, where other kinds let the model try another way.
    additions: JsonObject = {"mcp": entries, "agent": agents, "experimental": {"continue_loop_on_deny": True}}
    for key, added in additions.items():
        if not isinstance(config.setdefault(key, {}), dict):
            raise UsageError(f"`{key}` in {CONFIG} must be an object")
        config[key] |= added
    text = json.dumps(config)
    # OpenCode fills in `{env:...}` and `{file:...}` before it parses, so an escaped brace keeps a value as it is.
    for entry in map(json.dumps, entries.values()):
        text = text.replace(entry, entry.replace("{env:", r"\u007benv:").replace("{file:", r"\u007bfile:"))
    return text


def _inherited(request: RunRequest, variable: str) -> dict[str, Any]:
    try:
        value = json.loads(request.env.get(variable) or "{}")
    except ValueError:
        value = None
    if variable == PERMISSION and value in ("allow", "ask", "deny"):
        return {"*": value}
    if not isinstance(value, dict):
        raise UsageError(f"{variable} must be a JSON object, without comments, for the run's settings to be added")
    return value


def _parse(line: JsonObject) -> Iterator[Parsed]:
    if "sessionID" in line:
        yield Session(session_id=line["sessionID"])
    match line["type"]:
        case "text":
            yield Text(text=line["part"]["text"])
        case "reasoning":
            yield Thinking(text=line["part"]["text"])
        case "tool_use":
            yield from _tool_use(line["part"])
        case "step_finish":
            yield from _step_finish(line["part"])
        case "error":
            yield Failure(message=line["error"].get("data", {}).get("message") or line["error"]["name"])


def _tool_use(part: JsonObject) -> Iterator[Parsed]:
    """OpenCode reports a call only once it has ended."""
    state = part["state"]
    yield ToolCall(id=part["callID"], name=part["tool"], arguments=state.get("input") or {})
    images = [
        ToolImage(mime_type=file["mime"], data=file["url"].partition(",")[2])
        for file in state.get("attachments") or ()
        if file["url"].startswith("data:image/")
    ]
    is_error = state["status"] == "error"
    yield ToolResult(id=part["callID"], text=state["error" if is_error else "output"], images=images, is_error=is_error)


def _step_finish(part: JsonObject) -> Iterator[Parsed]:
    if part["reason"] == "stop":
        yield Verdict(ok=True)
    elif part["reason"] != "tool-calls":
        yield Verdict(ok=False, reason=f"the model stopped early: {part['reason']}")
    tokens = part["tokens"]
    read = tokens["input"] + tokens["cache"]["read"] + tokens["cache"]["write"]
    # OpenCode writes 0 for a model without a price, and for a provider that counts no tokens.
    yield UsageDelta(part["cost"] or None, read or None, tokens["output"] + tokens["reasoning"] or None)


def _read_models(output: bytes) -> list[str]:
    models = [line.strip() for line in output.decode().splitlines() if line.strip()]
    if odd := [model for model in models if "/" not in model]:
        raise ValueError(f"{odd[0]!r} is not provider/model")
    return models


def _encode(server: McpServer) -> JsonObject:
    if isinstance(server, HttpServer):
        return {"type": "remote", "url": server.url, "headers": server.headers, "enabled": True}
    return {"type": "local", "command": [server.command, *server.args], "environment": server.env, "enabled": True}


def _decode(name: str, entry: JsonObject) -> McpServer:
    match entry:
        case {"type": "remote", "url": url}:
            return HttpServer(name=name, url=url, headers=entry.get("headers", {}))
        case {"type": "local", "command": [command, *args]}:
            return StdioServer(name=name, command=command, args=args, env=entry.get("environment", {}))
    raise ValueError("it is neither a remote server with a url nor a local one with a command")


ADAPTER = OpenCodeAdapter()
