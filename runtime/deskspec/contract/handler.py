"""The base of every generated stub."""

from abc import ABC
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

from deskspec.contract.flat import flat
from deskspec.contract.model import JsonObject, Model
from deskspec.contract.operation import Extension, Kind, Operation
from deskspec.contract.schemas import field_lists, published


@dataclass(frozen=True)
class Context:
    """What a handler is told about a call's sender."""

    role: str = "default"
    correlation_id: str = ""
    patience_s: float | None = None
    """If set, the caller may give up on a call that lasts longer. A tool that only waits should answer by then."""
    origin: str = ""
    """The scheme and host at which the caller of an HTTP method reached the server."""
    turn: str | None = None
    """The id of the agent's turn, if the token is that of one."""


class Handler(ABC):
    """Implements one extension. Subclass a generated stub, fill in its operations, and give the server an instance."""

    extension: ClassVar[Extension]

    def card_params(self) -> Model | None:
        """What the card says about this extension."""
        return None

    def capabilities(self) -> Collection[str]:
        """Which of the capabilities that operations name under `needs` this handler has."""
        return ()

    def admits_agents(self, method: Operation[Any, Any]) -> bool:
        """Whether an agent token opens this method, and not only the control token."""
        return False

    def live_values(self) -> Mapping[str, object]:
        """The present values of the names in the tools' `live_description`."""
        return {}

    def card_entry(self) -> Model | None:
        """This extension's entry on the card. The generated stub builds it."""
        return None

    def served(self, kind: Kind | None = None) -> list[Operation[Any, Any]]:
        """The operations that this handler has the capabilities for."""
        capabilities = self.capabilities()
        return [
            operation
            for operation in self.extension.operations
            if kind in (None, operation.kind) and (operation.needs is None or operation.needs in capabilities)
        ]

    def request_schema(self, operation: Operation[Any, Any]) -> JsonObject:
        """An operation's request schema, with the bounds that this handler's params set."""
        params = self.card_params()
        return operation.bounded_request_schema(params.to_wire() if params else {})

    def listed_schema(self, tool: Operation[Any, Any]) -> JsonObject:
        """A tool's `inputSchema`, listed as it is given here. By default it is the flat form of `request_schema`."""
        return flat(published(self.request_schema(tool)))

    def advertised_shapes(self, method: Operation[Any, Any]) -> JsonObject:
        """A method's `request` on an environment's card is a schema. An agent's card lists the names of the fields."""
        if not self.extension.of_agent:
            return {"request": published(self.request_schema(method))}
        sides = {"request": field_lists(self.request_schema(method)), "response": field_lists(method.response_schema)}
        return {side: fields for side, fields in sides.items() if fields}

    def advertised_params(self) -> JsonObject | None:
        """`card_params`, and beside them how to call each method."""
        own = self.card_params()
        params = None if own is None else own.to_wire()
        methods = {
            method.name: {
                "method": method.verb,
                **({} if method.path == self.extension.endpoint else {"endpoint": method.path}),
                **self.advertised_shapes(method),
            }
            for method in self.served("method")
        }
        if not methods:
            return params
        shared = {"endpoint": self.extension.endpoint} if self.extension.endpoint else {}
        return {**(params or {}), **shared, "methods": methods}
