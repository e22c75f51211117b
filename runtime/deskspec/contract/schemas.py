"""Reading the JSON Schemas that the generator writes beside a module."""

import json
import sys
from collections.abc import Callable, Iterator
from functools import cache, cached_property
from pathlib import Path
from typing import Any

from deskspec.contract.model import JsonObject
from deskspec.contract.patterns import matches

DEFS = "#/$defs/"
NEVER: JsonObject = {"not": {}}
"""The schema that no value fits, which is how `false` is stored."""

_ONE_SCHEMA = frozenset(
    """items additionalProperties propertyNames not if then else contains unevaluatedItems unevaluatedProperties
    contentSchema""".split()  # noqa: SIM905
)
_NAMED_SCHEMAS = frozenset({"properties", "$defs", "definitions", "patternProperties", "dependentSchemas"})
_LISTED_SCHEMAS = frozenset({"oneOf", "anyOf", "allOf", "prefixItems"})
_IN_PLACE = frozenset({"oneOf", "anyOf", "allOf", "not", "if", "then", "else", "dependentSchemas"})
_NOTES = frozenset(
    """title description default examples deprecated readOnly writeOnly discriminator contentEncoding contentMediaType
    contentSchema $comment $schema $id $anchor $dynamicAnchor $vocabulary $defs definitions""".split()  # noqa: SIM905
)
_JSON_TYPES = {bool: "boolean", int: "integer", float: "number", str: "string", list: "array", dict: "object"}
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


def children(schema: JsonObject) -> list[tuple[tuple[str | int, ...], Any]]:
    """Each schema directly inside, booleans too, with its path."""
    found: list[tuple[tuple[str | int, ...], Any]] = []
    for keyword, value in () if _NESTING.isdisjoint(schema) else schema.items():
        if keyword in _ONE_SCHEMA:
            found.append(((keyword,), value))
        elif keyword in _NAMED_SCHEMAS:
            found += [((keyword, name), inner) for name, inner in value.items()]
        elif keyword in _LISTED_SCHEMAS:
            found += [((keyword, index), inner) for index, inner in enumerate(value)]
    return found


def walk(schema: JsonObject, path: tuple[str | int, ...] = ()) -> Iterator[tuple[tuple[str | int, ...], JsonObject]]:
    """The schema and each one inside it that is no boolean, with its path."""
    pending = [(path, schema)]
    while pending:
        path, schema = found = pending.pop()
        yield found
        if not _NESTING.isdisjoint(schema):
            pending += reversed([(path + steps, inner) for steps, inner in children(schema) if isinstance(inner, dict)])


def in_place(schema: JsonObject) -> list[JsonObject]:
    """The schemas directly inside that are applied to the same value, and not to an item or a property."""
    return [inner for steps, inner in children(schema) if steps[0] in _IN_PLACE]


def asserts(keyword: str) -> bool:
    """Whether a keyword can make a value unfit, and is not only a note."""
    return keyword not in _NOTES and not keyword.startswith("x-")


def is_declared(schema: JsonObject, name: str) -> bool:
    """Whether `properties` or `patternProperties` covers a name."""
    return name in schema.get("properties", ()) or bool(_matching(schema, name))


def property_schemas(schema: JsonObject, name: str) -> list[JsonObject]:
    """The schemas that an object's schema gives a property, by name, by pattern or as an additional one."""
    named = [schema["properties"][name]] if name in schema.get("properties", ()) else []
    others = schema.get("additionalProperties")
    return [*named, *_matching(schema, name)] or ([others] if isinstance(others, dict) else [])


def _matching(schema: JsonObject, name: str) -> list[JsonObject]:
    if "patternProperties" not in schema:
        return []
    return [inner for pattern, inner in schema["patternProperties"].items() if matches(pattern, name)]


def item_schema(schema: JsonObject, index: int) -> JsonObject:
    """The schema that an array's schema gives the item at an index."""
    prefix = schema.get("prefixItems", ())
    item: JsonObject = prefix[index] if index < len(prefix) else schema.get("items", {})
    return item


def map_children(schema: JsonObject, change: Callable[[JsonObject], JsonObject]) -> JsonObject:
    """A copy in which `change` has been applied to each schema directly inside."""
    changed = dict(schema)
    if _NESTING.isdisjoint(schema):
        return changed
    for keyword, value in schema.items():
        if keyword in _ONE_SCHEMA and isinstance(value, dict):
            changed[keyword] = change(value)
        elif keyword in _NAMED_SCHEMAS:
            changed[keyword] = {name: change(each) if isinstance(each, dict) else each for name, each in value.items()}
        elif keyword in _LISTED_SCHEMAS:
            changed[keyword] = [change(each) if isinstance(each, dict) else each for each in value]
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
    """The schema without `x-` keywords, which strict clients refuse."""
    return {keyword: value for keyword, value in map_children(schema, published).items() if keyword[:2] != "x-"}


def types_of(schema: JsonObject) -> list[str]:
    """The JSON types that a schema names; none if it names none."""
    declared = schema.get("type", [])
    return [declared] if isinstance(declared, str) else list(declared)


def listed_values(schema: JsonObject) -> list[Any]:
    """The `const`, or else the members of the `enum`; none if it has neither."""
    return [schema["const"]] if "const" in schema else list(schema.get("enum", ()))


def possible_types(schema: JsonObject) -> list[str]:
    """The types that a schema names, or else those of its listed values."""
    listed = (_JSON_TYPES.get(type(member), "null") for member in listed_values(schema))
    return types_of(schema) or list(dict.fromkeys(listed))


def branches_of(schema: JsonObject) -> list[JsonObject]:
    """The alternatives of a union; none if it isn't one."""
    return [*schema.get("oneOf", ()), *schema.get("anyOf", ())]


def field_lists(schema: JsonObject) -> JsonObject:
    """An object's fields by name, as on an agent's card."""
    required = list(schema.get("required", ()))
    optional = [name for name in schema.get("properties", ()) if name not in required]
    return {key: names for key, names in (("required", required), ("optional", optional)) if names}


def write_only_fields(schema: JsonObject) -> Iterator[str]:
    """The names of the properties, at any depth, that are marked `writeOnly`, or have a branch that is."""
    definitions = schema.get("$defs", {})

    def is_secret(part: JsonObject) -> bool:
        whole = resolved(part, definitions)
        return bool(whole.get("writeOnly")) or any(map(is_secret, in_place(whole)))

    for _, part in walk(schema):
        yield from (name for name, inner in part.get("properties", {}).items() if is_secret(inner))


def is_number(value: object) -> bool:
    # NaN and the infinities aren't JSON, and a larger integer can't become a float.
    return isinstance(value, int | float) and not isinstance(value, bool) and abs(value) <= sys.float_info.max


def is_integer(value: Any) -> bool:
    if type(value) is int:  # As nearly all are.
        return abs(value) <= sys.float_info.max
    return is_number(value) and value == int(value)
