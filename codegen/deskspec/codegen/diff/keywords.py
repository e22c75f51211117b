"""How the keywords of two schemas differ, leaving aside the schemas inside them."""

import json
import math
from collections.abc import Iterator
from typing import Any, Literal, NamedTuple

from deskspec.contract import JsonObject
from deskspec.contract.schemas import types_of

Kind = Literal["tighter", "looser", "added", "removed", "default", "text", "unknown"]


class Difference(NamedTuple):
    """One way in which two schemas differ, and where."""

    kind: Kind
    path: str
    detail: str


Differences = Iterator[Difference]

NOTES = frozenset({"title", "description", "examples", "deprecated", "$comment"})
_KEYWORDS_OF = {
    "number": ("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"),
    "string": ("minLength", "maxLength", "pattern", "format"),
    "array": ("items", "minItems", "maxItems", "uniqueItems"),
    "object": ("properties", "required", "additionalProperties", "propertyNames", "minProperties", "maxProperties"),
}
SHAPE = frozenset({"type", "enum", "const"}.union(*_KEYWORDS_OF.values()))
_UNDERSTOOD = SHAPE | NOTES | {"$defs", "default", "oneOf", "anyOf", "x-bounds", "x-refuse-null"}
# A number is an integer or a fraction, so that types can be compared as sets.
_ALL_TYPES = frozenset({"integer", "fraction", "string", "boolean", "array", "object", "null"})
_TYPE_OF = {int: "integer", float: "fraction", str: "string", bool: "boolean", type(None): "null"}


def canonical(value: Any) -> str:
    """JSON that is equal where the values are: 1 is 1.0, and is not true."""
    whole = json.loads(json.dumps(value), parse_float=lambda text: int(n) if (n := float(text)).is_integer() else n)
    return json.dumps(whole, sort_keys=True, ensure_ascii=False)


def change_of(key: str, old: JsonObject, new: JsonObject) -> str | None:
    """What became of a key, in words. None if nothing did."""
    before, after = (canonical(keys[key]) if key in keys else "absent" for keys in (old, new))
    return None if before == after else f"{key} was {before} and is {after}"


def tags_of(schema: JsonObject) -> dict[str, str]:
    properties = schema.get("properties", {})
    return {name: canonical(inner["const"]) for name, inner in sorted(properties.items()) if "const" in inner}


def label_of(schema: JsonObject) -> str:
    if (values := values_of(schema)) is not None:
        return " or ".join(sorted(values))
    return _type_names(admitted_types(schema)) + "".join(f" with {name} {tag}" for name, tag in tags_of(schema).items())


def _declared_types(schema: JsonObject) -> frozenset[str]:
    parts = (("integer", "fraction") if name == "number" else (name,) for name in types_of(schema))
    return frozenset(name for part in parts for name in part) or _ALL_TYPES


def values_of(schema: JsonObject) -> set[str] | None:
    """The values of an `enum` or a `const` that its type lets through."""
    lists = [*([schema["enum"]] if "enum" in schema else []), *([[schema["const"]]] if "const" in schema else [])]
    if not lists:
        return {"null"} if types_of(schema) == ["null"] else None
    listed = set.intersection(*(set(map(canonical, values)) for values in lists))
    return {value for value in listed if _TYPE_OF[type(json.loads(value))] in _declared_types(schema)}


def admitted_types(schema: JsonObject) -> frozenset[str]:
    values = values_of(schema)
    return _declared_types(schema) if values is None else frozenset(_TYPE_OF[type(json.loads(v))] for v in values)


def _type_names(types: frozenset[str]) -> str:
    names = {*types, "number"} - {"integer", "fraction"} if types >= {"integer", "fraction"} else types
    return "anything" if types == _ALL_TYPES else " or ".join(sorted(names))


