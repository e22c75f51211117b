"""`Adapter` and `AsyncAdapter`, which run a model's computer calls on a desktop."""

from collections.abc import Collection, Iterable, Mapping
from functools import partial
from typing import Any, Literal

from deskspec.adapters.anthropic import Anthropic
from deskspec.adapters.dialect import DEFAULT_SIZE, Dialect
from deskspec.adapters.executor import ActionExecutor, Ending
from deskspec.adapters.gemini import Gemini
from deskspec.adapters.gemini_functions import BROWSER, DESKTOP, OLDER, older_calls_for
from deskspec.adapters.openai import OpenAI
from deskspec.adapters.plans import Plan, run, run_async
from deskspec.adapters.pyautogui import PyAutoGui
from deskspec.adapters.qwen import Qwen
from deskspec.adapters.replies import ReplyRecorder
from deskspec.adapters.screenshots import ScreenshotTracker
from deskspec.adapters.text_dialect import Patches
from deskspec.adapters.uitars import UiTars
from deskspec.client import AsyncClient, Client
from deskspec.client.protocol import ClientProtocol
from deskspec.contract import CodedError, JsonObject, UsageError

ToolType = Literal[
    "computer_toolset_20260801",
    "computer_20251124",
    "computer_20250124",
    "computer",
    "computer_use_preview",
    "gemini",
    "gemini-browser",
    "gemini-2.5",
    "uitars-1.0",
    "uitars-1.5",
    "qwen-3",
    "qwen-2.5",
    "pyautogui",
]
"""The `type` of Anthropic's or OpenAI's tool definition, or the name of another format."""

DIALECTS: dict[ToolType, Dialect] = {
    "computer_toolset_20260801": Anthropic("computer_toolset_20260801", is_toolset=True),
    "computer_20251124": Anthropic("computer_20251124", beta="computer-use-2025-11-24"),
    "computer_20250124": Anthropic("computer_20250124", beta="computer-use-2025-01-24", has_zoom=False),
    "computer": OpenAI("computer", detail="original"),
    "computer_use_preview": OpenAI("computer_use_preview", states_display=True),
    "gemini": Gemini("ENVIRONMENT_DESKTOP", DESKTOP),
    "gemini-browser": Gemini("ENVIRONMENT_BROWSER", BROWSER),
    # `search` opens a search engine, which a task's desktop doesn't have.
    "gemini-2.5": Gemini("ENVIRONMENT_BROWSER", OLDER, older_calls_for, excluded=("search",)),
    "uitars-1.0": UiTars(Patches(28, 100 * 28**2, 16384 * 28**2), in_thousandths=True),
    "uitars-1.5": UiTars(Patches(28, 100 * 28**2, 16384 * 28**2)),
    "qwen-3": Qwen(Patches(32, 64 * 32**2, 16384 * 32**2), in_thousandths=True),
    "qwen-2.5": Qwen(Patches(28, 4 * 28**2, 16384 * 28**2)),
    "pyautogui": PyAutoGui(),
}


