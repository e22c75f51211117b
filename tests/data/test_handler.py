import pytest

from deskspec.contract import CodedError, Context
from deskspec.data import HomeData
from deskspec.generated.core import DataAddRequest, DataGetRequest
from deskspec.generated.data_objects import URI


def part(path, content="aGk=", **file):
    return {"kind": "file", "file": {"bytes": content, **file}, "metadata": {URI: {"path": path}}}


async def add(data, *parts):
    await data.data_add(DataAddRequest.from_wire({"parts": list(parts)}), Context())


async def get(data, **request):
    return (await data.data_get(DataGetRequest.from_wire(request), Context())).to_wire()["parts"]


async def test_what_is_added_comes_back(home):
    data = HomeData(home, ["notes"])
    await add(data, part("notes/é.txt", "bm8="), part("notes/é.txt"), part("empty", ""))
    (home.path / "notes/back\\slash").touch()
    assert await get(data) == [part("notes/é.txt", name="é.txt", mimeType="text/plain")]
    assert await get(data, paths=["empty"]) == [part("empty", "", name="empty", mimeType="application/octet-stream")]
    assert await get(data, paths=[]) == []


@pytest.mark.parametrize(
    ("bad", "field"),
    [
        *[(part("b", text), "file.bytes") for text in ("aGk", "aG k=", "aGk=\n", "a-_=", "é", "aGk=aGk=", "====")],
        *[(part(path), f'metadata["{URI}"].path') for path in ("../b", "a/x/y\0", 7, "a")],
        ({**part("b"), "metadata": {}}, f'metadata["{URI}"].path'),
        ({**part("b"), "file": {"uri": "file:///b"}}, "file.uri"),
        ({"kind": "text", "text": "hi"}, "kind"),
    ],
)
async def test_a_bad_part_is_named_and_nothing_is_written(home, bad, field):
    with pytest.raises(CodedError) as caught:
        await add(HomeData(home, []), part("a/x"), bad)
    assert caught.value.message.startswith(f"parts[1].{field}: ")
    assert list(home.path.iterdir()) == []


async def test_a_bad_export_path_is_named(home):
    with pytest.raises(CodedError, match=r"invalid_argument: paths\[1\]"):
        await get(HomeData(home, []), paths=["a", "../b"])


@pytest.mark.parametrize("limit", [{"max_inline_bytes": 4}, {"max_inline_files": 2}])
async def test_an_export_past_a_limit_is_refused(home, limit):
    data = HomeData(home, ["d"], **limit)
    await add(data, part("d/a"), part("d/b"))
    assert len(await get(data)) == 2
    await add(data, part("d/c"))
    with pytest.raises(CodedError, match="request_too_large"):
        await get(data)
