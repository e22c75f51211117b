"""Far too much of something is cut or refused, and costs the server little memory."""

import re
import resource
import socket
from contextlib import contextmanager, suppress
from pathlib import Path
from urllib.parse import urlsplit

import httpx
import pytest

from deskspec.generated import computer_exec, core
from tests.support.command import started

MIB = 2**20
HEADROOM_BYTES = 400 * MIB  # The kernel refuses the server more, so a leak can't take the machine down.
PATHS = [core.MCP_PATH, core.RPC_PATH, computer_exec.RUN.path]


def memory(up, field):
    return 1024 * int(re.search(rf"{field}:\s+(\d+)", Path(f"/proc/{up.process.pid}/status").read_text())[1])


@pytest.fixture(scope="module")
def up():
    with started("--size", "320x240") as up:
        up.client.computer_exec.run(argv=["true"], request_id="warm")
        cap = memory(up, "VmData") + HEADROOM_BYTES
        resource.prlimit(up.process.pid, resource.RLIMIT_DATA, (cap, cap))
        yield up
        assert up.stop() == ""


@contextmanager
def costing_at_most(up, limit):
    Path(f"/proc/{up.process.pid}/clear_refs").write_text("5")  # resets the peak
    before = memory(up, "VmRSS")
    yield
    peak = memory(up, "VmHWM")
    print(f"peak RSS {peak / MIB:.0f} MiB, from {before / MIB:.0f}")
    assert peak - before <= limit
    assert up.client.computer_ready.status().ready


@contextmanager
def posting(up, path, header):
    url = urlsplit(up.info.url)
    with socket.create_connection((url.hostname, url.port), timeout=60) as connection:
        headers = f"Host: {url.netloc}\r\nAuthorization: Bearer {up.info.control_token}\r\n{header}"
        connection.sendall(f"POST {path} HTTP/1.1\r\n{headers}\r\n\r\n".encode())
        yield connection


def test_a_command_that_prints_2_gb_is_cut_and_runs_to_its_end(up):
    argv = ["sh", "-c", "dd if=/dev/zero bs=1M count=2000 status=none && echo done >&2"]
    with costing_at_most(up, 64 * MIB):
        result = up.client.computer_exec.run(argv=argv, request_id="flood", timeout_s=120)
    assert (result.exit_code, result.truncated, result.stderr) == (0, True, "done\n")
    (entry,) = [entry for entry in up.client.card().capabilities.extensions if entry.uri == computer_exec.URI]
    assert len(result.stdout) == entry.params["max_output_bytes"]


@pytest.mark.parametrize("path", PATHS)
def test_a_body_of_600_mb_is_refused_before_it_is_sent(up, path):
    with costing_at_most(up, 8 * MIB), posting(up, path, f"Content-Length: {600 * MIB}") as connection:
        assert connection.recv(4096).startswith(b"HTTP/1.1 413")


def test_600_mb_of_undeclared_length_is_refused_at_the_limit_and_not_kept(up):
    chunk = b"%x\r\n%s\r\n" % (MIB, bytes(MIB))
    with (
        costing_at_most(up, core.DEFAULT_MAX_BODY_BYTES + 16 * MIB),
        posting(up, core.RPC_PATH, "Transfer-Encoding: chunked") as connection,
    ):
        with suppress(ConnectionError):
            for _ in range(600):
                connection.sendall(chunk)
        assert connection.recv(4096).startswith(b"HTTP/1.1 413")


@pytest.mark.parametrize("path", PATHS)
def test_json_nested_100_000_deep_is_refused(up, path):
    headers = {"Authorization": f"Bearer {up.info.control_token}"}
    with costing_at_most(up, 8 * MIB), httpx.Client(headers=headers, trust_env=False, verify=False) as http:
        for opening, closing in [("[", "]"), ('{"a":', "}")]:
            reply = http.post(up.info.url + path, content=opening * 100_000 + "1" + closing * 100_000)
            assert "recursion limit" in reply.json()["error"]["message"]
