"""The MCP transport: messages in and replies out, over HTTP or stdio.

A server of tools alone needs five methods and no session state. The SDK's server would double the start-up time and
add half to the memory of every desktop, so the SDK's clients test this module and it isn't built on them.
"""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Hashable, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import count
from typing import Any

from deskspec._util.concurrency import TaskScope
from deskspec._util.version import own_version
from deskspec.contract import CodedError, Context, JsonObject, ModelWithImage, jsonrpc
from deskspec.contract.validation import field_name, nearest
from deskspec.generated import core
from deskspec.server.access import Caller
from deskspec.server.calls import Interruptible
from deskspec.server.dispatcher import CheckedResponse, Dispatcher, WatchedCall
from deskspec.server.encoding import Base64, to_json
from deskspec.server.endpoint import Endpoint
from deskspec.server.logs import log_crash, log_refusal, rpc_refusal
from deskspec.server.mcp_versions import VERSIONS, ProtocolError, is_stateless

_SERVER_INFO_KEY = "io.modelcontextprotocol/serverInfo"
_NO_SUCH_METHOD = "no such method; this server has tools only"
_CAPABILITIES = {"tools": {"listChanged": False}}
# Tool access and live descriptions change without notice, so a listing must not be cached.
_UNCACHED = {"ttlMs": 0, "cacheScope": "private"}
# Some clients ask for these whatever the capabilities say. The stateless version must declare what it answers.
_EMPTY_LISTS = {
    "prompts/list": "prompts",
    "resources/list": "resources",
    "resources/templates/list": "resourceTemplates",
}
_STATELESS_CAPABILITIES = {**_CAPABILITIES, "prompts": {}, "resources": {}}

CLIENT_TIMEOUT_S = 58.0
"""The TypeScript SDK gives up on a call after 60 s, by default whether or not progress is reported."""

_CLIENT_INFO_KEY = "io.modelcontextprotocol/clientInfo"
_DROP_IMAGES = ("codex-mcp-client", "claude-code", "opencode")
_JAVASCRIPT_RUNTIMES = ("node", "undici", "bun", "deno")

_INTERVAL_S = 1


@dataclass(frozen=True)
class Sender:
    """What the connection says about a message's sender."""

    caller: Caller
    correlation_id: str
    claimed_role: str | None = None
    session: str | None = None
    """Only keeps one client's request ids apart from another's, for cancellation."""
    headers: Mapping[str, str] | None = None
    """None over stdio."""
    plain_results: bool = False
    """A tool that may give an image answers in text and image alone, and a refusal in text alone.

    Some clients drop an image that has `structuredContent` beside it.
    """
    may_time_out: bool = False
    """Whether it may be built on the TypeScript SDK, which gives up on a long call."""


@dataclass(frozen=True)
class McpReply:
    """A reply for `to_json`, and the status that it has over HTTP."""

    reply: JsonObject
    status: int = 200


