"""Sending the typed client's calls where a card says, and counting which operations answered."""

import importlib
import pkgutil
import typing
from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any

import httpx

from deskspec import generated
from deskspec.client.protocol import ClientProtocol, Exchange
from deskspec.contract import Extension, JsonObject, Operation
from deskspec.contract.operation import RequestT, ResponseT
from deskspec.generated import core


class _Operation(typing.Protocol):
    """A row of a generated table, or an operation of a spec's model."""

    @property
    def kind(self) -> str: ...
    @property
    def name(self) -> str: ...
    @property
    def path(self) -> str | None: ...


_Key = tuple[str, str, str]


class Coverage:
    """Records which of the operations that a server offers were seen to work."""

    def __init__(self) -> None:
        self._offered: dict[str, dict[_Key, str]] = defaultdict(dict)
        self._answered: set[_Key] = set()

    def offered(self, uri: str, operation: _Operation) -> None:
        self._offered[uri][_key(operation)] = operation.name

    def answered(self, operation: _Operation) -> None:
        """A valid request got a response."""
        self._answered.add(_key(operation))

    def untried(self) -> dict[str, list[str]]:
        """By URI, the names of the operations that are offered and never gave a response."""
        left = {
            uri: [name for key, name in operations.items() if key not in self._answered]
            for uri, operations in sorted(self._offered.items())
        }
        return {uri: names for uri, names in left.items() if names}


def _key(operation: _Operation) -> _Key:
    return operation.kind, operation.name, operation.path or ""


def entries_of(card: core.Card) -> dict[str, JsonObject]:
    """The params of each declared extension, by URI."""
    entries = card.capabilities.extensions if card.capabilities else None
    return {entry.uri: entry.params or {} for entry in entries or ()}


def cards_in(card: core.Card) -> Iterator[core.Card]:
    """The card and those nested in it, whose paths are all relative to the same base."""
    yield card
    for child in card.children_environments or ():
        yield from cards_in(child)


def declared_uris(card: core.Card) -> list[str]:
    return sorted({uri for each in cards_in(card) for uri in entries_of(each)})


def tools_of(card: core.Card) -> dict[str, core.ToolEntry]:
    return {tool.name: tool for tool in (card.capabilities.tools if card.capabilities else None) or ()}


def methods_of(params: JsonObject) -> dict[str, tuple[str, str]]:
    """The verb and path of each method of an entry. What is malformed is left to the card's own check."""
    methods = params.get("methods")
    return {
        name: (str(method.get("method") or "POST"), str(method.get("endpoint") or params.get("endpoint") or ""))
        for name, method in (methods.items() if isinstance(methods, dict) else ())
        if isinstance(method, dict)
    }


def mcp_path(card: core.Card) -> str:
    paths = (way.url for way in card.additional_interfaces if way.transport == core.MCP_TRANSPORT and way.url)
    return next(paths, core.MCP_PATH)


class CardProtocol(ClientProtocol):
    """A `ClientProtocol` that follows a card's routes."""

    def __init__(self, url: str, headers: Mapping[str, str], card: core.Card, coverage: Coverage) -> None:
        super().__init__(url, headers)
        self._coverage = coverage
        self._routes = {("POST", core.MCP_PATH): ("POST", mcp_path(card)), ("POST", core.RPC_PATH): ("POST", card.url)}
        entries = entries_of(card)
        for extension in _our_extensions():
            methods = methods_of(entries.get(extension.uri or "", {}))
            for operation in extension.operations:
                if operation.kind == "method" and operation.name in methods:
                    self._routes[operation.verb, operation.path] = methods[operation.name]

    def typed(self, operation: Operation[RequestT, ResponseT], request: RequestT) -> Exchange[ResponseT]:
        response = yield from super().typed(operation, request)
        self._coverage.answered(operation)
        return response

    def raw(
        self, verb: str, path: str, content: bytes | None = None, query: Mapping[str, list[str]] | None = None
    ) -> Exchange[httpx.Response]:
        """Any bytes to any path, and the response unread."""
        return (yield httpx.Request(verb, self._url + path, params=query, content=content, headers=self._headers))

    def mcp(self, message: JsonObject) -> Exchange[httpx.Response]:
        """A message in this client's MCP session, and the response unread."""
        headers = self._mcp_headers or (yield from self._handshake())
        return (yield self._request("POST", core.MCP_PATH, message, headers=headers))

    def _request(self, verb: str, path: str, body: JsonObject | None = None, **options: Any) -> httpx.Request:
        return super()._request(*self._routes.get((verb, path), (verb, path)), body, **options)


def _our_extensions() -> Iterator[Extension]:
    for found in pkgutil.iter_modules(generated.__path__):
        if extension := getattr(importlib.import_module(f"{generated.__name__}.{found.name}"), "EXTENSION", None):
            yield extension
