"""Pi: `pi --mode json --print`.

Pi has no flag for MCP servers and asks for no approval. An extension in the scratch folder supplies both, so the user's
own folder, with its logins and settings, stays in use.
"""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import ClassVar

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
from deskspec.agents.kinds.entries import entry_of, server_of
from deskspec.contract import JsonObject
from deskspec.generated.agent_runs import (
    McpServer,
    Notice,
    Session,
    Text,
    Thinking,
    ToolCall,
    ToolImage,
    ToolResult,
)

WORD_JOINER = "\u2060"  # Invisible, and unlike a space Pi doesn't trim it.
SETTINGS = ("settings.json", "models.json", "mcp.json", "AGENTS.md", "extensions", "prompts", "skills")
EXTENSION_FILE = "deskspec.js"
EXTENSION = """
import { existsSync, readFileSync } from "node:fs";
import { getAgentDir } from "@earendil-works/pi-coding-agent";

const READ_ONLY = ["read", "grep", "find", "ls"];
const prefix = (server) => `mcp__${server.replaceAll("-", "_")}__`;

export default function (pi) {
  const prefixes = Object.keys(run.servers).map(prefix);
  const file = `${getAgentDir()}/mcp.json`;
  const own = prefixes.length && existsSync(file) ? JSON.parse(readFileSync(file, "utf8")).mcpServers : {};
  const clash = Object.keys(own ?? {}).find((name) => prefixes.includes(prefix(name)));
  if (clash) throw new Error(`Pi would use "${clash}" of ${file} in place of the run's MCP server: rename one`);
  for (const [name, entry] of Object.entries(run.servers)) pi.registerMcpServer(name, entry);
  pi.on("tool_call", ({ toolName }) => {
    if (run.approvesAll || READ_ONLY.includes(toolName) || prefixes.some((start) => toolName.startsWith(start))) return;
    return { block: true, reason: `${toolName} needs approval, which this run doesn't give` };
  });
}
"""


class PiAdapter(CliAdapter):
    """The adapter for Pi."""

    executable = "pi"
    tool_names: ClassVar[Mapping[str, Sequence[str]]] = {
        "bash": ("bash", "powershell"),
        "edit": ("edit", "write"),
        "read": ("read", "grep"),
        "web_search": (),
        "web_fetch": (),
    }
    native_names = ("find", "ls", "codemode", "tool_search")
    rule_forms: ClassVar = {"mcp__SERVER__TOOL, with _ for each - in SERVER": r"mcp__(?:\w+__\S+|\w*\*)"}
    takes_allow_list = True
    efforts = ("off", "minimal", "low", "medium", "high", "xhigh", "max")

    def command(self, request: RunRequest) -> Invocation:
        # `--approve` trusts the project's own settings and extensions.
        args = ["--mode", "json", "--print", "--approve" if request.auto_approve else "--no-approve"]
        values = {
            "--extension": str(request.scratch / EXTENSION_FILE),
            "--model": request.model,
            "--thinking": request.effort,
            "--session": request.session_id,  # `--session-id` would start afresh under an unknown id.
            "--exclude-tools": ",".join(request.denied_tools),
        }
        args += [word for flag, value in values.items() if value for word in (flag, value)]
        if request.is_probe:
            args += ["--no-tools", "--no-mcp", "--no-session"]
        elif request.allowed_tools is not None:
            # The list is of built-in tools, but Pi doesn't offer the model an MCP tool that isn't on it.
            args += ["--tools", ",".join([*request.allowed_tools, "mcp__*"])]
        servers = {server.name: _encode(server) for server in request.mcp_servers}
        settings = json.dumps({"servers": servers, "approvesAll": request.auto_approve})
        # Pi takes a prompt that starts with a slash for one of its commands.
        prompt = WORD_JOINER * request.prompt.replace("\ufeff", "").lstrip().startswith("/") + request.prompt
        return Invocation(args, stdin=prompt, files={EXTENSION_FILE: f"const run = {settings};{EXTENSION}"})

    def parser(self) -> Parser:
        return _parse

    def models(self) -> ModelQuery:
        return ModelQuery(Invocation(["--no-approve", "--list-models"]), _read_models, fails_on_stderr=True)

    def own_files(self, home: Path, env: Mapping[str, str]) -> OwnFiles:
        folder = self.mcp_config(home, env).path.parent
        return OwnFiles([folder], [folder / name for name in SETTINGS])

    def mcp_config(self, home: Path, env: Mapping[str, str]) -> McpConfigFile:
        folder = env.get("PI_CODING_AGENT_DIR") or "~/.pi/agent"
        path = home / folder[2:] if folder.startswith("~/") else Path(folder)
        return McpConfigFile(path / "mcp.json", "mcpServers", _encode, _decode)