class McpServer:
    """Answers one dispatcher's MCP messages, whatever carries them."""

    def __init__(self, dispatcher: Dispatcher) -> None:
        self._dispatcher = dispatcher
        self._calls: dict[Hashable, Interruptible] = {}

    async def answer(self, message: Any, sender: Sender) -> McpReply | None:
        """None for a notification. Raise `Interrupted` if the client cancels it."""
        if not jsonrpc.is_request(message) or not isinstance(message.get("id", 0), str | int):
            if isinstance(message, dict) and ("result" in message or "error" in message):
                return None
            problem = "send one JSON-RPC 2.0 request; batches aren't served"
            return McpReply(rpc_refusal(sender.correlation_id, None, jsonrpc.INVALID_REQUEST, problem), 400)
        params = message.get("params") or {}
        if "id" not in message:
            self._on_notification(message["method"], params, sender)
            return None
        try:
            result = await self._result(message["id"], message["method"], params, sender)
        except ProtocolError as error:
            reply = rpc_refusal(sender.correlation_id, message["id"], error.code, str(error), error.data)
            return McpReply(reply, error.status)
        return McpReply(jsonrpc.success(message["id"], result))

    def _on_notification(self, method: str, params: Any, sender: Sender) -> None:
        request_id = params.get("requestId") if isinstance(params, dict) else None
        cancels = method == "notifications/cancelled" and sender.session and isinstance(request_id, str | int)
        if cancels and (call := self._calls.get((sender.caller, sender.session, request_id))):
            call.interrupt()

    async def _result(self, request_id: str | int, method: str, params: Any, sender: Sender) -> JsonObject:
        if not isinstance(params, dict) or not isinstance(meta := params.get("_meta") or {}, dict):
            raise ProtocolError(jsonrpc.INVALID_PARAMS, "params and params._meta must be objects")
        stateless = is_stateless(method, params, meta, sender.headers)
        if stateless and drops_images(params):
            sender = replace(sender, plain_results=True)
        role = sender.caller.role_for(meta.get(core.ROLE_META_KEY, sender.claimed_role))
        if method == "tools/call":
            key, call = (sender.caller, sender.session, request_id), Interruptible()
            self._calls[key] = call
            patience_s = CLIENT_TIMEOUT_S if sender.may_time_out else None
            context = Context(role, sender.correlation_id, patience_s, turn=sender.caller.turn)
            try:
                result = await call.run(self._call_tool(params, context, sender))
            finally:
                self._calls.pop(key, None)
        elif method == "tools/list":
            result = {"tools": [self._listing(tool, sender) for tool in self._dispatcher.tools_for(role)]}
        elif method == "server/discover":
            result = {"supportedVersions": list(VERSIONS), "capabilities": _STATELESS_CAPABILITIES}
        elif method in _EMPTY_LISTS:
            result = {_EMPTY_LISTS[method]: []}
        elif stateless and method in ("prompts/get", "resources/read"):
            asked = {"uri": params["uri"]} if "uri" in params else None
            raise ProtocolError(jsonrpc.INVALID_PARAMS, "there is none of that name; this server has tools only", asked)
        elif stateless:
            raise ProtocolError(jsonrpc.METHOD_NOT_FOUND, _NO_SUCH_METHOD, status=404)
        else:
            result = self._handshake_result(method, params)
        if not stateless:
            return result
        caching = {} if method == "tools/call" else _UNCACHED
        return {**result, **caching, "resultType": "complete", "_meta": {_SERVER_INFO_KEY: self._server_info}}

    def _handshake_result(self, method: str, params: JsonObject) -> JsonObject:
        """For the methods that only the versions with a handshake have."""
        if method == "initialize":
            offered, known = params.get("protocolVersion"), jsonrpc.MCP_HANDSHAKE_VERSIONS
            version = offered if offered in known else known[0]
            return {"protocolVersion": version, "capabilities": _CAPABILITIES, "serverInfo": self._server_info}
        if method == "ping":
            return {}
        raise ProtocolError(jsonrpc.METHOD_NOT_FOUND, _NO_SUCH_METHOD)

    @cached_property
    def _server_info(self) -> JsonObject:
        return {"name": self._dispatcher.name, "version": own_version()}

    def _listing(self, tool: Endpoint, sender: Sender) -> JsonObject:
        return {
            "name": tool.operation.name,
            **({"title": tool.operation.title} if tool.operation.title else {}),
            "description": tool.description,
            "inputSchema": tool.input_schema,
            **({"outputSchema": tool.output_schema} if _is_structured(tool, sender) else {}),
            **({"annotations": dict(tool.operation.annotations)} if tool.operation.annotations else {}),
            **({"_meta": {core.HIDDEN_META_KEY: True}} if tool.operation.hidden else {}),
        }

    async def _call_tool(self, params: JsonObject, context: Context, sender: Sender) -> JsonObject:
        name, arguments = params.get("name"), params.get("arguments")
        if not isinstance(name, str):
            raise ProtocolError(jsonrpc.INVALID_PARAMS, "params.name must be a tool's name")
        try:
            tool = self._dispatcher.endpoints["tool"].get(name) or self._refuse_unknown(name, arguments, context)
            return self._render(
                tool, await self._dispatcher.answer(tool, {} if arguments is None else arguments, context), sender
            )
        except CodedError as error:
            if sender.plain_results:
                return {"content": [_text(f"{error} [applied: {error.applied}]")], "isError": True}
            return {"content": [_text(str(error))], "structuredContent": error.to_wire(), "isError": True}

    def _refuse_unknown(self, name: str, arguments: object, context: Context) -> Endpoint:
        log_refusal(context.correlation_id, core.InvalidArgumentError.code)
        match = nearest(name, (tool.operation.name for tool in self._dispatcher.tools_for(context.role)))
        with self._dispatcher.watched(WatchedCall("tool", name, {} if arguments is None else arguments, context)):
            raise core.InvalidArgumentError(
                f"there is no tool {field_name([name])}", hint=match and f"did you mean {match}?"
            )

    def _render(self, tool: Endpoint, answer: CheckedResponse, sender: Sender) -> JsonObject:
        response, structured = answer
        text_property = tool.operation.response_schema.get("x-text")
        content = [_text(structured[text_property] if text_property else to_json(structured).decode())]
        if isinstance(response, ModelWithImage) and (image := response.image):
            content.append({"type": "image", "data": Base64(image.data), "mimeType": image.mime_type})
        beside = {"structuredContent": structured} if _is_structured(tool, sender) else {}
        return {"content": content, **beside, "isError": False}


def crash_reply(message: JsonObject, correlation_id: str) -> JsonObject:
    """For the exception that is being handled, which came of answering `message` or of writing the reply."""
    return jsonrpc.failure(message.get("id"), jsonrpc.INTERNAL_ERROR, log_crash(correlation_id))


def _is_structured(tool: Endpoint, sender: Sender) -> bool:
    operation = tool.operation
    return operation.structured and not (sender.plain_results and issubclass(operation.response, ModelWithImage))


def _text(text: str) -> JsonObject:
    return {"type": "text", "text": text}


def drops_images(params: JsonObject) -> bool:
    """Whether the request names a client that shows its model `structuredContent` in place of the image beside it."""
    info: Any = params.get("clientInfo") or (params.get("_meta") or {}).get(_CLIENT_INFO_KEY)
    return isinstance(info, dict) and info.get("name") in _DROP_IMAGES


def is_javascript(user_agent: str) -> bool:
    """The TypeScript SDK doesn't name itself, so its runtime is all that shows."""
    return user_agent.partition("/")[0].lower() in _JAVASCRIPT_RUNTIMES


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

    async with TaskScope("reporting progress") as tasks:
        reporter = tasks.start(report(), awaited=True)
        yield
        ended.set()
        await reporter
