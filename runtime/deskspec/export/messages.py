"""Any format's messages in the one layout that trainers take: Chat Completions', with a bare part for each picture."""

import json
import re
from collections.abc import Iterator, Sequence
from typing import Any

from deskspec.contract import JsonObject
from deskspec.generated.episode_format import PICTURE_MARK
from deskspec.generated.export_format import ChatFunction, ChatMessage, ChatPart, ChatToolCall

_PICTURE = re.compile(rf"{PICTURE_MARK}([0-9]{{1,9}})")


def text_part(text: str) -> ChatPart:
    return ChatPart(type="text", text=text)


def image_part() -> ChatPart:
    return ChatPart(type="image")


def text_of(messages: Sequence[ChatMessage]) -> str:
    return "\n".join(part.text for message in messages for part in message.content if part.text)


def json_text(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)


def shown_messages(shown: Sequence[JsonObject], pictures: int) -> tuple[list[ChatMessage], list[int]]:
    """The messages that a model was sent, and for each of their image parts the index of its picture."""
    messages: list[ChatMessage] = []
    indices: list[int] = []
    for item in _items(shown):
        answer = item.get("function_response") or item.get("functionResponse")
        call_id = item.get("tool_call_id") or item.get("tool_use_id") or item.get("call_id")
        parts = list(_parts(item, indices))
        if answer:
            call_id = answer.get("id") or answer.get("name")
            parts = [text_part(json_text(answer.get("response", {}))), *(part for part in parts if part.text is None)]
        if call_id or item.get("role") == "tool":
            messages.append(ChatMessage(role="tool", content=parts, tool_call_id=str(call_id or "")))
        elif messages and messages[-1].role == "user":
            messages[-1].content += parts
        else:
            messages.append(ChatMessage(role="user", content=parts))
    if pictures and not shown:
        return [ChatMessage(role="user", content=[image_part()] * pictures)], list(range(pictures))
    return messages, indices


def assistant_message(said: Sequence[JsonObject]) -> ChatMessage:
    """A reply's items as one message."""
    content: list[ChatPart] = []
    thoughts: list[str] = []
    calls: list[ChatToolCall] = []
    for item in _items(said):
        if found := list(_tool_calls(item)):
            calls += found
        if "kind" in item and "type" not in item:  # Gymnasium's action.
            content.append(text_part(json_text(item)))
        elif item.get("type") == "reasoning" or item.get("thought"):
            thoughts += [part.text for part in _parts(item, None) if part.text]
        elif not found or "tool_calls" in item:
            content += _parts({"text": item.get("text"), "content": item.get("content")}, None)
        thoughts += [item[name] for name in ("thinking", "reasoning", "reasoning_content") if _is_text(item.get(name))]
    return ChatMessage(
        role="assistant", content=content, reasoning_content="\n".join(thoughts) or None, tool_calls=calls or None
    )


def _items(messages: Sequence[JsonObject]) -> Iterator[JsonObject]:
    """Without whatever holds them: Gemini's response, candidate or content, or a vendor's message of blocks."""
    for message in messages:
        match message:
            case {"candidates": [dict(inner), *_]} | {"content": {"parts": _} as inner}:
                yield from _items([inner])
            case {"parts": list(items)} | {"role": "assistant", "output": list(items)}:
                yield from filter(_is_object, items)
            case {"role": "assistant", "content": list(items)} if "tool_calls" not in message and any(
                map(_is_call, items)
            ):
                yield from filter(_is_object, items)
            case _:
                yield message


def _is_call(block: object) -> bool:
    return isinstance(block, dict) and block.get("type") == "tool_use"


def _parts(value: Any, indices: list[int] | None, key: str = "") -> Iterator[ChatPart]:
    """The texts and pictures at any depth. Without `indices` there are no pictures."""
    if isinstance(value, dict):
        for name, inner in value.items():
            yield from _parts(inner, indices, name)
    elif isinstance(value, list):
        for inner in value:
            yield from _parts(inner, indices, key)
    elif _is_text(value) and key in ("text", "content"):
        yield text_part(value)
    elif _is_text(value) and indices is not None and (mark := _PICTURE.fullmatch(value)):
        indices.append(int(mark[1]))
        yield image_part()


def _tool_calls(item: JsonObject) -> Iterator[ChatToolCall]:
    match item:
        case {"tool_calls": list(calls)}:
            for call in filter(_is_object, calls):
                function = call["function"] if _is_object(call.get("function")) else {}
                yield _tool_call(call.get("id"), function.get("name"), function.get("arguments"))
        case {"type": "tool_use"}:
            yield _tool_call(item.get("id"), item.get("name"), item.get("input"))
        case {"type": "function_call"}:
            yield _tool_call(item.get("call_id"), item.get("name"), item.get("arguments"))
        case {"type": "computer_call"}:
            actions = {name: item[name] for name in ("action", "actions") if name in item}
            yield _tool_call(item.get("call_id"), "computer", actions)
        case {"function_call": dict(call)} | {"functionCall": dict(call)}:
            yield _tool_call(call.get("id") or call.get("name"), call.get("name"), call.get("args"))


def _tool_call(call_id: object, name: object, arguments: object) -> ChatToolCall:
    text = arguments if isinstance(arguments, str) else json_text({} if arguments is None else arguments)
    function = ChatFunction(name=str(name or ""), arguments=text)
    return ChatToolCall(id=str(call_id or ""), type="function", function=function)


def _is_object(value: object) -> bool:
    return isinstance(value, dict)


def _is_text(value: object) -> bool:
    return isinstance(value, str) and bool(value)
