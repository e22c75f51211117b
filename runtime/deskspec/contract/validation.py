"""Checking a value against a schema, and saying what is wrong without repeating the value.

Values stay out of messages because they may be secrets, signed URLs or megabytes long.
"""

import difflib
import json
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import chain, islice
from typing import TYPE_CHECKING, Any, Literal

from deskspec.contract.model import JsonObject
from deskspec.contract.schemas import DEFS, branches_of, is_integer, is_number, listed_values, resolved, types_of, walk

if TYPE_CHECKING:
    from jsonschema import Draft202012Validator, ValidationError

__all__ = ["TYPE_TESTS", "SchemaFault", "Validator", "field_name", "nearest"]

FaultKind = Literal["unknown", "missing", "type", "value"]

_MOST_TELLING_FIRST: Sequence[FaultKind] = ("unknown", "missing", "type", "value")
_FAULTS_COMPARED = 20  # enough to find the most telling one, and few enough that a refusal is quick
_LONGEST_QUOTED_NAME = 80
_MOST_LISTED_CHOICES = 20

_RULES = {
    "minimum": "must be at least {}",
    "maximum": "must be at most {}",
    "exclusiveMinimum": "must be more than {}",
    "exclusiveMaximum": "must be less than {}",
    "minLength": "must have at least {} character{s}",
    "maxLength": "must have at most {} character{s}",
    "minItems": "must have at least {} item{s}",
    "maxItems": "must have at most {} item{s}",
    "minProperties": "must have at least {} field{s}",
    "maxProperties": "must have at most {} field{s}",
    "uniqueItems": "must not repeat an item",
    "pattern": "must match {}",
    "format": "must be a {}",
    "oneOf": "must fit exactly one of its forms",
    "multipleOf": "must be a multiple of {}",
    "minContains": "must have at least {} item{s} of the kind that its `contains` describes",
    "maxContains": "must have at most {} item{s} of the kind that its `contains` describes",
}
_FORMAT_HINTS = {
    "date-time": "write it with a time zone, as in 2030-01-31T09:30:00Z or 2030-01-31T09:30:00+01:00",
    "date": "write it as in 2030-01-31",
    "time": "write it with a time zone, as in 09:30:00Z or 09:30:00+01:00",
    "uuid": "write it as in 123e4567-e89b-12d3-a456-426614174000",
}
_TYPE_NAMES = {"integer": "an integer", "array": "an array", "object": "an object", "null": "null"}


@dataclass(frozen=True)
class SchemaFault:
    """One way in which a value misses its schema."""

    kind: FaultKind
    path: tuple[str | int, ...]
    problem: str
    hint: str | None = None
    code: str | None = None
    """The `x-error` that covers the place, if any."""

    @property
    def message(self) -> str:
        return f"{field_name(self.path)} {self.problem}"


