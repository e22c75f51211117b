"""The client's side of the wire, without I/O, so that the async and the sync transport share it."""

import itertools
import json
from collections.abc import Collection, Generator, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any, TypeAlias, TypeVar

import httpx
import pybase64
import pydantic_core

from deskspec._util.version import own_version
from deskspec.contract import CodedError, Image, JsonObject, ModelWithImage, Operation, jsonrpc
from deskspec.contract.operation import Kind, RequestT, ResponseT
from deskspec.contract.query import query_of, repeated_fields
from deskspec.generated import core
from deskspec.generated.episodes import EPISODE_HEADER

_T = TypeVar("_T")
Exchange: TypeAlias = Generator[httpx.Request, httpx.Response, _T]
"""Yields requests, is sent their responses or thrown the coded errors of sending them, and returns the outcome."""

_JSON = "application/json"
_EVENTS = "text/event-stream"


@dataclass(frozen=True)
class Reply:
    """An untyped call's answer."""

    value: Any
    image: Image | None = None


@dataclass(frozen=True)
class Target:
    """The address of an operation, as a card gives it."""

    kind: Kind
    name: str
    verb: str = "POST"
    path: str = ""
    errors: Iterable[type[CodedError]] = ()
    repeated: Collection[str] = ()
    """The lists that a GET writes as a repeated parameter. Any other is sent as JSON text."""
    structured: bool = True
    """False reads a tool's text, whatever comes beside it."""


class ClientProtocol:
    """Builds the HTTP requests of each kind of call, and reads their responses."""

    def __init__(self, url: str, headers: Mapping[str, str]) -> None:
        self._url = url.rstrip("/")
        self._headers = {"Accept": f"{_JSON}, {_EVENTS}", "Content-Type": _JSON, **headers}
        self._ids = itertools.count(1)
        self._mcp_headers: dict[str, str] | None = None
        self.tool_calls = 0
        """How many the server has answered."""
        self.episode: str | None = None
        """The episode that was running when it answered the latest."""

    def card(self) -> Exchange[core.Card]:
        return _model(core.Card, _body((yield self._request("GET", core.CARD_PATH)), ()), core.CARD_PATH)

    def typed(self, operation: Operation[RequestT, ResponseT], request: RequestT) -> Exchange[ResponseT]:
        repeated = repeated_fields(operation.request_schema) if operation.verb == "GET" else {}
        target = Target(operation.kind, operation.name, operation.verb, operation.path, operation.errors, repeated)
        target = replace(target, structured=operation.structured)
        with _refusing_surrogates():
            arguments = request.to_wire()
        reply = yield from self.untyped(target, arguments)
        value = reply.value if operation.structured else {operation.response_schema["x-text"]: reply.value}
        response = _model(operation.response, value, operation.name)
        if isinstance(response, ModelWithImage):
            response.image = reply.image
        return response

    def untyped(self, target: Target, arguments: JsonObject) -> Exchange[Reply]:
        if target.kind == "tool":
            return (yield from self._call_tool(target, arguments))
        if target.kind == "rpc":
            message = jsonrpc.request(target.name, arguments, next(self._ids))
            return Reply(_result((yield self._request("POST", target.path or core.RPC_PATH, message)), target.errors))
        if target.verb == "GET":
            with _refusing_surrogates():
                query = query_of(arguments, target.repeated, lambda value: _json(value).decode())
            return Reply(_body((yield self._request("GET", target.path, query=query)), target.errors))
        return Reply(_body((yield self._request(target.verb, target.path, arguments)), target.errors))

    def tools(self) -> Exchange[list[JsonObject]]:
        """Those that this token may call, as MCP lists them. The card has the hidden ones too."""
        return list(
            _result((yield from self._send_mcp(jsonrpc.request("tools/list", {}, next(self._ids)))), ())["tools"]
        )

    def _send_mcp(self, message: JsonObject) -> Exchange[httpx.Response]:
        headers = self._mcp_headers or (yield from self._handshake())
        response = yield self._request("POST", core.MCP_PATH, message, headers=headers)
        if response.status_code == httpx.codes.NOT_FOUND:  # the session has expired, so the call did not run
            response = yield self._request("POST", core.MCP_PATH, message, headers=(yield from self._handshake()))
        self.episode = response.headers.get(EPISODE_HEADER)
        return response

    def _call_tool(self, target: Target, arguments: JsonObject) -> Exchange[Reply]:
        message = jsonrpc.request("tools/call", {"name": target.name, "arguments": arguments}, next(self._ids))
        result = _result((yield from self._send_mcp(message)), target.errors)
        self.tool_calls += 1
        text, image = _content(result, target.name)
        if result.get("isError"):
            fallback = text or f"{target.name} failed, and the server didn't say why"
            raise _error(result.get("structuredContent"), fallback, target.errors)
        return Reply(result.get("structuredContent", text) if target.structured else text, image)

    def _handshake(self) -> Exchange[dict[str, str]]:
        offer = {
            "protocolVersion": jsonrpc.MCP_HANDSHAKE_VERSIONS[0],
            "capabilities": {},
            "clientInfo": {"name": "deskspec", "version": own_version()},
        }
        response = yield self._request("POST", core.MCP_PATH, jsonrpc.request("initialize", offer, next(self._ids)))
        match _result(response, ()):
            case {"protocolVersion": str(agreed)}:
                headers = {jsonrpc.MCP_VERSION_HEADER: agreed}
            case _:
                raise core.InternalError("the server answered MCP's initialize with no protocol version", applied="no")
        if session := response.headers.get(jsonrpc.MCP_SESSION_HEADER):
            headers[jsonrpc.MCP_SESSION_HEADER] = session
        yield self._request("POST", core.MCP_PATH, jsonrpc.request("notifications/initialized", {}), headers=headers)
        self._mcp_headers = headers
        return headers

    def _request(
        self,
        verb: str,
        path: str,
        body: JsonObject | None = None,
        *,
        query: Mapping[str, list[str]] | None = None,
        headers: Mapping[str, str] | None = None,
    ) -> httpx.Request:
        all_headers = {**self._headers, **(headers or {})}
        with _refusing_surrogates():
            content = None if body is None else _json(body)
            url = _parsed_url(self._url + path)
            return httpx.Request(verb, url, params=query or None, content=content, headers=all_headers)


