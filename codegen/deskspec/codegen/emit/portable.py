"""Rewriting a schema so that the strictest validators compile it, and give the verdicts that ours does."""

from collections.abc import Sequence

from deskspec.contract import JsonObject
from deskspec.contract.schemas import map_children, types_of

CHECKED_FORMATS = ("date-time", "date", "time", "uuid")

_NUMERIC = ("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum")
_KEYWORDS: dict[str, Sequence[str]] = {
    "object": ("properties", "required", "additionalProperties", "propertyNames", "minProperties", "maxProperties"),
    "array": ("items", "minItems", "maxItems", "uniqueItems"),
    "string": ("minLength", "maxLength", "pattern", "format"),
    "number": _NUMERIC,
    "integer": _NUMERIC,
    "boolean": (),
    "null": (),
}
_TYPED = {keyword for keywords in _KEYWORDS.values() for keyword in keywords}
_EVERY_TYPE = [name for name in _KEYWORDS if name != "integer"]


def portable(schema: JsonObject, around: Sequence[str] = ()) -> JsonObject:
    """The schema without our keywords, and with each rule beside the one type that it is for.

    `around` has the types that an enclosing union has already narrowed the value to.
    """
    types = types_of(schema) or list(around)
    plain = {keyword: value for keyword, value in schema.items() if not keyword.startswith("x-")}
    result = map_children(plain, portable)
    for union in ("oneOf", "anyOf"):
        if union in plain:
            result[union] = [portable(branch, () if _is_mixed(types) else types) for branch in plain[union]]
    if result.get("format", CHECKED_FORMATS[0]) not in CHECKED_FORMATS:
        result.setdefault("$comment", f"format: {result.pop('format')}")
    if "required" in result and "additionalProperties" not in result:
        known = result.get("properties", {})
        result["properties"] = {**known, **{name: {} for name in result["required"] if name not in known}}
    if not _is_mixed(types) and (types or _TYPED.isdisjoint(result)):
        applicable = {keyword for name in types for keyword in _KEYWORDS[name]}
        return {keyword: value for keyword, value in result.items() if keyword in applicable or keyword not in _TYPED}
    return _split_by_type(result, types or _EVERY_TYPE)


def _is_mixed(types: Sequence[str]) -> bool:
    return len({*types} - {"null"}) > 1


def _split_by_type(schema: JsonObject, types: Sequence[str]) -> JsonObject:
    forms = [{"type": name, **{key: schema[key] for key in _KEYWORDS[name] if key in schema}} for name in types]
    shared = {keyword: value for keyword, value in schema.items() if keyword != "type" and keyword not in _TYPED}
    return {**shared, "allOf": [{"anyOf": forms}]} if "anyOf" in shared else {**shared, "anyOf": forms}
