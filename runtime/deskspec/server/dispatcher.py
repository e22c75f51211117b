"""The one path that every call takes: authorise, coerce, validate, build the model, call."""

import asyncio
import logging
from collections.abc import Callable, Iterable
from contextlib import AbstractAsyncContextManager, AbstractContextManager, nullcontext
from typing import Any

from deskspec.contract import CodedError, Context, Handler, Model, UsageError
from deskspec.contract.operation import Kind
from deskspec.generated import core
from deskspec.server.endpoint import Endpoint
from deskspec.server.interruption import Interrupted, Interruptible
from deskspec.server.limits import count_values
from deskspec.server.logs import log_crash, logged_as
from deskspec.server.pause import Pause
from deskspec.server.tool_access import DisableTool, EnableTool, ToolAccess
from deskspec.server.watching import WatchedCall, Watcher

logger = logging.getLogger(__name__)

_VALUES_READ_ON_THE_LOOP = 500  # a few milliseconds of validation; more would hold up other callers


class Dispatcher:
    """An environment: a name, and the handlers whose operations it serves."""

    def __init__(self, name: str, handlers: Iterable[Handler] = ()) -> None:
        self.name = name
        self.endpoints: dict[Kind, dict[str, Endpoint]] = {"method": {}, "tool": {}, "rpc": {}}
        """By each operation's `address`."""
        self.children: dict[str, Dispatcher] = {}
        self.pause = Pause()
        """During a pause, `add` and `mount` replace what is there with its like."""
        self.around: Callable[[Endpoint], AbstractAsyncContextManager[None]] = lambda endpoint: nullcontext()
        """Gives the block in which a valid call's handler runs. Environments that are mounted later get it too."""
        self.hides_tools = True
        """False leaves hidden tools to a gateway, which lists our tools once and keeps its own rules."""
        self._watcher: Watcher | None = None
        self._app: str | None = None
        self._handlers: dict[str, Handler] = {}
        self._tool_access = ToolAccess()
        self._calls: set[Interruptible] = set()
        for handler in (*handlers, DisableTool(self._tool_access), EnableTool(self._tool_access)):
            self.add(handler)

    def add(self, handler: Handler) -> None:
        if not isinstance(handler, Handler):
            raise UsageError(f"{handler!r} isn't a handler; give an instance of a generated stub's subclass")
        extension = handler.extension.uri or handler.extension.name
        if extension in self._handlers and self.pause.reason:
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

    def mount(self, name: str, child: "Dispatcher") -> None:
        """Nest an environment in this one. Its tools join ours, since an agent has one MCP address."""
        if name in self.children and self.pause.reason:
            for handler in child._handlers.values():
                if not isinstance(handler, DisableTool | EnableTool):
                    self.children[name].add(handler)
            return
        if name in self.children:
            raise UsageError(f"there are two apps named {name}; rename or remove one")
        if taken := sorted(child.endpoints["tool"].keys() & self.endpoints["tool"].keys()):
            raise UsageError(f"{name} has a tool {taken[0]}, and that name is taken; rename it")
        self.children[name] = child
        child.pause, child.around = self.pause, self.around
        child._watcher, child._app = self._watcher, name
        self.endpoints["tool"].update(child.endpoints["tool"])

    def watch_with(self, watcher: Watcher) -> None:
        """Show it each call, also those to the environments that are mounted from now on."""
        self._watcher = watcher

    def watched(self, call: WatchedCall) -> AbstractContextManager[None]:
        """A block in which a call is answered. `call` uses it; so may whoever answers without an endpoint."""
        return self._watcher(call) if self._watcher else nullcontext()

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

    def tools_for(self, role: str) -> list[Endpoint]:
        return [tool for _, tool in sorted(self.endpoints["tool"].items()) if self._allows(role, tool)]

    async def call(self, endpoint: Endpoint, arguments: object, context: Context) -> Model:
        """Return the response. Whatever goes wrong is raised as a `CodedError`."""
        operation = endpoint.operation
        call = WatchedCall(
            operation.kind, endpoint.name, arguments, context, operation.effect == "read", self._app_of(endpoint)
        )
        call.secret_fields = endpoint.secret_fields
        with logged_as(context.correlation_id, arguments), self.watched(call):
            call.response = await self._answer(endpoint, arguments, context)
            return call.response

    def interrupt(self) -> None:
        """Cancel the calls under way. Their callers are told that the server is stopping."""
        for call in self._calls:
            call.interrupt()
        for child in self.children.values():
            child.interrupt()

    async def _answer(self, endpoint: Endpoint, arguments: object, context: Context) -> Model:
        name = endpoint.operation.path or endpoint.operation.name
        call = Interruptible()
        self._calls.add(call)
        try:
            with self.pause.admitting(endpoint, call):
                response = await call.run(self._call(endpoint, arguments, context))
        except CodedError as error:
            logger.debug("%s %s: %s", context.correlation_id, name, error.code)
            raise
        except asyncio.CancelledError:
            logger.debug("%s %s: cancelled", context.correlation_id, name)
            raise
        except Interrupted:
            raise core.DeviceUnavailableError("the server is stopping", applied="unknown", retryable=False) from None
        except Exception:
            raise endpoint.failure(log_crash(context.correlation_id, name)) from None
        finally:
            self._calls.discard(call)
        logger.debug("%s %s: ok", context.correlation_id, name)
        return response

    async def _call(self, endpoint: Endpoint, arguments: Any, context: Context) -> Model:
        operation = endpoint.operation
        if operation.kind == "tool" and not self._allows(context.role, endpoint):
            raise core.PermissionDeniedError(f"{operation.name} is disabled for the role {context.role}")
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
