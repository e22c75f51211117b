"""Times tool calls through the reference's `ToolSession`. Runs in the reference's venv, and imports nothing of ours.

It prints an empty line once it is loaded. Then each line of stdin is a call, and each line of stdout its outcome.
"""

import asyncio
import json
import sys
import time

from agentenv_protocol import ToolSession


async def main(mcp_url: str) -> None:
    print(flush=True)
    # The server may not be there until the first call.
    line = await asyncio.to_thread(sys.stdin.readline)
    async with ToolSession(mcp_url=mcp_url) as session:
        while line:
            call = json.loads(line)
            start = time.monotonic()
            result = await session.call_tool(call["tool"], call["arguments"])
            clock = {"start": start, "end": time.monotonic()}
            outcome = {"is_error": result.isError, "content": result.content}
            print(json.dumps(clock | outcome), flush=True)
            line = await asyncio.to_thread(sys.stdin.readline)


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1]))
