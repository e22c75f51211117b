"""MCP's streamable HTTP transport: sessions, statuses, and the event stream of a long call."""

import asyncio
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any

from starlette.requests import Request
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from deskspec.contract import JsonObject, jsonrpc
from deskspec.generated import core
from deskspec.server import mcp_clients, mcp_sessions
from deskspec.server.access import Caller
from deskspec.server.calls import Interrupted, Interruptible
from deskspec.server.dispatcher import Dispatcher
from deskspec.server.encoding import to_json
from deskspec.server.logs import rpc_refusal
from deskspec.server.mcp import McpServer, Peer, crash_reply
from deskspec.server.progress import progress_token, reporting_progress

_REQUEST_CANCELLED = -32800
_EVENTS = "text/event-stream"


class McpOverHttp:
    """One dispatcher's MCP route, for requests that have been admitted and parsed."""

    def __init__(self, dispatcher: Dispatcher) -> None:
        self._server = McpServer(dispatcher)
        self._ended = mcp_sessions.EndedSessions()

    def end_session(self, request: Request) -> Response:
        if session := request.headers.get(jsonrpc.MCP_SESSION_HEADER):
            self._ended.add(session)
        return Response()

    async def respond(self, request: Request, message: Any, caller: Caller, correlation_id: str) -> Response:
        peer = _peer(request, caller, correlation_id)
        if peer.session in self._ended and not (jsonrpc.is_request(message) and message["method"] == "initialize"):
            problem = "the session has ended; send initialize to begin another"
            return _json_response(rpc_refusal(correlation_id, None, jsonrpc.INVALID_REQUEST, problem), 404)
        token = progress_token(message)
        if token is not None and _EVENTS in request.headers.get("accept", ""):
            return _ProgressResponse(token, partial(self._answer, request, message, peer))
        return await self._answer(request, message, peer)

    async def _answer(self, request: Request, message: Any, peer: Peer) -> Response:
        try:
            answer = await _unless_disconnected(request, self._server.answer(message, peer))
            if answer is None:
                return Response(status_code=202)
            response = _json_response(answer.reply, answer.status)
        except Interrupted:
            return _json_response(jsonrpc.failure(message["id"], _REQUEST_CANCELLED, "the request was cancelled"))
        except Exception:
            return _json_response(crash_reply(message, peer.correlation_id))
        if "result" in answer.reply and message["method"] == "initialize":
            is_plain = mcp_clients.drops_images(message.get("params") or {})
            response.headers[jsonrpc.MCP_SESSION_HEADER] = mcp_sessions.new_id(plain_results=is_plain)
        return response


class _ProgressResponse(Response):
    """Makes the call as it is sent. It is plain JSON if the call ends before its first report, and else a stream."""

    def __init__(self, token: str | int, answer: Callable[[], Awaitable[Response]]) -> None:
        self._token, self._answer = token, answer
        self._is_streaming = False
        self.raw_headers = []

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async with reporting_progress(self._token, lambda notice: self._send_event(send, to_json(notice), more=True)):
            response = await self._answer()
        if self._is_streaming:
            await self._send_event(send, bytes(response.body), more=False)
        else:
            response.raw_headers += self.raw_headers
            await response(scope, receive, send)

    async def _send_event(self, send: Send, data: bytes, *, more: bool) -> None:
        if not self._is_streaming:
            self._is_streaming = True
            self.headers.update({"Content-Type": _EVENTS, "Cache-Control": "no-cache", "X-Accel-Buffering": "no"})
            await send({"type": "http.response.start", "status": 200, "headers": self.raw_headers})
        await send({"type": "http.response.body", "body": b"event: message\ndata: %b\n\n" % data, "more_body": more})


def _json_response(reply: JsonObject, status: int = 200) -> Response:
    return Response(to_json(reply), status, media_type="application/json")


def _peer(request: Request, caller: Caller, correlation_id: str) -> Peer:
    header = request.headers.get
    session = header(jsonrpc.MCP_SESSION_HEADER)
    asks_for_plain = core.PLAIN_RESULTS_QUERY in request.query_params
    return Peer(
        caller,
        correlation_id,
        claimed_role=header(core.ROLE_HEADER),
        session=session,
        headers=request.headers,
        plain_results=asks_for_plain or mcp_sessions.has_plain_results(session),
        may_time_out=asks_for_plain or mcp_clients.is_javascript(header("user-agent", "")),
    )


async def _unless_disconnected(request: Request, work: Awaitable[Any]) -> Any:
    """Cancel the work if its client goes away, so that no input goes on for an agent that has given up."""
    call = Interruptible()

    async def watch() -> None:
        await request.receive()  # the body has been read, so only the disconnect is left
        call.interrupt()

    watcher = asyncio.create_task(watch())
    try:
        return await call.run(work)
    finally:
        watcher.cancel()
