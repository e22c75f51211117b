"""A quick test of whether a value fits a schema, for where nearly all do. `Validator` says what is wrong."""

import operator
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from typing import Any, TypeAlias

from deskspec.contract.model import JsonObject
from deskspec.contract.patterns import matches
from deskspec.contract.schemas import DEFS, asserts, types_of
from deskspec.contract.validation import TYPE_TESTS, SchemaFault, Validator

Test: TypeAlias = Callable[[Any], bool]

# The type that each limits, and whether a value of that type is within the limit.
_LIMITS: dict[str, tuple[str, Callable[[Any, Any], bool]]] = {
    "minimum": ("number", operator.ge),
    "maximum": ("number", operator.le),
    "exclusiveMinimum": ("number", operator.gt),
    "exclusiveMaximum": ("number", operator.lt),
    "minLength": ("string", lambda text, least: len(text) >= least),
    "maxLength": ("string", lambda text, most: len(text) <= most),
    "pattern": ("string", lambda text, pattern: matches(pattern, text)),
    "minItems": ("array", lambda items, least: len(items) >= least),
    "maxItems": ("array", lambda items, most: len(items) <= most),
}
_OF_OBJECTS = frozenset({"properties", "patternProperties", "required", "additionalProperties"})
_OWN_KEYWORDS = frozenset(
    {"type", "$ref", "items", "propertyNames", "anyOf", "oneOf", "enum", "const", *_OF_OBJECTS, *_LIMITS}
)
"""The usual ones, which are tested here for speed. `Validator` gets all others."""
_CHANGING_OTHERS = ("prefixItems", "unevaluatedProperties", "unevaluatedItems")


def fault_of(schema: JsonObject, value: object) -> SchemaFault | None:
    """`Validator.fault`, for one value. If it fits, jsonschema is seldom even imported."""
    return None if fit_test(schema)(value) else Validator(schema).fault(value)


def fit_test(schema: JsonObject, definitions: JsonObject | None = None) -> Test:
    """Read the schema once, into a function. `definitions` are those of the schema that this one is a part of."""
    known = schema.get("$defs", {}) if definitions is None else definitions

    @cache
    def defined(name: str) -> Test:
        return compiled(known[name])

    def compiled(part: JsonObject) -> Test:
        tests = list(tests_of(part))
        if len(tests) == 1:
            return tests[0]

        def passes_all(value: object) -> bool:
            for test in tests:  # noqa: SIM110 - a generator would double the time
                if not test(value):
                    return False
            return True

        return passes_all

    def tests_of(part: JsonObject) -> Iterator[Test]:
        if not part.keys().isdisjoint(_CHANGING_OTHERS):
            yield Validator({**part, "$defs": known}).fits
            return
        if types := [TYPE_TESTS[name] for name in types_of(part)]:
            yield types[0] if len(types) == 1 else lambda value: any(test(value) for test in types)
        if "$ref" in part:
            yield lambda value: defined(part["$ref"].removeprefix(DEFS))(value)
        if not _OF_OBJECTS.isdisjoint(part):
            yield _object_test(part, compiled)
        if "items" in part:
            item = compiled(part["items"])
            yield lambda value: not isinstance(value, list) or all(map(item, value))
        if "propertyNames" in part:
            key = compiled(part["propertyNames"])
            yield lambda value: not isinstance(value, dict) or all(map(key, value))
        if any_of := list(map(compiled, part.get("anyOf", ()))):
            yield lambda value: any(test(value) for test in any_of)
        if one_of := list(map(compiled, part.get("oneOf", ()))):
            yield lambda value: sum(test(value) for test in one_of) == 1
        if "enum" in part:
            yield _member_test(part["enum"])
        if "const" in part:
            yield _member_test([part["const"]])
        for keyword in _LIMITS.keys() & part.keys():
            yield _limit_test(keyword, part[keyword])
        if others := {key: value for key, value in part.items() if key not in _OWN_KEYWORDS and asserts(key)}:
            yield Validator({**others, "$defs": known}).fits

    return compiled(schema)


def _object_test(schema: JsonObject, compiled: Callable[[JsonObject], Test]) -> Test:
    fields = {name: compiled(inner) for name, inner in schema.get("properties", {}).items()}
    required, others = frozenset(schema.get("required", ())), schema.get("additionalProperties", True)
    other: Test = compiled(others) if isinstance(others, dict) else lambda value: bool(others)

    patterns = [(pattern, compiled(inner)) for pattern, inner in schema.get("patternProperties", {}).items()]

    def test(value: object) -> bool:
        if not isinstance(value, dict):
            return True
        for name, item in value.items():
            own = fields.get(name)
            for pattern, fits in patterns:
                if matches(pattern, name):
                    if not fits(item):
                        return False
                    own = own or _anything
            if not (own or other)(item):
                return False
        return value.keys() >= required

    return test


def _anything(_value: object) -> bool:
    return True


def _limit_test(keyword: str, limit: object) -> Test:
    kind, is_within = _LIMITS[keyword]
    applies = TYPE_TESTS[kind]
    return lambda value: not applies(value) or is_within(value, limit)


def _member_test(members: Sequence[object]) -> Test:
    texts = {member for member in members if isinstance(member, str)}
    if len(texts) == len(members):
        return lambda value: isinstance(value, str) and value in texts
    validator = Validator({"enum": members})
    return lambda value: value in texts if isinstance(value, str) else validator.fits(value)
