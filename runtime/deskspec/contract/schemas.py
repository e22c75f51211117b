"""Reading the JSON Schemas that the generator writes beside a module."""

import json
from collections.abc import Callable, Iterator
from functools import cache, cached_property
from pathlib import Path
from typing import Any

from deskspec.contract.model import JsonObject

DEFS = "#/$defs/"
_ONE_SCHEMA = ("items", "additionalProperties", "propertyNames")
_NAMED_SCHEMAS = ("properties", "$defs")
_LISTED_SCHEMAS = ("oneOf", "anyOf")
_NESTING = frozenset({*_ONE_SCHEMA, *_NAMED_SCHEMAS, *_LISTED_SCHEMAS})


class Schemas:
    """One module's schemas, read on first use.

    A reference that names a file (`core.json#/$defs/Part`) is filled in. A local one closes a cycle, and stays.
    """

    def __init__(self, module_file: str) -> None:
        module = Path(module_file)
        self._path = module.parent / "schemas" / f"{module.stem}.json"

    @cached_property
    def _definitions(self) -> dict[str, JsonObject]:
        @cache
        def read(file: str) -> dict[str, JsonObject]:
            definitions: dict[str, JsonObject] = json.loads(self._path.with_name(file).read_bytes())["$defs"]
            return definitions

        @cache
        def definition(file: str, name: str) -> JsonObject:
            return filled(read(file)[name])

        def filled(schema: JsonObject) -> JsonObject:
            if not _NESTING.isdisjoint(schema):
                schema = map_children(schema, filled)
            if schema.get("$ref", DEFS).startswith(DEFS):
                return schema
            return {**definition(*schema.pop("$ref").split(DEFS)), **schema}

        # All at once, because the files may be regenerated or removed while a server runs.
        return {name: definition(self._path.name, name) for name in read(self._path.name)}

    def load(self) -> None:
        """Read them now, as their files are about to go."""
        _ = self._definitions

    def __getitem__(self, name: str) -> JsonObject:
        """The schema of a named type or of an operation's side (`click.request`), complete in itself."""
        return standalone(self._definitions[name], self._definitions)


def standalone(schema: JsonObject, definitions: dict[str, JsonObject]) -> JsonObject:
    """The schema with those definitions that it refers to, directly or not."""
    needed: dict[str, JsonObject] = {}
    pending = [schema]
    while pending:
        for _, inner in walk(pending.pop()):
            name = inner.get("$ref", "").removeprefix(DEFS)
            if name and name not in needed:
                needed[name] = definitions[name]
                pending.append(needed[name])
    return {**schema, "$defs": needed} if needed else schema


def resolved(schema: JsonObject, definitions: dict[str, JsonObject]) -> JsonObject:
    """The schema with its own reference followed, and what stands beside that laid over the target."""
    if "$ref" not in schema:
        return schema
    beside = {keyword: value for keyword, value in schema.items() if keyword != "$ref"}
    return {**resolved(definitions[schema["$ref"].removeprefix(DEFS)], definitions), **beside}


def walk(schema: JsonObject, path: tuple[str | int, ...] = ()) -> Iterator[tuple[tuple[str | int, ...], JsonObject]]:
    """The schema and each one inside it, with its path."""
    yield path, schema
    for keyword, value in schema.items():
        if keyword in _ONE_SCHEMA and isinstance(value, dict):
            yield from walk(value, (*path, keyword))
        elif keyword in _NAMED_SCHEMAS:
            for name, inner in value.items():
                yield from walk(inner, (*path, keyword, name))
        elif keyword in _LISTED_SCHEMAS:
            for index, inner in enumerate(value):
                yield from walk(inner, (*path, keyword, index))


def map_children(schema: JsonObject, change: Callable[[JsonObject], JsonObject]) -> JsonObject:
    """A copy in which `change` has been applied to each schema directly inside."""
    changed = dict(schema)
    for keyword, value in schema.items():
        if keyword in _ONE_SCHEMA and isinstance(value, dict):
            changed[keyword] = change(value)
        elif keyword in _NAMED_SCHEMAS:
            changed[keyword] = {name: change(inner) for name, inner in value.items()}
        elif keyword in _LISTED_SCHEMAS:
            changed[keyword] = [change(inner) for inner in value]
    return changed


def with_bounds(schema: JsonObject, params: JsonObject) -> JsonObject:
    """Fill in each `x-bounds` from the card's params. A param that is absent sets no bound."""
    bounded = map_children(schema, lambda inner: with_bounds(inner, params))
    for keyword, path in schema.get("x-bounds", {}).items():
        bound: Any = params
        for key in path.split("."):
            bound = (bound or {}).get(key)
        if bound is not None:
            bounded[keyword] = bound
    return bounded


def published(schema: JsonObject) -> JsonObject:
    """The schema without our own keywords, which strict clients refuse."""
    return {keyword: value for keyword, value in map_children(schema, published).items() if keyword[:2] != "x-"}


def types_of(schema: JsonObject) -> list[str]:
    """The JSON types that a schema names; none if it names none."""
    declared = schema.get("type", [])
    return [declared] if isinstance(declared, str) else list(declared)


def branches_of(schema: JsonObject) -> list[JsonObject]:
    """The alternatives of a union; none if it isn't one."""
    return [*schema.get("oneOf", ()), *schema.get("anyOf", ())]


def field_lists(schema: JsonObject) -> JsonObject:
    """An object's fields by name, as on an agent's card."""
    required = list(schema.get("required", ()))
    optional = [name for name in schema.get("properties", ()) if name not in required]
    return {key: names for key, names in (("required", required), ("optional", optional)) if names}


def write_only_fields(schema: JsonObject) -> Iterator[str]:
    """The names of the properties, at any depth, that are marked `writeOnly`."""
    for _, part in walk(schema):
        for name, inner in part.get("properties", {}).items():
            target = schema.get("$defs", {}).get(inner.get("$ref", "").removeprefix(DEFS), {})
            if (target | inner).get("writeOnly"):
                yield name
