"""The controller's extensions: readiness, settling, the display, the default space, commands, windows and clipboard."""

from collections.abc import Collection
from functools import partial

from deskspec.computer.context import ComputerContext
from deskspec.computer.driver import Clipboard, Commands, Windows
from deskspec.computer.inputs import Steps
from deskspec.computer.settling.finishing import Outcome
from deskspec.contract import Context
from deskspec.generated import (
    clipboard,
    computer_display,
    computer_exec,
    computer_ready,
    computer_spaces,
    settling,
    windows,
)
from deskspec.generated.computer import Display, InputResult
from deskspec.generated.core import InvalidArgumentError
from deskspec.process import SpawnError


class ReadyStatus(computer_ready.ComputerReadyHandler):
    """Serves the results of the ready checks."""

    def __init__(self, computer: ComputerContext) -> None:
        self._readiness = computer.readiness

    async def status(self, request: computer_ready.StatusRequest, context: Context) -> computer_ready.StatusResponse:
        checks = await self._readiness.check()
        return computer_ready.StatusResponse(ready=all(check.ok for check in checks), checks=checks)


class SettlingControl(settling.SettlingHandler):
    """Lets the controller wait until all actions have settled."""

    def __init__(self, computer: ComputerContext) -> None:
        self._settler = computer.settler

    async def wait(self, request: settling.WaitRequest, context: Context) -> settling.WaitResponse:
        return settling.WaitResponse(**(await self._settler.finished() or Outcome()).fields())


class DisplayControl(computer_display.ComputerDisplayHandler):
    """Reads and changes the size of the display."""

    def __init__(self, computer: ComputerContext) -> None:
        self._computer = computer
        self._modes = computer.driver.modes
        self._sizes = [list(size) for size in self._modes.sizes] if self._modes else []

    def card_params(self) -> computer_display.Params:
        return computer_display.Params(modes=self._sizes)

    def capabilities(self) -> Collection[computer_display.Capability]:
        return ["modes"] if self._sizes else []

    async def get(self, request: computer_display.GetRequest, context: Context) -> computer_display.DisplayState:
        return await self._state()

    async def set(self, request: computer_display.SetRequest, context: Context) -> computer_display.DisplayState:
        if self._modes is None or [request.width, request.height] not in self._sizes:
            raise InvalidArgumentError(
                f"width, height: {request.width}x{request.height} is not a mode of this display",
                hint="it has " + ", ".join(f"{width}x{height}" for width, height in self._sizes),
            )
        async with self._computer.queue.turn():
            scale = request.scale or (await self._computer.screen.display()).scale
            await self._modes.set(Display(width=request.width, height=request.height, scale=scale))
            return await self._state()

    async def _state(self) -> computer_display.DisplayState:
        return computer_display.DisplayState(**dict(await self._computer.screen.display()), modes=self._sizes)


class SpacesControl(computer_spaces.ComputerSpacesHandler):
    """Reads and changes the default coordinate space."""

    def __init__(self, computer: ComputerContext) -> None:
        self._settings = computer.settings

    def card_params(self) -> computer_spaces.Params:
        return computer_spaces.Params()

    async def get(self, request: computer_spaces.GetRequest, context: Context) -> computer_spaces.Defaults:
        return self._defaults()

    async def set(self, request: computer_spaces.SetRequest, context: Context) -> computer_spaces.Defaults:
        self._settings.change(**dict(request))
        return self._defaults()

    def _defaults(self) -> computer_spaces.Defaults:
        current = self._settings.current
        return computer_spaces.Defaults(
            default_space=current.default_space, default_norm_scale=current.default_norm_scale
        )


class ExecControl(computer_exec.ComputerExecHandler):
    """Runs commands for the controller."""

    def __init__(self, computer: ComputerContext, commands: Commands) -> None:
        self._computer = computer
        self._commands = commands

    def card_params(self) -> computer_exec.Params:
        return computer_exec.Params(max_output_bytes=self._computer.settings.current.exec_output_bytes)

    async def run(self, request: computer_exec.RunRequest, context: Context) -> computer_exec.RunResponse:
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
        return computer_exec.RunResponse(
            exit_code=result.exit_code,
            stdout=result.stdout.decode(errors="replace"),
            stderr=result.stderr.decode(errors="replace"),
            truncated=result.truncated,
            timed_out=result.timed_out,
        )


class WindowsControl(windows.WindowsHandler):
    """Lists and activates windows, as methods for the controller and as hidden tools."""

    def __init__(self, computer: ComputerContext, group: Windows) -> None:
        self._computer = computer
        self._windows = group

    async def list(self, request: windows.ListRequest, context: Context) -> windows.WindowList:
        return windows.WindowList(windows=[*await self._windows.list()])

    async def activate(self, request: windows.ActivateRequest, context: Context) -> windows.Window:
        window, _ = await self._activate(request.id, context, screenshot=False)
        return window

    async def agent_list(self, request: windows.AgentListRequest, context: Context) -> windows.WindowList:
        await self._computer.readiness.require()
        return await self.list(windows.ListRequest(), context)

    async def agent_activate(self, request: windows.AgentActivateRequest, context: Context) -> InputResult:
        await self._computer.readiness.require()
        _, result = await self._activate(request.id, context, screenshot=request.screenshot)
        return result

    async def _activate(
        self, window_id: int, context: Context, *, screenshot: bool
    ) -> tuple[windows.Window, InputResult]:
        activated = []

        async def step() -> None:
            activated.append(await self._windows.activate(window_id))

        async def action(steps: Steps) -> str:
            await steps.send(step())
            return f"Activated window {window_id}."

        result = await self._computer.inputs.perform(context, action, screenshot=screenshot)
        return activated[0], result


class ClipboardControl(clipboard.ClipboardHandler):
    """Reads and writes the clipboard, as methods and as hidden tools. No error quotes the text."""

    def __init__(self, computer: ComputerContext, group: Clipboard) -> None:
        self._computer = computer
        self._clipboard = group

    def card_params(self) -> clipboard.Params:
        return clipboard.Params(selections=list(self._clipboard.selections), max_text_bytes=clipboard.MAX_TEXT_BYTES)

    async def read(self, request: clipboard.ReadRequest, context: Context) -> clipboard.Content:
        return await self._clipboard.read(request.selection, request.timeout_s or clipboard.READ_TIMEOUT_S)

    async def write(self, request: clipboard.WriteRequest, context: Context) -> clipboard.Written:
        if (size := len(request.text.encode())) > clipboard.MAX_TEXT_BYTES:
            raise clipboard.ClipboardTooLargeError(
                f"text: it has {size} bytes as UTF-8, and the most is {clipboard.MAX_TEXT_BYTES}"
            )
        # So that it can't come between the keys of another's paste.
        async with self._computer.queue.turn(context.role):
            await self._clipboard.write(request.selection, request.text)
        return clipboard.Written(length=len(request.text))

    async def agent_read(self, request: clipboard.AgentReadRequest, context: Context) -> clipboard.Content:
        await self._computer.readiness.require()
        content = await self.read(clipboard.ReadRequest(), context)
        if content.text and len(content.text) > request.max_length:
            return clipboard.Content(kind="text", text=content.text[: request.max_length], truncated=True)
        return content

    async def agent_write(self, request: clipboard.AgentWriteRequest, context: Context) -> clipboard.Written:
        await self._computer.readiness.require()
        return await self.write(clipboard.WriteRequest(text=request.text), context)
