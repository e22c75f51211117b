"""The JSON beside the generated modules: their schemas, and the spec that they came from."""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence

from deskspec.codegen import names
from deskspec.codegen.emit.rendering import NOTICE
from deskspec.codegen.load import Document
from deskspec.codegen.model import Module
from deskspec.codegen.spec import NO_FIELDS, Definition, Spec, operations_of, roots_of
from deskspec.contract import JsonObject
from deskspec.contract.schemas import DEFS, map_children

DIALECT = "https://json-schema.org/draft/2020-12/schema"


def emit(modules: Sequence[Module]) -> dict[str, str]:
    files = {f"spec/{module.document.path.stem}.json": module.document.data for module in modules}
    for stem, definitions in _definitions_by_file(modules).items():
        files[f"schemas/{stem}.json"] = {"$schema": DIALECT, "$comment": NOTICE, "$defs": definitions}
    return {name: _compact(document) + "\n" for name, document in files.items()}


def _definitions_by_file(modules: Sequence[Module]) -> dict[str, JsonObject]:
    """Each schema once, in the form that `Schemas` reads.

    What a user's spec takes from deskspec's is copied, so that an upgrade can't change what the user's package serves.
    """
    spec = Spec([module.document for module in modules])
    files: dict[str, JsonObject] = defaultdict(dict)
    for module in modules:
        files[module.name].update(_own_schemas(spec, module))
        reached = spec.reached((schema, module.document) for _, schema in roots_of(module.document))
        for definition in sorted(reached, key=spec.full_name):
            stem, _, name = spec.full_name(definition).rpartition(".")
            if not spec.is_own(definition.document):
                files[stem][name] = _stored(spec, definition.schema, definition.document)
            if spec.is_cyclic(definition):
                files[module.name][spec.full_name(definition)] = {"$ref": _file_reference(spec, definition)}
    return files


def _own_schemas(spec: Spec, module: Module) -> Iterator[tuple[str, JsonObject]]:
    document = module.document
    for key, schema in document.data.get("$defs", {}).items():
        yield names.type_name(key), _stored(spec, schema, document)
    if "params" in document.data:
        yield "Params", _stored(spec, document.data["params"], document)
    for operation, (*_, keys) in zip(module.operations, operations_of(document), strict=True):
        request = _stored(spec, keys.get("request", NO_FIELDS), document)
        if operation.request_schema.get("additionalProperties") is False:
            request["additionalProperties"] = False
        yield f"{operation.python_name}.request", request
        yield f"{operation.python_name}.response", _stored(spec, keys.get("response", NO_FIELDS), document)


def _stored(spec: Spec, schema: JsonObject, source: Document, *, is_nested: bool = False) -> JsonObject:
    """The schema with references by file, which are filled in on load, and local ones for cycles, which stay."""
    stored = map_children(schema, lambda inner: _stored(spec, inner, source, is_nested=True))
    if "$ref" in schema:
        target = spec.target(schema, source)
        stays = is_nested and spec.is_cyclic(target)
        stored["$ref"] = DEFS + spec.full_name(target) if stays else _file_reference(spec, target)
    return stored


def _file_reference(spec: Spec, definition: Definition) -> str:
    stem, _, name = spec.full_name(definition).rpartition(".")
    return f"{stem}.json{DEFS}{name}"


def _compact(value: object, depth: int = 0) -> str:
    """JSON with one line for each definition or operation, so that a diff shows which of them changed."""
    if depth == 2 or not value or not isinstance(value, dict):
        return json.dumps(value, ensure_ascii=False)
    indent = "  " * depth
    entries = (f"{indent}  {_compact(key)}: {_compact(item, depth + 1)}" for key, item in value.items())
    return "{\n" + ",\n".join(entries) + f"\n{indent}}}"
