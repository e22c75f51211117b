"""The MCP transport: messages in and replies out, over HTTP or stdio.

A server of tools alone needs five methods and no session state. The SDK's server would double the start-up time and
add half to the memory of every desktop, so the SDK's clients test this module and it isn't built on them.
"""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from deskspec.contract import CodedError, Context, JsonObject, Model, ModelWithImage, jsonrpc
from deskspec.contract.validation import field_name, nearest
from deskspec.generated import core
from deskspec.server import mcp_clients
from deskspec.server.access import Caller
from deskspec.server.calls import Interruptible
from deskspec.server.dispatcher import Dispatcher
from deskspec.server.encoding import Base64, to_json
from deskspec.server.endpoint import Endpoint
from deskspec.server.logs import log_crash, log_refusal, rpc_refusal
from deskspec.server.mcp_versions import VERSIONS, ProtocolError, is_stateless
from deskspec.server.watching import WatchedCall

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


@dataclass(frozen=True)
class Peer:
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
class Answer:
    """A reply for `to_json`, and the status that it has over HTTP."""

    reply: JsonObject
    status: int = 200


class McpServer:
    """Answers one dispatcher's MCP messages, whatever carries them."""

    def __init__(self, dispatcher: Dispatcher) -> None:
        self._dispatcher = dispatcher
        self._calls: dict[Hashable, Interruptible] = {}

    async def answer(self, message: Any, peer: Peer) -> Answer | None:
        """None for a notification. Raise `Interrupted` if the client cancels it."""
        if not jsonrpc.is_request(message) or not isinstance(message.get("id", 0), str | int):
            if isinstance(message, dict) and ("result" in message or "error" in message):
                return None
            problem = "send one JSON-RPC 2.0 request; batches aren't served"
            return Answer(rpc_refusal(peer.correlation_id, None, jsonrpc.INVALID_REQUEST, problem), 400)
        params = message.get("params") or {}
        if "id" not in message:
            self._notice(message["method"], params, peer)
            return None
        try:
            result = await self._result(message["id"], message["method"], params, peer)
        except ProtocolError as error:
            reply = rpc_refusal(peer.correlation_id, message["id"], error.code, str(error), error.data)
            return Answer(reply, error.status)
        return Answer(jsonrpc.success(message["id"], result))

    def _notice(self, method: str, params: Any, peer: Peer) -> None:
        request_id = params.get("requestId") if isinstance(params, dict) else None
        cancels = method == "notifications/cancelled" and peer.session and isinstance(request_id, str | int)
        if cancels and (call := self._calls.get((peer.caller, peer.session, request_id))):
            call.interrupt()

    async def _result(self, request_id: str | int, method: str, params: Any, peer: Peer) -> JsonObject:
        if not isinstance(params, dict) or not isinstance(meta := params.get("_meta") or {}, dict):
            raise ProtocolError(jsonrpc.INVALID_PARAMS, "params and params._meta must be objects")
        stateless = is_stateless(method, params, meta, peer.headers)
        if stateless and mcp_clients.drops_images(params):
            peer = replace(peer, plain_results=True)
        role = peer.caller.role_for(meta.get(core.ROLE_META_KEY, peer.claimed_role))
        if method == "tools/call":
            key, call = (peer.caller, peer.session, request_id), Interruptible()
            self._calls[key] = call
            context = Context(role, peer.correlation_id, mcp_clients.PATIENCE_S if peer.may_time_out else None)
            try:
                result = await call.run(self._call_tool(params, context, peer))
            finally:
                self._calls.pop(key, None)
        elif method == "tools/list":
            result = {"tools": [self._listing(tool, peer) for tool in self._dispatcher.tools_for(role)]}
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
        from importlib.metadata import version

        return {"name": self._dispatcher.name, "version": version("deskspec")}

    def _listing(self, tool: Endpoint, peer: Peer) -> JsonObject:
        return {
            "name": tool.operation.name,
            "description": tool.description,
            "inputSchema": tool.input_schema,
            **({"outputSchema": tool.output_schema} if _is_structured(tool, peer) else {}),
            "annotations": dict(tool.operation.annotations),
            **({"_meta": {core.HIDDEN_META_KEY: True}} if tool.operation.hidden else {}),
        }

    async def _call_tool(self, params: JsonObject, context: Context, peer: Peer) -> JsonObject:
        name, arguments = params.get("name"), params.get("arguments")
        if not isinstance(name, str):
            raise ProtocolError(jsonrpc.INVALID_PARAMS, "params.name must be a tool's name")
        try:
            tool = self._dispatcher.endpoints["tool"].get(name) or self._refuse_unknown(name, arguments, context)
            return self._render(
                tool, await self._dispatcher.call(tool, {} if arguments is None else arguments, context), peer
            )
        except CodedError as error:
            if peer.plain_results:
                return {"content": [_text(f"{error} [applied: {error.applied}]")], "isError": True}
            return {"content": [_text(str(error))], "structuredContent": error.to_wire(), "isError": True}

    def _refuse_unknown(self, name: str, arguments: object, context: Context) -> Endpoint:
        log_refusal(context.correlation_id, core.InvalidArgumentError.code)
        match = nearest(name, (tool.operation.name for tool in self._dispatcher.tools_for(context.role)))
        with self._dispatcher.watched(WatchedCall("tool", name, {} if arguments is None else arguments, context)):
            raise core.InvalidArgumentError(
                f"there is no tool {field_name([name])}", hint=match and f"did you mean {match}?"
            )

    def _render(self, tool: Endpoint, response: Model, peer: Peer) -> JsonObject:
        structured = response.to_wire()
        text_property = tool.operation.response_schema.get("x-text")
        content = [_text(structured[text_property] if text_property else to_json(structured).decode())]
        if isinstance(response, ModelWithImage) and (image := response.image):
            content.append({"type": "image", "data": Base64(image.data), "mimeType": image.mime_type})
        beside = {"structuredContent": structured} if _is_structured(tool, peer) else {}
        return {"content": content, **beside, "isError": False}


def crash_reply(message: JsonObject, correlation_id: str) -> JsonObject:
    """For the exception that is being handled, which came of answering `message` or of writing the reply."""
    return jsonrpc.failure(message.get("id"), jsonrpc.INTERNAL_ERROR, log_crash(correlation_id))


def _is_structured(tool: Endpoint, peer: Peer) -> bool:
    return not (peer.plain_results and issubclass(tool.operation.response, ModelWithImage))


def _text(text: str) -> JsonObject:
    return {"type": "text", "text": text}
