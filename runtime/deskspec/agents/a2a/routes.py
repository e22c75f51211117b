"""A served agent's HTTP routes and its card."""

import asyncio
import json
import logging
import traceback
from collections.abc import AsyncIterable, AsyncIterator, Iterator
from importlib.metadata import version
from typing import Any

from a2a.server.routes.jsonrpc_dispatcher import JsonRpcDispatcher
from a2a.utils.errors import A2AError
from sse_starlette import EventSourceResponse
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route
from starlette.types import Message

from deskspec.agents.a2a.executor import ExtensionState
from deskspec.agents.a2a.messages import marked_request, with_whole_numbers
from deskspec.agents.a2a.requests import AgentRequestHandler
from deskspec.contract import Handler, JsonObject, jsonrpc
from deskspec.generated.a2a_routes import CARD_PATHS, HEALTH_PATH, RPC_PATH
from deskspec.server import Access
from deskspec.server.dispatcher import Dispatcher
from deskspec.server.encoding import json_response
from deskspec.server.http import DispatcherRoutes, coded_route, read_body
from deskspec.server.limits import count_values, parse_json

_CURRENT, _OLD, _BINDING = "1.0", "0.3.0", "JSONRPC"
_BEARER: JsonObject = {
    "securitySchemes": {"bearer": {"httpAuthSecurityScheme": {"scheme": "Bearer"}, "type": "http", "scheme": "Bearer"}},
    "securityRequirements": [{"schemes": {"bearer": {}}}],
    "security": [{"bearer": []}],
}
_SDK_LOGGERS = (
    "a2a.server.routes.jsonrpc_dispatcher",
    "a2a.compat.v0_3.jsonrpc_adapter",
    "a2a.utils.version_validator",
)


class AgentCard:
    """The agent card, as one document that clients of A2A 1.0 and of 0.3 can both read.

    The SDK's own writer would turn the extensions' whole numbers into floats, and warn of a card without skills.
    """

    def __init__(self, extensions: ExtensionState, handlers: list[Handler], *, needs_token: bool) -> None:
        self._extensions = extensions
        entries = [entry.to_wire() for handler in handlers if (entry := handler.card_entry())]
        self._fixed = {
            "version": version("deskspec"),
            "protocolVersion": _OLD,
            "preferredTransport": _BINDING,
            "defaultInputModes": ["text"],
            "defaultOutputModes": ["text"],
            "capabilities": {
                "streaming": True,
                "pushNotifications": False,
                "stateTransitionHistory": False,
                "extensions": [{key: value for key, value in entry.items() if value is not None} for entry in entries],
            },
            **(_BEARER if needs_token else {}),
        }

    def at(self, url: str) -> JsonObject:
        config = self._extensions.config.current()
        return {
            "name": config.name,
            "description": config.description,
            "url": url,
            "supportedInterfaces": [
                {"url": url, "protocolBinding": _BINDING, "protocolVersion": each} for each in (_CURRENT, _OLD)
            ],
            "skills": [
                {"id": f"skill-{name}", "name": name, "description": skill.description, "tags": ["skill"]}
                for name, skill in self._extensions.skills.current().items()
            ],
            **self._fixed,
        }


class AgentRoutes:
    """Builds the routes for JSON-RPC, health, the card and the extensions, and checks their tokens."""

    def __init__(self, requests: AgentRequestHandler, card: AgentCard, access: Access, max_body_bytes: int) -> None:
        _filter_sdk_log()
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
            response.body_iterator = _with_exact_integers(response.body_iterator)
            return response
        return json_response(await asyncio.to_thread(with_whole_numbers, bytes(response.body)), response.status_code)


async def _with_exact_integers(events: AsyncIterable[Any]) -> AsyncIterator[dict[str, str]]:
    async for event in events:
        yield {**event, "data": json.dumps(with_whole_numbers(event["data"]))}


def _filter_sdk_log() -> None:
    """The SDK would log a bad request with a traceback and the caller's text, which only the caller needs."""
    for name in _SDK_LOGGERS:
        logging.getLogger(name).addFilter(_filter_record)  # Adding it again changes nothing.


def _filter_record(record: logging.LogRecord) -> bool:
    error = record.exc_info[1] if record.exc_info else None
    if error is None or isinstance(error, A2AError):
        return False
    modules = (frame.f_globals.get("__name__", "") for frame, _ in traceback.walk_tb(error.__traceback__))
    if not any(module.startswith("deskspec.") for module in modules):  # A crash of ours keeps its traceback.
        record.msg, record.args, record.exc_info = "an A2A request failed: %s", (type(error).__name__,), None
    return True
