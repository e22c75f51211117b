import asyncio
import os
import socket

import pytest

from deskspec.client import AsyncClient, Client, batches
from deskspec.client.protocol import ClientProtocol
from deskspec.data import Home
from deskspec.data.handler import HomeData
from deskspec.data.streams import HomeStreams
from deskspec.generated import core, data_objects
from deskspec.server.limits import MAX_BODY_BYTES
from tests.data.calls import part
from tests.support.serving import served

FILES = {"a.txt": b"hi", ".hidden": b"", "sub/é b.bin": os.urandom(3000), "sub/deep/c": os.urandom(3000)}


def content_of(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture
def source(tmp_path):
    for name, content in FILES.items():
        (path := tmp_path / "source" / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
    return tmp_path / "source"


@pytest.fixture
def home(tmp_path):
    (tmp_path / "home").mkdir()
    return Home(tmp_path / "home", None)


@pytest.fixture(params=["streams", "inline"])
async def server(home, request):
    """Other servers, and apps with hooks of their own, have the data plane alone."""
    data = HomeData(home, ["Documents"])
    async with served([data, HomeStreams(data)] if request.param == "streams" else [data]) as server:
        yield server


only_inline = pytest.mark.parametrize("server", ["inline"], indirect=True)


async def test_a_folder_goes_there_and_back(server, home, source, tmp_path):
    assert await server.client.upload(source, to="Documents/") == [f"Documents/{name}" for name in sorted(FILES)]
    assert content_of(home.path / "Documents") == FILES
    written = await server.client.download(into=tmp_path / "out")
    assert written == [tmp_path / "out/Documents" / name for name in sorted(FILES)]
    assert content_of(tmp_path / "out/Documents") == FILES


async def test_the_sync_client_takes_one_file_and_one_path(server, source, tmp_path):
    with Client(server.url, token=server.access.control_token) as client:
        assert await asyncio.to_thread(client.upload, str(source / "a.txt")) == ["a.txt"]
        await asyncio.to_thread(client.download, "a.txt", into=str(tmp_path / "out"))
    assert content_of(tmp_path / "out") == {"a.txt": b"hi"}


@pytest.mark.parametrize("batch_bytes", [3000, batches.BATCH_BYTES], ids=["planned", "halved"])
async def test_a_folder_past_the_servers_limits_goes_in_batches(home, source, tmp_path, monkeypatch, batch_bytes):
    monkeypatch.setattr(batches, "BATCH_BYTES", batch_bytes)
    async with served([HomeData(home, [], max_inline_bytes=4000)], max_body_bytes=5000) as server:
        await server.client.upload(source, to="d")
        await server.client.download(["d"], into=tmp_path / "out")
    assert content_of(tmp_path / "out/d") == FILES


async def test_a_large_batch_is_halved_for_a_server_with_a_low_limit(home, tmp_path):
    (source := tmp_path / "large").mkdir()
    for index in range(12):
        (source / str(index)).write_bytes(os.urandom(600_000))
    async with served([HomeData(home, [])], max_body_bytes=2 << 20) as server:
        await server.client.upload(source)
    assert content_of(home.path) == content_of(source)


@pytest.mark.parametrize("server", ["streams"], indirect=True)
async def test_empty_folders_are_uploaded(server, home, source, tmp_path):
    (source / "Sorted/2026").mkdir(parents=True)
    for _ in range(2):
        assert await server.client.upload(source, to="d") == [f"d/{name}" for name in sorted(FILES)]
        assert (home.path / "d/Sorted/2026").is_dir()
    (home.path / "out").symlink_to(tmp_path)
    for path in ("d/a.txt", "out/new"):
        with pytest.raises(core.InvalidArgumentError, match=f"'{path}' cannot be made"):
            await server.client.files.make_folders(paths=[path])
    assert not (tmp_path / "new").exists()


@only_inline
async def test_an_empty_folder_that_a_server_cannot_take_is_named(server, home, source, caplog):
    (source / "Sorted").mkdir()
    await server.client.upload(source)
    assert content_of(home.path) == FILES
    assert "such as 'Sorted'" in caplog.text


async def test_links_inside_the_folder_are_followed(server, source):
    (source / "same").symlink_to("a.txt")
    (source / "short").symlink_to("sub/deep")
    assert set(await server.client.upload(source)) == {*FILES, "same", "short/c"}


@only_inline
async def test_an_entry_that_cannot_be_copied_is_named_and_nothing_is_sent(server, home, source, tmp_path):
    (tmp_path / "secret").touch()
    entry = source / "sub/z"
    for target, words in [
        (tmp_path / "secret", "out of the folder"),
        ("../../secret", "out of the folder"),
        ("..", "a folder that contains it"),
        ("z", "leads nowhere"),
        ("missing", "leads nowhere"),
        (None, "FIFO"),
    ]:
        entry.symlink_to(target) if target else os.mkfifo(entry)
        with pytest.raises(core.InvalidArgumentError, match=f"sub/z' can't be sent: .*{words}"):
            await server.client.upload(source)
        entry.unlink()
    assert content_of(home.path) == {}


async def test_what_cannot_be_uploaded_is_refused_before_anything_is_sent(server, home, source):
    with pytest.raises(core.InvalidArgumentError, match="no such file"):
        await server.client.upload(source / "missing")
    with pytest.raises(core.InvalidArgumentError, match="relative to the home"):
        await server.client.upload(source, to="/")
    (source / "y\\").touch()
    with pytest.raises(core.InvalidArgumentError, match="backslash"):
        await server.client.upload(source)
    assert content_of(home.path) == {}


@only_inline
async def test_a_file_too_large_to_upload_inline_is_named(server, tmp_path):
    (tmp_path / "z").touch()
    os.truncate(tmp_path / "z", MAX_BODY_BYTES * 3 // 4)
    with pytest.raises(core.RequestTooLargeError, match=r"'z' has .* by grant"):
        await server.client.upload(tmp_path / "z")


async def test_home_paths_may_be_typed_as_in_a_shell(server, tmp_path):
    (tmp_path / "a.txt").write_text("a")
    assert await server.client.upload(tmp_path / "a.txt", to="~/Desktop/") == ["Desktop/a.txt"]
    assert await server.client.download("~/Desktop/", into=tmp_path / "out") == [tmp_path / "out/Desktop/a.txt"]
    assert await server.client.download("/home/user/Desktop/a.txt", into=tmp_path) == [tmp_path / "Desktop/a.txt"]
    with pytest.raises(core.InvalidArgumentError, match="into"):
        await server.client.download("Desktop", into=tmp_path / "a.txt")


async def test_a_later_batch_that_fails_says_what_was_written(server, home, source, monkeypatch):
    monkeypatch.setattr(batches, "BATCH_FILES", 2)
    (home.path / "sub").touch()
    with pytest.raises(core.InvalidArgumentError, match="the first 2 of 4 files") as caught:
        await server.client.upload(source)
    assert caught.value.applied == "unknown"


@only_inline
async def test_a_file_too_large_to_download_is_refused_before_anything_is_written(server, home, source, tmp_path):
    await server.client.upload(source, to="Documents")
    os.truncate(home.path / "Documents/sub/deep/c", data_objects.MAX_INLINE_BYTES + 1)
    with pytest.raises(core.RequestTooLargeError, match=r"deep/c' has .*write_namespace"):
        await server.client.download(into=tmp_path / "out")
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("path", ["../x", "{outside}/x", "a/../../x", "a\\x", "a\0", "", "link/x", "dangling"])
async def test_a_path_from_the_server_cannot_leave_the_folder(home, tmp_path, path):
    class Hostile(HomeData):
        async def data_get(self, request, context):
            return core.DataGetResponse.from_wire({"parts": [part("good"), part(path.format(outside=tmp_path))]})

    (into := tmp_path / "out").mkdir()
    (into / "link").symlink_to(home.path)
    (into / "dangling").symlink_to(tmp_path / "x")
    async with served([Hostile(home, [])]) as server:
        with pytest.raises(core.InvalidTransferError, match="doesn't stay inside"):
            await server.client.download(into=into)
    assert content_of(tmp_path) == {}


@pytest.mark.parametrize("is_async", [False, True])
async def test_a_server_that_goes_away_between_batches_does_not_hide_what_was_written(
    server, source, monkeypatch, is_async
):
    monkeypatch.setattr(batches, "BATCH_FILES", 2)
    url = server.url.replace("127.0.0.1", "localhost")  # By name, each request goes to the port that it gives.
    with socket.socket() as deaf, Client(url, token=server.access.control_token) as client:
        deaf.bind(("127.0.0.1", 0))
        ports, request = iter([server.http.base_url.port, deaf.getsockname()[1]]), ClientProtocol._request

        def moved(*arguments):
            made = request(*arguments)
            made.url = made.url.copy_with(port=next(ports))
            return made

        monkeypatch.setattr(ClientProtocol, "_request", moved)
        with pytest.raises(core.UnreachableError, match="the first 2 of 4 files") as caught:
            async with AsyncClient(url, token=server.access.control_token) as async_client:
                await (async_client.upload(source) if is_async else asyncio.to_thread(client.upload, source))
    assert caught.value.applied == "unknown"


@pytest.mark.parametrize("path", ["~", "~/"])
async def test_the_whole_home_is_not_downloaded_as_nothing(server, tmp_path, path):
    with pytest.raises(core.InvalidArgumentError, match="whole home"):
        await server.client.download(path, into=tmp_path / "out")
