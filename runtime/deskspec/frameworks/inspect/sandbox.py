"""The Inspect sandbox that holds one attempt. It runs nothing, and reaches its desktop with the agent's token only."""

import asyncio
import errno
import json
from contextvars import ContextVar
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from weakref import WeakValueDictionary

import anyio
from inspect_ai.log import transcript
from inspect_ai.log._samples import sample_active
from inspect_ai.tool import Tool, mcp_server_http
from inspect_ai.util import ExecResult, LimitExceededError, SandboxEnvironment, SandboxEnvironmentConfigType, sandboxenv

from deskspec.contract import CodedError, JsonObject, UsageError
from deskspec.evaluation.scheduling import Job
from deskspec.fleet.pool import cores
from deskspec.frameworks.inspect.computer import PROGRAM, ComputerCommands
from deskspec.frameworks.inspect.desktops import Desktops
from deskspec.frameworks.inspect.turns import TURN_OVER, SolverAgent
from deskspec.generated.core import TurnOverError
from deskspec.tasks import AsyncAgentClient, Outcome, Task

NAME = "deskspec"
SUITE_KEY = "deskspec_suite"
"""In a sample's metadata, which is all that Inspect gives a sandbox. It is a key of `SUITES`."""

_ONLY_THE_SCREEN = "this sandbox has no commands or files; use the computer's screen, mouse and keyboard"
_NOT_PERMITTED = 126

_desktops = ContextVar[Desktops]("desktops")


@dataclass(frozen=True, eq=False)
class Suite:
    """The tasks of an Inspect task by their ids, and how they are run."""

    tasks: dict[str, Task]
    seed: int
    state: Path
    video: bool


SUITES: WeakValueDictionary[str, Suite] = WeakValueDictionary()


@sandboxenv(name=NAME)
class DesktopSandbox(SandboxEnvironment):
    """One sample's attempt. It is set up before Inspect's clock starts, and graded when the scorer asks."""

    def __init__(self, suite: Suite, task: Task) -> None:
        super().__init__()
        sample = sample_active()  # Inspect has no public way to a sample's epoch here, or to stop its solver.
        assert sample, "Inspect makes a sandbox inside its sample"
        self._sample = sample
        self._agent = SolverAgent(sample.model, transcript())
        self.job = Job(task, self._agent, suite.seed + sample.epoch - 1, sample.epoch)
        self._attempt = _desktops.get().start(
            self.job, state=suite.state, video=suite.video, on_retry=self._agent.on_retry
        )
        self._client: AsyncAgentClient | None = None
        self._commands: ComputerCommands | None = None
        self._tools: list[Tool] | None = None

    @classmethod
    def default_concurrency(cls) -> int:
        return cores()

    @classmethod
    async def task_init(cls, task_name: str, config: SandboxEnvironmentConfigType | None) -> None:
        _desktops.set(Desktops())

    @classmethod
    async def task_cleanup(cls, task_name: str, config: SandboxEnvironmentConfigType | None, cleanup: bool) -> None:
        with anyio.CancelScope(shield=True):
            await _desktops.get().aclose()

    @classmethod
    async def sample_init(
        cls, task_name: str, config: SandboxEnvironmentConfigType | None, metadata: dict[str, str]
    ) -> dict[str, SandboxEnvironment]:
        if (suite := SUITES.get(metadata.get(SUITE_KEY, ""))) is None:
            raise UsageError(f"the sandbox {NAME} serves only deskspec's samples; make the task with desktop_task")
        sandbox = cls(suite, suite.tasks[metadata["task"]])
        awaited: list[asyncio.Future[Any]] = [sandbox._agent.turn, sandbox._attempt]
        try:
            await asyncio.wait(awaited, return_when=asyncio.FIRST_COMPLETED)
        except BaseException:
            await sandbox._close()
            raise
        return {"default": sandbox}

    @classmethod
    async def sample_cleanup(
        cls,
        task_name: str,
        config: SandboxEnvironmentConfigType | None,
        environments: dict[str, SandboxEnvironment],
        interrupted: bool,
    ) -> None:
        for environment in environments.values():
            await environment.as_type(cls)._close()

    def begin_solving(self) -> str | None:
        """Give the prompt, or None if the solver has no turn."""
        if self._agent.is_over or not self._agent.turn.done():
            return None
        turn = self._agent.turn.result()
        self._client = turn.async_client()
        self._commands = ComputerCommands(self._client, turn.prompt)
        self._agent.stop_solver = lambda why: self._sample.limit_exceeded(
            LimitExceededError("custom", value=turn.max_steps, limit=turn.max_steps, message=why)
        )
        return turn.prompt

    async def tools(self) -> list[Tool]:
        """The desktop's MCP tools."""
        if self._tools is None:
            turn = self._agent.turn.result()
            server = mcp_server_http(
                name=NAME, url=turn.mcp_url, authorization=turn.agent_token, timeout=turn.timeout_s
            )
            self._tools = await server.tools()
        return self._tools

    async def outcome(self) -> Outcome:
        """End the turn, and wait for the grade."""
        self._agent.end()
        with anyio.CancelScope(shield=True):  # Inspect gives scorers half of the time limit, and a grader has its own.
            await asyncio.wait([self._attempt])
        return self._attempt.result()

    async def exec(
        self,
        cmd: list[str],
        input: str | bytes | None = None,
        cwd: str | None = None,
        env: dict[str, str] | None = None,
        user: str | None = None,
        timeout: int | None = None,  # noqa: ASYNC109 (Inspect's signature; the turn's own limit ends an action)
        timeout_retry: bool = True,
        concurrency: bool = True,
    ) -> ExecResult[str]:
        match cmd:
            case ["python3", program, _, *_] if program == PROGRAM and self._commands:
                return ExecResult(True, 0, json.dumps(await self._act(self._commands, cmd[2:])), "")
        return ExecResult(False, _NOT_PERMITTED, "", _ONLY_THE_SCREEN)

    async def read_file(self, file: str, text: bool = True, *, user: str | None = None) -> Any:
        if file != PROGRAM:  # The `computer` tool takes the sandbox in which it can read this.
            raise PermissionError(errno.EACCES, _ONLY_THE_SCREEN, file)
        return "" if text else b""

    async def write_file(self, file: str, contents: str | bytes, *, user: str | None = None) -> None:
        raise PermissionError(errno.EACCES, _ONLY_THE_SCREEN, file)

    async def _act(self, commands: ComputerCommands, words: list[str]) -> JsonObject:
        await self._agent.note_messages()
        try:
            return await commands.run(words)
        except CodedError as error:  # The attempt finds out whose fault it is.
            why = TURN_OVER if isinstance(error, TurnOverError) else f"desktop: {error}"
            self._agent.end(why, error)
            return {"error": why}

    async def _close(self) -> None:
        """An attempt that wasn't graded is abandoned, so its episode is invalid."""
        self._agent.stop_solver = lambda why: None
        self._attempt.cancel()
        with anyio.CancelScope(shield=True):
            await asyncio.wait([self._attempt])
            if self._client:
                await self._client.aclose()
