"""MCP's streamable HTTP transport: sessions, statuses, and the event stream of a long call."""

import secrets
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any

from starlette.requests import Request
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from deskspec._util.concurrency import TaskScope
from deskspec.contract import jsonrpc
from deskspec.generated import core
from deskspec.server.access import Caller
from deskspec.server.calls import Interrupted, Interruptible
from deskspec.server.dispatcher import Dispatcher
from deskspec.server.encoding import json_response, to_json
from deskspec.server.logs import rpc_refusal
from deskspec.server.mcp import (
    McpServer,
    Sender,
    crash_reply,
    drops_images,
    is_javascript,
    progress_token,
    reporting_progress,
)

_REQUEST_CANCELLED = -32800
_EVENTS = "text/event-stream"

_PLAIN_PREFIX = "plain-"
_ID_BYTES = 16
_LONGEST_ID = len(_PLAIN_PREFIX) + 2 * _ID_BYTES
_ENDED_KEPT = 1024  # A client that goes on with an id which has been forgotten is served, and no harm is done.


class McpOverHttp:
    """One dispatcher's MCP route, for requests that have been admitted and parsed."""

    def __init__(self, dispatcher: Dispatcher) -> None:
        self._server = McpServer(dispatcher)
        self._ended = _EndedSessions()
        self._watchers = TaskScope("watching for a disconnect")

    def end_session(self, request: Request) -> Response:
        if session := request.headers.get(jsonrpc.MCP_SESSION_HEADER):
            self._ended.add(session)
        return Response()

    async def respond(self, request: Request, message: Any, caller: Caller, correlation_id: str) -> Response:
        sender = _sender(request, caller, correlation_id)
        if sender.session in self._ended and not (jsonrpc.is_request(message) and message["method"] == "initialize"):
            problem = "the session has ended; send initialize to begin another"
            return json_response(rpc_refusal(correlation_id, None, jsonrpc.INVALID_REQUEST, problem), 404)
        token = progress_token(message)
        if token is not None and _EVENTS in request.headers.get("accept", ""):
            return _ProgressResponse(token, partial(self._answer, request, message, sender))
        return await self._answer(request, message, sender)

    async def _answer(self, request: Request, message: Any, sender: Sender) -> Response:
        try:
            answer = await self._unless_disconnected(request, self._server.answer(message, sender))
            if answer is None:
                return Response(status_code=202)
            response = json_response(answer.reply, answer.status)
        except Interrupted:
            return json_response(jsonrpc.failure(message["id"], _REQUEST_CANCELLED, "the request was cancelled"))
        except Exception:
            return json_response(crash_reply(message, sender.correlation_id))
        if "result" in answer.reply and message["method"] == "initialize":
            is_plain = drops_images(message.get("params") or {})
            response.headers[jsonrpc.MCP_SESSION_HEADER] = _new_session_id(plain_results=is_plain)
        return response

    async def _unless_disconnected(self, request: Request, work: Awaitable[Any]) -> Any:
        """Cancel the work if its client goes away, so that no input goes on for an agent that has given up."""
        call = Interruptible()

        async def watch() -> None:
            await request.receive()  # The body has been read, so only the disconnect is left.
            call.interrupt()

        watcher = self._watchers.start(watch())
        try:
            return await call.run(work)
        finally:
            watcher.cancel()  # Waiting for it would let settling run ahead of the reply.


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


def _sender(request: Request, caller: Caller, correlation_id: str) -> Sender:
    header = request.headers.get
    session = header(jsonrpc.MCP_SESSION_HEADER)
    asks_for_plain = core.PLAIN_RESULTS_QUERY in request.query_params
    return Sender(
        caller,
        correlation_id,
        claimed_role=header(core.ROLE_HEADER),
        session=session,
        headers=request.headers,
        plain_results=asks_for_plain or _has_plain_results(session),
        may_time_out=asks_for_plain or is_javascript(header("user-agent", "")),
    )


def _new_session_id(*, plain_results: bool) -> str:
    """An id carries what its handshake said of the client, so an open session costs no memory."""
    return (_PLAIN_PREFIX if plain_results else "") + secrets.token_hex(_ID_BYTES)


def _has_plain_results(session: str | None) -> bool:
    return session is not None and session.startswith(_PLAIN_PREFIX)


class _EndedSessions:
    """The latest sessions that their clients have ended."""

    def __init__(self) -> None:
        self._ids: dict[str, None] = {}

    def add(self, session: str) -> None:
        if len(session) <= _LONGEST_ID:
            self._ids[session] = None
        if len(self._ids) > _ENDED_KEPT:
            del self._ids[next(iter(self._ids))]

    def __contains__(self, session: object) -> bool:
        return session in self._ids
