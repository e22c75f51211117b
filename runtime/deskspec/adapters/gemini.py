"""Gemini's computer tool: `functionCall` parts in, `functionResponse` parts out."""

import hashlib
import json
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

from pydantic.alias_generators import to_snake

from deskspec._util.text import valid_text
from deskspec.adapters.actions import Action, perform
from deskspec.adapters.address_bar import AddressBar
from deskspec.adapters.dialect import Dialect
from deskspec.adapters.errors import RefusalError, SafetyCheckError, reading_arguments, refusing
from deskspec.adapters.executor import ActionExecutor
from deskspec.adapters.gemini_functions import Call, Function, Navigate, calls_for
from deskspec.adapters.plans import Plan
from deskspec.adapters.screenshots import Scale, ScreenshotTracker, Size
from deskspec.adapters.writing import calls_and_words
from deskspec.contract import JsonObject

NO_URL = "desktop://screen"
"""The API refuses a response without a `url`, even where there is none to give."""
UNREADABLE = ("MALFORMED_FUNCTION_CALL", "UNEXPECTED_TOOL_CALL")
"""The reasons for which the API ends a reply whose call it couldn't read."""

_NOT_EXECUTED = "Not executed: an earlier action in this turn failed."
_LONGEST_DETAIL = 500


@dataclass(frozen=True)
class Gemini(Dialect):
    """Gemini's dialect. Points go from 0 to 999, and each call is answered with an address and a screenshot."""

    environment: str
    functions: Mapping[str, type[Function]]
    calls_for: Callable[[Sequence[Action], Scale], list[Call]] = calls_for
    excluded: Sequence[str] = ()
    address_bar: AddressBar = field(default_factory=AddressBar, compare=False)

    def for_conversation(self) -> Self:
        return replace(self, address_bar=AddressBar())

    def tool(self, tracker: ScreenshotTracker) -> Plan[JsonObject]:
        yield from ()
        excluded = {"excludedPredefinedFunctions": list(self.excluded)} if self.excluded else {}
        return {"computerUse": {"environment": self.environment, **excluded}}

    def items(self, reply: Iterable[object] | None) -> Iterable[object]:
        if reply is None:  # The SDK's `content.parts` of an empty reply.
            return []
        return [reply] if isinstance(reply, Mapping) or hasattr(reply, "model_dump") else reply

    def picture_message(self, png: str) -> JsonObject:
        return {"role": "user", "parts": [_image(png)]}

    def write(self, actions: Sequence[Action], size: Size, text: str = "", screen: Size | None = None) -> JsonObject:
        actions, words = calls_and_words(actions, text)
        calls = self.calls_for(actions, Scale(screen or size, size))
        parts = [{"functionCall": {"name": name, "args": arguments}} for name, arguments in calls]
        return {"role": "model", "parts": [{"text": words}, *parts] if words else parts}

    def respond(
        self, executor: ActionExecutor, items: Sequence[JsonObject], acknowledged: Collection[str]
    ) -> Plan[list[JsonObject]]:
        items = [each for item in items for each in item.get("candidates", [item])[:1]]
        for item in items:
            if _field(item, "finishReason") in UNREADABLE:
                return (yield from self._ask_again(executor, item))
        parts = (part for item in items for part in item.get("content", item).get("parts", [item]))
        calls = [
            call for part in parts if (call := _field(part, "functionCall")) and call.get("name") in self.functions
        ]
        if pending := [check for call in calls if (check := _check(call)) and check["id"] not in acknowledged]:
            raise SafetyCheckError(pending)
        results: list[JsonObject] = []
        error = None
        for call in calls:
            error = _NOT_EXECUTED if error else (yield from self._perform(executor, call))
            executor.refusal = executor.refusal or error
            results.append({"functionResponse": (yield from self._answer(executor, call, error))})
        return results

    def _perform(self, executor: ActionExecutor, call: JsonObject) -> Plan[str | None]:
        """Gives a refusal in words."""
        arguments = call.get("args", {})
        try:
            if not isinstance(arguments, dict):
                raise RefusalError("the arguments must be an object")
            if _decision(call).get("decision") == "blocked":
                raise RefusalError("a safety policy blocks this action")
            with reading_arguments():
                function = self.functions[call["name"]].model_validate({**arguments, "name": call["name"]})
            with refusing(executor.tracker.forget_picture):
                if isinstance(function, Navigate):
                    yield from self.address_bar.go(executor, function.url)
                else:
                    for action in function.actions((yield from executor.tracker.scale())):
                        yield from perform(action, executor)
        except RefusalError as refusal:
            yield from executor.charge_for(refusal)
            return valid_text(f"{refusal}.")
        return None

    def _answer(self, executor: ActionExecutor, call: JsonObject, error: str | None) -> Plan[JsonObject]:
        url = (yield from self.address_bar.read()) if "navigate" in self.functions else None
        response = {"url": url or NO_URL}
        if error:
            response["error"] = error
        if _check(call):
            response["safety_acknowledgement"] = "true"
        names: JsonObject = {name: call[name] for name in ("id", "name") if name in call}
        return {**names, "response": response, "parts": [_image((yield from executor.tracker.screenshot()))]}

    def _ask_again(self, executor: ActionExecutor, candidate: JsonObject) -> Plan[list[JsonObject]]:
        yield from executor.spend_step()
        detail = str(_field(candidate, "finishMessage") or "it is no valid call")[:_LONGEST_DETAIL]
        text = f"Your function call couldn't be read, and nothing was done: {detail}. Call one of: "
        executor.refusal = valid_text(text + ", ".join(self.functions))
        return [{"text": executor.refusal}, _image((yield from executor.tracker.screenshot()))]


def _field(value: JsonObject, name: str) -> Any:
    """REST's JSON has camel case, and the SDK's objects snake case."""
    return value.get(name, value.get(to_snake(name)))


def _decision(call: JsonObject) -> JsonObject:
    arguments = call.get("args")
    decision = arguments.get("safety_decision", {}) if isinstance(arguments, dict) else {}
    return decision if isinstance(decision, dict) else {"decision": decision}


def _check(call: JsonObject) -> JsonObject | None:
    """What a person must consent to. A decision that we don't know counts, since guessing could do harm."""
    decision = _decision(call)
    if not decision or decision.get("decision") in ("regular", "allowed", "blocked"):
        return None
    # Older models' calls have no id. This one can't be taken for the consent to another call.
    digest = hashlib.sha256(json.dumps(call, sort_keys=True, default=str).encode()).hexdigest()[:12]
    name = call.get("id") or f"{call['name']}-{digest}"
    return {"id": name, "code": decision.get("decision"), "message": decision.get("explanation")}


def _image(png: str) -> JsonObject:
    return {"inlineData": {"mimeType": "image/png", "data": png}}
