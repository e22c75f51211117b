from __future__ import annotations

from typing import Annotated

from deskspec.contract import Model, Nullable, wire_name


class Jar(Model):
    cookie: Cookie


class Cookie(Model):
    partition_key: Annotated[Key | None, wire_name("partitionKey")] = None
    former: Nullable[Key] = None


class Key(Model):
    site: str


def test_a_nested_model_keeps_the_markers_of_fields_whose_class_comes_later():
    wire = {"cookie": {"partitionKey": {"site": "a"}, "former": None}}
    assert Jar.from_wire(wire).to_wire() == wire