def _choices(old: JsonObject, new: JsonObject, path: str) -> Differences:
    before, after = values_of(old), values_of(new)
    if before is not None and after is not None:
        lost, gained = ", ".join(sorted(before - after)), ", ".join(sorted(after - before))
    else:
        lost, gained = (
            _type_names(admitted_types(old) - admitted_types(new)),
            _type_names(admitted_types(new) - admitted_types(old)),
        )
        if (admitted_types(old) & admitted_types(new)) - {"null"}:
            if after is not None:
                yield Difference("tighter", path, f"it must now be {label_of(new)}")
            if before is not None:
                yield Difference("looser", path, f"it need no longer be {label_of(old)}")
    if lost:
        yield Difference("tighter", path, f"it can no longer be {lost}")
    if gained:
        yield Difference("looser", path, f"it can now be {gained}")


def _range(old: JsonObject, new: JsonObject, path: str, *, whole: bool) -> Differences:
    for keywords, sign in ((("minimum", "exclusiveMinimum"), 1), (("maximum", "exclusiveMaximum"), -1)):
        before, after = (_strictness(schema, *keywords, sign=sign, whole=whole) for schema in (old, new))
        if before != after:
            detail = ", ".join(filter(None, (change_of(keyword, old, new) for keyword in keywords)))
            yield Difference("tighter" if after > before else "looser", path, detail)


def _strictness(schema: JsonObject, inclusive: str, exclusive: str, *, sign: int, whole: bool) -> tuple[float, bool]:
    """One end of a range, as something that is greater the more it refuses."""
    ends = [(sign * schema[key], key == exclusive) for key in (inclusive, exclusive) if key in schema]
    if whole:
        ends = [(math.floor(end) + 1 if is_open else math.ceil(end), False) for end, is_open in ends]
    return max(ends, default=(-math.inf, False))


def _counts(of: str, old: JsonObject, new: JsonObject, path: str) -> Differences:
    for keyword, unset, sign in ((f"min{of}", 0, 1), (f"max{of}", math.inf, -1)):
        before, after = sign * old.get(keyword, unset), sign * new.get(keyword, unset)
        if before != after:
            yield Difference("tighter" if after > before else "looser", path, str(change_of(keyword, old, new)))


def _constraints(keywords: tuple[str, ...], old: JsonObject, new: JsonObject, path: str) -> Differences:
    """Keywords that refuse something when present, and whose values can't be ranked."""
    for keyword in keywords:
        if detail := change_of(keyword, old, new):
            kind: Kind = "tighter" if keyword not in old else "looser" if keyword not in new else "unknown"
            yield Difference(kind, path, detail)


def _annotations(old: JsonObject, new: JsonObject, path: str) -> Differences:
    if detail := change_of("default", old, new):
        yield Difference("default", path, detail)
    yield from _constraints(("x-refuse-null",), old, new, path)
    bounds = [{f"x-bounds {key}": param for key, param in each.get("x-bounds", {}).items()} for each in (old, new)]
    yield from _constraints(tuple(sorted({*bounds[0], *bounds[1]})), bounds[0], bounds[1], path)
    for keyword in sorted({*old, *new} - _UNDERSTOOD):
        if detail := change_of(keyword, old, new):
            yield Difference("unknown", path, detail)
    if notes := [keyword for keyword in sorted(NOTES) if old.get(keyword) != new.get(keyword)]:
        yield Difference("text", path, f"{', '.join(notes)} changed")


def keyword_differences(old: JsonObject, new: JsonObject, path: str) -> Differences:
    """A keyword counts only if both schemas admit the type that it is about."""
    yield from _annotations(old, new, path)
    yield from _choices(old, new, path)
    shared = admitted_types(old) & admitted_types(new)
    if shared & {"integer", "fraction"}:
        yield from _range(old, new, path, whole="fraction" not in shared)
    if "string" in shared:
        yield from _counts("Length", old, new, path)
        yield from _constraints(("pattern", "format"), old, new, path)
    if "array" in shared:
        yield from _counts("Items", old, new, path)
        yield from _constraints(("uniqueItems",), old, new, path)
    if "object" in shared:
        yield from _counts("Properties", old, new, path)
