"""Which version of MCP a request speaks, and what the stateless version asks of every request."""

import base64
from collections.abc import Mapping
from contextlib import suppress

from deskspec.contract import JsonObject, jsonrpc

VERSIONS = (jsonrpc.MCP_STATELESS_VERSION, *jsonrpc.MCP_HANDSHAKE_VERSIONS)

_VERSION_KEY = "io.modelcontextprotocol/protocolVersion"
_CAPABILITIES_KEY = "io.modelcontextprotocol/clientCapabilities"
_METHOD_HEADER, _NAME_HEADER = "Mcp-Method", "Mcp-Name"
_BASE64_START, _BASE64_END = "=?base64?", "?="
_HEADER_MISMATCH = -32020
_UNSUPPORTED_VERSION = -32022


class ProtocolError(Exception):
    """A refusal at the level of JSON-RPC. `status` is the one that it has over HTTP."""

    def __init__(self, code: int, message: str, data: JsonObject | None = None, *, status: int = 200) -> None:
        super().__init__(message)
        self.code, self.data, self.status = code, data, status


def is_stateless(method: str, params: JsonObject, meta: JsonObject, headers: Mapping[str, str] | None) -> bool:
    """Whether the request is of the stateless version. Refuse it if it breaks its version's rules.

    `headers` is None over stdio.
    """
    in_body = meta.get(_VERSION_KEY)
    if method == "initialize" and in_body != jsonrpc.MCP_STATELESS_VERSION:
        return False  # No version has been agreed yet.
    in_header = headers.get(jsonrpc.MCP_VERSION_HEADER) if headers else None
    if None not in (in_body, in_header) and in_body != in_header:
        raise _mismatch(jsonrpc.MCP_VERSION_HEADER, _VERSION_KEY)
    version = in_header if in_body is None else in_body
    if version is not None and version not in VERSIONS:
        data = {"supported": list(VERSIONS), "requested": str(version)}
        raise ProtocolError(_UNSUPPORTED_VERSION, "unsupported protocol version", data, status=400)
    if version != jsonrpc.MCP_STATELESS_VERSION:
        return False
    if in_body is None or not isinstance(meta.get(_CAPABILITIES_KEY), dict):
        message = f"params._meta must have {_VERSION_KEY} and {_CAPABILITIES_KEY}"
        raise ProtocolError(jsonrpc.INVALID_PARAMS, message, status=400)
    if headers is not None:
        _check_headers(method, params, version, headers)
    return True


def _check_headers(method: str, params: JsonObject, version: str, headers: Mapping[str, str]) -> None:
    """A proxy may have let the request through on its headers alone, so they must say what the body does."""
    if headers.get(jsonrpc.MCP_VERSION_HEADER) != version:
        raise _mismatch(jsonrpc.MCP_VERSION_HEADER, _VERSION_KEY)
    if headers.get(_METHOD_HEADER, "").strip() != method:
        raise _mismatch(_METHOD_HEADER, "method")
    name = params.get("name")
    if method == "tools/call" and isinstance(name, str) and _decoded(headers.get(_NAME_HEADER, "").strip()) != name:
        raise _mismatch(_NAME_HEADER, "params.name")


def _decoded(value: str) -> str | None:
    if not (value.startswith(_BASE64_START) and value.endswith(_BASE64_END)):
        return value
    with suppress(ValueError):
        return base64.b64decode(value[len(_BASE64_START) : -len(_BASE64_END)], validate=True).decode()
    return None


def _mismatch(header: str, field: str) -> ProtocolError:
    return ProtocolError(_HEADER_MISMATCH, f"send the {header} header, with the same value as {field}", status=400)
