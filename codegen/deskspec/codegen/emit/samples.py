"""Small values that fit a schema, for vectors to start from."""

import math
import re
import string
from collections.abc import Iterator
from typing import Any

from deskspec.contract import JsonObject
from deskspec.contract.schemas import branches_of, resolved, types_of
from deskspec.contract.validation import Validator

# A vector for a larger bound would outweigh all the others.
LONGEST = 4096
MOST_ITEMS = 256
FORMATTED = {
    "date-time": "2024-02-29T12:30:00Z",
    "date": "2024-02-29",
    "time": "12:30:00Z",
    "uuid": "123e4567-e89b-42d3-a456-426614174000",
}

_ALPHABET = string.ascii_letters + string.digits + string.punctuation + " é"
_REPEATS = (0, 1, 2, 8)
_TOKEN = re.compile(r"\(\?:|\[(?:\\.|[^\]\\])*\]|\\x..|\\u....|\\.|(?:[*+?]|\{[0-9]+,?[0-9]*\})\??|.", re.DOTALL)
_QUANTIFIER = re.compile(r"([*+?])\??|\{([0-9]+)(,?)([0-9]*)\}\??")


class Samples:
    """Makes valid values for a standalone schema, or for any schema inside it."""

    def __init__(self, root: JsonObject) -> None:
        self._definitions: dict[str, JsonObject] = root.get("$defs", {})
        self._entered: list[str] = []

    def resolved(self, schema: JsonObject) -> JsonObject:
        return resolved(schema, self._definitions)

    def forms(self, schema: JsonObject) -> list[JsonObject]:
        """Each branch of a union, together with what stands beside the union."""
        shared = {keyword: value for keyword, value in schema.items() if keyword not in ("oneOf", "anyOf", "default")}
        return [_merged(shared, {**self.resolved(branch), **branch}) for branch in branches_of(schema)]

    def some(self, schema: JsonObject, count: int = 1) -> list[Any]:
        """Up to `count` different values that fit. There may be none, as for a pattern that is too intricate."""
        reference = schema.get("$ref", "")
        if reference and reference in self._entered:
            return []
        validator = Validator({**schema, "$defs": self._definitions})
        found: list[Any] = []
        self._entered.append(reference)
        for value in self._candidates(self.resolved(schema), count):
            if value not in found and validator.fault(value) is None:
                found.append(value)
            if len(found) >= count:
                break
        self._entered.pop()
        return found[:count]

    def array(self, schema: JsonObject, size: int) -> list[Any]:
        """That many items, or fewer if no more can be found."""
        items = schema.get("items", {})
        return self.some(items, size) if schema.get("uniqueItems") or not size else self.some(items) * size

    def object(self, schema: JsonObject, size: int = 0) -> JsonObject:
        """The required fields, and others until there are that many."""
        properties, required = schema.get("properties", {}), schema.get("required", [])
        names = list(dict.fromkeys([*required, *properties]))[: max(size, len(required))]
        if size > len(names):
            names += self.some({"minLength": 1, **schema.get("propertyNames", {}), "type": "string"}, size - len(names))
        others = other if isinstance(other := schema.get("additionalProperties"), dict) else {}
        return {name: value for name in names for value in self.some(properties.get(name, others))}

    def _candidates(self, schema: JsonObject, count: int) -> Iterator[Any]:
        yield from [schema["const"]] if "const" in schema else schema.get("enum", ())
        yield from schema.get("examples", ())
        for form in self.forms(schema):
            yield from self.some(form, count)
        for name in sorted(implied_types(schema), key=lambda name: name == "null"):
            yield from self._of_type(name, schema, count)
        yield from [schema["default"]] if "default" in schema else []

    def _of_type(self, name: str, schema: JsonObject, count: int) -> Iterator[Any]:
        if name == "object":
            yield self.object(schema, min(schema.get("minProperties", 0), MOST_ITEMS))
        elif name == "array":
            yield self.array(schema, min(schema.get("minItems", 0), MOST_ITEMS))
        elif name == "string":
            yield from _strings(schema, count)
        elif name in ("integer", "number"):
            low = schema.get("minimum", schema.get("exclusiveMinimum"))
            high = schema.get("maximum", schema.get("exclusiveMaximum"))
            yield from range(1, count + 1)
            yield from () if low is None else range(math.ceil(low), math.ceil(low) + count + 1)
            yield from () if high is None else range(math.floor(high), math.floor(high) - count - 1, -1)
            yield from () if low is None or high is None else [(low + high) / 2]
        else:
            yield from (True, False) if name == "boolean" else (None,)


def implied_types(schema: JsonObject) -> list[str]:
    """The types that a schema names, or else the one that its keywords suggest."""
    hints = {"properties": "object", "required": "object", "items": "array", "minimum": "number", "maximum": "number"}
    return types_of(schema) or [next((name for keyword, name in hints.items() if keyword in schema), "string")]


def _merged(shared: JsonObject, branch: JsonObject) -> JsonObject:
    merged = {**shared, **branch}
    if "required" in shared:
        merged["required"] = list(dict.fromkeys([*shared["required"], *branch.get("required", ())]))
    if "properties" in shared:
        own, more = shared["properties"], branch.get("properties", {})
        merged["properties"] = {name: {**own.get(name, {}), **more.get(name, {})} for name in {**own, **more}}
    return merged


def _strings(schema: JsonObject, count: int) -> Iterator[str]:
    shortest = min(schema.get("minLength", 1), LONGEST)
    if schema.get("format") in FORMATTED:
        yield FORMATTED[schema["format"]]
    if schema.get("contentEncoding") == "base64":
        yield "aGk="
    texts = [_matching(schema["pattern"], repeats) for repeats in (*_REPEATS, shortest)] if "pattern" in schema else []
    for text in texts or ["a"]:
        yield (padded := text.ljust(shortest, text[-1:] or "a"))
        yield from (f"{padded}{number}" for number in range(1, count))
    yield ""


def _matching(pattern: str, repeats: int) -> str:
    """Text for a pattern's first alternatives, with each repetition taken as near to `repeats` times as it may be."""
    groups: list[list[list[str]]] = [[[]]]  # the open groups, their alternatives, and the pieces of each
    for token in _TOKEN.findall(pattern):
        pieces = groups[-1][-1]
        if token in ("(", "(?:"):
            groups.append([[]])
        elif token == ")" and len(groups) > 1:
            first = "".join(groups.pop()[0])
            groups[-1][-1].append(first)
        elif token == "|":
            groups[-1].append([])
        elif pieces and (quantifier := _QUANTIFIER.fullmatch(token)):
            pieces[-1] = (pieces[-1] * min(_times(quantifier, repeats), LONGEST))[:LONGEST]
        elif token not in ("^", "$"):
            pieces.append(_character(token))
    return "".join(groups[0][0])


def _times(quantifier: re.Match[str], wanted: int) -> int:
    sign, least, comma, most = quantifier.groups()
    if sign:
        return {"*": wanted, "+": max(wanted, 1), "?": min(wanted, 1)}[sign]
    return max(int(least), min(wanted, int(most or wanted))) if comma else int(least)


def _character(token: str) -> str:
    try:
        return next((character for character in _ALPHABET if re.fullmatch(token, character)), token[-1])
    except re.error:  # a token that means something only in its place, such as a back reference
        return ""
