"""Carries out the command lines that Inspect's `computer` tool sends to its sandbox."""

import asyncio
from collections.abc import Sequence

from deskspec.adapters import AsyncAdapter
from deskspec.client import AsyncClient
from deskspec.contract import JsonObject

PROGRAM = "/opt/inspect/tool/computer_tool.py"
SIZE = (1366, 768)
"""Inspect tells Claude that the screen has this size, and scales Gemini's points to it, whatever the pictures show."""

_LISTS = {"coordinate": 2, "start_coordinate": 2, "region": 4}


class _PaddingAdapter(AsyncAdapter):
    """Anthropic's adapter, whose pictures are shown and recorded with black up to `SIZE`."""

    def __init__(self, desktop: AsyncClient) -> None:
        super().__init__(desktop, "computer_20251124", size=SIZE)
        self._tracker.padded_to = SIZE


class ComputerCommands:
    """Inspect's actions are Anthropic's with four more, so that adapter performs them."""

    def __init__(self, desktop: AsyncClient, prompt: str) -> None:
        self._adapter = _PaddingAdapter(desktop)
        self._adapter.record_prompts(task=prompt)
        self._lock = asyncio.Lock()

    async def run(self, words: Sequence[str]) -> JsonObject:
        """Give what the program would print for these arguments: its `output`, `error` or `base64_image`."""
        actions = _as_anthropics(_parse(words))
        calls = [
            {"type": "tool_use", "id": f"call_{number}", "name": "computer", "input": action}
            for number, action in enumerate(actions)
        ]
        async with self._lock:
            results = await self._adapter.respond(calls)
        for result in results:
            if result.get("is_error"):
                return {"error": result["content"][0]["text"].removeprefix("Error: ")}
        block = results[-1]["content"][0]
        if block["type"] == "text":
            return {"output": block["text"]}
        return {"base64_image": block["source"]["data"]}


def _parse(words: Sequence[str]) -> JsonObject:
    """Values are taken by their place, since a model's text may look like an option."""
    action: JsonObject = {"action": words[0]}
    rest = list(words[1:])
    while rest:
        name, has_value, value = rest.pop(0).removeprefix("--").partition("=")
        if count := _LISTS.get(name):
            action[name], rest = rest[:count], rest[count:]
        else:
            action[name] = value if has_value or not rest else rest.pop(0)
    return action


def _as_anthropics(action: JsonObject) -> list[JsonObject]:
    match action["action"]:
        case "back_click":
            return [{"action": "key", "text": "alt+Left"}]
        case "forward_click":
            return [{"action": "key", "text": "alt+Right"}]
        case "open_web_browser":  # A task opens its own apps.
            return [{"action": "screenshot"}]
        case "navigate":
            return [{"action": "key", "text": "ctrl+l"}, {"action": "type", "text": f"{action.get('text', '')}\n"}]
    return [action]
