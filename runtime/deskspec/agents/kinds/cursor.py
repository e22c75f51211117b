"""Cursor: `cursor-agent --print`."""

import json
from collections.abc import Iterator, Mapping
from pathlib import Path

from deskspec.agents.adapter import (
    CliAdapter,
    Invocation,
    McpConfigFile,
    ModelQuery,
    Parsed,
    Parser,
    RunRequest,
    UsageDelta,
    Verdict,
)
from deskspec.agents.kinds.entries import entry_of, server_of
from deskspec.contract import JsonObject, UsageError
from deskspec.generated.agent_runs import Session, Text, Thinking, ToolCall, ToolResult

_INPUT_TOKENS = ("inputTokens", "cacheReadTokens", "cacheWriteTokens")


class CursorAdapter(CliAdapter):
    """The adapter for Cursor."""

    executable = "cursor-agent"

    def command(self, request: RunRequest) -> Invocation:
        if request.mcp_servers:
            # It reads servers only from the project and the home, and approves either all of them or none.
            raise UsageError(
                "cursor can't be given an MCP server, such as a desktop, for one run: "
                "add the server to Cursor's own config, and run without it"
            )
        args = [
            *("--print", "--output-format=stream-json", "--trust"),
            *(["--force"] if request.auto_approve else []),
            *(["--mode=ask"] if request.is_probe else []),
            *([f"--model={request.model}"] if request.model else []),
            *([f"--resume={request.session_id}"] if request.session_id else []),
        ]
        return Invocation(args, stdin=request.prompt)

    def parser(self) -> Parser:
        return _Parser()

    def models(self) -> ModelQuery:
        return ModelQuery(Invocation(["models"], {"NO_COLOR": "1"}), _read_models)

    def mcp_config(self, home: Path, env: Mapping[str, str]) -> McpConfigFile:
        return McpConfigFile(home / ".cursor" / "mcp.json", "mcpServers", entry_of, server_of)


def _read_models(output: bytes) -> list[str]:
    lines = [line.strip() for line in output.decode().splitlines()]
    if any(line.startswith("No models available") for line in lines):
        return []
    rows = [line for line in lines[lines.index("Available models") + 1 :] if line and not line.startswith("Tip:")]
    return [row[: row.index(" - ")] for row in rows]


class _Parser:
    """Parses one run, and joins the pieces of its thinking."""

    def __init__(self) -> None:
        self._thought: list[str] = []

    def __call__(self, line: JsonObject) -> Iterator[Parsed]:
        kind = line["type"], line.get("subtype")
        if kind == ("thinking", "delta"):
            self._thought.append(line["text"])
            return
        thought, self._thought = self._thought, []
        if thought:
            yield Thinking(text="".join(thought))
        match kind:
            case "system", "init":
                yield Session(session_id=line["session_id"], model=line.get("model"))
            case "assistant", _:
                yield from (Text(text=block["text"]) for block in line["message"]["content"] if block["type"] == "text")
            case "tool_call", "started":
                yield _call(line)
            case "tool_call", "completed":
                yield _result(line)
            case "result", _:
                yield Verdict(False, line.get("result")) if line["is_error"] else Verdict(True)
                usage = line.get("usage", {})
                inputs = [usage[name] for name in _INPUT_TOKENS if name in usage]
                yield UsageDelta(None, sum(inputs) if inputs else None, usage.get("outputTokens"))


def _tool(line: JsonObject) -> tuple[str, JsonObject]:
    """A call is `{"shellToolCall": {...}}`, or the like, perhaps with other fields beside it."""
    [(key, body), *_] = [pair for pair in line["tool_call"].items() if pair[0].endswith(("ToolCall", "function"))]
    return key.removesuffix("ToolCall"), body


def _call(line: JsonObject) -> ToolCall:
    name, body = _tool(line)
    arguments = body.get("args", {})
    if name == "mcp":
        name, arguments = arguments.get("name") or arguments["toolName"], arguments.get("args", {})
    elif name == "function":
        name, arguments = body["name"], json.loads(body["arguments"])
    return ToolCall(id=line["call_id"], name=name, arguments=arguments)


def _result(line: JsonObject) -> ToolResult:
    result = _tool(line)[1]["result"]
    success = result.get("success")
    return ToolResult(
        id=line["call_id"],
        text=json.dumps(result if success is None else success, ensure_ascii=False),
        is_error=success is None or bool(success.get("isError")),
    )


ADAPTER = CursorAdapter()
