"""A mock's card params: what their schema states, and stand-ins where it states nothing."""

from typing import Any

from deskspec.codegen.emit.samples import Samples
from deskspec.contract import ABSENT, JsonObject


def stated(schema: JsonObject) -> Any:
    """Its default, constant or first example, or an object of what its properties state. Otherwise `ABSENT`."""
    for keyword in ("default", "const"):
        if keyword in schema:
            return schema[keyword]
    if schema.get("examples"):
        return schema["examples"][0]
    values = {name: stated(inner) for name, inner in schema.get("properties", {}).items()}
    return {name: value for name, value in values.items() if value is not ABSENT} or ABSENT


def completed(schema: JsonObject, value: JsonObject, samples: Samples) -> JsonObject:
    """The object with a stand-in for each required property that it lacks, where one can be found."""
    filled = dict(value)
    for name, inner in schema.get("properties", {}).items():
        if isinstance(value.get(name), dict):
            filled[name] = completed(inner, value[name], samples)
        elif name not in value and name in schema.get("required", ()):
            # A list of choices tells what a server can do, and a mock can do all.
            choices = inner.get("items", {}).get("enum", [])[: inner.get("maxItems")]
            for stand_in in [choices] if choices else samples.some(inner):
                filled[name] = stand_in
    return filled
