"""The schema of a spec file, which lint checks against and editors complete from."""

from pathlib import Path

from deskspec.codegen.load import load_document
from deskspec.contract import JsonObject


def meta_schema() -> JsonObject:
    """The JSON Schema of one spec file, complete in itself."""
    schema: JsonObject = load_document(Path(__file__).with_name("meta-schema.yaml")).data
    return schema
