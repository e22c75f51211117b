"""MCP over standard input and output, for a client that starts the server itself."""

import asyncio
import concurrent.futures
import io
import re
import secrets
import threading
from collections.abc import Awaitable, Callable, Iterator
from contextlib import nullcontext, suppress
from dataclasses import dataclass
from itertools import chain
from typing import BinaryIO, TypeAlias

from deskspec.contract import jsonrpc
from deskspec.generated.core import RequestTooLargeError
from deskspec.server.access import Caller
from deskspec.server.calls import Interrupted
from deskspec.server.dispatcher import Dispatcher
from deskspec.server.encoding import to_json
from deskspec.server.limits import MAX_BODY_BYTES, ValueGuard, parse_json
from deskspec.server.logs import rpc_refusal
from deskspec.server.mcp import McpServer, Sender, crash_reply, progress_token, reporting_progress

_AGENT = Caller(may_claim_role=False)
_LAST_REPLIES_S = 5  # after the input ends: long enough for a piped-in call, and short of a client's SIGKILL

_READ_AT_ONCE = 1 << 18
_END_BYTES = 512
_ID = rb'"id"\s*:\s*(-?[0-9]{1,18}|"[^"\\]*")\s*'
_LEADING_ID = re.compile(rb'\s*\{\s*(?:"\w+"\s*:\s*"[^"\\]*"\s*,\s*)*' + _ID + rb",")
_TRAILING_ID = re.compile(rb",\s*" + _ID + rb"\}\s*$")


@dataclass(frozen=True)
class TooLarge:
    """Stands for a line that was over the limits, and was not kept."""

    problem: str
    request_id: object
    """Known if it stood at either end of the message. The sender waits for a reply with this id."""


Line: TypeAlias = bytes | TooLarge


def lines_of(source: BinaryIO, limit: int) -> Iterator[Line]:
    """Those that aren't blank. A source that breaks has ended."""
    with suppress(OSError):
        while line := _next_line(source, limit):
            if isinstance(line, TooLarge) or not line.isspace():
                yield line


def _next_line(source: BinaryIO, limit: int) -> Line:
    line, guard = io.BytesIO(), ValueGuard()
    head = tail = b""
    problem = None
    while not tail.endswith(b"\n") and (piece := source.readline(_READ_AT_ONCE)):
        head, tail = head or piece[:_END_BYTES], tail[-_END_BYTES:] + piece[-_END_BYTES:]
        if problem is None and line.tell() + len(piece) > limit:
            problem = f"the message has more than {limit:,} bytes"
        if problem is None:
            try:
                guard.feed(piece)
            except RequestTooLargeError as error:
                problem = error.message
            line.write(piece)
    return TooLarge(problem, _id_in(head, tail)) if problem else line.getvalue()


def _id_in(head: bytes, tail: bytes) -> object:
    if found := _LEADING_ID.match(head) or _TRAILING_ID.search(tail):
        with suppress(ValueError):
            return parse_json(found[1])
    return None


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
    sender = Sender(_AGENT, correlation_id, session="stdio", plain_results=True, may_time_out=True)
    token = progress_token(message)
    try:
        async with nullcontext() if token is None else reporting_progress(token, lambda notice: send(to_json(notice))):
            answer = await server.answer(message, sender)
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