class Validator:
    """Checks values against one schema of the spec's dialect."""

    def __init__(self, schema: JsonObject) -> None:
        self._schema = schema

    @cached_property
    def _validator(self) -> "Draft202012Validator":
        from deskspec.contract.dialect import validator_for  # jsonschema is slow to import.

        return validator_for(self._schema)

    def fits(self, value: Any) -> bool:
        return self._validator.is_valid(value)

    def faults(self, value: object) -> Iterator[SchemaFault]:
        for error in self._validator.iter_errors(value):
            yield from self._explain(error)

    def fault(self, value: object) -> SchemaFault | None:
        """The most telling fault, or None if the value fits."""
        faults = islice(self.faults(value), _FAULTS_COMPARED)
        return min(faults, key=lambda fault: _MOST_TELLING_FIRST.index(fault.kind), default=None)

    def _explain(self, error: Any) -> Iterator[SchemaFault]:
        path = tuple(error.absolute_path)
        keyword, schema = error.validator, error.schema
        code = self._own_code(error)
        if tag := _missing_tag(error):
            yield SchemaFault("missing", (*path, tag), "is missing", self._tags_hint(schema, tag), code)
        elif error.context:
            yield from self._explain_union(error)
        elif keyword == "required":
            yield from (SchemaFault("missing", (*path, name), "is missing", None, code) for name in error.cause.args)
        elif keyword == "dependentRequired":
            name, given = error.cause.args
            yield SchemaFault("missing", (*path, name), f"is missing, and {field_name([given])} needs it", None, code)
        elif keyword in ("additionalProperties", "unevaluatedProperties"):
            for name in error.cause.args:
                yield SchemaFault("unknown", (*path, name), "is not a known field", _fields_hint(name, error), code)
        elif keyword == "unevaluatedItems":
            yield SchemaFault("value", (*path, error.cause.args[0]), "is an item too many", None, code)
        elif keyword == "type":
            yield SchemaFault("type", path, f"must be {_type_names(types_of(schema))}", None, code)
        elif _is_of_a_name(error):
            problem, hint = _broken_rule(error)
            yield SchemaFault("value", (*path, error.instance), f"is a bad name: it {problem}", hint, code)
        else:
            yield SchemaFault("value", path, *_broken_rule(error), code)

    def _explain_union(self, error: Any) -> Iterator[SchemaFault]:
        """Report on the branch that the value was meant for, since faults against the others only confuse."""
        by_branch = defaultdict(list)
        for inner in error.context:
            by_branch[inner.relative_schema_path[0]].append(inner)
        same_type = [errors for errors in by_branch.values() if not any(map(_is_wrong_type, errors))]
        tag_paths = [inner.relative_path for inner in error.context if _is_const(inner)]
        is_wrong_tag = partial(_is_wrong_tag, [*tag_paths, deque([_tag_of(error.schema)])])
        same_tag = [errors for errors in same_type if not any(map(is_wrong_tag, errors))]
        if same_tag:
            for inner in min(same_tag, key=len):
                yield from self._explain(inner)
        elif same_type:
            tags = [next(filter(is_wrong_tag, errors)) for errors in same_type]
            values = [[tag.validator_value] if _is_const(tag) else tag.validator_value for tag in tags]
            choices = _describe_choices(tags[0].instance, list(chain(*values)))
            yield SchemaFault("value", tuple(tags[0].absolute_path), *choices, self._own_code(error))
        else:
            types = [
                name for branch in branches_of(error.schema) if isinstance(branch, dict) for name in types_of(branch)
            ]
            problem = f"must be {_type_names(types)}" if types else "has the wrong type"
            yield SchemaFault("type", tuple(error.absolute_path), problem, None, self._own_code(error))

    def _tags_hint(self, union: JsonObject, tag: str) -> str | None:
        definitions = self._schema.get("$defs", {})
        fields = [resolved(branch, definitions).get("properties", {}).get(tag, {}) for branch in branches_of(union)]
        values = [listed_values(resolved(field, definitions)) for field in fields]
        return f"it {_describe_choices(None, list(chain(*values)))[0]}" if all(values) else None

    def _own_code(self, error: Any) -> str | None:
        """The innermost `x-error` above the fault. It covers a value's content, not the value's own type."""
        steps = list(error.absolute_schema_path)[:-1]
        node, definitions = self._schema, self._schema.get("$defs", {})
        code = node.get("x-error")
        for depth, step in enumerate(steps, start=1):
            if isinstance(node, dict) and step not in node:
                break  # a reference that wasn't followed, or whose target has this keyword too
            node = node[step]
            if isinstance(node, dict) and str(node.get("$ref", "")).removeprefix(DEFS) in definitions:
                node = resolved(node, definitions)
            own_type = depth == len(steps) and error.validator == "type"
            if isinstance(node, dict) and isinstance(node.get("x-error"), str) and not own_type:
                code = node["x-error"]
        return code


def field_name(path: Iterable[str | int]) -> str:
    """A path as a caller would write it: `parts[1].file.bytes`."""
    steps = (f"[{step}]" if isinstance(step, int) else f".{step[:_LONGEST_QUOTED_NAME]}" for step in path)
    return "".join(steps).removeprefix(".") or "the value"


def nearest(name: str, known: Iterable[str]) -> str | None:
    """The known name that `name` is most likely a slip for."""
    by_folded = {candidate.lower(): candidate for candidate in known}
    matches = difflib.get_close_matches(name[:_LONGEST_QUOTED_NAME].lower(), by_folded, n=1)
    return by_folded[matches[0]] if matches else None


def _fields_hint(name: str, error: Any) -> str:
    parts = [error.schema]
    if error.validator == "unevaluatedProperties":
        parts = [part for path, part in walk(error.schema) if {"properties", "$defs", "not"}.isdisjoint(path)]
    known = list(dict.fromkeys(field for part in parts for field in part.get("properties", ()) if field != name))
    patterns = [pattern for part in parts for pattern in part.get("patternProperties", ())]
    if patterns and not nearest(name, known):
        return f"a name must {f'be one of {_listed(known)}, or ' if known else ''}match {' or '.join(patterns)}"
    if match := nearest(name, known):
        return f"did you mean {match}?"
    return f"the fields are {', '.join(known)}" if known else "it takes no fields"


