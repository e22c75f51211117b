import asyncio
import gzip
import os
import socket
import zlib
from dataclasses import replace

import certifi
import pytest

from deskspec.contract import CodedError
from deskspec.data import connections
from deskspec.data.handler import HomeData
from deskspec.generated import data_objects
from tests.data.calls import add, granted_part, part, refused, url_part
from tests.support.store import QUICK, SIGNATURE
from tests.support.waiting import eventually

CONTENT = os.urandom(2_500_000)  # More than two chunks.


@pytest.fixture
def data(home):
    return HomeData(home, [], transfers=replace(QUICK, allow_private_urls=True))


@pytest.fixture
def guarded(home):
    return HomeData(home, [], transfers=QUICK)


def redirect(location):
    return 302, b"", {"Location": location}


async def test_sources_mix_and_the_last_for_a_path_wins(data, home, store):
    source, empty = store.readable("big", CONTENT), store.readable("empty", b"")
    source.read.headers = {"X-Token": "t", "Accept-Encoding": "gzip"}
    granted = [granted_part("a", source), granted_part("b", empty, sha256=None), granted_part("c", empty)]
    await add(data, part("a"), *granted, part("c"), url_part("d", store.signed("big")))
    assert {file.name: file.read_bytes() for file in home.path.iterdir()} == {
        "a": CONTENT,
        "b": b"",
        "c": b"hi",
        "d": CONTENT,
    }
    assert [store.requests[0].headers[name] for name in ("X-Token", "Accept-Encoding")] == ["t", "identity"]
    assert len({seen.client_port for seen in store.requests}) == 1


async def test_bytes_are_kept_undecoded(data, home, store):
    source = store.readable("a", packed := gzip.compress(b"hi"))
    store.fail((200, packed, {"Content-Encoding": "gzip"}))
    await add(data, granted_part("a", source))
    assert (home.path / "a").read_bytes() == packed


@pytest.mark.parametrize("faults", [(503, "truncate"), (408, 429), ("drop",)])
async def test_a_grant_is_retried_from_the_start(guarded, home, store, faults):
    store.fail(*faults)
    await add(guarded, granted_part("a", store.readable("a", CONTENT)))
    assert (home.path / "a").read_bytes() == CONTENT


@pytest.mark.parametrize(
    ("faults", "claims", "code", "attempts"),
    [
        ([500] * 4, {}, "transfer_unavailable", 3),
        ([403], {}, "transfer_rejected", 1),
        ([redirect(f"/a?signature={SIGNATURE}")], {}, "transfer_rejected", 1),
        (["corrupt"], {}, "integrity_mismatch", 1),
        ([], {"size_bytes": 3}, "integrity_mismatch", 1),
        ([], {"max_bytes": 3, "size_bytes": None}, "transfer_too_large", 1),
        ([(200, b"x" * 9, {"Content-Length": None})], {"max_bytes": 8}, "transfer_too_large", 1),
        ([], {"expires_in_s": -1}, "grant_expired", 0),
    ],
)
async def test_a_failed_grant_writes_nothing(data, home, store, faults, claims, code, attempts):
    store.fail(*faults)
    with refused(code, r"parts\[1\]\.metadata.*\.read: "):
        await add(data, part("d/good"), granted_part("a", store.readable("a", b"four", **claims)))
    assert (len(store.requests), list(home.path.iterdir())) == (attempts, [])


@pytest.mark.parametrize(
    "change", [{"max_bytes": "9"}, {"max_bytes": True}, {"size_bytes": 3 << 30}, {"sha256": "A"}, {"more": SIGNATURE}]
)
async def test_a_bad_grant_is_named_before_anything_is_fetched(data, store, change):
    source = store.readable("a", b"hi")
    with refused("invalid_argument", rf"parts\[1\].*\.read\.{next(iter(change))}: "):
        await add(data, granted_part("a", source), granted_part("b", source, **change))
    assert store.requests == []


