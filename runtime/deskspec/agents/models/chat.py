"""The Chat Completions API, as vLLM, SGLang, llama.cpp and the like serve it, for models that act in text."""

import json
import re
from collections.abc import Mapping, Sequence
from typing import ClassVar

from deskspec.adapters import ToolType
from deskspec.agents.adapter import UsageDelta
from deskspec.agents.models.api import ModelApi, Reply
from deskspec.contract import JsonObject
from deskspec.generated.agent_runs import Notice, Text, Thinking

# Without a limit, a model that repeats itself would write until its context is full.
_MAX_TOKENS = 4096


class ChatApi(ModelApi):
    """A conversation with an open model. Its actions are in the system prompt, so a request has no `tools`."""

    key_variable = url_variable = default_url = ""  # There is no vendor: the user names the server.
    path = "/chat/completions"
    kept_pictures = most_pictures = 5
    acts_in_text = sees_first = True
    variants: ClassVar[Mapping[str, ToolType]] = {}
    """By a pattern in the model's name. Any other model gets the first of `tools`."""
    function: ClassVar[str | None] = None
    """The name of the format's tool, whose calls a server may move from the text to `tool_calls`."""

    @classmethod
    def default_tool(cls, model: str) -> ToolType:
        return next((tool for names, tool in cls.variants.items() if re.search(names, model, re.I)), cls.tools[0])

    def begin(self, observation: JsonObject) -> None:
        task = self.history[0]
        task["content"] = [{"type": "text", "text": task["content"]}, *observation["content"]]

    def headers(self, key: str, betas: Sequence[str]) -> dict[str, str]:
        return {"authorization": f"Bearer {key}"}

    def request(self, tool: JsonObject) -> JsonObject:
        return {
            "model": self.model,
            "messages": [{"role": "system", "content": self.instructions}, *self.history],
            "max_tokens": self.max_tokens or _MAX_TOKENS,
            **self.sampling(),
        }

    def read(self, body: JsonObject) -> Reply:
        choice, usage = body["choices"][0], body.get("usage") or {}
        message, finish = choice["message"], choice.get("finish_reason")
        if finish in ("abort", "error"):  # The server's doing, as when it shuts down or loads new weights.
            raise ValueError(finish)
        words: list[Text | Thinking | Notice] = []
        if reasoning := _text(message.get("reasoning_content") or message.get("reasoning")):
            words.append(Thinking(text=reasoning))
        text, calls = _text(message.get("content") or message.get("refusal")), list(message.get("tool_calls") or ())
        if not all(call.get("id") and call["function"]["name"] == self.function for call in calls):
            # Nobody else could answer these. As text they are parsed, or refused, like any other reply.
            text, calls = "\n".join(filter(None, [text, *(_as_text(call["function"]) for call in calls)])), []
        if text.strip():
            words.append(Text(text=text))
        said: JsonObject = {"role": "assistant", "content": text}
        if reasoning:
            said["reasoning_content"] = reasoning
        if calls:
            said["tool_calls"] = calls
        if finish == "length":
            said["finish_reason"] = finish
            words.append(Notice(message="the reply was cut off at its limit on tokens; --max-tokens raises that"))
        tokens = (usage.get("prompt_tokens"), usage.get("completion_tokens"))
        return Reply([said], words, UsageDelta(None, *(None if count is None else int(count) for count in tokens)))

    def extend(self, reply: Reply, results: Sequence[JsonObject]) -> bool:
        # Earlier reasoning isn't sent back: chat templates drop it, and some servers refuse it.
        [said] = reply.items
        self.history += [{name: said[name] for name in ("role", "content", "tool_calls") if name in said}, *results]
        return True

    def pictures(self) -> list[JsonObject]:
        contents = (message["content"] for message in self.history if isinstance(message["content"], list))
        return [part for content in contents for part in content if part["type"] == "image_url"]

    def drop(self, pictures: Sequence[JsonObject]) -> None:
        for part in pictures:
            part.clear()
            part.update(type="text", text="(An old screenshot was left out.)")

    def refusals(self, results: Sequence[JsonObject]) -> list[str]:
        answers = [result["content"] for result in results if result["role"] == "tool" and result["content"] != "OK"]
        parts = (part for result in results if result["role"] == "user" for part in result["content"])
        return [*answers[:1], *(part["text"] for part in parts if part["type"] == "text")]

    def shorten(self) -> bool:
        replies = [index for index, message in enumerate(self.history) if message["role"] == "assistant"]
        old_pictures = self.pictures()[:-1]
        if len(replies) < 2:
            self.drop(old_pictures)
            return bool(old_pictures)
        self.drop([part for part in self.history[0]["content"] if part["type"] == "image_url"])
        del self.history[1 : replies[len(replies) // 2]]
        return True


class UiTarsApi(ChatApi):
    """For ByteDance's UI-TARS."""

    tools = ("uitars-1.5", "uitars-1.0")
    variants: ClassVar[Mapping[str, ToolType]] = {r"tars[-_ ]?(2|7|72)b|doubao": "uitars-1.0"}


class QwenApi(ChatApi):
    """For Qwen's vision models."""

    tools = ("qwen-3", "qwen-2.5")
    variants: ClassVar[Mapping[str, ToolType]] = {r"qwen[-_ ]?2[-_.]?5(?!\d)": "qwen-2.5"}
    function = "computer_use"


class PyAutoGuiApi(ChatApi):
    """For any model that writes pyautogui's calls."""

    tools = ("pyautogui",)


def _as_text(function: JsonObject) -> str:
    arguments = function.get("arguments") or "{}"
    written = arguments if isinstance(arguments, str) else json.dumps(arguments)
    return f'<tool_call>\n{{"name": {json.dumps(function["name"])}, "arguments": {written}}}\n</tool_call>'


def _text(content: str | Sequence[JsonObject] | None) -> str:
    return content if isinstance(content, str) else "".join(part.get("text") or "" for part in content or ())
