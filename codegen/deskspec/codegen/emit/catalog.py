"""What OpenAPI and the reference look up across a spec's files: definitions, errors and the core."""

from collections.abc import Iterable, Sequence
from typing import Any

from deskspec.codegen.generate import load_modules
from deskspec.codegen.model import Error, Module, Named, Operation
from deskspec.codegen.spec import Spec, operations_of
from deskspec.contract import JsonObject

# What the server itself may answer with, whatever an operation lists.
ROUTE_CODES = ("invalid_argument", "unauthorized", "permission_denied", "request_too_large")
METHOD_CODES = ("invalid_params", *ROUTE_CODES, "device_unavailable")
METHOD_FAILURE = "extension_failed"
OTHER_FAILURE = "internal"


class Catalog:
    """An index of the errors, operations and core constants of a whole spec."""

    def __init__(self, modules: Sequence[Module]) -> None:
        self.spec = Spec([module.document for module in modules])
        own_core = [module for module in modules if module.document is self.spec.core]
        (self._core,) = own_core or load_modules(self.spec.core.path)
        self._errors = {(module.name, False, error.name): error for module in modules for error in module.errors}
        self._errors |= {("core", True, error.name): error for error in self._core.errors}
        self._keys = {
            (module.name, kind, name): keys
            for module in modules
            for _, kind, name, keys in operations_of(module.document)
        }

    def constant(self, name: str) -> Any:
        return next(constant.value for constant in self._core.constants if constant.name == name)

    def core_errors(self, codes: Iterable[str]) -> list[Error]:
        by_code = {error.code: error for error in self._core.errors}
        return [by_code[code] for code in codes]

    def error(self, name: Named) -> Error:
        return self._errors[name.module, name.built_in, name.name]

    def keys(self, module: Module, operation: Operation) -> JsonObject:
        """An operation as its file has it, where schemas still name the types that they use."""
        return self._keys[module.name, operation.kind, operation.name]
