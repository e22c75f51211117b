"""`schemas/`: one JSON Schema for each request, response and type, complete in itself."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from urllib.parse import quote

from deskspec.codegen.emit.package_data import DIALECT
from deskspec.codegen.emit.portable import portable
from deskspec.codegen.emit.rendering import json_text
from deskspec.codegen.load import meta_schema
from deskspec.codegen.model import Module
from deskspec.contract import JsonObject


@dataclass(frozen=True)
class SchemaFile:
    """One published schema, with its path, its `$id` and its examples."""

    path: str
    id: str
    schema: JsonObject
    examples: Sequence[JsonObject] = ()


def emit(modules: Sequence[Module]) -> dict[str, str]:
    files = (file for module in modules for file in (*types_in(module), *sides_in(module)))
    schemas = {file.path: {"$schema": DIALECT, "$id": file.id, **portable(file.schema)} for file in files}
    return {path: json_text(schema) for path, schema in {**schemas, "meta-schema.json": meta_schema()}.items()}


def types_in(module: Module) -> Iterator[SchemaFile]:
    for name, schema in module.schemas.items():
        yield SchemaFile(f"{module.name}/{name}.json", _id(module, "types", name), schema)


def sides_in(module: Module) -> Iterator[SchemaFile]:
    """The request and the response of each operation. An id has the wire's name, so `python_name` can't move it."""
    for operation in module.operations:
        for side, schema in (("request", operation.request_schema), ("response", operation.response_schema)):
            yield SchemaFile(
                f"{module.name}/{operation.python_name}.{side}.json",
                _id(module, operation.kind, operation.name, side),
                schema,
                [getattr(example, side) for example in operation.examples],
            )


def _id(module: Module, *steps: str) -> str:
    base = module.uri or f"urn:deskspec:module:{module.name}"
    return "/".join([quote(base, safe=":/"), "schemas", *(quote(step, safe="") for step in steps)])
