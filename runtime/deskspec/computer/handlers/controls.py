"""The controller's extensions that every computer has: readiness, settling, the display and the default space."""

from collections.abc import Collection

from deskspec.computer.context import ComputerContext
from deskspec.computer.settling.finishing import Outcome
from deskspec.contract import Context
from deskspec.generated import computer_display, computer_ready, computer_spaces, settling
from deskspec.generated.computer import Display
from deskspec.generated.core import InvalidArgumentError


class ReadyStatus(computer_ready.ComputerReadyHandler):
    def __init__(self, computer: ComputerContext) -> None:
        self._readiness = computer.readiness

    async def status(self, request: computer_ready.StatusRequest, context: Context) -> computer_ready.StatusResponse:
        checks = await self._readiness.check()
        return computer_ready.StatusResponse(ready=all(check.ok for check in checks), checks=checks)


class SettlingControl(settling.SettlingHandler):
    def __init__(self, computer: ComputerContext) -> None:
        self._settler = computer.settler

    async def wait(self, request: settling.WaitRequest, context: Context) -> settling.WaitResponse:
        return settling.WaitResponse(**(await self._settler.finished() or Outcome()).fields())


class DisplayControl(computer_display.ComputerDisplayHandler):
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
