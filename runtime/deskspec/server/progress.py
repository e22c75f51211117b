"""Telling an MCP client that a long tool call is still running, so that it may keep waiting."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from itertools import count
from typing import Any

from deskspec.contract import JsonObject, jsonrpc

_INTERVAL_S = 1


def progress_token(message: Any) -> str | int | None:
    """The token of a tool call whose client has asked for progress."""
    match message:
        case {"id": _, "method": "tools/call", "params": {"_meta": {"progressToken": str() | int() as token}}}:
            return token
    return None


@asynccontextmanager
async def reporting_progress(token: str | int, send: Callable[[JsonObject], Awaitable[None]]) -> AsyncIterator[None]:
    """Send a notification for each second that the block lasts. None is sent, or half sent, after it."""
    ended = asyncio.Event()

    async def report() -> None:
        for seconds in count(_INTERVAL_S, _INTERVAL_S):
            try:
                async with asyncio.timeout(_INTERVAL_S):
                    await ended.wait()
                return
            except TimeoutError:
                await send(jsonrpc.request("notifications/progress", {"progressToken": token, "progress": seconds}))

    reporter = asyncio.create_task(report())
    try:
        yield
    except BaseException:
        reporter.cancel()
        raise
    ended.set()
    await reporter