@pytest.mark.parametrize("headers", [{"X": f"{SIGNATURE}\r\nY: z"}, {"X": f"{SIGNATURE}\ud800"}])
async def test_a_header_that_http_cannot_carry_is_refused(data, store, headers):
    source = store.readable("a", b"hi")
    source.read.headers = headers
    with refused("invalid_transfer"):
        await add(data, granted_part("a", source))


async def test_a_stalled_store_times_out(home, store):
    store.fail(*["stall"] * 3)
    with refused("transfer_timeout") as caught:
        await add(
            HomeData(home, [], transfers=replace(QUICK, idle_s=0.05)), granted_part("a", store.readable("a", b""))
        )
    assert caught.value.retryable


async def test_a_cancelled_call_leaves_nothing(data, home, store):
    store.fail("stall")
    call = asyncio.create_task(add(data, part("a"), granted_part("b", store.readable("b", b"hi"))))
    await eventually(lambda: store.requests)
    call.cancel()
    with pytest.raises(asyncio.CancelledError):
        await call
    assert list(home.path.iterdir()) == []


async def test_an_unknown_authority_is_not_trusted(data, store, monkeypatch):
    with monkeypatch.context() as patch, refused("transfer_unavailable", "certificate"):
        patch.setenv("SSL_CERT_FILE", certifi.where())
        await add(data, granted_part("a", store.readable("a", b"hi")))
    assert store.requests == []


async def test_a_plain_url_is_followed_and_its_login_stays_behind(data, home, store):
    store.objects["a"] = b"hi"
    store.fail(redirect(store.signed("moved")), redirect(f"/a?signature={SIGNATURE}"))
    await add(data, url_part("a", store.url.replace("//", "//me:pw@")))
    assert (home.path / "a").read_bytes() == b"hi"
    assert [seen.headers["Authorization"] for seen in store.requests] == ["Basic bWU6cHc=", None, None]


async def test_a_plain_url_has_one_attempt_and_its_limits(data, store):
    for faults, code in [
        ([503], "transfer_unavailable"),
        ([redirect(store.signed("a").replace("https", "http"))], "transfer_rejected"),
        ([redirect("https://[")], "transfer_rejected"),
        ([redirect("/again")] * 21, "transfer_rejected"),
        ([(200, b"", {"Content-Length": data_objects.MAX_URL_BYTES + 1})], "transfer_too_large"),
    ]:
        store.requests.clear()
        store.fail(*faults)
        with refused(code, r"parts\[0\]\.file\.uri: "):
            await add(data, url_part("a", store.signed("a")))
        assert len(store.requests) == len(faults)


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost", "127.1", "2130706433", "0x7f.1", "[::ffff:127.0.0.1]"])
async def test_no_spelling_of_loopback_is_reached(guarded, store, host):
    with refused("permission_denied", "--allow-private-urls"):
        await add(guarded, url_part("a", store.signed("a").replace("127.0.0.1", host)))
    assert store.requests == []


async def test_a_redirect_is_checked_like_the_first_url(guarded, store, monkeypatch):
    is_public = connections.is_public
    monkeypatch.setattr(connections, "is_public", lambda address: not store.requests or is_public(address))
    store.fail(redirect(store.signed("inner")))
    with refused("permission_denied"):
        await add(guarded, url_part("a", store.signed("outer")))
    assert len(store.requests) == 1


async def test_the_checked_address_is_the_one_connected_to(guarded, home, store, monkeypatch):
    look_up, asked = socket.getaddrinfo, []
    monkeypatch.setattr(socket, "getaddrinfo", lambda host, *rest: asked.append(host) or look_up("127.0.0.1", *rest))
    monkeypatch.setattr(connections, "is_public", lambda address: True)
    store.objects["a"] = b"hi"
    await add(guarded, url_part("a", store.signed("a").replace("127.0.0.1", "localhost")))
    assert asked == ["localhost"]
    assert store.requests[0].headers["Host"].startswith("localhost:")
    with refused("transfer_unavailable", "certificate"):  # It is good for the address, but not for this name.
        await add(guarded, url_part("a", store.signed("a").replace("127.0.0.1", "other.test")))


