"""An agent's routes, and who may use each."""

import asyncio
import json
from collections.abc import AsyncIterable, AsyncIterator, Iterator
from typing import Any

from a2a.server.routes.jsonrpc_dispatcher import JsonRpcDispatcher
from sse_starlette import EventSourceResponse
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route
from starlette.types import Message

from deskspec.agents.a2a.card import Card
from deskspec.agents.a2a.numbers import marked_request, with_whole_numbers
from deskspec.agents.a2a.requests import Requests
from deskspec.agents.a2a.sdk_log import keep_callers_out_of_the_log
from deskspec.contract import Handler, jsonrpc
from deskspec.generated.a2a_routes import CARD_PATHS, HEALTH_PATH, RPC_PATH
from deskspec.server import Access
from deskspec.server.dispatcher import Dispatcher
from deskspec.server.encoding import json_response
from deskspec.server.http import DispatcherRoutes, coded_route, read_body
from deskspec.server.limits import count_values, parse_json


class AgentRoutes:
    def __init__(self, requests: Requests, card: Card, access: Access, max_body_bytes: int) -> None:
        keep_callers_out_of_the_log()
        self._sdk = JsonRpcDispatcher(requests, enable_v0_3_compat=True)
        self._card, self._access, self._max_body_bytes = card, access, max_body_bytes

    def routes(self, dispatcher: Dispatcher, handlers: list[Handler]) -> Iterator[Route]:
        yield coded_route(RPC_PATH, ["POST"], self._serve_rpc)
        yield coded_route(HEALTH_PATH, ["GET"], self._serve_health)
        yield from (coded_route(path, ["GET"], self._serve_card) for path in CARD_PATHS)
        extensions = DispatcherRoutes(dispatcher, self._access, self._max_body_bytes)
        for method in (method for handler in handlers for method in handler.served("method")):
            yield extensions.method_route(dispatcher.endpoints["method"][method.address])

    async def _serve_health(self, request: Request, correlation_id: str) -> Response:
        return json_response({"status": "ok"})

    async def _serve_card(self, request: Request, correlation_id: str) -> Response:
        # The SDK's clients need a whole URL, and the one that reached us is the one that works for this caller.
        return json_response(self._card.at(str(request.url.replace(path=RPC_PATH, query=""))))

    async def _serve_rpc(self, request: Request, correlation_id: str) -> Response:
        self._access.admit_agent(request.headers.get("authorization"))
        body = await read_body(request, self._max_body_bytes)
        try:
            await asyncio.to_thread(lambda: count_values(parse_json(body)))
            body = await asyncio.to_thread(marked_request, body)
        except ValueError as error:
            return json_response(jsonrpc.failure(None, jsonrpc.PARSE_ERROR, f"the body isn't JSON: {error}"))

        async def replay() -> Message:
            return {"type": "http.request", "body": body}

        response = await self._sdk.handle_requests(Request(request.scope, replay))
        if isinstance(response, EventSourceResponse):
            response.body_iterator = _mended(response.body_iterator)
            return response
        return json_response(await asyncio.to_thread(with_whole_numbers, bytes(response.body)), response.status_code)


async def _mended(events: AsyncIterable[Any]) -> AsyncIterator[dict[str, str]]:
    async for event in events:
        yield {**event, "data": json.dumps(with_whole_numbers(event["data"]))}
