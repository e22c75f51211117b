"""The memory that a large file costs the real server."""

import re
from pathlib import Path

import pytest

from tests.data.calls import granted_part, url_part
from tests.support.command import started
from tests.support.store import SIGNATURE, StoreHandler, serving_store, trusted_tls

MIB = 1 << 20


class SizesOnly(StoreHandler):
    """`GET /<n>` gives n MiB, and a POST is counted and dropped."""

    def do_GET(self):  # noqa: N802
        mib = int(self.path[1:].partition("?")[0])
        self.reply(200, headers={"Content-Length": mib * MIB})
        for _ in range(mib):
            self.wfile.write(bytes(MIB))

    def do_POST(self):  # noqa: N802
        length = int(self.headers["Content-Length"])
        self.server.store.received = sum(len(self.rfile.read(min(MIB, left))) for left in range(length, 0, -MIB))
        self.reply(204)


def mib_of(process, figure):
    return int(re.search(rf"{figure}:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text())[1]) / 1024


@pytest.mark.parametrize("mib", [128, pytest.param(1024, marks=pytest.mark.slow)])
def test_a_large_file_streams_both_ways(mib):
    arguments = ("--driver", "tests.support.fake_driver:FakeDriver", "--allow-private-urls", "--verbose")
    with trusted_tls() as tls, serving_store(tls, SizesOnly) as store, started(*arguments) as desktop:
        idle = mib_of(desktop.process, "VmRSS")
        source = store.readable(str(mib), b"", size_bytes=mib * MIB, sha256=None)
        desktop.client.call("data/add", parts=[granted_part("big", source), url_part("small", store.signed("1"))])
        after_add = mib_of(desktop.process, "VmHWM")
        assert (Path(desktop.info.home) / "big").stat().st_size == mib * MIB
        desktop.client.core.data_get(paths=["big"], write_namespace=store.namespace())
        after_get = mib_of(desktop.process, "VmHWM")
        print(f"idle {idle:.0f} MiB; peak after data/add {after_add:.0f} MiB, after data/get {after_get:.0f} MiB")
        assert mib * MIB < store.received < mib * MIB + 1000
        assert after_get - idle < 100
        assert SIGNATURE not in desktop.stop()
