"""A package stores each schema once, and `Schemas` gives it back with its references filled in."""

import json
import shutil

import pytest

from deskspec.codegen.generate import load_modules
from deskspec.contract import Schemas
from tests.codegen.generating import CHECKOUT, SPECS


def complete_schemas(module):
    yield from module.schemas.items()
    for operation in module.operations:
        yield f"{operation.python_name}.request", operation.request_schema
        yield f"{operation.python_name}.response", operation.response_schema


def in_order(schema):
    """As text, since a model reads the keys in order. The order of the cycles' definitions means nothing."""
    return json.dumps([item for item in schema.items() if item[0] != "$defs"]), schema.get("$defs")


@pytest.mark.parametrize("name", ["rich", "own"])
def test_loaded_schemas_are_the_complete_ones(packages, name):
    spec, package = SPECS / name, packages / f"{name}_package"
    if name == "own":
        spec, package = CHECKOUT / "spec", CHECKOUT / "generated/deskspec/generated"
    for module in load_modules(spec):
        loaded = Schemas(str(package / f"{module.name}.py"))
        for key, schema in complete_schemas(module):
            assert in_order(loaded[key]) == in_order(schema), (module.name, key)


def test_a_definition_is_stored_once(packages):
    stored = "".join(file.read_text() for file in (packages / "small_package/schemas").iterdir())
    assert stored.count('"power": {') == 1


def test_the_files_are_not_needed_after_the_first_use(packages, tmp_path):
    shutil.copytree(packages / "rich_package/schemas", tmp_path / "schemas")
    schemas = Schemas(str(tmp_path / "library.py"))
    schemas["Names"]
    shutil.rmtree(tmp_path / "schemas")
    assert "oneOf" in schemas["shelf_fill.request"]["properties"]["parts"]["items"]


def test_schemas_that_an_older_generator_inlined_still_load(tmp_path):
    tree = {"type": "array", "items": {"$ref": "#/$defs/demo.Tree"}}
    (tmp_path / "schemas").mkdir()
    (tmp_path / "schemas/demo.json").write_text(json.dumps({"$defs": {"Tree": tree, "demo.Tree": tree}}))
    assert Schemas(str(tmp_path / "demo.py"))["Tree"] == {**tree, "$defs": {"demo.Tree": tree}}
