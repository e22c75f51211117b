"""The windows group: methods for the controller, and the same as hidden tools."""

from deskspec.computer.context import ComputerContext
from deskspec.computer.driver import Windows
from deskspec.computer.inputs import Steps
from deskspec.contract import Context
from deskspec.generated.computer import InputResult
from deskspec.generated.windows import (
    ActivateRequest,
    AgentActivateRequest,
    AgentListRequest,
    ListRequest,
    Window,
    WindowList,
    WindowsHandler,
)


class WindowsControl(WindowsHandler):
    def __init__(self, computer: ComputerContext, windows: Windows) -> None:
        self._computer = computer
        self._windows = windows

    async def list(self, request: ListRequest, context: Context) -> WindowList:
        return WindowList(windows=[*await self._windows.list()])

    async def activate(self, request: ActivateRequest, context: Context) -> Window:
        window, _ = await self._activate(request.id, context, screenshot=False)
        return window

    async def agent_list(self, request: AgentListRequest, context: Context) -> WindowList:
        await self._computer.readiness.require()
        return await self.list(ListRequest(), context)

    async def agent_activate(self, request: AgentActivateRequest, context: Context) -> InputResult:
        await self._computer.readiness.require()
        _, result = await self._activate(request.id, context, screenshot=request.screenshot)
        return result

    async def _activate(self, window_id: int, context: Context, *, screenshot: bool) -> tuple[Window, InputResult]:
        activated = []

        async def step() -> None:
            activated.append(await self._windows.activate(window_id))

        async def action(steps: Steps) -> str:
            await steps.send(step())
            return f"Activated window {window_id}."

        result = await self._computer.inputs.perform(context, action, screenshot=screenshot)
        return activated[0], result