def _parse(line: JsonObject) -> Iterator[Parsed]:
    match line:
        case {"type": "session"}:
            yield Session(session_id=line["id"])
        case {"type": "message_end", "message": {"role": "assistant"} as message}:
            yield from _message(message)
        case {"type": "tool_execution_start"}:
            yield ToolCall(id=line["toolCallId"], name=line["toolName"], arguments=line.get("args") or {})
        case {"type": "tool_execution_end"}:
            yield _tool_result(line)
        case {"type": "auto_retry_start"}:
            yield Notice(message=f"trying again after: {line['errorMessage']}")
        case {"type": "compaction_end", "result": {"usage": usage}}:
            yield _usage(usage)
        case {"type": "compaction_end", "errorMessage": message}:
            yield Notice(message=message)
        case {"type": "agent_end"}:
            yield _verdict([message for message in line["messages"] if message["role"] == "assistant"][-1])


def _message(message: JsonObject) -> Iterator[Parsed]:
    yield _usage(message["usage"])
    for block in message["content"]:
        if block["type"] == "text":
            yield Text(text=block["text"])
        elif block["type"] == "thinking":
            yield Thinking(text=block["thinking"])


def _usage(usage: JsonObject) -> UsageDelta:
    """Pi writes 0 for a model without a price, and for a provider that counts no tokens."""
    read = usage["input"] + usage["cacheRead"] + usage["cacheWrite"]
    return UsageDelta(usage["cost"]["total"] or None, read or None, usage["output"] or None)


def _tool_result(line: JsonObject) -> ToolResult:
    blocks = line["result"]["content"]
    text = "\n".join(block["text"] for block in blocks if block["type"] == "text")
    images = [ToolImage(mime_type=each["mimeType"], data=each["data"]) for each in blocks if each["type"] == "image"]
    return ToolResult(id=line["toolCallId"], text=text, images=images, is_error=line["isError"])


def _verdict(last: JsonObject) -> Verdict:
    if last["stopReason"] not in ("error", "aborted", "length"):
        return Verdict(ok=True)
    stopped = f"{last['provider']}/{last['model']} stopped early: {last['stopReason']}"
    return Verdict(ok=False, reason=last.get("errorMessage") or stopped)


def _read_models(output: bytes) -> list[str]:
    text = output.decode().strip()
    if text.startswith("No models available"):
        return []
    heading, *rows = (re.split(r" {2,}", line.strip()) for line in text.splitlines())
    if heading[:2] != ["provider", "model"]:
        raise ValueError(f"its heading is {heading}")
    return [f"{row[0]}/{row[1]}" for row in rows]


def _encode(server: McpServer) -> JsonObject:
    """Without `direct` the model reaches the tools only through scripts."""
    return _substituted(entry_of(server), r"(\$|^!)", r"$\1") | {"exposure": "direct"}


def _decode(name: str, entry: JsonObject) -> McpServer:
    return server_of(name, _substituted(entry, r"\$([$!])", r"\1"))


def _substituted(entry: JsonObject, pattern: str, replacement: str) -> JsonObject:
    """In `headers` and `env` Pi fills in `$NAME`, and runs a value that starts with `!`. A `$` escapes either."""
    return entry | {
        key: {name: re.sub(pattern, replacement, value) for name, value in entry[key].items()}
        for key in ("headers", "env")
        if key in entry
    }


ADAPTER = PiAdapter()
