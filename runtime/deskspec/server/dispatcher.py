"""The one path that every call takes: authorise, coerce, validate, build the model, call, check the response."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Iterable, Iterator, Sequence
from contextlib import AbstractAsyncContextManager, AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple, TypeAlias

from deskspec.contract import CodedError, Context, Handler, JsonObject, Model, UsageError
from deskspec.contract.operation import Kind
from deskspec.generated import core
from deskspec.server.calls import RunningCalls
from deskspec.server.endpoint import Endpoint
from deskspec.server.limits import count_values
from deskspec.server.logs import log_crash, logged_as
from deskspec.server.tool_access import DisableTool, EnableTool, ToolAccess

logger = logging.getLogger(__name__)

_VALUES_READ_ON_THE_LOOP = 500  # a few milliseconds of validation; more would hold up other callers


@dataclass(slots=True)
class WatchedCall:
    """A call as a dispatcher's `watcher` sees it."""

    kind: Kind
    name: str
    arguments: object
    context: Context
    only_reads: bool = False
    app: str | None = None
    response: Model | None = None
    secret_fields: frozenset[str] = frozenset()
    """The names of the request's fields that its spec marks `writeOnly`."""


class CheckedResponse(NamedTuple):
    """A response, and its JSON value, which has been checked against its schema."""

    response: Model
    wire: JsonObject


Watcher: TypeAlias = Callable[[WatchedCall], AbstractContextManager[None]]
"""The call runs inside the block, which is left with its `response` set, by its `CodedError`, or by cancellation."""

Gate: TypeAlias = Callable[[Endpoint, Context, Callable[[], Awaitable[Model]]], Awaitable[Model]]
"""Runs a call, refuses it, or cuts it short."""


