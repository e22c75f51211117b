from typing import Annotated, Literal

import pydantic
import pytest

from deskspec.contract import ABSENT, CodedError, Image, Model, ModelWithImage, Nullable, OpenEnum, wire_name


class Leaf(Model):
    mime_type: Annotated[str, wire_name("mimeType")]


class Sample(ModelWithImage):
    note: str | None = None
    code: Nullable[int] = None
    colour: OpenEnum[Literal["red"]] | None = None
    leaves: dict[str, list[Leaf]] | None = None


def test_none_is_absent_unless_a_nullable_field_was_set():
    assert Sample(note=None).to_wire() == {}
    assert Sample(code=None).to_wire() == {"code": None}
    assert Sample(note="", code=0).to_wire() == {"note": "", "code": 0}


def test_the_wire_has_its_own_names_at_any_depth():
    sample = Sample(leaves={"a": [Leaf(mime_type="b")]})
    assert sample.to_wire() == {"leaves": {"a": [{"mimeType": "b"}]}}
    assert Sample.from_wire(sample.to_wire()).leaves["a"][0].mime_type == "b"
    with pytest.raises(pydantic.ValidationError):
        Leaf.from_wire({"mime_type": "b"})


@pytest.mark.parametrize("wire", [{"new": None}, {"colour": "blue"}, {"leaves": {"a": [{"mimeType": "b", "new": 1}]}}])
def test_what_a_newer_peer_adds_is_kept_but_our_own_slip_is_refused(wire):
    assert Sample.from_wire(wire).to_wire() == wire
    with pytest.raises(pydantic.ValidationError):
        Sample(**wire)


def test_an_open_enum_is_still_no_list():
    with pytest.raises(pydantic.ValidationError):
        Sample.from_wire({"colour": ["red"]})


def test_the_picture_travels_beside_the_json():
    assert Sample(image=Image(b"png", "image/png")).to_wire() == {}
    assert Sample.from_wire({"image": "theirs"}).image is None


def test_unchecked_leaves_the_judging_to_the_server():
    assert Sample.unchecked(note=1, code=ABSENT, colour=None).to_wire() == {"note": 1}
    assert Sample.unchecked(code=None, leaves={"a": (Leaf(mime_type="b"),)}).to_wire() == {
        "code": None,
        "leaves": {"a": [{"mimeType": "b"}]},
    }


def test_an_error_has_its_class_s_traits_unless_told_otherwise():
    class BusyError(CodedError):
        code, retryable = "busy", True

    assert BusyError("wait").to_wire() == {"code": "busy", "message": "wait", "retryable": True, "applied": "no"}
    error = BusyError("wait", hint="a second", retryable=False, applied="unknown")
    assert (error.retryable, error.applied, str(error)) == (False, "unknown", "busy: wait (a second)")
