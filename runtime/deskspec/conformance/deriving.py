"""Requests derived from a schema: valid ones, and each way of breaking one."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import Any

from hypothesis import HealthCheck, Phase, Verbosity, given, seed, settings
from hypothesis import strategies as st
from hypothesis.errors import Unsatisfiable
from hypothesis_jsonschema import from_schema

from deskspec.contract import JsonObject
from deskspec.contract.schemas import branches_of
from deskspec.contract.validation import Validator

Place = tuple[str | int, ...]

_LONGEST = 1 << 20  # A value past a greater bound would test the limit on a body, and not the field's.
_OF_EACH_TYPE: Sequence[object] = ("many", 0.5, [[]], {"a": {}})


def requests_for(schema: JsonObject, examples: Sequence[JsonObject]) -> st.SearchStrategy[JsonObject]:
    """Random requests, and examples with one field changed, which more often get past a handler's own checks."""
    fields = {name: from_schema(inner) for name, inner in schema["properties"].items()}
    required = {name: fields[name] for name in schema.get("required", ())}
    optional = {name: values for name, values in fields.items() if name not in required}
    requests = st.fixed_dictionaries(required, optional=optional)
    if fields and examples:
        change = st.one_of([st.fixed_dictionaries({name: values}) for name, values in fields.items()])
        requests |= st.builds(lambda example, field: example | field, st.sampled_from(examples), change)
    validator = Validator(schema)
    return requests.filter(lambda request: validator.fault(request) is None)


def sample(requests: st.SearchStrategy[JsonObject], count: int) -> list[JsonObject]:
    """Up to `count` requests, from a fixed seed. The shortest come first, so that a fault is shown on a simple one."""
    drawn: dict[str, JsonObject] = {}

    @seed(0)
    @settings(
        max_examples=count,
        database=None,
        deadline=None,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
        verbosity=Verbosity.quiet,
    )
    @given(requests)
    def draw(request: JsonObject) -> None:
        drawn[repr(request)] = request

    with suppress(Unsatisfiable):
        draw()
    return [drawn[key] for key in sorted(drawn, key=len)]


def breakages(schema: JsonObject, value: Any, path: Place = ()) -> Iterator[tuple[Place, str, Any]]:
    """Each (path, what is wrong, broken value). None relies on null, blank or numeric text, which the wire forgives."""
    for rule, wrong in _wrong_values(schema, value):
        yield path, rule, wrong
    if branch := next((inner for inner in branches_of(schema) if Validator(inner).fault(value) is None), None):
        # A value that fits no form may be told against any of them, so only the union's own place is certain.
        yield from ((path, f"{inner}: {rule}", wrong) for inner, rule, wrong in breakages(branch, value, path))
    if isinstance(value, list) and value:
        for place, rule, wrong in breakages(schema.get("items", {}), value[0], (*path, 0)):
            yield place, rule, [wrong, *value[1:]]
    if isinstance(value, dict):
        for name in schema.get("required", ()):
            yield (*path, name), "required", {key: item for key, item in value.items() if key != name}
        others = schema.get("additionalProperties")
        if others is False:
            yield (*path, "no_such_field"), "unknown", {**value, "no_such_field": 1}
        for name, item in value.items():
            inner = schema.get("properties", {}).get(name, others if isinstance(others, dict) else {})
            for place, rule, wrong in breakages(inner, item, (*path, name)):
                yield (place if name in schema.get("properties", ()) else path), rule, {**value, name: wrong}


def _wrong_values(schema: JsonObject, value: Any) -> Iterator[tuple[str, Any]]:
    makers: dict[str, Callable[[Any], Any]] = {
        "minimum": lambda bound: bound - 1,
        "maximum": lambda bound: bound + 1,
        "exclusiveMinimum": lambda bound: bound,
        "exclusiveMaximum": lambda bound: bound,
        "minLength": lambda bound: "a" * (bound - 1),
        "maxLength": lambda bound: "a" * (bound + 1),
        "minItems": lambda bound: value[: bound - 1],
        "maxItems": lambda bound: value[:1] * (bound + 1),
        "enum": lambda _: "no such member",
        "const": lambda _: "no such member",
        "format": lambda _: "no such format",
    }
    for keyword, make in makers.items():
        is_length = keyword.endswith(("Length", "Items"))
        if keyword in schema and not (is_length and (value is None or schema[keyword] > _LONGEST)):
            yield keyword, make(schema[keyword])
    if "pattern" in schema:
        yield from ((f"pattern {text!r}", text) for text in (" ", "/../"))
    yield from ((f"type {wrong!r}", wrong) for wrong in _OF_EACH_TYPE)
