"""Anthropic's Messages API."""

import re
from collections.abc import Sequence

from deskspec.adapters import ToolType
from deskspec.agents.adapter import UsageDelta
from deskspec.agents.models.api import ModelApi, Reply
from deskspec.contract import JsonObject
from deskspec.generated.agent_runs import Notice, Text, Thinking

_MAX_TOKENS = 16_000  # Thinking counts too. Much more would need a streamed request.
_INPUT_TOKENS = ("input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens")
_OLDER_TOOLS: dict[str, ToolType] = {
    r"claude-(opus-4-[5-8]|sonnet-4-6)\b": "computer_20251124",
    r"claude-(3|\w+-4)\b": "computer_20250124",
}


class AnthropicApi(ModelApi):
    """A conversation with Claude."""

    key_variable = "ANTHROPIC_API_KEY"
    url_variable = "ANTHROPIC_BASE_URL"
    default_url = "https://api.anthropic.com"
    path = "/v1/messages"
    tools = ("computer_toolset_20260801", "computer_20251124", "computer_20250124")

    @classmethod
    def default_tool(cls, model: str) -> ToolType:
        return next((tool for names, tool in _OLDER_TOOLS.items() if re.search(names, model)), cls.tools[0])

    def headers(self, key: str, betas: Sequence[str]) -> dict[str, str]:
        headers = {"x-api-key": key, "anthropic-version": "2023-06-01"}
        return {**headers, "anthropic-beta": ",".join(betas)} if betas else headers

    def request(self, tool: JsonObject) -> JsonObject:
        return {
            "model": self.model,
            "max_tokens": self.max_tokens or _MAX_TOKENS,
            "system": self.instructions,
            "tools": [tool],
            "messages": self.history,
            "cache_control": {"type": "ephemeral"},
            **self.sampling(),
        }

    def read(self, body: JsonObject) -> Reply:
        blocks, usage, stop = list(body["content"]), body.get("usage"), body.get("stop_reason")
        words: list[Text | Thinking | Notice] = []
        for block in blocks:
            if block["type"] == "text":
                words.append(Text(text=block["text"]))
            elif block["type"] == "thinking":
                words.append(Thinking(text=block["thinking"]))
        if stop not in (None, "end_turn", "tool_use"):
            words.append(Notice(message=f"the model stopped: {stop}"))
            blocks = []  # Its last call may be cut short.
        if not usage:
            return Reply(blocks, words, UsageDelta())
        input_tokens = sum(int(usage.get(name) or 0) for name in _INPUT_TOKENS)
        return Reply(blocks, words, UsageDelta(None, input_tokens, int(usage["output_tokens"])))

    def extend(self, reply: Reply, results: Sequence[JsonObject]) -> bool:
        answers = {result["tool_use_id"]: result for result in results}
        content = [
            answers.get(block["id"]) or _no_such_tool(block) for block in reply.items if block["type"] == "tool_use"
        ]
        self.history += [{"role": "assistant", "content": list(reply.items)}, {"role": "user", "content": content}]
        return bool(content)

    def pictures(self) -> list[JsonObject]:
        results = (result for message in self.history[2::2] for result in message["content"])
        return [block for result in results for block in result["content"] if block["type"] == "image"]

    def drop(self, pictures: Sequence[JsonObject]) -> None:
        for block in pictures:
            block.clear()
            block.update(type="text", text="(An old screenshot was left out.)")
        # The API refuses a thinking block once anything before it has changed, but lets the oldest ones be removed.
        for message in self.history[1::2]:
            message["content"] = [block for block in message["content"] if not block["type"].endswith("thinking")]


def _no_such_tool(call: JsonObject) -> JsonObject:
    text = {"type": "text", "text": "Error: there is no such tool. Use the computer."}
    toolset = {"toolset_name": call["toolset_name"]} if call.get("toolset_name") else {}
    return {"type": "tool_result", "tool_use_id": call["id"], "content": [text], "is_error": True, **toolset}