_parsed_url = lru_cache(maxsize=256)(httpx.URL)


@contextmanager
def _refusing_surrogates() -> Iterator[None]:
    """A model may write half of a surrogate pair, which no request can carry to be refused."""
    try:
        yield
    except UnicodeEncodeError as error:
        if error.encoding != "utf-8":
            raise
        raise core.InvalidArgumentError("a text has half of a surrogate pair, which is no character") from error


def _json(value: object) -> bytes:
    try:
        # As text, NaN gets a refusal that names its field.
        return pydantic_core.to_json(value, inf_nan_mode="strings", fallback=_plain)
    except pydantic_core.PydanticSerializationError:
        # It keeps no cause. If that was a surrogate, this raises UnicodeEncodeError.
        json.dumps(value, ensure_ascii=False, skipkeys=True, default=repr).encode()
        raise


def _plain(value: Any) -> object:
    """Models often compute their points with numpy."""
    if hasattr(value, "tolist"):
        return value.tolist()
    raise TypeError(f"{type(value).__name__} can't be sent as JSON")


def _body(response: httpx.Response, errors: Iterable[type[CodedError]]) -> Any:
    """The JSON of a successful response."""
    try:
        is_stream = response.headers.get("content-type", "").startswith(_EVENTS)
        body = _last_event(response.content) if is_stream else pydantic_core.from_json(response.content)
    except ValueError:
        body = None
    if response.is_success and body is not None:
        return body
    fields = body.get("error") if isinstance(body, dict) else None
    if response.status_code == httpx.codes.NOT_FOUND and fields is None:
        raise core.UnsupportedError(f"the server doesn't serve {response.request.url.path}")
    problem = "something that isn't JSON" if response.is_success else f"status {response.status_code}"
    raise _error(fields, f"the server answered {response.request.url.path} with {problem}", errors)


def _model(kind: type[ResponseT], value: object, asked: str) -> ResponseT:
    try:
        return kind.from_wire(value)
    except pydantic_core.ValidationError as error:
        first = error.errors()[0]
        fault = f"{'.'.join(map(str, first['loc'])) or 'the answer'}: {first['msg']}"
        raise core.InternalError(f"the server's answer to {asked} doesn't fit its spec ({fault})") from error


def _last_event(stream: bytes) -> Any:
    """The reply in an event stream, which comes after any notifications."""
    events = stream.replace(b"\r\n", b"\n").replace(b"\r", b"\n").split(b"\n\n")
    datas = [b"\n".join(line[5:] for line in event.split(b"\n") if line.startswith(b"data:")) for event in events]
    return pydantic_core.from_json(next((data for data in reversed(datas) if data.strip()), b""))


def _result(response: httpx.Response, errors: Iterable[type[CodedError]]) -> Any:
    """The result of a JSON-RPC reply."""
    reply = _body(response, errors)
    match reply:
        case {"error": dict(error)}:
            raise _rpc_error(error, errors)
        case {"result": result}:
            return result
    raise core.InternalError(f"the server answered {response.request.url.path} with something that isn't JSON-RPC")


def _content(result: Any, tool: str) -> tuple[str, Image | None]:
    """A tool result's text and first image. MCP requires `content`, but its absence is taken as empty."""
    try:
        blocks = result.get("content") or ()
        text = "\n".join(block["text"] for block in blocks if block["type"] == "text")
        pictures = (block for block in blocks if block["type"] == "image")
        return text, next((Image(pybase64.b64decode(block["data"]), block["mimeType"]) for block in pictures), None)
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        message = f"the server answered {tool} with something that isn't an MCP tool result"
        raise core.InternalError(message, applied="unknown") from error


def _rpc_error(error: JsonObject, errors: Iterable[type[CodedError]]) -> CodedError:
    code, message = error.get("code"), str(error.get("message", ""))
    try:
        details = core.RpcErrorData.from_wire(error.get("data"))
    except pydantic_core.ValidationError:  # JSON-RPC lets `data` be anything
        details = core.RpcErrorData.from_wire({})
    if details.error:
        return _error(details.error.to_wire(), message, errors)
    if code == jsonrpc.METHOD_NOT_FOUND:
        return core.UnsupportedError(message)
    if code == jsonrpc.INVALID_PARAMS:
        return core.InvalidParamsError(details.detail or message)
    return _error({"code": details.code, "message": message, "applied": "unknown"}, message, errors)


def _error(fields: Any, fallback: str, errors: Iterable[type[CodedError]]) -> CodedError:
    if not (isinstance(fields, dict) and isinstance(fields.get("code"), str)):
        return core.InternalError(fallback)
    try:
        told = core.Error.from_wire({"message": fallback, **fields})
    except pydantic_core.ValidationError:
        return core.InternalError(fallback)
    kind = {**core.ERRORS, **{error.code: error for error in errors}}.get(told.code, CodedError)
    error = kind(told.message, hint=told.hint, applied=told.applied, retryable=told.retryable)
    error.code = told.code
    return error
