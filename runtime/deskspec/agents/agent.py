"""`Agent`: one interface to every kind of coding agent."""

import asyncio
import contextlib
import dataclasses
import os
from collections.abc import AsyncIterator, Callable, Mapping
from functools import partial
from typing import Unpack, cast

from deskspec.agents.adapter import SHAPE_ERRORS, McpConfigFile, ModelQuery, RunRequest
from deskspec.agents.confinement import TEMPORARY, confined, require_confinement
from deskspec.agents.events import RunState
from deskspec.agents.kinds import adapter_for
from deskspec.agents.options import (
    ProcessOptions,
    RunOptions,
    check_server,
    check_timeout,
    environment_of,
    folder_of,
    refuse_unknown,
    request_for,
)
from deskspec.agents.paths import home_of
from deskspec.agents.run import AgentError, Run
from deskspec.agents.runner import CliProcess, find_executable, launch, scratch_path
from deskspec.contract import UsageError
from deskspec.generated.agent_runs import Health, McpServer, Result
from deskspec.process import GuardianError

HEALTH_PROMPT = "Reply with the one word OK. Use no tools."
MAX_OUTPUT_BYTES = 16 << 20  # A catalogue may hold each model's whole system prompt.


class Agent:
    """A coding agent's CLI. It holds no state, so any number of runs may share one."""

    def __init__(self, kind: str, executable: str | os.PathLike[str] | None = None) -> None:
        self._adapter = adapter_for(kind)
        self.kind = kind
        self.executable = os.fspath(executable or self._adapter.executable)

    def check(self, prompt: str = HEALTH_PROMPT, **options: Unpack[RunOptions]) -> None:
        """Raise the `UsageError` with which such a run would be refused. Nothing is started."""
        request = self._request(prompt, options)
        self._adapter.command(request)
        find_executable(self.executable, request.env)
        if request.is_confined:
            require_confinement()

    def stream(self, prompt: str, **options: Unpack[RunOptions]) -> contextlib.AbstractAsyncContextManager[Run]:
        """Start a run: `async with agent.stream(prompt) as run: async for event in run`. Leaving the block ends it."""
        return self._start(self._request(prompt, options), options.get("timeout_s"))

    async def execute(self, prompt: str, **options: Unpack[RunOptions]) -> Result:
        """Run to the end. Any status but `ok` raises an `AgentError`, which holds the result."""
        async with self.stream(prompt, **options) as run:
            result = await run.result()
        if result.reason:
            raise AgentError(result.reason, result)
        return result

    async def health_check(
        self, *, model: str | None = None, timeout_s: float = 60, **process_options: Unpack[ProcessOptions]
    ) -> Health:
        """Send a trivial prompt, with nothing approved and as few tools as the CLI allows. This calls the model."""
        refuse_unknown(process_options, ProcessOptions)
        options = cast(RunOptions, {**process_options, "model": model, "timeout_s": timeout_s})
        if self._adapter.takes_allow_list:
            options["allowed_tools"] = ()
        else:
            options["denied_tools"] = tuple(self._adapter.tool_names)
        request = dataclasses.replace(self._request(HEALTH_PROMPT, options), is_probe=True)
        try:
            async with self._start(request, timeout_s) as run:
                reason = (await run.result()).reason
        except (UsageError, GuardianError, OSError) as error:
            reason = str(error)
        return Health(healthy=reason is None, reason=reason)

    async def list_models(self, *, timeout_s: float = 30, **process_options: Unpack[ProcessOptions]) -> list[str]:
        """The values for `model`, as the CLI gives them. If it gives none that can be read, that is an `AgentError`."""
        refuse_unknown(process_options, ProcessOptions)
        check_timeout(timeout_s)
        query, cwd, env = self._adapter.models(), folder_of(process_options), environment_of(process_options)
        async with launch(self.executable, query.invocation, cwd, env, scratch_path(), timeout_s) as process:
            return await _ask_for_models(process, query)

    async def list_mcp_servers(self, *, env: Mapping[str, str | None] | None = None) -> list[McpServer]:
        """Those in the user's own config, which `env` may move as it would for a run, as with `HOME`."""
        from deskspec.agents.user_config import list_servers

        return await asyncio.to_thread(list_servers, self._mcp_config(env))

    async def add_mcp_server(self, server: McpServer, *, env: Mapping[str, str | None] | None = None) -> None:
        """Put a server in the user's own config, in place of any of that name."""
        from deskspec.agents.user_config import add_server

        check_server(server)
        await asyncio.to_thread(add_server, self._mcp_config(env), server)

    async def remove_mcp_server(self, name: str, *, env: Mapping[str, str | None] | None = None) -> bool:
        """Take a server out of the user's own config, and say whether it was there."""
        from deskspec.agents.user_config import remove_server

        return await asyncio.to_thread(remove_server, self._mcp_config(env), name)

    def _request(self, prompt: str, options: RunOptions) -> RunRequest:
        return request_for(self.kind, self._adapter, prompt, scratch_path(), options)

    @contextlib.asynccontextmanager
    async def _start(self, request: RunRequest, timeout_s: float | None) -> AsyncIterator[Run]:
        invocation = self._adapter.command(request)
        env, wrap = request.env, None
        if request.is_confined:
            wrap = partial(confined, own=self._adapter.own_files(home_of(env), env), request=request)
            env = {**env, **dict.fromkeys(("TMPDIR", "CLAUDE_CODE_TMPDIR"), str(request.scratch / TEMPORARY))}
        async with launch(self.executable, invocation, request.cwd, env, request.scratch, timeout_s, wrap) as process:
            process.stdin.write(invocation.stdin, is_last=True)
            yield Run(process, RunState(self._adapter.parser(), thinking=request.thinking), timeout_s)

    def _mcp_config(self, env: Mapping[str, str | None] | None) -> McpConfigFile:
        whole = environment_of({"env": env})
        return self._adapter.mcp_config(home_of(whole), whole)


async def _ask_for_models(process: CliProcess, query: ModelQuery) -> list[str]:
    output = bytearray()
    process.stdin.write(query.invocation.stdin, is_last=not query.dialogue)
    for exchange in query.dialogue:
        process.stdin.write(exchange.say)
        if not await _read_until(exchange.is_answered, process, output):
            raise AgentError(_listing_error(process) or f"{process.name} exited before it had listed its models")
    if not query.dialogue:
        await _read_until(None, process, output)
        if fault := _listing_error(process):
            raise AgentError(fault)
    if query.fails_on_stderr and (stderr := process.stderr_text()):
        raise AgentError(f"{process.name} could not list its models: {stderr}")
    try:
        models = query.read(bytes(output))
        if not all(isinstance(model, str) and model for model in models):
            raise ValueError("a model has no name")
    except SHAPE_ERRORS as error:
        raise AgentError(f"the answer of {process.name} is not a list of models: {str(error)[:500]}") from error
    return models


async def _read_until(is_enough: Callable[[bytes], bool] | None, process: CliProcess, output: bytearray) -> bool:
    """Add to `output`. False means that the process ended first."""
    while True:
        with contextlib.suppress(*SHAPE_ERRORS):  # Half an answer has an odd shape.
            if is_enough and is_enough(bytes(output)):
                return True
        if not (chunk := await process.stdout.read()):
            await process.wait()
            return False
        output += chunk
        if len(output) > MAX_OUTPUT_BYTES:
            raise AgentError(f"{process.name} wrote over {MAX_OUTPUT_BYTES:,} bytes when asked for its models")


def _listing_error(process: CliProcess) -> str | None:
    return f"{process.name} timed out before it had listed its models" if process.interruption else process.exit_error()
