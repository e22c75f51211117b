"""Requests derived from a schema: valid ones, and each way of breaking one."""

from hypothesis import strategies as st
from hypothesis_jsonschema import from_schema

from deskspec.contract.schemas import branches_of, map_children, published, types_of
from deskspec.contract.validation import Validator

LONGEST_WAIT_MS = 3


def valid_requests(schema, examples, url):
    """Random requests, and examples with one field changed, which more often get past a handler's own checks."""
    schema = _tamed(published(schema), url)
    fields = {name: from_schema(inner) for name, inner in schema["properties"].items()}
    required = {name: fields[name] for name in schema.get("required", ())}
    optional = {name: values for name, values in fields.items() if name not in required}
    requests = st.fixed_dictionaries(required, optional=optional)
    if fields and examples:
        change = st.one_of(st.fixed_dictionaries({name: values}) for name, values in fields.items())
        requests |= st.builds(dict.__or__, st.sampled_from(examples), change)
    return requests.filter(lambda request: Validator(schema).fault(request) is None)


def full_requests(schema, url):
    """Valid requests that have every field."""
    return valid_requests({**schema, "required": list(schema["properties"])}, [], url)


def _tamed(schema, url):
    """The schema with short waits and lists, and `url` for every URL, so that no server is sent to a random host."""
    schema = map_children(schema, lambda inner: _tamed(inner, url))
    if schema.get("format") == "date-time":
        return {"const": "2030-01-01T00:00:00Z"}
    for name, inner in schema.get("properties", {}).items():
        if name.endswith(("url", "uri")):
            schema["properties"][name] = {"const": url}
        elif name == "ms" or name.endswith("_ms"):
            inner["maximum"] = max(inner.get("minimum", 0), LONGEST_WAIT_MS)
            if inner.get("default", 0) > inner["maximum"] and name not in schema.get("required", ()):
                schema["required"] = [*schema.get("required", ()), name]
    if "properties" in schema:
        schema["additionalProperties"] = False
    if types_of(schema) == ["array"]:
        schema["maxItems"] = min(schema.get("maxItems", 3), 3) if schema.get("minItems", 0) <= 3 else schema["minItems"]
    return schema


def breakages(schema, value, path=()):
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


def _wrong_values(schema, value):
    makers = {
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
    yield from ((keyword, make(schema[keyword])) for keyword, make in makers.items() if keyword in schema)
    if "pattern" in schema:
        yield from ((f"pattern {text!r}", text) for text in (" ", "/../"))
    yield from ((f"type {wrong!r}", wrong) for wrong in ("many", 0.5, [[]], {"a": {}}))
