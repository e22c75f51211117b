"""Tying what is logged to the call that caused it, and keeping that call's arguments out of it."""

import json
import logging
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass

from deskspec.contract import JsonObject, jsonrpc

logger = logging.getLogger(__name__)

_WITHHELD = "[argument]"
_SHORTEST_BARE = 4  # A shorter string is part of too many words, so it is withheld only where it is quoted.


@dataclass
class _CurrentCall:
    """The call that the current task is serving."""

    correlation_id: str
    arguments: object


_current: ContextVar[_CurrentCall | None] = ContextVar("deskspec_call", default=None)


@contextmanager
def logged_as(correlation_id: str, arguments: object) -> Iterator[None]:
    """What this task logs in the block, or the tasks that it starts do meanwhile, belongs to this call."""
    call = _CurrentCall(correlation_id, arguments)
    token = _current.set(call)
    try:
        yield
    finally:
        _current.reset(token)
        # A task that the call started may outlive it, and must not keep its name or its memory.
        call.correlation_id, call.arguments = "", None


def log_refusal(correlation_id: str, code: str | int) -> None:
    """For a call that reaches no operation. Only the code is logged, as a message may quote the caller."""
    logger.debug("%s refused: %s", correlation_id, code)


def log_crash(correlation_id: str, name: str = "the call") -> str:
    """Log the exception that is being handled, and give all that its caller may know of it."""
    logger.exception("%s %s failed", correlation_id, name)
    return f"{name} failed unexpectedly; the server's log has it as {correlation_id}"


def rpc_refusal(
    correlation_id: str, request_id: object, code: int, message: str, data: JsonObject | None = None
) -> JsonObject:
    """Log a refusal, and give its JSON-RPC reply."""
    log_refusal(correlation_id, code)
    return jsonrpc.failure(request_id, code, message, data)


class CallFormatter(logging.Formatter):
    """Names the call under way, and withholds its arguments where an exception quotes them."""

    def format(self, record: logging.LogRecord) -> str:
        call = _current.get()
        if call is None or not call.correlation_id:
            return super().format(record)
        message = record.getMessage()
        if call.correlation_id not in message:
            message = f"{call.correlation_id} {message}"
        text = super().format(logging.makeLogRecord({**vars(record), "msg": message, "args": None}))
        for error in _errors(record):
            for words in (repr(error), "".join(traceback.format_exception_only(error))[:-1]):
                text = text.replace(words, _withhold(words, call.arguments))
        return text


def _errors(record: logging.LogRecord) -> Iterator[BaseException]:
    """Each exception that the record shows, with those behind it."""
    pending: list[object] = [*(record.exc_info or ()), *(record.args or ())]
    seen = set()
    while pending:
        if isinstance(error := pending.pop(), BaseException) and id(error) not in seen:
            seen.add(id(error))
            yield error
            pending += [error.__cause__, error.__context__]
            if isinstance(error, BaseExceptionGroup):
                pending += error.exceptions


def _withhold(words: str, arguments: object) -> str:
    # The longest first, or a string inside another would leave the rest of that one showing.
    for value in sorted({text for text in _strings(arguments) if len(text) <= len(words)}, key=len, reverse=True):
        spellings = [repr(value), json.dumps(value)]
        if len(value) >= _SHORTEST_BARE:
            spellings += [value, repr(value)[1:-1], repr(value.encode(errors="replace"))[2:-1]]
        for spelling in spellings:
            words = words.replace(spelling, _WITHHELD)
    return words


def _strings(arguments: object) -> Iterator[str]:
    pending = [arguments]
    while pending:
        match pending.pop():
            case str(text):
                yield text
            case dict(fields):
                pending += fields.values()
            case list(items):
                pending += items
