import json

import pytest
from jsonschema import Draft202012Validator

from deskspec.codegen import meta_schema
from deskspec.codegen.emit import json_schemas, vectors
from deskspec.contract.schemas import walk
from deskspec.contract.validation import Validator
from tests.publish.publishing import NAMES, emitted, modules_of, parsed, spec_of, taking

SMILE = "\U0001f600"


@pytest.mark.parametrize("name", NAMES)
def test_schemas_are_complete_in_themselves_and_have_distinct_ids(name):
    schemas = parsed(emitted(json_schemas, name))
    assert schemas.pop("meta-schema.json") == meta_schema()
    assert len({schema["$id"] for schema in schemas.values()}) == len(schemas)
    for schema in schemas.values():
        for _, inner in walk(schema):
            assert not [keyword for keyword in inner if keyword.startswith("x-")]
            assert "$ref" not in inner or inner["$ref"].removeprefix("#/$defs/") in schema["$defs"]


def test_schemas_are_valid_2020_12():
    for schema in parsed(emitted(json_schemas, "rich")).values():
        Draft202012Validator.check_schema(schema)


def test_an_id_follows_the_wire_and_not_the_python_name(tmp_path):
    schemas = parsed(json_schemas.emit(spec_of(tmp_path, methods=taking({}, python_name="run"))))
    assert schemas["demo/run.request.json"]["$id"] == "urn:acme:demo/v1/schemas/method/go/request"


@pytest.mark.parametrize("name", ["rich", "small"])
def test_each_side_has_both_verdicts_and_its_published_schema_agrees(name):
    schemas, files = parsed(emitted(json_schemas, name)), parsed(emitted(vectors, name))
    assert len(files) == 2 * sum(len(module.operations) for module in modules_of(name))
    for path, file in files.items():
        schema = schemas[file["schema"].removeprefix("schemas/")]
        assert (file["format"], file["schema_id"]) == (1, schema["$id"])
        assert {vector["valid"] for vector in file["vectors"]} == {True, False}, path
        validator = Validator(schema)
        for vector in file["vectors"]:
            assert (validator.fault(vector["value"]) is None) == vector["valid"], (path, vector)
            assert vector["valid"] or not vector["name"].startswith("example"), (path, vector)


@pytest.mark.parametrize(
    ("schema", "accepted", "rejected"),
    [
        ({"type": "integer", "minimum": 2, "maximum": 5}, [2, 5, 2.0], [1, 6, 2.5, "1", True, None]),
        ({"type": "number", "exclusiveMinimum": 0, "exclusiveMaximum": 1}, [0.5, 2**-10], [0, 1]),
        ({"type": "string", "minLength": 2, "maxLength": 3}, ["aa", SMILE * 3], ["a", SMILE, "aaaa"]),
        ({"type": "string", "pattern": "^(?:ab|c)[0-9]{2}$"}, ["ab00"], ["ab00\n", "\nab00", "ab0", "AB00"]),
        ({"type": "string", "format": "date"}, ["2024-02-29"], ["2023-02-29", "2024-02-29\n"]),
        ({"type": "string", "format": "colour"}, ["a", ""], [1]),
        ({"enum": ["on", "off"]}, ["on", "off"], ["ON", "onx"]),
        ({"const": False}, [False], [True, 0]),
        ({"type": ["string", "integer", "null"], "minimum": 3, "minLength": 1}, ["a", 3, None], ["", 2, []]),
        ({"minimum": 3}, [3, "1", None], [3 - 2**-10]),
        (
            {"type": "array", "items": {"type": "integer"}, "minItems": 1, "maxItems": 2, "uniqueItems": True},
            [[1], [1, 2]],
            [[], [1, 1], [1, 2, 3], ["1"]],
        ),
        (
            {"type": "object", "propertyNames": {"pattern": "^k"}, "additionalProperties": {"type": "boolean"}},
            [{}, {"k": True}],
            [{"K": True}, {"k": 1}],
        ),
        (
            {"type": "object", "required": ["a"], "properties": {"a": {"const": 1}}, "additionalProperties": False},
            [{"a": 1}],
            [{}, {"a": 2}, {"a": 1, "unknown_field": 1}],
        ),
        (
            {"type": "object", "properties": {"a": {}, "b": {}}, "oneOf": [{"required": ["a"]}, {"required": ["b"]}]},
            [{"a": "a"}, {"b": "a"}],
            [{}, {"a": "a", "b": "a"}],
        ),
    ],
    ids=lambda value: "-".join(value) if isinstance(value, dict) else "",
)
def test_vectors_stand_on_both_sides_of_each_rule(tmp_path, schema, accepted, rejected):
    modules = spec_of(tmp_path, methods=taking({"it": schema}))
    found = parsed(vectors.emit(modules))["demo/go.request.json"]["vectors"]
    tried = [vector for vector in found if isinstance(vector["value"], dict) and "it" in vector["value"]]
    verdicts = {json.dumps(vector["value"]["it"], sort_keys=True): vector["valid"] for vector in tried}
    wanted = {json.dumps(value): values is accepted for values in (accepted, rejected) for value in values}
    assert {text: verdicts.get(text) for text in wanted} == wanted
    published = Validator(parsed(json_schemas.emit(modules))["demo/go.request.json"])
    assert [published.fault(vector["value"]) is None for vector in found] == [vector["valid"] for vector in found]


def test_a_huge_bound_makes_no_huge_vector(tmp_path):
    fields = {"text": {"type": "string", "maxLength": 10**9}, "list": {"type": "array", "maxItems": 10**9}}
    assert len(vectors.emit(spec_of(tmp_path, methods=taking(fields)))["demo/go.request.json"]) < 5000


def test_a_cycle_through_a_required_union_ends(tmp_path):
    link = {"anyOf": [{"$ref": "#/$defs/Node"}, {"type": "null"}]}
    node = {"type": "object", "required": ["next"], "properties": {"next": link}}
    modules = spec_of(tmp_path, methods=taking({"head": link}), **{"$defs": {"Node": node}})
    found = parsed(vectors.emit(modules))["demo/go.request.json"]["vectors"]
    assert {"name": "head: a plain value", "valid": True, "value": {"head": {"next": None}}} in found
    assert {"name": "head.next: missing", "valid": False, "value": {"head": {}}} in found
