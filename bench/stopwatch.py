"""Times tool calls through the reference's `ToolSession`. Runs in the reference's venv, and imports nothing of ours.

Each line of stdin is a call, and each line of stdout its outcome.
"""

import asyncio
import json
import sys
import time

from agentenv_protocol import ToolSession


async def main(mcp_url: str) -> None:
    async with ToolSession(mcp_url=mcp_url) as session:
        while line := await asyncio.to_thread(sys.stdin.readline):
            call = json.loads(line)
            start = time.perf_counter()
            result = await session.call_tool(call["tool"], call["arguments"])
            seconds = time.perf_counter() - start
            print(json.dumps({"seconds": seconds, "is_error": result.isError, "content": result.content}), flush=True)


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1]))
