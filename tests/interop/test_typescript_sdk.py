"""MCP's TypeScript SDK, 1.x and 2.x, against a real desktop."""

import json
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from tests.support.command import DESKSPEC, printed_server, started
from tests.support.node import mcp_tools


def run_client(package, server):
    command = [mcp_tools() / "node", Path(__file__).with_name("typescript_sdk.mjs"), mcp_tools(), package]
    done = subprocess.run([*command, json.dumps(server)], capture_output=True, text=True, timeout=200)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


@pytest.mark.slow
@pytest.mark.timeout(400)
def test_screenshots_refusals_and_the_longest_wait_arrive_at_every_address():
    mcp_tools()
    # All at once, since each takes a minute.
    with started() as desktop, ThreadPoolExecutor(5) as pool:
        printed = printed_server(desktop.info)
        bare = {**printed, "url": desktop.info.mcp_url}
        stateless = {**bare, "options": {"versionNegotiation": {"mode": {"pin": "2026-07-28"}}}}
        stdio = {"command": DESKSPEC, "args": ["mcp"]}
        servers = [("sdk", printed), ("sdk", bare), ("sdk", stdio), ("client", bare), ("client", stateless)]
        outcomes = list(pool.map(lambda pair: run_client(*pair), servers))
    for seen in outcomes:
        assert seen["screenshot"]["types"] == seen["longest"]["types"] == ["text", "image"]
        assert len(seen["refusals"]) >= 14
        assert {(one["isError"], one["text"].split(":")[0]) for one in seen["refusals"]} == {(True, "invalid_argument")}
        assert seen["longest"]["text"].startswith("Waited 55000 ms.")
        assert "call again for the other 5000 ms" in seen["longest"]["text"]
        assert seen["reported"]["text"].startswith("Waited 30000 ms.")
        assert seen["progress"][:3] == [1, 2, 3]
