"""A desktop behind the reference's gateway, set up as docs/operating/server.md says."""

import re
import subprocess
from contextlib import contextmanager

import httpx
import pytest
from mcp import Client

from deskspec.generated import core
from tests.support.command import started
from tests.support.reference import reference_python

# As a package of its own it needs none of the framework's dependencies but a database driver, which stays unused.
RUN_GATEWAY = """
import importlib.util, runpy, sys, unittest.mock
sys.path.append(importlib.util.find_spec("agent_env").submodule_search_locations[0] + "/env")
sys.modules["psycopg2"] = unittest.mock.MagicMock()
sys.tracebacklimit = 0
runpy.run_module("gateway.entrypoint", run_name="__main__")
"""


@contextmanager
def gateway(**variables):
    env = {"MCP_HOST": "127.0.0.1", "MCP_PORT": "0", **variables}
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with subprocess.Popen([reference_python(), "-c", RUN_GATEWAY], env=env, text=True, **pipes) as process:
        try:
            log = ""
            while not (ready := re.search(r"running on (http://\S+)", log)):
                log += (line := process.stdout.readline())
                assert line, log
            yield ready[1]
        finally:
            process.kill()


@pytest.mark.slow
async def test_its_apps_are_on_the_card_and_its_hidden_tools_can_be_enabled(tmp_path):
    with (
        started("--open", "--behind-gateway", "--name", "desk", "--app", "examples/apps/expenses") as desktop,
        gateway(
            INTERNAL_MCP_SERVERS=f"desk={desktop.info.mcp_url}",
            REST_PROXY_URLS=f"desk={desktop.info.url},expenses={desktop.info.url}/svc/expenses",
            GATEWAY_TRAJECTORY_FILE=str(tmp_path / "trajectory"),
        ) as url,
    ):
        async with (
            httpx.AsyncClient(base_url=url, trust_env=False, timeout=60) as http,
            Client(url + core.MCP_PATH, mode="legacy") as client,
        ):
            cards = {card["name"]: card for card in (await http.get(core.CARD_PATH)).json()["children_environments"]}
            assert list(cards) == ["desk", "expenses"]
            exported = await http.post(cards["expenses"]["url"], json={"jsonrpc": "2.0", "id": 1, "method": "data/get"})
            assert "parts" in exported.json()["result"]

            assert len((await client.list_tools()).tools) == 14
            assert (await client.call_tool("computer_windows_list", {})).is_error
            await http.post("/tools/enable", json={"role": "default", "tools": ["computer_windows_list"]})
            assert len((await client.list_tools()).tools) == 15
            assert not (await client.call_tool("computer_windows_list", {})).is_error
            assert (await client.call_tool("computer_clipboard_read", {})).is_error
