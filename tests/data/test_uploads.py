import asyncio
import hashlib
import io
import os
from contextlib import suppress
from datetime import datetime

import pytest

from deskspec.data import s3
from deskspec.data.connections import Request
from deskspec.data.grants import staging_url
from deskspec.data.handler import HomeData
from deskspec.data.uploads import NamespaceUploader, upload_object
from deskspec.generated import core
from deskspec.generated.data_objects import STAGING_PATH_HEADER, URI
from tests.data.calls import add, get, part, paths_of, refused
from tests.support.store import QUICK, serving_store

CONTENT = os.urandom(2_500_000)


def hi():
    return io.BytesIO(b"hi")


async def test_the_form_is_the_protocols(store):
    uploaded = await NamespaceUploader(store.namespace()).upload('d/"é\n.bin', io.BytesIO(CONTENT))
    assert store.objects == {'run/d/"é\n.bin': CONTENT}
    assert (uploaded.size_bytes, uploaded.sha256) == (len(CONTENT), hashlib.sha256(CONTENT).hexdigest())
    assert list(store.requests[0].form) == ["key", "signature", "Content-Type", "file"]
    assert "Transfer-Encoding" not in store.requests[0].headers


async def test_limits_count_distinct_paths_that_arrived(store):
    uploader = NamespaceUploader(store.namespace(max_objects=2, max_object_bytes=4, max_total_bytes=6))
    store.fail(403)
    with refused("transfer_rejected"):
        await uploader.upload("lost", hi())
    for path, size in [("a", 4), ("a", 3), ("b", 3), ("b", 0), ("b", 3)]:
        await uploader.upload(path, io.BytesIO(bytes(size)))
    for path, size, limit in [("a", 5, "max_object_bytes"), ("c", 0, "max_objects"), ("b", 4, "max_total_bytes")]:
        with refused("transfer_too_large", limit):
            await uploader.upload(path, io.BytesIO(bytes(size)))
    with refused("invalid_transfer"):
        await uploader.upload("../a", hi())
    assert len(store.requests) == 6


async def test_uploads_at_once_take_turns_within_the_limits(store):
    uploader = NamespaceUploader(store.namespace(max_objects=2))
    await asyncio.gather(*(uploader.upload(name, hi()) for name in "abc"), return_exceptions=True)
    assert list(store.objects) == ["run/a", "run/b"]


async def test_only_passing_faults_are_retried(store):
    uploader = NamespaceUploader(store.namespace(), QUICK)
    store.fail((400, b"<Code>RequestTimeout</Code>"), "drop")
    assert (await uploader.upload("a", io.BytesIO(CONTENT))).sha256 == hashlib.sha256(CONTENT).hexdigest()
    assert store.objects == {"run/a": CONTENT}
    store.fail(400)
    with refused("transfer_rejected", "400"):
        await uploader.upload("b", hi())
    assert len(store.requests) == 4


async def test_expiry_is_tested_before_each_attempt(store, monkeypatch):
    grant = store.namespace()

    class Clock(datetime):
        @classmethod
        def now(cls, zone):
            return datetime.fromisoformat(grant.expires_at) if store.requests else datetime.now(zone)

    monkeypatch.setattr("deskspec.data.grants.datetime", Clock)
    store.fail(503)
    with refused("grant_expired"):
        await NamespaceUploader(grant, QUICK).upload("a", hi())
    assert len(store.requests) == 1


@pytest.mark.parametrize("size", [1, 3])
async def test_a_file_that_changes_size_is_never_stored(store, tmp_path, size):
    (path := tmp_path / "a").write_bytes(b"hi")

    class Changing(io.FileIO):
        def read(self, count):
            os.truncate(path, size)
            return super().read(count)

    with Changing(path) as file, refused("invalid_transfer", "changed size"):
        await upload_object(store.writable("a"), file)
    assert store.objects == {}


async def test_a_put_sends_raw_bytes_with_the_grants_headers(store):
    target = store.writable("a", max_bytes=2)
    await upload_object(target, hi())
    target.write.headers = {"CONTENT-TYPE": "a/b"}
    await upload_object(target, hi())
    assert store.objects == {"a": b"hi"}
    assert [seen.headers.get_all("Content-Type") for seen in store.requests] == [["text/plain"], ["a/b"]]
    with refused("transfer_too_large"):
        await upload_object(target, io.BytesIO(b"hi!"))


