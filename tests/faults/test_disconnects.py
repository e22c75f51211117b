"""A client that goes away in the middle of a drag."""

import asyncio
import json
from contextlib import asynccontextmanager
from urllib.parse import urlsplit

import pytest

from tests.support.command import DESKSPEC, started
from tests.support.witnesses import tk
from tests.support.x11 import x11_desktop

DRAG = {"path": [[10, 100], [600, 100]], "duration_ms": 10_000, "modifiers": ["Shift"]}


def tool_call(name, arguments):
    message = {"jsonrpc": "2.0", "id": name, "method": "tools/call", "params": {"name": name, "arguments": arguments}}
    return json.dumps(message).encode() + b"\n"


@asynccontextmanager
async def over_http(display, env):
    with started("--display", display, env=env) as up:
        up.client.computer.screenshot()
        url, body = urlsplit(up.info.mcp_url), tool_call("computer_drag", DRAG)
        _, writer = await asyncio.open_connection(url.hostname, url.port)
        headers = f"Host: {url.netloc}\r\nAuthorization: Bearer {up.info.control_token}\r\nContent-Length: {len(body)}"
        writer.write(f"POST {url.path} HTTP/1.1\r\n{headers}\r\n\r\n".encode() + body)
        yield writer.close
        assert up.client.computer.click(x=5, y=5).applied == "yes"
        assert "Traceback" not in up.stop()


@asynccontextmanager
async def over_stdio(display, env):
    """Slow, as calls get 5 s to finish after the input ends."""
    pipes = {"stdin": asyncio.subprocess.PIPE, "stdout": asyncio.subprocess.PIPE}
    process = await asyncio.create_subprocess_exec(DESKSPEC, "mcp", "--display", display, env=env, limit=2**22, **pipes)
    try:
        process.stdin.write(tool_call("computer_screenshot", {}))
        await process.stdout.readline()
        process.stdin.write(tool_call("computer_drag", DRAG))
        yield process.stdin.close
    finally:
        process.stdin.close()
        await process.communicate()
    assert process.returncode == 0


@pytest.mark.parametrize("dragging", [over_http, pytest.param(over_stdio, marks=pytest.mark.slow)])
async def test_the_drag_stops_and_nothing_stays_down(dragging):
    async with (
        x11_desktop(size=(640, 480)) as (_, session),
        tk(session) as witness,
        dragging(session.env["DISPLAY"], {"XAUTHORITY": session.env["XAUTHORITY"]}) as disconnect,
    ):
        await witness.wait_for("down")
        disconnect()
        await witness.wait_for("keyup")
        events = witness.events("keydown", "down", "up", "keyup")
        assert [event["type"] for event in events] == ["keydown", "down", "up", "keyup"]
        assert events[2]["x"] < DRAG["path"][-1][0]
