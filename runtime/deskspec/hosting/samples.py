"""Values for a schema: those that it states, and stand-ins where it states none."""

import math
from typing import Any

from deskspec.contract import ABSENT, JsonObject
from deskspec.contract.schemas import branches_of, types_of

_FORMATTED = {
    "date-time": "2000-01-01T00:00:00Z",
    "date": "2000-01-01",
    "time": "00:00:00Z",
    "uuid": "00000000-0000-0000-0000-000000000000",
}


def stated(schema: JsonObject) -> Any:
    """Its default, constant or first example, or an object of what its properties state. Otherwise `ABSENT`."""
    for keyword in ("default", "const"):
        if keyword in schema:
            return schema[keyword]
    if schema.get("examples"):
        return schema["examples"][0]
    values = {name: stated(inner) for name, inner in schema.get("properties", {}).items()}
    return {name: value for name, value in values.items() if value is not ABSENT} or ABSENT


def completed(schema: JsonObject, value: Any) -> Any:
    """The value with a stand-in for each required part that is absent. A stand-in may miss a `pattern`."""
    if value is ABSENT:
        value = _stand_in(schema)
    if not isinstance(value, dict):
        return value
    parts = {
        name: completed(inner, value.get(name, stated(inner)))
        for name, inner in schema.get("properties", {}).items()
        if name in value or name in schema.get("required", ())
    }
    return {**value, **parts}


def _stand_in(schema: JsonObject) -> Any:
    if "enum" in schema:
        return schema["enum"][0]
    if branches := branches_of(schema):
        # A `$ref` that is left in a schema is a cycle, which another branch may end.
        return _sample(min(branches, key=lambda branch: "$ref" in branch))
    match types_of(schema):
        case ["object", *_]:
            return {}
        case ["array", *_]:
            items = schema.get("items", {})
            members = items.get("enum") or [_sample(items) for _ in range(schema.get("minItems", 0))]
            return members[: schema.get("maxItems")]
        case ["string", *_]:
            text = "mock".ljust(schema.get("minLength", 0), "k")[: schema.get("maxLength")]
            return _FORMATTED.get(schema.get("format", ""), text)
        case ["integer" | "number" as kind, *_]:
            return _number(schema, is_whole=kind == "integer")
        case ["boolean", *_]:
            return False
    return None


def _sample(schema: JsonObject) -> Any:
    return completed(schema, stated(schema))


def _number(schema: JsonObject, *, is_whole: bool) -> Any:
    """The whole number in range that is nearest to 1, or else the middle of the range."""
    low: Any = schema.get("exclusiveMinimum", schema.get("minimum", -math.inf))
    high: Any = schema.get("exclusiveMaximum", schema.get("maximum", math.inf))
    if low < 1 < high:
        return 1
    if low >= 1:
        whole = math.floor(low) + 1 if "exclusiveMinimum" in schema else math.ceil(low)
    else:
        whole = math.ceil(high) - 1 if "exclusiveMaximum" in schema else math.floor(high)
    return whole if is_whole or low < whole < high or math.isinf(high - low) else (low + high) / 2
