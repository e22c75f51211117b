"""A coding agent's CLI as a served agent."""

import asyncio
import base64
import hashlib
import json
import re
import shutil
import tempfile
from pathlib import Path

from deskspec._util.concurrency import run_blocking, run_shielded
from deskspec.agents.a2a.interface import Answer, Assignment
from deskspec.agents.agent import Agent
from deskspec.agents.options import RunOptions
from deskspec.agents.run import Run
from deskspec.contract import JsonObject, UsageError
from deskspec.generated.a2a_answers import AGENT_REFUSED, RUN_FORMAT, Usage
from deskspec.generated.agent_runs import Result, Text, ToolCall


class CliAgent:
    """Answers each `Assignment` with one run of a coding agent's CLI."""

    def __init__(self, agent: Agent, options: RunOptions) -> None:
        if options.get("session_id") is not None:
            raise UsageError("a served agent takes no session_id, since each context has its own; drop it")
        agent.check(**options)
        self._agent, self._options = agent, options

    async def __call__(self, assignment: Assignment) -> Answer:
        folder = Path(tempfile.mkdtemp(prefix="deskspec-task-"))
        try:
            return await self._run(assignment, folder, *await run_blocking(_prepare_prompt, assignment, folder))
        except UsageError as error:
            return Answer(error=str(error), error_code=AGENT_REFUSED)
        finally:
            await run_blocking(shutil.rmtree, folder, ignore_errors=True)

    async def _run(self, assignment: Assignment, folder: Path, instructions: str, request: str) -> Answer:
        # A session remembers its instructions, so that a resumed one isn't given them again.
        digest = hashlib.sha256(instructions.encode()).hexdigest()
        known_digest, _, session_id = (assignment.session or "").partition(":")
        prompt = f"{instructions}\n\n{request}" if instructions and digest != known_digest else request
        own_servers = [each for each in self._options.get("mcp_servers", ()) if each.name not in assignment.mcp_servers]
        options: RunOptions = {
            **self._options,
            "model": assignment.config.model,
            "effort": assignment.config.effort,
            "session_id": session_id or None,
            "mcp_servers": [*own_servers, *assignment.mcp_servers.values()],
            "readable_paths": [*self._options.get("readable_paths", ()), folder],
        }
        # Another machine's desktop can't be told from any other server that a controller adds.
        if assignment.mcp_servers and options.get("sandbox") is None:
            options["sandbox"] = True
        assignment.trajectory.set_format(RUN_FORMAT)
        async with self._agent.stream(prompt, **options) as run:
            try:
                calls = await _record(run, assignment)
            except asyncio.CancelledError:  # The trajectory still gets the last events, and the result with its cost.
                run.cancel()
                await run_shielded(_record(run, assignment))
                raise
            result = await run.result()
        # A run that failed may have stopped before it read the instructions.
        session = result.session_id and f"{known_digest if result.reason else digest}:{result.session_id}"
        return Answer(result.text, usage=_usage(result, calls), session=session, error=result.reason)


async def _record(run: Run, assignment: Assignment) -> int:
    """Pass on the events that are left, and count the tool calls among them."""
    calls = 0
    async for event in run:
        assignment.trajectory.append(event.to_wire())
        if isinstance(event, Text):
            assignment.progress(event.text)
        elif isinstance(event, ToolCall):
            calls += 1
            assignment.progress(f"Calling {event.name}")
    return calls


def _usage(result: Result, calls: int) -> JsonObject:
    read, written = result.input_tokens, result.output_tokens
    total = None if read is None or written is None else read + written
    return Usage(
        tool_call_count=calls, input_tokens=read, output_tokens=written, total_tokens=total, cost_usd=result.cost_usd
    ).to_wire()


def _prepare_prompt(assignment: Assignment, folder: Path) -> tuple[str, str]:
    """Write the task's files, and give its standing instructions and its request."""
    instructions = [assignment.config.system_prompt] if assignment.config.system_prompt else []
    for name, skill in assignment.skills.items():
        where = ""
        if len(skill.files) > 1:
            for path, content in skill.files.items():
                _write(folder / "skills" / name / path, content)
            where = f' folder="{folder / "skills" / name}"'
        instructions.append(f'<skill name="{name}"{where}>\n{skill.skill_md.strip()}\n</skill>')
    request = [_as_text(part, folder / "files" / str(number)) for number, part in enumerate(assignment.parts)]
    return "\n\n".join(instructions), "\n\n".join(request)


def _as_text(part: JsonObject, folder: Path) -> str:
    if part["kind"] == "text":
        return str(part["text"])
    if part["kind"] == "data":
        return json.dumps(part["data"], ensure_ascii=False)
    file = part["file"]
    if "uri" in file:
        return f"Attached file: {file['uri']}"
    path = folder / (re.sub(r"[^A-Za-z0-9._-]", "_", file.get("name", ""))[-128:].lstrip(".") or "file")
    _write(path, base64.b64decode(file["bytes"]))
    return f"Attached file: {path}"


def _write(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)
