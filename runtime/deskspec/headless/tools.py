"""The agent's tools for what a browser's window would offer."""

import asyncio
from collections.abc import Awaitable, Callable

from deskspec.computer.context import ComputerContext
from deskspec.computer.inputs import Steps
from deskspec.contract import Context
from deskspec.generated import browser_tools as wire
from deskspec.generated.computer import InputResult
from deskspec.headless.addresses import allowed_url
from deskspec.headless.page import coded_failures
from deskspec.headless.toolbar import Toolbar
from deskspec.headless.viewport import Viewport, describe


class BrowserTools(wire.BrowserToolsHandler):
    def __init__(self, viewport: Callable[[], Viewport], computer: ComputerContext) -> None:
        self._viewport, self._computer = viewport, computer

    def card_params(self) -> wire.Params:
        return wire.Params()

    async def browser_navigate(self, request: wire.BrowserNavigateRequest, context: Context) -> InputResult:
        url = await self._allowed(request.url)
        return await self._perform(lambda toolbar: toolbar.navigate(url), context, request.screenshot)

    async def browser_history(self, request: wire.BrowserHistoryRequest, context: Context) -> InputResult:
        return await self._perform(lambda toolbar: toolbar.go(request.direction), context, request.screenshot)

    async def browser_tabs(self, request: wire.BrowserTabsRequest, context: Context) -> wire.BrowserTabsResponse:
        await self._computer.readiness.require()
        viewport = self._viewport()
        await viewport.page()
        tabs, numbers = await viewport.browser.list_tabs(), viewport.numbers()
        return wire.BrowserTabsResponse(
            summary="\n".join(f"Tab {numbers[tab.id]}{' (active)' * tab.active}: {describe(tab)}" for tab in tabs),
            tabs=[wire.ListedTab(tab=numbers[tab.id], url=tab.url, title=tab.title, active=tab.active) for tab in tabs],
        )

    async def browser_open_tab(self, request: wire.BrowserOpenTabRequest, context: Context) -> InputResult:
        url = await self._allowed(request.url) if request.url else None
        return await self._perform(lambda toolbar: toolbar.open_tab(url), context, request.screenshot)

    async def browser_switch_tab(self, request: wire.BrowserSwitchTabRequest, context: Context) -> InputResult:
        return await self._perform(lambda toolbar: toolbar.switch_tab(request.tab), context, request.screenshot)

    async def browser_close_tab(self, request: wire.BrowserCloseTabRequest, context: Context) -> InputResult:
        return await self._perform(lambda toolbar: toolbar.close_tab(request.tab), context, request.screenshot)

    async def browser_choose_files(self, request: wire.BrowserChooseFilesRequest, context: Context) -> InputResult:
        return await self._perform(lambda toolbar: toolbar.choose_files(request.paths), context, request.screenshot)

    async def _allowed(self, url: str) -> str:
        return await asyncio.to_thread(allowed_url, url, self._viewport().browser.home.path)

    async def _perform(
        self, act: Callable[[Toolbar], Awaitable[str]], context: Context, screenshot: bool
    ) -> InputResult:
        await self._computer.readiness.require()

        async def action(steps: Steps) -> str:
            with coded_failures():
                outcome = await act(Toolbar(self._viewport()))
            steps.delivered = True
            return f"{outcome}."

        return await self._computer.inputs.perform(context, action, screenshot=screenshot)
