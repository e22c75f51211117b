"""Runs in the reference's environment: its ToolSession, then the mcp 1.x client. Prints what each saw."""

import asyncio
import json
import sys

import httpx
from agentenv_protocol import ToolSession
from mcp import ClientSession
from mcp.client.streamable_http import streamable_http_client

url, token = sys.argv[1:]
headers = {"Authorization": f"Bearer {token}"}


async def use(session):
    listed = await session.list_tools()
    shot = await session.call_tool("computer_screenshot", {})
    click = await session.call_tool("computer_click", {"x": "30", "y": "5"})
    miss = await session.call_tool("computer_click", {"x": 5000, "y": 5})
    blocks = [
        [block if isinstance(block, dict) else block.model_dump() for block in r.content] for r in (shot, click, miss)
    ]
    return {
        "tools": len(getattr(listed, "tools", listed)),
        "screenshot": [block["type"] for block in blocks[0]],
        "click": blocks[1][0]["text"].split()[0],
        "miss": blocks[2][0]["text"].partition(":")[0],
    }


async def main():
    async with ToolSession(mcp_url=url, headers=headers) as session:
        print(json.dumps(await use(session)))
    async with (
        httpx.AsyncClient(headers=headers, trust_env=False, timeout=60) as http,
        streamable_http_client(url, http_client=http) as (read, write, _),
        ClientSession(read, write) as session,
    ):
        await session.initialize()
        print(json.dumps(await use(session)))


asyncio.run(main())
