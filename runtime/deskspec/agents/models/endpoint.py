"""One request to a model's API, and what its failure means: whether to try again, and after how long."""

import contextlib
import math
import re
import time
from collections.abc import Callable, Mapping
from email.utils import parsedate_to_datetime

import httpx

from deskspec.agents.adapter import SHAPE_ERRORS
from deskspec.agents.events import json_object
from deskspec.agents.models.api import Reply
from deskspec.agents.redaction import Redactor
from deskspec.contract import JsonObject

TIMEOUT = httpx.Timeout(600, connect=10)  # A model may think for minutes before the first byte.

_LONGEST_MESSAGE = 500
# Both vendors send these as 429s, but no wait cures them.
_OUT_OF_MONEY = re.compile(r"insufficient_quota|credit_balance_exhausted|enforced_spend_limit_reached")
# Google sends a bad key, or an unserved region, as a 400. A day's quota is a 429 that asks for a short wait.
_GOOGLE_REFUSES = re.compile(r'"(API_KEY_INVALID|API_KEY_EXPIRED|FAILED_PRECONDITION)"|"quotaId":\s*"\w*PerDay')
_RETRY_INFO = re.compile(r'"retryDelay":\s*"([\d.]+)s"')
_OTHER_MODEL = "Server is pinned to"  # `transformers serve` sends this as a 400, where others send a 404.
_TOO_LONG = re.compile(
    r"context_length_exceeded|prompt is too long"  # OpenAI; Anthropic and SGLang.
    r"|maximum (context|model) length|too long to fit into the model"  # vLLM.
    r"|longer than the model's context length|exceeds the maximum allowed length"  # SGLang.
    r"|exceed_context_size|exceeds the available context size"  # llama.cpp.
    r"|exceeds the maximum number of tokens allowed"  # Gemini.
)
_MOST_PICTURES = re.compile(
    r"At most (\d{1,9}) image|image=(\d{1,9})\b.{0,40}limit-mm-per-prompt"  # vLLM.
    r"|Image count \d+ exceeds limit (\d{1,9})"  # SGLang.
)
_NO_PICTURES = re.compile(r"image input is not supported|is not a multimodal model")  # llama.cpp; vLLM.
_SHORTEST_SECRET = 16  # A local server's key may be a plain word, which a model may also have reason to type.


class ApiError(Exception):
    """The API gave no reply. If `is_temporary`, the same request may get one, after `retry_after_s` at the earliest."""

    def __init__(
        self, message: str, *, is_temporary: bool, retry_after_s: float = 0, status: int | None = None
    ) -> None:
        super().__init__(message)
        self.is_temporary, self.retry_after_s, self.status = is_temporary, retry_after_s, status


class AccessError(ApiError):
    """The API refuses the key, the account, the model or its settings, so every other request would fail too."""

    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message, is_temporary=False, status=status)


class PictureLimitError(Exception):
    """The server takes at most `limit` pictures in a request, which may be 0."""

    def __init__(self, message: str, limit: int) -> None:
        super().__init__(message)
        self.limit = limit


class ContextFullError(Exception):
    """The conversation has outgrown the model."""


async def ask(
    http: httpx.AsyncClient,
    url: str,
    headers: Mapping[str, str],
    body: JsonObject,
    read: Callable[[JsonObject], Reply],
    key: str,
) -> Reply:
    """Send one request. What comes back is cleared of `key`, which some servers repeat."""
    host = httpx.URL(url).netloc.decode()
    try:
        response = await http.post(url, headers=headers, json=body)
    except httpx.RequestError as error:
        raise ApiError(f"{host} didn't answer: {str(error) or type(error).__name__}", is_temporary=True) from None
    answer = json_object(response.content)
    if len(key) >= _SHORTEST_SECRET:
        answer = Redactor({"KEY": key}).clean(answer)
    if response.is_success:
        try:
            return read(answer or {})
        except SHAPE_ERRORS:
            message = f"{host} sent no model's reply: {_message(response, answer, key)}"
            raise ApiError(message, is_temporary=True) from None
    message = f"{host} answered {response.status_code}: {_message(response, answer, key)}"
    if response.status_code in (400, 413, 422, 500):  # Servers differ in the status that they give these.
        if _TOO_LONG.search(response.text):
            raise ContextFullError(message)
        if found := _MOST_PICTURES.search(response.text):
            raise PictureLimitError(message, int(next(filter(None, found.groups()))))
        if _NO_PICTURES.search(response.text):
            raise PictureLimitError(message, 0)
    if (
        response.status_code in (401, 402, 403, 404, 405)
        or _OUT_OF_MONEY.search(response.text)
        or _GOOGLE_REFUSES.search(response.text)
        or _OTHER_MODEL in message
    ):
        raise AccessError(message, response.status_code)
    raise ApiError(
        message,
        is_temporary=_is_temporary(response),
        retry_after_s=_retry_after_s(response.headers, response.text),
        status=response.status_code,
    )


def lacks_the_tool(error: ApiError) -> bool:
    """Whether this answer to a first request is what a server gives that has no such API, or no computer tool."""
    if error.status in (404, 405, 501):
        return True
    return error.status in (400, 422) and bool(re.search(r"tool|computer|unsupported|not supported", str(error), re.I))


def _message(response: httpx.Response, answer: JsonObject | None, key: str) -> str:
    text = response.text
    if answer:
        error = answer.get("error") or answer
        text = str(error.get("message") or error.get("detail") or error if isinstance(error, dict) else error)
    if key:  # Before it is cut, which could leave half a key.
        text = re.sub(rf"(?<![a-zA-Z]){re.escape(key)}(?![a-zA-Z])", "[KEY]", text)
    return " ".join(text.split())[:_LONGEST_MESSAGE] or response.reason_phrase


def _is_temporary(response: httpx.Response) -> bool:
    if (advice := response.headers.get("x-should-retry")) in ("true", "false"):
        return bool(advice == "true")
    return response.status_code in (408, 409, 429) or response.is_server_error


def _retry_after_s(headers: httpx.Headers, body: str = "") -> float:
    readings: tuple[Callable[[], float], ...] = (
        lambda: float(headers["retry-after-ms"]) / 1000,
        lambda: float(headers["retry-after"]),
        lambda: parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time(),
        lambda: float("".join(_RETRY_INFO.findall(body)[:1])),
    )
    for reading in readings:
        with contextlib.suppress(KeyError, ValueError, OverflowError):
            if 0 <= (seconds := reading()) < math.inf:
                return seconds
    return 0