class _BaseAdapter:
    """The logic that the sync and the async adapter share."""

    def __init__(self, tool: ToolType, size: tuple[int, int], protocol: ClientProtocol) -> None:
        if tool not in DIALECTS:
            raise UsageError(f"{tool!r} is not a computer tool; choose one of {', '.join(DIALECTS)}")
        if len(size) != 2 or not all(isinstance(side, int) and side > 0 for side in size):
            raise UsageError(f"size can't be {size!r}; give a width and a height in pixels, such as {DEFAULT_SIZE}")
        self._dialect = DIALECTS[tool].for_conversation()
        self._tracker = ScreenshotTracker(partial(self._dialect.shown_size, limit=size))
        self._recorder = ReplyRecorder(protocol, tool)
        self.ending: Ending | None = None
        """Whether the last reply said that the task is done, or that it can't be."""
        self.answer = ""
        """The words that came with that ending."""

    @property
    def betas(self) -> list[str]:
        """The values that the tool needs in the `anthropic-beta` header."""
        return [self._dialect.beta] if self._dialect.beta else []

    def record_prompts(self, *, system: str | None = None, task: str | None = None) -> None:
        """Say what the model was told, so that an episode has it beside the model's next reply."""
        self._recorder.system = system or self._recorder.system
        self._recorder.prompt = task or self._recorder.prompt

    def _tool(self) -> Plan[JsonObject | None]:
        tool = yield from self._dialect.tool(self._tracker)
        self._recorder.tools = [tool] if tool else None
        return tool

    def _system_prompt(self) -> Plan[str]:
        prompt = self._dialect.system_prompt((yield from self._tracker.scale()).shown)
        self._recorder.system = self._recorder.system or prompt or None
        return prompt

    def _observe(self) -> Plan[JsonObject]:
        self._tracker.begin_turn()
        png = yield from self._tracker.screenshot()
        self._tracker.end_turn()
        message = self._dialect.picture_message(png)
        self._recorder.show([message], self._tracker.pictures)
        return message

    def _respond(self, items: Iterable[object], acknowledged: Collection[str]) -> Plan[list[JsonObject]]:
        plain = [_plain(item) for item in self._dialect.items(items)]
        if not all(isinstance(item, dict) for item in plain):
            raise TypeError("give the reply's list of items: `message.content` or `response.output`")
        ids = {acknowledged} if isinstance(acknowledged, str) else set(acknowledged)
        self._tracker.begin_turn()
        executor = ActionExecutor(self._tracker)
        self._recorder.begin_reply()
        try:
            results = yield from self._dialect.respond(executor, plain, ids)
        except CodedError as error:
            yield from self._recorder.end_reply(plain, error.message)
            raise
        self.ending, self.answer = executor.ending, executor.answer
        self._tracker.end_turn()
        yield from self._recorder.end_reply(plain, executor.refusal, executor.ending)
        self._recorder.show(results, self._tracker.pictures)
        return results


class Adapter(_BaseAdapter):
    """One conversation's use of a desktop. Screenshots are shrunk to fit `size`, and points are scaled back.

    Results are plain dicts. They are typed as Any, so that they pass for the SDKs' own types.
    """

    def __init__(self, desktop: Client, tool: ToolType, *, size: tuple[int, int] = DEFAULT_SIZE) -> None:
        if isinstance(desktop, AsyncClient):
            raise UsageError("this client is async; use AsyncAdapter")
        super().__init__(tool, size, desktop.transport.protocol)
        self._transport = desktop.transport

    def tool(self) -> Any:
        """The entry for a request's `tools`. Ask for each request, since it may state the screen's size."""
        return run(self._tool(), self._transport)

    def system_prompt(self) -> str:
        """Tells a model of a text format its actions, and the picture's size. It is empty for vendors' tools."""
        return run(self._system_prompt(), self._transport)

    def observe(self) -> Any:
        """A user's message with a picture of the screen as it is now, to start a conversation with."""
        return run(self._observe(), self._transport)

    def respond(self, items: Iterable[object], *, acknowledged: Collection[str] = ()) -> list[Any]:
        """Carry out the computer calls in `message.content` or `response.output`, and give what to send back.

        For a text format, give the assistant's Chat Completions message, or its text.

        The model's mistakes are in the results, and the environment's faults are raised. `SafetyCheckError` is raised
        before anything is done, unless the id of every pending check is in `acknowledged`.
        """
        return run(self._respond(items, acknowledged), self._transport)


class AsyncAdapter(_BaseAdapter):
    """`Adapter` for asyncio."""

    def __init__(self, desktop: AsyncClient, tool: ToolType, *, size: tuple[int, int] = DEFAULT_SIZE) -> None:
        if isinstance(desktop, Client):
            raise UsageError("this client isn't async; use Adapter")
        super().__init__(tool, size, desktop.transport.protocol)
        self._transport = desktop.transport

    async def tool(self) -> Any:
        return await run_async(self._tool(), self._transport)

    async def system_prompt(self) -> str:
        return await run_async(self._system_prompt(), self._transport)

    async def observe(self) -> Any:
        return await run_async(self._observe(), self._transport)

    async def respond(self, items: Iterable[object], *, acknowledged: Collection[str] = ()) -> list[Any]:
        return await run_async(self._respond(items, acknowledged), self._transport)


def _plain(value: Any) -> Any:
    """An SDK's object as JSON. The SDKs don't validate what a model sends, so it may not match their types."""
    if hasattr(value, "model_dump"):
        return value.model_dump(exclude_none=True, warnings=False)
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items() if item is not None}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return value
