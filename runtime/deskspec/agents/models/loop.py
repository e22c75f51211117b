"""The loop in which any model works a desktop: ask, act, and send back what the screen shows."""

import asyncio
import itertools
import random
import time
from collections.abc import Awaitable, Callable

import httpx

from deskspec._util.concurrency import run_blocking
from deskspec._util.supervision import Backoff
from deskspec.adapters import AsyncAdapter, SafetyCheckError
from deskspec.agents.adapter import UsageDelta
from deskspec.agents.models import VENDORS
from deskspec.agents.models.api import NoComputerToolError, Reply
from deskspec.agents.models.endpoint import (
    TIMEOUT,
    AccessError,
    ApiError,
    ContextFullError,
    PictureLimitError,
    ask,
    lacks_the_tool,
)
from deskspec.agents.models.settings import ModelSettings
from deskspec.agents.outages import cost_the_time
from deskspec.agents.prices import priced
from deskspec.client import AsyncClient
from deskspec.generated.agent_runs import Event, Notice
from deskspec.server.access import is_loopback

TRIES = 7
FIRST_PAUSE_S = 1.0
LONGEST_RETRY_AFTER_S = 120


class ModelLoop:
    """One conversation, from a prompt until the model ends it. The caller limits it, by cancelling `run`."""

    def __init__(
        self, settings: ModelSettings, prompt: str, on_event: Callable[[Event | UsageDelta], Awaitable[None]]
    ) -> None:
        self._settings, self._prompt, self._on_event = settings, prompt, on_event
        self._url, self._key = settings.url(), settings.key()
        self._api = settings.api(settings.model, prompt)
        self._api.max_tokens, self._api.temperature = settings.max_tokens, settings.temperature
        self._kept_pictures = settings.pictures or self._api.kept_pictures
        self._most_pictures = settings.pictures or self._api.most_pictures
        self.answer = ""
        """What a model gave as its answer in the action that ended the task, if it did."""
        self._lost_s = 0.0  # On requests that failed, and on the pauses after them.
        self._last_error: ApiError | None = None
        self._is_retrying = self._has_answered = False
        self._asked_at: float | None = None

    def outage(self, timeout_s: float) -> str | None:
        """Why running out of this much time, just now, isn't the model's doing, if it isn't."""
        if self._is_retrying or cost_the_time(self._lost_s, timeout_s):
            return f"the time ran out after trouble with the API: {self._last_error}"
        if not self._has_answered:
            return "the time ran out before the model had answered once"
        if self._asked_at is not None and time.monotonic() - self._asked_at > timeout_s / 2:
            return "over half of the time went on one request, which got no answer"
        return None

    async def run(self, desktop: AsyncClient, max_replies: int | None = None) -> str | None:
        """Gives why the model stopped, unless it said that it was done.

        Raises `ApiError` if the API refuses a request for good, or stays down.
        """
        adapter = AsyncAdapter(desktop, self._settings.tool_type)
        await self._begin(adapter)
        url = httpx.URL(self._url)
        direct = {f"all://{url.netloc.decode()}": None} if is_loopback(url.host) else {}  # No proxy can reach it.
        # Loading certificates blocks.
        async with await run_blocking(httpx.AsyncClient, timeout=TIMEOUT, mounts=direct) as http:
            try:
                return await self._converse(http, desktop, adapter, max_replies)
            except ContextFullError as error:
                reason = f"the model stopped: {error}"
            except SafetyCheckError as error:
                reasons = "; ".join(str(check.get("message") or check.get("code")) for check in error.checks)
                reason = f"the model stopped, as nobody is there to consent: {reasons}"
        await self._on_event(Notice(message=reason))
        return reason

    async def _begin(self, adapter: AsyncAdapter) -> None:
        api = self._api
        if api.sees_first:
            api.begin(await adapter.observe())
        if api.acts_in_text:
            api.instructions = await adapter.system_prompt()
        api.instructions = self._settings.system_prompt or api.instructions
        adapter.record_prompts(system=api.instructions, task=self._prompt)

    async def _converse(
        self, http: httpx.AsyncClient, desktop: AsyncClient, adapter: AsyncAdapter, max_replies: int | None
    ) -> str | None:
        for _ in itertools.islice(itertools.count(), max_replies):
            reply = await self._ask_what_fits(http, adapter)
            await self._on_event(priced(reply.usage, self._settings.price))
            for words in reply.words:
                await self._on_event(words)
            seen = self._api.pictures()  # Those that the model has yet to see are never dropped.
            results = await adapter.respond(reply.items)
            for refusal in self._api.refusals(results):
                await self._on_event(Notice(message=f"told the model: {refusal}"))
            has_called = self._api.extend(reply, results)
            if adapter.ending:
                self.answer = adapter.answer
                return "the model said that it can't do the task" if adapter.ending == "failed" else None
            if not has_called:
                return next((words.message for words in reply.words if isinstance(words, Notice)), None)
            if not results:  # It called only tools that don't exist, and must still reach its limit of steps.
                await desktop.computer.wait(ms=0)
            if seen and (count := len(self._api.pictures())) > self._most_pictures:
                self._api.drop(seen[: count - self._kept_pictures])
        return f"the model replied {max_replies} times, and mostly only looked"

    async def _ask_what_fits(self, http: httpx.AsyncClient, adapter: AsyncAdapter) -> Reply:
        """A server's limits are learnt from its refusals. One that no request can meet isn't the model's doing."""
        while True:
            try:
                return await self._ask(http, adapter)
            except PictureLimitError as error:
                pictures = self._api.pictures()
                if not 0 < error.limit < len(pictures):
                    raise AccessError(f"{error}; serve a vision model, with its pictures enabled") from None
                if self._settings.pictures:
                    raise AccessError(f"{error}; give --pictures {error.limit}, or raise the server's limit") from None
                self._kept_pictures = self._most_pictures = error.limit
                self._api.drop(pictures[: -error.limit])
                await self._on_event(Notice(message=f"the server limits pictures: sending the last {error.limit}"))
            except ContextFullError as error:
                if not self._has_answered:
                    raise AccessError(f"{error}; give the server a longer context, or lower --max-tokens") from None
                if not self._api.shorten():
                    raise
                await self._on_event(Notice(message="the context is full: the oldest steps are left out"))
            except NoComputerToolError as error:
                raise self._without_tool(error) from None
            except ApiError as error:
                raise self._with_cure(error) from None

    def _with_cure(self, error: ApiError) -> ApiError:
        settings, status = self._settings, error.status
        is_refused = isinstance(error, AccessError)
        if status in (401, 403) and not self._key:
            return AccessError(f"{error}; set {settings.key_variable} to this server's key")
        is_elsewhere = httpx.URL(self._url).host != httpx.URL(settings.api.default_url).host
        if is_elsewhere and not self._has_answered and not settings.api.acts_in_text and lacks_the_tool(error):
            return self._without_tool(error)
        if is_refused and status in (404, 405) and is_elsewhere:
            return AccessError(f"{error}; check the model's name, and the address, which often ends in /v1")
        if is_refused and status == 400 and settings.api.acts_in_text:
            return AccessError(f"{error}; check the model's name")
        if is_refused:
            return AccessError(f"{error}; check {settings.key_variable}, its account and the model's name")
        return error

    def _without_tool(self, error: Exception) -> AccessError:
        settings = self._settings
        kinds = ", ".join(f"{kind}:MODEL" for kind, api in VENDORS.items() if api.acts_in_text)
        return AccessError(
            f"{error}; {settings.vendor}:MODEL needs its vendor's API and computer tool. For an open model, as on "
            f"vLLM, name its format instead: {kinds}"
        )

    async def _ask(self, http: httpx.AsyncClient, adapter: AsyncAdapter) -> Reply:
        headers = self._api.headers(self._key, adapter.betas)
        if not self._key:
            headers = {name: value for name, value in headers.items() if value not in ("", "Bearer ")}
        body = self._api.request({} if self._api.acts_in_text else await adapter.tool())
        backoff, tries = Backoff(FIRST_PAUSE_S), 0
        while True:
            began = self._asked_at = time.monotonic()
            tries += 1
            try:
                reply = await ask(http, self._url, headers, body, self._api.read, self._key)
            except ApiError as error:
                if not error.is_temporary or tries == TRIES or error.retry_after_s > LONGEST_RETRY_AFTER_S:
                    raise
                self._last_error, self._is_retrying = error, True
                # The random part keeps a run's attempts from all coming back at once.
                pause_s = max(error.retry_after_s, backoff.take(began)) * random.uniform(1, 1.25)
                await self._on_event(Notice(message=f"{error}; trying again in {pause_s:.1f} s"))
                await asyncio.sleep(pause_s)
                self._lost_s += time.monotonic() - began
            else:
                self._is_retrying, self._has_answered, self._asked_at = False, True, None
                return reply
