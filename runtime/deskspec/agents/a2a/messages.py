"""Converts between the SDK's messages and an agent's `Assignment` and `Answer`.

The SDK holds free-form data in protobuf, which has only floats. To keep integers exact, a small one is made whole again
on its way out, and a large one passes through the SDK as a marked string.
"""

import json
import re
import secrets
import uuid
from collections.abc import Iterable, Sequence
from typing import Any

from a2a.compat.v0_3.conversions import to_compat_part
from a2a.types import a2a_pb2 as a2a
from a2a.utils.errors import InvalidParamsError
from google.protobuf import json_format
from google.protobuf.struct_pb2 import Struct, Value

from deskspec._util.text import valid_text
from deskspec.agents.a2a.interface import Answer
from deskspec.contract import JsonObject
from deskspec.contract.validation import Validator
from deskspec.generated import a2a_answers, agent_config

MAX_ID_CHARACTERS = 256  # ids are kept as keys, for longer than their tasks
_LARGEST_EXACT = 2**53
_MARK = f"integer-{secrets.token_hex(16)}:"  # Random, so that no caller's string is taken for a number.
_MARKED = re.compile(rf'"{_MARK}(-?\d+)"')
_LONG_DIGITS = re.compile(rb"\d{16}")


def check_message(message: a2a.Message) -> None:
    if len(message.context_id) > MAX_ID_CHARACTERS:
        raise InvalidParamsError(f"contextId has more than {MAX_ID_CHARACTERS} characters")
    for part in message.parts:
        if part.WhichOneof("content") is None or (part.HasField("text") and not part.text.strip()):
            raise InvalidParamsError("a part of the message is empty")
    try:
        _check_data(message.metadata)
        for part in message.parts:
            _check_data(part.data)
            _check_data(part.metadata)
    except ValueError as error:
        raise InvalidParamsError(f"the message has data that can't be kept: {error}") from None
    # The role becomes a header, so the setting's rules hold for it.
    if fault := Validator(agent_config.SET.request_schema).fault({"role": metadata_of(message).get("role")}):
        raise InvalidParamsError(f"in the message's metadata, {fault.message}")


def parts_of(message: a2a.Message) -> list[JsonObject]:
    parts = map(to_compat_part, message.parts)
    return [with_whole_numbers(part.model_dump_json(by_alias=True, exclude_none=True)) for part in parts]


def metadata_of(message: a2a.Message) -> JsonObject:
    return dict(with_whole_numbers(json_format.MessageToJson(message.metadata)))


def agent_message(task: a2a.Task, parts: Iterable[a2a.Part]) -> a2a.Message:
    return a2a.Message(
        message_id=str(uuid.uuid4()), task_id=task.id, context_id=task.context_id, role=a2a.ROLE_AGENT, parts=parts
    )


def text_part(text: str) -> a2a.Part:
    return a2a.Part(text=valid_text(text))


def answer_parts(answer: Answer) -> list[a2a.Part]:
    """Raise for an answer that can't be sent."""
    parts = [text_part(text) for text in dict.fromkeys((answer.text, answer.error)) if text]
    if answer.structured_output is not None:
        parts.append(_data_part({a2a_answers.STRUCTURED_OUTPUT_KEY: answer.structured_output}))
    if trailer := _trailer(answer):
        parts.append(_data_part(trailer))
    if not parts:
        raise ValueError("an answer needs text, structured_output, usage or an error")
    return parts


def answer_artifact(answer: Answer, parts: Sequence[a2a.Part]) -> a2a.Artifact | None:
    """The text and the structured output among a successful answer's `parts`."""
    results = parts[:-1] if _trailer(answer) else parts
    if answer.error is not None or not results:
        return None
    return a2a.Artifact(artifact_id=str(uuid.uuid4()), name=a2a_answers.ARTIFACT_NAME, parts=results)


def _trailer(answer: Answer) -> JsonObject:
    usage = {name: value for name, value in answer.usage.items() if value is not None}
    trailer: JsonObject = {"usage": usage} if usage else {}
    if answer.error is not None:
        trailer |= {"error_type": answer.error_type, "error_code": answer.error_code, "error_message": answer.error}
    if fault := Validator(a2a_answers.SCHEMAS["Trailer"]).fault(trailer):
        raise ValueError(f"in the answer, {fault.message}")
    return trailer


def _data_part(data: JsonObject) -> a2a.Part:
    text = json.dumps({"data": with_marked_integers(data)}, allow_nan=False, ensure_ascii=False)
    part = json_format.Parse(valid_text(text), a2a.Part())
    _check_data(part.data)
    return part


def _check_data(data: Struct | Value) -> None:
    """Raise ValueError for what protobuf takes in but can't give back: an infinite number, or too many levels."""
    if _depth(json_format.MessageToDict(data)) > a2a_answers.MAX_DATA_DEPTH:
        raise ValueError(f"it nests more than {a2a_answers.MAX_DATA_DEPTH} levels deep")


def _depth(value: object) -> int:
    if not isinstance(value, dict | list):
        return 0
    return 1 + max(map(_depth, value.values() if isinstance(value, dict) else value), default=0)


def with_whole_numbers(text: str | bytes) -> Any:
    """Parse the SDK's JSON, with each marked string and each float that is a whole number as an integer."""
    return json.loads(_MARKED.sub(r"\1", text if isinstance(text, str) else text.decode()), parse_float=_number)


def with_marked_integers(value: Any) -> Any:
    """A copy of JSON data that protobuf holds without loss."""
    return json.loads(json.dumps(value), parse_int=_integer)


def marked_request(body: bytes) -> bytes:
    """A JSON-RPC request, with the large integers marked in its message's data and metadata."""
    if not _LONG_DIGITS.search(body):
        return body
    match request := json.loads(body):
        case {"params": {"message": {"parts": list(parts)} as message}}:
            for holder in (message, *parts):
                if isinstance(holder, dict):
                    holder |= {key: with_marked_integers(holder[key]) for key in ("data", "metadata") if key in holder}
            return json.dumps(request).encode()
    return body


def _integer(text: str) -> int | str:
    value = int(text)
    return value if abs(value) <= _LARGEST_EXACT else _MARK + text


def _number(text: str) -> int | float:
    value = float(text)
    return int(value) if value.is_integer() and abs(value) <= _LARGEST_EXACT else value
