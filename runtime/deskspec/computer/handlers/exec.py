"""Running commands for the controller."""

from functools import partial

from deskspec.computer.context import ComputerContext
from deskspec.computer.driver import Commands
from deskspec.contract import Context
from deskspec.generated.computer_exec import ComputerExecHandler, Params, RunRequest, RunResponse
from deskspec.generated.core import InvalidArgumentError
from deskspec.process import SpawnError


class Exec(ComputerExecHandler):
    def __init__(self, computer: ComputerContext, commands: Commands) -> None:
        self._computer = computer
        self._commands = commands

    def card_params(self) -> Params:
        return Params(max_output_bytes=self._computer.settings.current.exec_output_bytes)

    async def run(self, request: RunRequest, context: Context) -> RunResponse:
        settings = self._computer.settings.current
        command = partial(
            self._commands.run,
            request.argv,
            cwd=request.cwd,
            env=request.env or {},
            timeout_s=request.timeout_s or settings.exec_timeout_s,
            output_limit=settings.exec_output_bytes,
        )
        try:
            result = await self._computer.commands.once(request.request_id, command)
        except SpawnError as error:
            raise InvalidArgumentError(f"{error.field}: {error}") from error
        return RunResponse(
            exit_code=result.exit_code,
            stdout=result.stdout.decode(errors="replace"),
            stderr=result.stderr.decode(errors="replace"),
            truncated=result.truncated,
            timed_out=result.timed_out,
        )