def test_only_hosts_on_the_internet_are_public():
    private = """
        0.0.0.0 10.1.2.3 100.64.0.1 127.9.9.9 169.254.1.1 172.16.0.1 192.168.1.1 198.18.0.1 224.0.0.1 255.255.255.255
        :: ::1 fe80::1%eth0 fd00::1 fec0::1 ff0e::1 ::ffff:10.0.0.1 ::10.0.0.1 64:ff9b::10.0.0.1 2002:a00:1:: 2001::1
    """
    public = ["8.8.8.8", "172.32.0.1", "2606:4700::1", "::ffff:8.8.8.8", "64:ff9b::8.8.8.8"]
    assert list(filter(connections.is_public, private.split() + public)) == public


TEXT = b"0123456789" * 350_000  # One packed chunk gives several.


@pytest.mark.parametrize(
    ("path", "encoding", "pack", "stays_packed"),
    [
        ("a", "GZIP", gzip.compress, False),
        ("a", "gzip", lambda text: gzip.compress(text[:9]) + gzip.compress(text[9:]), False),
        ("a", "deflate", zlib.compress, False),
        ("a", "deflate", lambda text: zlib.compress(text, wbits=-15), False),
        ("a", "deflate, gzip", lambda text: gzip.compress(zlib.compress(text)), False),
        ("a", "utf-8", bytes, False),
        ("a.tar.gz", "gzip", gzip.compress, True),
    ],
)
async def test_a_plain_url_is_decoded(data, home, store, path, encoding, pack, stays_packed):
    store.fail((200, packed := pack(TEXT), {"Content-Encoding": encoding}))
    await add(data, url_part(path, store.signed("a")))
    assert (home.path / path).read_bytes() == (packed if stays_packed else TEXT)


@pytest.mark.parametrize(
    ("reply", "code", "words"),
    [
        ((202, b"queued"), "transfer_unavailable", "isn't ready"),
        ((204, b""), "transfer_rejected", "204"),
        ((206, b"h", {"Content-Range": "bytes 0-0/2"}), "transfer_rejected", "206"),
        ((200, b"x", {"Content-Encoding": "br"}), "transfer_rejected", "Content-Encoding"),
        ((200, b"plain", {"Content-Encoding": "gzip"}), "integrity_mismatch", "damaged"),
        ((200, gzip.compress(b"hi")[:-1], {"Content-Encoding": "gzip"}), "integrity_mismatch", "cut short"),
        ((200, gzip.compress(TEXT), {"Content-Encoding": "gzip"}), "transfer_too_large", "100000 bytes"),
        ((404, f"<Error><Code>NoSuchKey</Code>{SIGNATURE}".encode()), "transfer_rejected", "404 (NoSuchKey)"),
        ((403, b"<Co", {"Content-Length": 9, "Connection": "close"}), "transfer_rejected", "403"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
async def test_a_reply_that_is_not_the_file_writes_nothing(data, home, store, monkeypatch, reply, code, words):
    monkeypatch.setattr(data_objects, "MAX_URL_BYTES", 100_000)
    store.fail(reply)
    with pytest.raises(CodedError) as raised:
        await add(data, url_part("a", store.signed("a")))
    assert (raised.value.code, list(home.path.iterdir())) == (code, [])
    assert words in raised.value.message
    assert SIGNATURE not in str(raised.value.to_wire())


async def test_a_grant_waits_out_a_202_and_takes_a_part_only_if_it_asks_for_one(data, home, store):
    source = store.readable("a", b"hi", size_bytes=None, sha256=None)
    store.fail(202, None, (206, b"h"), (206, b"h"))
    await add(data, granted_part("a", source))
    with pytest.raises(CodedError, match="206"):
        await add(data, granted_part("b", source))
    source.read.headers = {"Range": "bytes=0-0"}
    await add(data, granted_part("c", source))
    assert {file.name: file.read_bytes() for file in home.path.iterdir()} == {"a": b"hi", "c": b"h"}
