"""The `computer-app/v1` extension."""

from deskspec.apps.lifecycle import Lifecycle
from deskspec.apps.log import LaunchLog
from deskspec.contract import Context
from deskspec.generated import computer_app as wire
from deskspec.generated.app_files import Declaration


class ServedApp(wire.ComputerAppHandler):
    def __init__(self, declaration: Declaration, lifecycle: Lifecycle, log: LaunchLog) -> None:
        self._declaration, self._lifecycle, self._log = declaration, lifecycle, log

    def card_params(self) -> wire.Params:
        return wire.Params(launch=self._declaration.launch, paths=self._declaration.paths)

    async def launch(self, request: wire.LaunchRequest, context: Context) -> wire.LaunchResponse:
        return wire.LaunchResponse(pid=await self._lifecycle.launch())

    async def ready(self, request: wire.ReadyRequest, context: Context) -> wire.ReadyResponse:
        return await self._lifecycle.ready()

    async def launches(self, request: wire.LaunchesRequest, context: Context) -> wire.LaunchesResponse:
        return wire.LaunchesResponse(launches=await self._log.entries())