def _listed(choices: Sequence[object]) -> str:
    listed = ", ".join(json.dumps(choice, ensure_ascii=False) for choice in choices[:_MOST_LISTED_CHOICES])
    return listed + (", ..." if len(choices) > _MOST_LISTED_CHOICES else "")


def _describe_choices(given: object, choices: Sequence[object]) -> tuple[str, str | None]:
    if not choices:
        return "is not allowed", None
    match = (
        nearest(given, (choice for choice in choices if isinstance(choice, str))) if isinstance(given, str) else None
    )
    return f"must be {'one of ' if len(choices) != 1 else ''}{_listed(choices)}", match and f"did you mean {match}?"


def _broken_rule(error: Any) -> tuple[str, str | None]:
    """What the value must be, and a hint."""
    keyword, rule = error.validator, error.validator_value
    if keyword in ("enum", "const"):
        return _describe_choices(error.instance, rule if keyword == "enum" else [rule])
    if keyword == "not" and isinstance(rule, dict) and rule:
        return f"must not {_in_words(rule) or 'fit the schema under its `not`'}", rule.get("description")
    if keyword == "contains":
        words = _in_words(rule) if isinstance(rule, dict) else None
        return f"needs an item that must {words or 'fit the schema under its `contains`'}", None
    if keyword == "format":
        return _RULES[keyword].format(rule), _FORMAT_HINTS.get(rule)
    hint = error.schema.get("description") if keyword == "pattern" else None
    return _RULES.get(keyword, "is not allowed").format(rule, s="" if rule == 1 else "s"), hint


def _in_words(schema: JsonObject) -> str | None:
    """What a schema of one rule asks, as it would follow "must". None if it has more."""
    rules = [keyword for keyword in schema if keyword not in ("title", "description")]
    match rules:
        case ["const" | "enum"]:
            return f"be {'one of ' if len(listed_values(schema)) > 1 else ''}{_listed(listed_values(schema))}"
        case ["type"]:
            return f"be {_type_names(types_of(schema))}"
        case ["required"] if schema["required"]:
            return f"have {' together with '.join(schema['required'])}"
        case [keyword] if keyword in _RULES and keyword not in ("uniqueItems", "oneOf"):
            return _RULES[keyword].removeprefix("must ").format(schema[keyword], s="" if schema[keyword] == 1 else "s")
    return None


def _is_of_a_name(error: "ValidationError") -> bool:
    steps = iter(error.absolute_schema_path)
    for step in steps:
        if step == "propertyNames":
            return True
        if step in ("properties", "patternProperties", "dependentSchemas"):
            next(steps)  # a property's name, which may be spelt like a keyword
    return False


def _type_names(types: Iterable[str]) -> str:
    return " or ".join(_TYPE_NAMES.get(name, f"a {name}") for name in dict.fromkeys(types))


def _tag_of(union: JsonObject) -> str | None:
    tag: str | None = union.get("discriminator", {}).get("propertyName")
    return tag


def _missing_tag(error: Any) -> str | None:
    """The `discriminator` of a union, if the value fails for lack of it."""
    if error.validator not in ("oneOf", "anyOf") or not isinstance(error.instance, dict):
        return None
    if (tag := _tag_of(error.schema)) is None or tag in error.instance:
        return None
    needing = {
        inner.relative_schema_path[0]
        for inner in error.context
        if inner.validator == "required" and not inner.relative_path and tag in inner.cause.args
    }
    is_required = tag in error.schema.get("required", ()) or len(needing) == len(error.validator_value)
    fits_several = not error.context
    return tag if is_required or fits_several else None


def _is_wrong_type(error: "ValidationError") -> bool:
    return str(error.validator) == "type" and not error.relative_path


def _is_const(error: "ValidationError") -> bool:
    return str(error.validator) == "const" and len(error.relative_path) <= 1


def _is_wrong_tag(tag_paths: Sequence[object], error: Any) -> bool:
    """A tag is a `const`, or an `enum` where another branch has a `const` or the `discriminator` points."""
    return error.validator in ("const", "enum") and error.relative_path in tag_paths


TYPE_TESTS: dict[str, Callable[[Any], bool]] = {
    "string": lambda value: isinstance(value, str),
    "boolean": lambda value: isinstance(value, bool),
    "array": lambda value: isinstance(value, list),
    "object": lambda value: isinstance(value, dict),
    "null": lambda value: value is None,
    "number": is_number,
    "integer": is_integer,
}