async def test_staging_goes_to_loopback_unless_nothing_listens(store, monkeypatch):
    target = store.writable("far/near")
    target.write.headers = {STAGING_PATH_HEADER.upper(): "/near"}
    with serving_store() as local:
        monkeypatch.setenv("A2A_PORT", local.url.rpartition(":")[2])
        await upload_object(target, hi())
        local.fail(403)
        with refused("transfer_rejected"):
            await upload_object(target, hi())
    assert (local.objects, store.objects) == ({"near": b"hi"}, {})
    await upload_object(target, hi())
    assert store.objects == {"far/near": b"hi"}


@pytest.mark.parametrize(
    ("path", "port", "url"),
    [("/b", 9, "http://127.0.0.1:9/b?q"), ("b", 9, None), ("/a", 9, None), ("/b?q", 9, None), ("/b", None, None)],
)
def test_the_staging_rule(path, port, url):
    assert staging_url(Request("PUT", "https://store.test/a/b?q", {STAGING_PATH_HEADER.lower(): path}), port) == url


async def test_a_proxy_is_used(store, monkeypatch):
    port, asked = int(store.url.rpartition(":")[2]), []

    async def relay(reader, writer):
        with suppress(OSError):
            while chunk := await reader.read(65536):
                writer.write(chunk)
        writer.close()

    async def tunnel(reader, writer):
        asked.append((await reader.readuntil(b"\r\n\r\n")).split()[1].decode())
        far_reader, far_writer = await asyncio.open_connection("127.0.0.1", port)
        writer.write(b"HTTP/1.1 200 OK\r\n\r\n")
        await asyncio.gather(relay(reader, far_writer), relay(far_reader, writer))
        closed.set()

    closed = asyncio.Event()
    async with await asyncio.start_server(tunnel, "127.0.0.1", 0) as proxy:
        with monkeypatch.context() as patch:
            patch.setenv("https_proxy", f"127.0.0.1:{proxy.sockets[0].getsockname()[1]}")
            patch.setenv("no_proxy", "")
            await upload_object(store.writable("a"), hi())
        await closed.wait()
    assert (asked, store.objects) == ([f"127.0.0.1:{port}"], {"a": b"hi"})


@pytest.fixture
async def data(home):
    data = HomeData(home, ["d"], transfers=QUICK, max_inline_bytes=1)
    await add(data, part("d/a.csv"), part("d/b"), part("d/c"))
    return data


async def test_an_export_is_uploaded_over_one_connection(data, home, store, outside):
    os.mkfifo(home.path / "d/fifo")
    (home.path / "d/link").symlink_to(outside / "secret")
    parts = await get(data, write_namespace=store.namespace().to_wire())
    assert parts[0] == {
        "kind": "file",
        "file": {"uri": "d/a.csv", "name": "a.csv", "mimeType": "text/csv"},
        "metadata": {URI: {"path": "d/a.csv"}},
    }
    assert store.objects == {"run/d/a.csv": b"hi", "run/d/b": b"hi", "run/d/c": b"hi"}
    assert len({seen.client_port for seen in store.requests}) == 1


async def test_a_file_that_vanishes_is_left_out(data, home, store):
    store.fail((home.path / "d/b").unlink)
    assert paths_of(await get(data, write_namespace=store.namespace().to_wire())) == ["d/a.csv", "d/c"]


async def test_a_failed_upload_counts_only_if_the_file_is_still_there(data, home, store):
    store.expire()
    grant = store.namespace().to_wire()
    store.fail((home.path / "d/b").unlink)
    assert await get(data, paths=["d/b"], write_namespace=grant) == []
    with refused("transfer_rejected", r"'d/a\.csv': .*403"):
        await get(data, write_namespace=grant)


async def test_a_file_over_s3s_limit_is_refused_before_it_is_sent(store, tmp_path, monkeypatch):
    size = (5 << 30) + 1
    s3.check_upload_size(store.url, size)  # Another store may take it.
    monkeypatch.setattr(s3, "_HOSTS", ("127.0.0.1",))
    s3.check_upload_size(store.url, size - 1)
    uploader = NamespaceUploader(store.namespace(max_object_bytes=size, max_total_bytes=size))
    with (tmp_path / "sparse").open("w+b") as file:
        file.truncate(size)
        with pytest.raises(core.TransferTooLargeError, match="S3 takes at most"):
            await uploader.upload("a", file)
        with pytest.raises(core.TransferTooLargeError, match="S3 takes at most"):
            await upload_object(store.writable("a", max_bytes=size), file)
    assert not store.requests
