"""Calling a data handler as the server does."""

import traceback
from contextlib import contextmanager

import pytest

from deskspec.contract import CodedError, Context
from deskspec.generated.core import DataAddRequest, DataGetRequest
from deskspec.generated.data_objects import URI
from tests.support.store import SIGNATURE


def part(path, content="aGk=", **file):
    return {"kind": "file", "file": {"bytes": content, **file}, "metadata": {URI: {"path": path}}}


def url_part(path, url):
    return {**part(path), "file": {"uri": url}}


def granted_part(path, source, **changes):
    return {**part(path), "metadata": {URI: {"path": path, "read": source.to_wire() | changes}}}


async def add(data, *parts):
    await data.data_add(DataAddRequest.from_wire({"parts": list(parts)}), Context())


async def get(data, **request):
    return (await data.data_get(DataGetRequest.from_wire(request), Context())).to_wire()["parts"]


def paths_of(parts):
    return [part["metadata"][URI]["path"] for part in parts]


@contextmanager
def refused(code, match=None):
    """The block fails with this code, says that nothing was applied, and gives no signature away."""
    with pytest.raises(CodedError, match=match) as caught:
        yield caught
    assert (caught.value.code, caught.value.applied) == (code, "no")
    assert SIGNATURE not in "".join(traceback.format_exception(caught.value))
