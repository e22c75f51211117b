"""The ASGI application: its guards, and the routes of the card, MCP, HTTP methods and the JSON-RPC data plane."""

import asyncio
import io
import secrets
from collections.abc import Awaitable, Callable, Iterator, Sequence
from functools import partial
from typing import Any

from starlette.datastructures import Headers
from starlette.requests import ClientDisconnect, Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import BaseRoute, Route, Router
from starlette.types import Receive, Scope, Send

from deskspec.contract import CodedError, Context, JsonObject, jsonrpc
from deskspec.generated import core
from deskspec.server.access import Access
from deskspec.server.dispatcher import Dispatcher
from deskspec.server.encoding import json_response
from deskspec.server.endpoint import Endpoint
from deskspec.server.limits import MAX_VALUES, ValueGuard, parse_json
from deskspec.server.logs import log_crash, log_refusal, rpc_refusal
from deskspec.server.mcp_http import McpOverHttp
from deskspec.server.query import read_query

_BYTES_PARSED_ON_THE_LOOP = 2**20


class Application:
    """Checks a request's Host and Origin, and routes it."""

    def __init__(self, routes: Sequence[BaseRoute], access: Access, *, bound_to_loopback: bool) -> None:
        self._access = access
        self._bound_to_loopback = bound_to_loopback
        self._router = Router(routes)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        header = Headers(scope=scope).get
        try:
            self._access.check_site(header("host"), header("origin"), bound_to_loopback=self._bound_to_loopback)
        except CodedError as error:
            await error_response(error)(scope, receive, send)
        else:
            await self._router(scope, receive, send)


class DispatcherRoutes:
    """The routes of one dispatcher. Those of a nested one are all the controller's."""

    def __init__(self, dispatcher: Dispatcher, access: Access, max_body_bytes: int, prefix: str = "") -> None:
        self._dispatcher = dispatcher
        self._access = access
        self._max_body_bytes = max_body_bytes
        self._prefix = prefix
        self._mcp = McpOverHttp(dispatcher)

    def routes(self) -> Iterator[Route]:
        yield coded_route(self._prefix + core.MCP_PATH, ["POST", "DELETE"], self._serve_mcp)
        yield coded_route(self._prefix + core.CARD_PATH, ["GET"], self._serve_card)
        yield coded_route(self._prefix + core.RPC_PATH, ["POST"], self._serve_rpc)
        yield from map(self.method_route, self._dispatcher.endpoints["method"].values())
        for name, child in self._dispatcher.children.items():
            prefix = f"{self._prefix}{core.CHILDREN_PATH}/{name}"
            yield from DispatcherRoutes(child, self._access, self._max_body_bytes, prefix).routes()
        unknown_apps = f"{self._prefix}{core.CHILDREN_PATH}/{{name}}/{{rest:path}}"
        yield coded_route(unknown_apps, ["GET", "POST"], self._serve_unknown_app)

    def method_route(self, endpoint: Endpoint) -> Route:
        method = endpoint.operation
        return coded_route(self._prefix + method.path, [method.verb], partial(self._serve_method, endpoint))

    async def _serve_unknown_app(self, request: Request, correlation_id: str) -> Response:
        self._controller(request, correlation_id)
        if request.path_params["name"] in self._dispatcher.children:
            return PlainTextResponse("Not Found", 404)
        apps = ", ".join(self._dispatcher.children) or "none"
        raise core.TargetUnavailableError("there is no app of that name", hint=f"the apps here are: {apps}")

    async def _serve_card(self, request: Request, correlation_id: str) -> Response:
        if self._prefix:
            self._controller(request, correlation_id)
        return json_response(self._dispatcher.card().to_wire())

    async def _serve_method(self, endpoint: Endpoint, request: Request, correlation_id: str) -> Response:
        if not self._prefix and self._dispatcher.admits_agents(endpoint):
            caller = self._access.admit_agent(request.headers.get("authorization"))
            context = Context(caller.role_for(request.headers.get(core.ROLE_HEADER)), correlation_id, turn=caller.turn)
        else:
            context = self._controller(request, correlation_id)
        try:
            if endpoint.operation.verb == "GET":
                arguments = read_query(request.query_params, endpoint.repeated_fields)
            else:
                arguments = await self._json(request, {})
        except ValueError as error:
            raise core.InvalidParamsError(f"the body isn't JSON: {error}") from None
        try:
            return json_response((await self._dispatcher.answer(endpoint, arguments, context)).wire)
        except CodedError as error:  # The dispatcher has logged it.
            return error_response(error)

    async def _serve_rpc(self, request: Request, correlation_id: str) -> Response:
        context = self._controller(request, correlation_id)
        try:
            message = await self._json(request, None)
        except ValueError as error:
            return json_response(_not_json(correlation_id, error))
        return json_response(await answer_rpc(self._dispatcher, message, context))

    async def _serve_mcp(self, request: Request, correlation_id: str) -> Response:
        admit = self._access.admit_controller if self._prefix else self._access.admit_agent
        caller = admit(request.headers.get("authorization"))
        if request.method == "DELETE":
            return self._mcp.end_session(request)
        try:
            message = await self._json(request, None)
        except ValueError as error:
            return json_response(_not_json(correlation_id, error), 400)
        response = await self._mcp.respond(request, message, caller, correlation_id)
        response.headers.update(self._dispatcher.mcp_headers())
        return response

    def _controller(self, request: Request, correlation_id: str) -> Context:
        caller = self._access.admit_controller(request.headers.get("authorization"))
        role = caller.role_for(request.headers.get(core.ROLE_HEADER))
        return Context(role, correlation_id, origin=origin_of(request))

    async def _json(self, request: Request, if_empty: object) -> Any:
        body = await read_body(request, self._max_body_bytes)
        if len(body) > _BYTES_PARSED_ON_THE_LOOP:
            return await asyncio.to_thread(parse_json, body)
        return parse_json(body) if body.strip() else if_empty


