"""One operation, bound to the handler that serves it."""

import inspect
from collections.abc import Awaitable, Callable
from functools import cached_property, lru_cache
from typing import Any

from deskspec.contract import CodedError, Context, Handler, JsonObject, Model, Operation, UsageError
from deskspec.contract.fitting import Test, fit_test
from deskspec.contract.query import repeated_fields
from deskspec.contract.schemas import published, write_only_fields
from deskspec.contract.validation import SchemaFault, Validator
from deskspec.generated import core
from deskspec.server.coercion import Coercion, TextRule


class Endpoint:
    """Reads an operation's requests, and holds the handler's method that answers them."""

    def __init__(self, handler: Handler, operation: Operation[Any, Any]) -> None:
        self.extension, self.operation = handler.extension, operation
        self.name = f"{handler.extension.name}.{operation.name}" if operation.kind == "method" else operation.name
        self.function = _implementation(handler, operation)
        self._handler = handler

    def rebind(self, handler: Handler) -> None:
        """Serve another handler of the same kind. Routes keep their endpoints for good."""
        self.function, self._handler = _implementation(handler, self.operation), handler

    @cached_property
    def input_schema(self) -> JsonObject:
        """What a listing shows. Calls are validated against the exact schema."""
        return self._handler.listed_schema(self.operation)

    @cached_property
    def output_schema(self) -> JsonObject:
        """It admits a refusal too, since the TypeScript SDK holds one to it."""
        return _or_refusal(published(self.operation.response_schema))

    @cached_property
    def secret_fields(self) -> frozenset[str]:
        return frozenset(write_only_fields(self.operation.request_schema))

    @cached_property
    def repeated_fields(self) -> dict[str, str]:
        return repeated_fields(self.operation.request_schema)

    @property
    def description(self) -> str:
        live = self.operation.live_description
        if live is None:
            return self.operation.description
        for name, value in self._handler.live_values().items():
            live = live.replace(f"{{{name}}}", str(value))
        return f"{self.operation.description}\n\n{live}"

    @property
    def failure(self) -> type[CodedError]:
        """The error for an exception that has no code."""
        default = core.ExtensionFailedError if self.operation.kind == "method" else core.InternalError
        return self.operation.failure or default

    def read(self, arguments: object) -> Model:
        """Coerce, validate and build the request, or raise the coded refusal."""
        coerced = self._coercion(arguments)
        if not self._request_fits(coerced) and (fault := self._validator.fault(coerced)):
            raise self._refusal(fault)(fault.message if fault.path else f"the request {fault.problem}", hint=fault.hint)
        request: Model = self.operation.request.from_wire(coerced)
        return request

    def response_fault(self, response: JsonObject) -> SchemaFault | None:
        """How a response misses its schema, if it does."""
        return None if self._response_fits(response) else Validator(self.operation.response_schema).fault(response)

    @cached_property
    def _request_fits(self) -> Test:
        return fit_test(self._schema)

    @cached_property
    def _response_fits(self) -> Test:
        return fit_test(self.operation.response_schema)

    def _refusal(self, fault: SchemaFault) -> type[CodedError]:
        if self.operation.kind == "rpc":
            return core.InvalidParamsError
        if fault.code:
            return {**core.ERRORS, **{error.code: error for error in self.operation.errors}}[fault.code]
        if self.operation.kind == "method" and fault.kind != "value":
            return core.InvalidParamsError
        return core.InvalidArgumentError

    @cached_property
    def _schema(self) -> JsonObject:
        return self._handler.request_schema(self.operation)

    @cached_property
    def _validator(self) -> Validator:
        return Validator(self._schema)

    @cached_property
    def _coercion(self) -> Coercion:
        text: TextRule = "never"
        if self.operation.kind == "tool" or self.operation.verb == "GET":
            text = "everything"
        elif self.operation.kind == "method" and not self._handler.extension.of_agent:
            text = "scalars"
        return Coercion(self._schema, text)


def _or_refusal(schema: JsonObject) -> JsonObject:
    """`properties` stays at the top wherever it can, because clients make their types from it."""
    refusal = {"required": [name for name, field in core.Error.model_fields.items() if field.is_required()]}
    kept = {"type", "title", "description", "$schema", "$defs"}
    if not schema.get("properties", {}).keys() & core.Error.model_fields.keys():
        kept |= set() if "additionalProperties" in schema or "unevaluatedProperties" in schema else {"properties"}
    success = {keyword: value for keyword, value in schema.items() if keyword not in kept}
    top = {keyword: value for keyword, value in schema.items() if keyword in kept}
    return {**top, "anyOf": [success, refusal]} if success else top


def _implementation(handler: Handler, operation: Operation[Any, Any]) -> Callable[[Any, Context], Awaitable[Model]]:
    """The handler's method, checked now so that a slip shows at start and not at the first call."""
    name = operation.python_name
    function: Callable[[Any, Context], Awaitable[Model]] = getattr(handler, name)
    stub = next(cls for cls in type(handler).__mro__ if "extension" in vars(cls))
    cure = f"define `async def {name}(self, request, context)`"
    if getattr(function, "__func__", function) is vars(stub).get(name):
        raise UsageError(f"{type(handler).__name__} doesn't implement {operation.name}; {cure}")
    if not (_takes(function.__func__, 3) if inspect.ismethod(function) else _takes.__wrapped__(function, 2)):
        raise UsageError(f"{type(handler).__name__}.{name} takes the wrong arguments; {cure}")
    if not inspect.iscoroutinefunction(function):
        raise UsageError(f"{type(handler).__name__}.{name} isn't async; {cure}")
    return function


@lru_cache(maxsize=1024)  # Each lease and each boot binds the same methods again.
def _takes(function: Callable[..., object], arguments: int) -> bool:
    try:
        inspect.signature(function).bind(*[None] * arguments)
    except TypeError:
        return False
    return True
