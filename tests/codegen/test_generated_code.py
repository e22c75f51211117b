"""What the package of the rich spec does when it runs."""

import importlib

import pydantic
import pytest

from deskspec.codegen.load import load_document
from deskspec.contract.validation import Validator
from tests.codegen.generating import SPECS

SOURCE = load_document(SPECS / "rich" / "library.yaml").data
NEEDED = {"needed": "a", "needed_or_null": None}


class Recorder:
    def call(self, operation, request):
        return request.to_wire()


@pytest.fixture
def client(library):
    """Each call returns what it would have sent."""
    return library.LibraryClient(Recorder())


def test_awkward_names_are_escaped_in_code_and_unchanged_on_the_wire(library, client):
    samples = {"string": "a", "integer": 1, "number": 0.5, "boolean": True, "object": {}, "array": [], None: "NO"}
    wire = {name: samples[schema.get("type")] for name, schema in SOURCE["$defs"]["Names"]["properties"].items()}
    names = library.Names.from_wire(wire)
    assert not names.model_extra
    assert names.to_wire() == wire
    assert client.import_(**dict(names)) == wire
    assert library.Names(from_="a", n2fa=True, schema_="b").to_wire() == {"from": "a", "2fa": True, "schema": "b"}


def test_words_that_yaml_1_1_reads_as_booleans_are_strings(library):
    assert library.SCHEMAS["Names"]["properties"]["y"] == {"enum": ["NO", "on", "off"]}


@pytest.mark.parametrize(
    ("name", "wire"),
    [
        ("Presence", NEEDED),
        ("Presence", {**NEEDED, "optional_or_null": None, "renamedOrNull": None, "mood": None, "anything": None}),
        ("Presence", {**NEEDED, "renamedOrNull": {"mimeType": "a"}, "anything": {"a": [None]}, "only_null": None}),
        ("Shapes", {"shape": {"kind": "square", "side": 2}, "size": [1], "palette": {"a": ["red"]}, "step": 0.5}),
        ("Shapes", {"rows": [{"cells": {"a": {"width": 1}}}], "tree": ["a", [["b"]]], "either_field": {"a": "b"}}),
        ("Shapes", {"context": {"role": 1}, "model": {"parent": {"parent": {}}}}),
        ("Author", {"name": "a", "books": [{"title": "b", "author": {"name": "c"}, "sequel": {"title": "d"}}]}),
    ],
)
def test_values_fit_their_schema_and_come_back_the_same(library, name, wire):
    assert Validator(library.SCHEMAS[name]).fault(wire) is None
    assert getattr(library, name).from_wire(wire).to_wire() == wire


def test_unions_and_nested_objects_become_models(library):
    shapes = library.Shapes.from_wire({"shape": {"kind": "square", "side": 2}, "either_field": {"a": "b"}})
    assert shapes.shape == library.ShapeSquare(side=2)
    assert shapes.either_field == library.ShapesEitherField(a="b")


def test_schemas_are_checked_through_cycles(library):
    fault = Validator(library.SCHEMAS["Author"]).fault({"name": "a", "books": [{"title": "b", "author": {"name": 1}}]})
    assert fault.message == "books[0].author.name must be a string"


def test_the_core_s_definitions_are_the_installed_models(library):
    request = library.ShelfFillRequest.from_wire({"parts": [{"kind": "text", "text": "a"}]})
    assert request.parts == [importlib.import_module("deskspec.generated.core").TextPart(text="a")]


def test_a_client_tells_absent_from_null(client):
    assert client.amend(**NEEDED) == NEEDED
    assert client.amend(**NEEDED, optional=None, optional_or_null=None) == {**NEEDED, "optional_or_null": None}


def test_a_client_takes_the_request_of_another_file(client):
    assert client.lend(title="a") == {"title": "a"}


def test_defaults_are_the_spec_s_and_are_not_shared(library):
    properties = SOURCE["$defs"]["Defaults"]["properties"]
    first = library.Defaults()
    assert first.to_wire() == {name: schema["default"] for name, schema in properties.items() if name != "nothing"}
    first.tags.append("b")
    first.cover.mime_type = "b"
    assert (library.Defaults().tags, library.Defaults().cover.mime_type) == (["a"], "image/png")


@pytest.mark.parametrize("wire", [{"size": "huge"}, {"palette": {"a": ["blue"]}}])
def test_a_new_enum_member_is_read_but_cannot_be_made(library, wire):
    assert library.Shapes.from_wire(wire).to_wire() == wire
    with pytest.raises(pydantic.ValidationError):
        library.Shapes(**wire)


def test_a_property_named_image_is_not_the_picture(library):
    response = library.LookResponse.from_wire({"caption": "a", "image": {"mimeType": "b"}})
    assert (response.image, response.image_.mime_type) == (None, "b")


def test_text_stays_text(library):
    tool = SOURCE["tools"]["library_look"]
    assert library.__doc__.strip() == f"{SOURCE['summary']}\n\n{SOURCE['description']}".strip()
    assert library.EXTENSION.summary == SOURCE["summary"]
    assert library.LOOK.description == f"{tool['summary']}\n\n{tool['description']}"
    assert SOURCE["constants"]["uri"]["value"] == library.URI_
    assert list(library.LiveValues.__annotations__) == ["count", "object"]


def test_a_handler_that_lacks_an_operation_cannot_be_made(library):
    with pytest.raises(TypeError, match="amend"):
        type("Lazy", (library.LibraryHandler,), {})()