def origin_of(request: Request) -> str:
    """It goes by the Host header, so it is also right behind a forwarded port."""
    return f"{request.scope['scheme']}://{request.headers.get('host', 'localhost')}"


async def read_body(request: Request, limit: int) -> bytes:
    """A body of JSON, whose bytes and values are counted as it arrives."""
    declared = request.headers.get("content-length", "")
    size = int(declared) if declared.isdecimal() else 0
    if size <= limit:
        body, guard = io.BytesIO(), ValueGuard()  # Joining chunks would hold the body twice.
        async for chunk in request.stream():
            if body.tell() + len(chunk) > limit:
                break
            if not 0 < size <= MAX_VALUES:  # A shorter body can't have too many.
                guard.feed(chunk)
            body.write(chunk)
        else:
            return body.getvalue()
    raise core.RequestTooLargeError(f"the body has more than {limit:,} bytes", hint="send large files by grant")


def error_response(error: CodedError) -> Response:
    response = json_response(core.ErrorReply(error=core.Error.from_wire(error.to_wire())).to_wire(), error.status)
    if isinstance(error, core.UnauthorizedError):
        response.headers["WWW-Authenticate"] = "Bearer"
    return response


def _not_json(correlation_id: str, error: ValueError) -> JsonObject:
    return rpc_refusal(correlation_id, None, jsonrpc.PARSE_ERROR, f"the body isn't JSON: {error}")


def coded_route(path: str, verbs: list[str], serve: Callable[[Request, str], Awaitable[Response]]) -> Route:
    async def respond(request: Request) -> Response:
        correlation_id = secrets.token_hex(6)
        try:
            response = await serve(request, correlation_id)
        except CodedError as error:
            log_refusal(correlation_id, error.code)
            response = error_response(error)
        except ClientDisconnect:
            response = Response(status_code=400)
        except Exception:
            response = error_response(core.InternalError(log_crash(correlation_id)))
        response.headers[core.CORRELATION_HEADER] = correlation_id
        return response

    return Route(path, respond, methods=verbs)


async def answer_rpc(dispatcher: Dispatcher, message: Any, context: Context) -> JsonObject:
    request_id = message.get("id") if isinstance(message, dict) else None
    if not jsonrpc.is_request(message):
        return rpc_refusal(
            context.correlation_id,
            request_id,
            jsonrpc.INVALID_REQUEST,
            'send one object with jsonrpc "2.0" and a method',
        )
    served = dispatcher.endpoints["rpc"]
    if (endpoint := served.get(message["method"])) is None:
        problem = f"no such method; this environment serves {', '.join(served) or 'none'}"
        return rpc_refusal(context.correlation_id, request_id, jsonrpc.METHOD_NOT_FOUND, problem)
    params = message.get("params")
    try:
        answer = await dispatcher.answer(endpoint, {} if params in (None, []) else params, context)
    except CodedError as error:
        cause = core.Error.from_wire(error.to_wire())
        if isinstance(error, core.InvalidParamsError | core.RequestTooLargeError):
            data = core.RpcErrorData(detail=error.message, error=cause)
            return jsonrpc.failure(request_id, jsonrpc.INVALID_PARAMS, "invalid_request", data.to_wire())
        data = core.RpcErrorData(code=endpoint.failure.code, error=cause)
        return jsonrpc.failure(request_id, jsonrpc.SERVER_ERROR, error.message, data.to_wire())
    return jsonrpc.success(request_id, answer.wire)
