"""The JSON beside the generated modules: their schemas, and the spec that they came from."""

from collections.abc import Sequence

from deskspec.codegen.emit.rendering import NOTICE, json_text
from deskspec.codegen.model import Module
from deskspec.contract import JsonObject

DIALECT = "https://json-schema.org/draft/2020-12/schema"


def emit(modules: Sequence[Module]) -> dict[str, str]:
    files = {}
    for module in modules:
        document = {"$schema": DIALECT, "$comment": NOTICE, "$defs": _definitions(module)}
        files[f"schemas/{module.name}.json"] = json_text(document)
        files[f"spec/{module.document.path.stem}.json"] = json_text(module.document.data)
    return files


def _definitions(module: Module) -> dict[str, JsonObject]:
    schemas = dict(module.schemas)
    for operation in module.operations:
        schemas[f"{operation.python_name}.request"] = operation.request_schema
        schemas[f"{operation.python_name}.response"] = operation.response_schema
    cycles = {name: cycle for schema in schemas.values() for name, cycle in schema.get("$defs", {}).items()}
    bare = {name: {key: value for key, value in schema.items() if key != "$defs"} for name, schema in schemas.items()}
    return {**bare, **cycles}
