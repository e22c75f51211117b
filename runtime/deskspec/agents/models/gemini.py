"""Google's Gemini API, by `generateContent`. Nothing is stored there, so each request holds the whole conversation."""

import copy
import re
from collections.abc import Sequence
from urllib.parse import quote

from deskspec.adapters import ToolType
from deskspec.adapters.gemini import NO_URL, UNREADABLE
from deskspec.agents.adapter import UsageDelta
from deskspec.agents.models.api import ModelApi, Reply
from deskspec.contract import JsonObject
from deskspec.generated.agent_runs import Notice, Text, Thinking

_OLDER_MODELS = re.compile(r"gemini-(2\.5|3|3\.1)-")
# These ends say nothing of the model, so they must not be graded.
_NOT_THE_MODELS = ("MALFORMED_RESPONSE", "MISSING_THOUGHT_SIGNATURE", "PUP_LIMITED_DISABLED")
_INPUT_TOKENS = ("promptTokenCount", "toolUsePromptTokenCount")
_OUTPUT_TOKENS = ("candidatesTokenCount", "thoughtsTokenCount")


class GeminiApi(ModelApi):
    """A conversation with Gemini."""

    key_variable = "GEMINI_API_KEY"
    url_variable = "GOOGLE_GEMINI_BASE_URL"
    default_url = "https://generativelanguage.googleapis.com"
    path = "/v1beta/models/{model}:generateContent"
    tools = ("gemini", "gemini-browser", "gemini-2.5")
    sees_first = True

    def __init__(self, model: str, prompt: str) -> None:
        super().__init__(model, prompt)
        self.history = [{"role": "user", "parts": [{"text": prompt}]}]

    @classmethod
    def default_tool(cls, model: str) -> ToolType:
        return "gemini-2.5" if _OLDER_MODELS.search(model) else "gemini"

    @classmethod
    def path_for(cls, model: str) -> str:
        return cls.path.format(model=quote(model.removeprefix("models/"), safe=""))

    def begin(self, observation: JsonObject) -> None:
        self.history[0]["parts"] += observation["parts"]

    def headers(self, key: str, betas: Sequence[str]) -> dict[str, str]:
        return {"x-goog-api-key": key}

    def request(self, tool: JsonObject) -> JsonObject:
        limit = {"maxOutputTokens": self.max_tokens} if self.max_tokens else {}
        return {
            "systemInstruction": {"parts": [{"text": self.instructions}]},
            "tools": [tool],
            "contents": self.history,
            "generationConfig": {"thinkingConfig": {"includeThoughts": True}, **limit, **self.sampling()},
        }

    def read(self, body: JsonObject) -> Reply:
        usage = _usage(body.get("usageMetadata"))
        if not body.get("candidates"):
            reason = body["promptFeedback"]["blockReason"]
            return Reply([], [Notice(message=f"the model stopped: its prompt was blocked ({reason})")], usage)
        candidate = body["candidates"][0]
        parts, finish = _parts(candidate), candidate.get("finishReason", "STOP")
        if finish in _NOT_THE_MODELS or (finish == "STOP" and not parts and "finishReason" not in candidate):
            raise ValueError(finish)
        words: list[Text | Thinking | Notice] = []
        for part in parts:
            if text := part.get("text"):
                words.append(Thinking(text=text) if part.get("thought") else Text(text=text))
            elif isinstance(intent := (part.get("functionCall", {}).get("args") or {}).get("intent"), str):
                words.append(Text(text=intent))
        if finish in UNREADABLE:
            words.append(Notice(message=f"the model's call couldn't be read: {finish}"))
        elif finish != "STOP":
            return Reply(
                [], [*words, Notice(message=f"the model stopped: {finish}")], usage
            )  # A call may be cut short.
        return Reply([candidate], words, usage)

    def extend(self, reply: Reply, results: Sequence[JsonObject]) -> bool:
        if not reply.items:
            return False
        [candidate] = reply.items
        # The parts go back whole, since the API refuses a call that has lost its thought signature.
        said, answers = copy.deepcopy(_parts(candidate)), list(results)
        if candidate.get("finishReason") in UNREADABLE:
            said = [part for part in said if part.get("text")] or [{"text": "(A call that couldn't be read.)"}]
        else:
            calls = [part["functionCall"] for part in said if "functionCall" in part]
            answers = [_take_answer(call, answers) for call in calls]
        self.history += [{"role": "model", "parts": said}, {"role": "user", "parts": answers}]
        return bool(answers)

    def pictures(self) -> list[JsonObject]:
        parts = (part for content in self.history[::2] for part in content["parts"])
        return [part for part in parts if "inlineData" in part or "parts" in part.get("functionResponse", ())]

    def drop(self, pictures: Sequence[JsonObject]) -> None:
        for part in pictures:
            if "functionResponse" in part:
                del part["functionResponse"]["parts"]
            else:
                part.clear()
                part["text"] = "(An old screenshot was left out.)"


def _parts(candidate: JsonObject) -> list[JsonObject]:
    return list((candidate.get("content") or {}).get("parts") or ())


def _usage(counts: JsonObject | None) -> UsageDelta:
    if not counts:
        return UsageDelta()
    read, written = (sum(int(counts.get(name) or 0) for name in names) for names in (_INPUT_TOKENS, _OUTPUT_TOKENS))
    return UsageDelta(None, read, written)


def _take_answer(call: JsonObject, answers: list[JsonObject]) -> JsonObject:
    """Every call needs an answer, in its place. The adapter's are in order, but leave out other functions' calls."""
    if answers and answers[0]["functionResponse"]["name"] == call.get("name"):
        return answers.pop(0)
    response = {"url": NO_URL, "error": "There is no such function. Use the computer."}
    return {"functionResponse": {**{name: call[name] for name in ("id", "name") if name in call}, "response": response}}