class Dispatcher:
    """An environment: a name, and the handlers whose operations it serves."""

    def __init__(self, name: str, handlers: Iterable[Handler] = ()) -> None:
        self.name = name
        self.endpoints: dict[Kind, dict[str, Endpoint]] = {"method": {}, "tool": {}, "rpc": {}}
        """By each operation's `address`."""
        self.children: dict[str, Dispatcher] = {}
        self.calls = RunningCalls()
        self.around: Callable[[Endpoint], AbstractAsyncContextManager[None]] = lambda endpoint: nullcontext()
        """Gives the block in which a valid call's handler runs. Environments that are mounted later get it too."""
        self.gate: Gate = lambda endpoint, context, work: work()
        """Gets each call before its arguments are read. Environments that are mounted later get it too."""
        self.hides_tools = True
        """False leaves hidden tools to a gateway, which lists our tools once and keeps its own rules."""
        self.enabling_hint: Callable[[str], str] = lambda tool: "the controller can enable it by name with enable_tool"
        """Says how a hidden tool is enabled, when a call of it is refused."""
        self.watcher: Watcher | None = None
        """Is shown each call, also those to the environments that are mounted later."""
        self.mcp_headers: Callable[[], dict[str, str]] = dict
        """Gives further headers for a reply over MCP."""
        self._app: str | None = None
        self._handlers: dict[str, Handler] = {}
        self._tool_access = ToolAccess()
        self._replaceable: set[str] = set()
        self._remountable: set[str] = set()
        for handler in (*handlers, DisableTool(self._tool_access), EnableTool(self._tool_access)):
            self.add(handler)

    def add(self, handler: Handler) -> None:
        if not isinstance(handler, Handler):
            raise UsageError(f"{handler!r} isn't a handler; give an instance of a generated stub's subclass")
        extension = _key_of(handler)
        if extension in self._replaceable:
            self._replaceable.remove(extension)
            self._handlers[extension] = handler
            for row in handler.served():
                self.endpoints[row.kind][row.address].rebind(handler)
            return
        if extension in self._handlers:
            raise UsageError(f"{extension} has two handlers; remove one")
        endpoints = [Endpoint(handler, operation) for operation in handler.served()]
        for operation in (endpoint.operation for endpoint in endpoints):
            if operation.address in self.endpoints[operation.kind]:
                raise UsageError(f"two extensions serve {operation.path or operation.name}; rename it in one")
        self._handlers[extension] = handler
        for endpoint in endpoints:
            self.endpoints[endpoint.operation.kind][endpoint.operation.address] = endpoint

    @contextmanager
    def serving(self, handlers: Sequence[Handler]) -> Iterator[None]:
        """`add`, for one boot. Afterwards they stay on the card, until the next boot's handlers take their place."""
        for handler in handlers:
            self.add(handler)
        try:
            yield
        finally:
            self._replaceable.update(map(_key_of, handlers))

    @contextmanager
    def mounted(self, name: str, child: "Dispatcher") -> Iterator[None]:
        """`mount`, for one boot. The next boot's child gives only its handlers, so routes and tool access stay."""
        if name in self._remountable:
            self._remountable.remove(name)
            kept = self.children[name]
            kept._replaceable.update(kept._handlers)
            for handler in child._handlers.values():
                if not isinstance(handler, DisableTool | EnableTool):
                    kept.add(handler)
        else:
            self.mount(name, child)
        try:
            yield
        finally:
            self._remountable.add(name)

    def mount(self, name: str, child: "Dispatcher") -> None:
        """Nest an environment in this one. Its tools join ours, since an agent has one MCP address."""
        if name in self.children:
            raise UsageError(f"there are two apps named {name}; rename or remove one")
        if taken := sorted(child.endpoints["tool"].keys() & self.endpoints["tool"].keys()):
            raise UsageError(f"{name} has a tool {taken[0]}, and that name is taken; rename it")
        self.children[name] = child
        child.calls, child.around, child.gate = self.calls, self.around, self.gate
        child.watcher, child._app = self.watcher, name
        self.endpoints["tool"].update(child.endpoints["tool"])

    def watched(self, call: WatchedCall) -> AbstractContextManager[None]:
        """A block in which a call is answered. `call` uses it; so may whoever answers without an endpoint."""
        return self.watcher(call) if self.watcher else nullcontext()

    def card(self) -> core.Card:
        entries = [handler.card_entry() for handler in self._handlers.values()]
        tools = [
            core.ToolEntry(name=name, description=tool.description, input_schema=tool.input_schema)
            for name, tool in sorted(self.endpoints["tool"].items())
        ]
        return core.Card(
            name=self.name,
            additional_interfaces=[core.Interface(url=core.MCP_PATH, transport=core.MCP_TRANSPORT)],
            capabilities=core.Capabilities(
                extensions=[entry for entry in entries if isinstance(entry, core.ExtensionEntry)],
                tools=tools,
                operations=list(self.endpoints["rpc"]),
            ),
            children_environments=[_nested(child.card(), name) for name, child in sorted(self.children.items())]
            or None,
        )

    def enable_tools(self, names: Iterable[str]) -> None:
        """For every role, as `enable-tool` would."""
        self._tool_access.change(core.WILDCARD, names, allowed=True)

    def is_enabled(self, name: str) -> bool:
        """Whether some role has been given this hidden tool."""
        return name in self.endpoints["tool"] and self._tool_access.is_named(name)

    def admits_agents(self, method: Endpoint) -> bool:
        return any(handler.admits_agents(method.operation) for handler in self._handlers.values())

    def tools_for(self, role: str) -> list[Endpoint]:
        return [tool for _, tool in sorted(self.endpoints["tool"].items()) if self._allows(role, tool)]

    async def call(self, endpoint: Endpoint, arguments: object, context: Context) -> Model:
        """Return the response. Whatever goes wrong is raised as a `CodedError`."""
        return (await self.answer(endpoint, arguments, context)).response

    async def answer(self, endpoint: Endpoint, arguments: object, context: Context) -> CheckedResponse:
        """`call`, for a transport, which needs the JSON value too."""
        operation = endpoint.operation
        call = WatchedCall(
            operation.kind, endpoint.name, arguments, context, operation.effect == "read", self._app_of(endpoint)
        )
        call.secret_fields = endpoint.secret_fields
        with logged_as(context.correlation_id, arguments), self.watched(call):
            answer = await self._answer(endpoint, arguments, context)
            call.response = answer.response
            return answer

    async def _answer(self, endpoint: Endpoint, arguments: object, context: Context) -> CheckedResponse:
        name = endpoint.operation.path or endpoint.operation.name
        try:
            work = partial(self._call, endpoint, arguments, context)
            response = await self.calls.run(endpoint, partial(self.gate, endpoint, context, work))
            answer = _checked(endpoint, response, context)
        except CodedError as error:
            logger.debug("%s %s: %s", context.correlation_id, name, error.code)
            raise
        except asyncio.CancelledError:
            logger.debug("%s %s: cancelled", context.correlation_id, name)
            raise
        except Exception:
            raise endpoint.failure(log_crash(context.correlation_id, name)) from None
        logger.debug("%s %s: ok", context.correlation_id, name)
        return answer

    async def _call(self, endpoint: Endpoint, arguments: Any, context: Context) -> Model:
        operation = endpoint.operation
        if operation.kind == "tool" and not self._allows(context.role, endpoint):
            hint = self.enabling_hint(operation.name) if self.hides_tools and operation.hidden else None
            raise core.PermissionDeniedError(f"{operation.name} is disabled for the role {context.role}", hint=hint)
        if count_values(arguments) <= _VALUES_READ_ON_THE_LOOP:
            request = endpoint.read(arguments)
        else:
            request = await asyncio.to_thread(endpoint.read, arguments)
        async with self.around(endpoint):
            response = await endpoint.function(request, context)
        if not isinstance(response, operation.response):
            raise TypeError(f"the handler returned {type(response).__name__}, not {operation.response.__name__}")
        return response  # type: ignore[no-any-return]

    def _app_of(self, endpoint: Endpoint) -> str | None:
        owners = (
            name for name, child in self.children.items() if child.endpoints["tool"].get(endpoint.name) is endpoint
        )
        return next(owners, self._app)

    def _allows(self, role: str, tool: Endpoint) -> bool:
        return self._tool_access.allows(role, tool.operation.name, hidden=self.hides_tools and tool.operation.hidden)


def _checked(endpoint: Endpoint, response: Model, context: Context) -> CheckedResponse:
    """The handler has run to its end, so whatever it does has been done, even if its response is refused."""
    wire, operation = response.to_wire(), endpoint.operation
    if fault := endpoint.response_fault(wire):
        problem = f"the response of {operation.path or operation.name} doesn't fit its schema"
        logger.error("%s %s: %s", context.correlation_id, problem, fault.message)
        raise core.InternalError(
            f"{problem}; the server's log has it as {context.correlation_id}",
            applied="no" if operation.effect == "read" else "yes",
        )
    return CheckedResponse(response, wire)


def _key_of(handler: Handler) -> str:
    return handler.extension.uri or handler.extension.name


def _nested(card: core.Card, name: str) -> core.Card:
    """A child's card, with its paths as its parent serves them."""
    prefix = f"{core.CHILDREN_PATH}/{name}"
    for entry in (card.capabilities and card.capabilities.extensions) or ():
        params = entry.params or {}
        for holder in (params, *params.get("methods", {}).values()):
            if str(holder.get("endpoint")).startswith("/"):
                holder["endpoint"] = prefix + holder["endpoint"]
    return card.model_copy(
        update={"url": prefix + card.url, "additional_interfaces": [], "children_environments": None}
    )
