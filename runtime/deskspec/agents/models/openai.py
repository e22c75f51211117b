"""OpenAI's Responses API. Nothing is stored there, so each request holds the whole conversation."""

import functools
import io
from collections.abc import Sequence

import pybase64

from deskspec.adapters import ToolType
from deskspec.agents.adapter import UsageDelta
from deskspec.agents.models.api import ModelApi, NoComputerToolError, Reply
from deskspec.contract import JsonObject
from deskspec.generated.agent_runs import Notice, Text, Thinking


class OpenAiApi(ModelApi):
    """A conversation with one of OpenAI's models."""

    key_variable = "OPENAI_API_KEY"
    url_variable = "OPENAI_BASE_URL"
    default_url = "https://api.openai.com/v1"
    path = "/responses"
    tools = ("computer", "computer_use_preview")

    @classmethod
    def default_tool(cls, model: str) -> ToolType:
        return "computer_use_preview" if "computer-use-preview" in model else "computer"

    def headers(self, key: str, betas: Sequence[str]) -> dict[str, str]:
        return {"authorization": f"Bearer {key}"}

    def request(self, tool: JsonObject) -> JsonObject:
        return {
            "model": self.model,
            "instructions": self.instructions,
            "tools": [tool],
            "input": self.history,
            "store": False,
            "include": ["reasoning.encrypted_content"],
            "truncation": "auto",
            **({"max_output_tokens": self.max_tokens} if self.max_tokens else {}),
            **self.sampling(),
        }

    def read(self, body: JsonObject) -> Reply:
        if body.get("error"):
            raise ValueError(body["error"]["message"])
        items, usage = list(body["output"]), body.get("usage")
        # A response repeats its request's tools. Some servers leave out one that they don't know, with no error.
        is_first_and_idle = len(self.history) == 1 and all(item["type"] != "computer_call" for item in items)
        if is_first_and_idle and body.get("tools") == []:
            raise NoComputerToolError("the server ignored the computer tool")
        words: list[Text | Thinking | Notice] = []
        for item in items:
            if item["type"] == "message":
                words += (Text(text=part.get("text") or part.get("refusal") or "") for part in item["content"])
            elif item["type"] == "reasoning":
                words += (Thinking(text=part["text"]) for part in item.get("summary") or ())
        if details := body.get("incomplete_details"):
            words.append(Notice(message=f"the model stopped: {details.get('reason')}"))
            items = []  # Its last call may be cut short.
        if not usage:
            return Reply(items, words, UsageDelta())
        return Reply(items, words, UsageDelta(None, int(usage["input_tokens"]), int(usage["output_tokens"])))

    def extend(self, reply: Reply, results: Sequence[JsonObject]) -> bool:
        self.history += [*reply.items, *results]
        return bool(results)

    def pictures(self) -> list[JsonObject]:
        outputs = (item["output"] for item in self.history if item.get("type") == "computer_call_output")
        return [output for output in outputs if output["image_url"] != _placeholder()]

    def drop(self, pictures: Sequence[JsonObject]) -> None:
        for output in pictures:
            output["image_url"] = _placeholder()


@functools.cache
def _placeholder() -> str:
    """A computer call's output must be a picture, so the words are drawn."""
    from PIL import Image, ImageDraw

    picture, png = Image.new("L", (160, 32), "white"), io.BytesIO()
    ImageDraw.Draw(picture).text((8, 10), "Old screenshot left out", fill="black")
    picture.save(png, "PNG")
    return f"data:image/png;base64,{pybase64.b64encode_as_string(png.getvalue())}"
