"""MCP over standard input and output, for a client that starts the server itself."""

import asyncio
import concurrent.futures
import secrets
import threading
from collections.abc import Awaitable, Callable
from contextlib import nullcontext, suppress
from itertools import chain
from typing import BinaryIO

from deskspec.contract import jsonrpc
from deskspec.server.access import Caller
from deskspec.server.calls import Interrupted
from deskspec.server.dispatcher import Dispatcher
from deskspec.server.encoding import to_json
from deskspec.server.limits import MAX_BODY_BYTES, parse_json
from deskspec.server.lines import Line, TooLarge, lines_of
from deskspec.server.logs import rpc_refusal
from deskspec.server.mcp import McpServer, Peer, crash_reply
from deskspec.server.progress import progress_token, reporting_progress

_AGENT = Caller(may_claim_role=False)
_LAST_REPLIES_S = 5  # after the input ends: long enough for a piped-in call, and short of a client's SIGKILL


async def serve_stdio(
    dispatcher: Dispatcher, source: BinaryIO, sink: BinaryIO, *, max_line_bytes: int = MAX_BODY_BYTES
) -> None:
    """Serve the default role until `source` ends."""
    server = McpServer(dispatcher)
    lines: asyncio.Queue[Line | None] = asyncio.Queue(maxsize=1)
    writing = asyncio.Lock()

    async def send(data: bytes) -> None:
        with suppress(BrokenPipeError):
            async with writing:
                await asyncio.to_thread(_write, sink, data)

    async def respond(line: Line) -> None:
        if reply := await _answer(server, line, send):
            await send(reply)

    # A read of standard input can't be cancelled, so its thread must not be one that the interpreter waits for.
    reader = (source, max_line_bytes, lines, asyncio.get_running_loop())
    threading.Thread(target=_read_lines, args=reader, name="mcp-stdin", daemon=True).start()
    with suppress(TimeoutError):
        async with asyncio.timeout(None) as deadline, asyncio.TaskGroup() as calls:
            while (line := await lines.get()) is not None:
                calls.create_task(respond(line))
            deadline.reschedule(asyncio.get_running_loop().time() + _LAST_REPLIES_S)


async def _answer(server: McpServer, line: Line, send: Callable[[bytes], Awaitable[None]]) -> bytes | None:
    """The reply, or None for a notification or a call that its client has cancelled."""
    correlation_id = secrets.token_hex(6)
    if isinstance(line, TooLarge):
        return to_json(rpc_refusal(correlation_id, line.request_id, jsonrpc.INVALID_REQUEST, line.problem))
    try:
        message = parse_json(line)
    except ValueError as error:
        return to_json(rpc_refusal(correlation_id, None, jsonrpc.PARSE_ERROR, f"the line isn't JSON: {error}"))
    peer = Peer(_AGENT, correlation_id, session="stdio", plain_results=True, may_time_out=True)
    token = progress_token(message)
    try:
        async with nullcontext() if token is None else reporting_progress(token, lambda notice: send(to_json(notice))):
            answer = await server.answer(message, peer)
        return None if answer is None else to_json(answer.reply)
    except Interrupted:
        return None
    except Exception:
        return to_json(crash_reply(message, correlation_id))


def _read_lines(
    source: BinaryIO, limit: int, lines: asyncio.Queue[Line | None], loop: asyncio.AbstractEventLoop
) -> None:
    with suppress(RuntimeError, concurrent.futures.CancelledError):  # the loop has ended first
        for line in chain(lines_of(source, limit), [None]):
            asyncio.run_coroutine_threadsafe(lines.put(line), loop).result()


def _write(sink: BinaryIO, reply: bytes) -> None:
    sink.write(reply + b"\n")
    sink.flush()
