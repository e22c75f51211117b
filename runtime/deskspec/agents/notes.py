"""A run's events as an episode's notes. There is no I/O here."""

import re
from collections.abc import Iterator

from deskspec.contract import JsonObject
from deskspec.episodes.excerpts import Excerpts
from deskspec.generated import agent_runs as runs
from deskspec.generated.agent_task import NoteKind
from deskspec.generated.episode_format import LARGEST_VALUE
from deskspec.generated.episodes import NoteRequest

SERVER_NAME = "task_desktop"
"""The desktop among the agent's MCP servers. Not `desktop`, which the user's own config is likely to have."""

_DESKTOP_TOOL = re.compile(rf"(?:mcp[\W_]+)?{SERVER_NAME}[\W_]+(.+)")  # Each kind joins the names in its own way.


def desktop_tool(name: str) -> str | None:
    """The desktop's own name for a tool, if it is one of the desktop's."""
    match = _DESKTOP_TOOL.fullmatch(name)
    return match[1] if match else None


def text_notes(kind: NoteKind, text: str) -> Iterator[NoteRequest]:
    for start in range(0, len(text), LARGEST_VALUE):
        yield _note(kind, text[start : start + LARGEST_VALUE])


class NoteBuilder:
    """Turns events into notes. Calls of the desktop's tools are left out, since the desktop logs those itself."""

    def __init__(self) -> None:
        self._unanswered: dict[str, str] = {}

    def of(self, event: runs.Event) -> Iterator[NoteRequest]:
        match event:
            case runs.Text():
                yield from text_notes("message", event.text)
            case runs.Thinking():
                yield from text_notes("thinking", event.text)
            case runs.Notice():
                yield from text_notes("notice", event.message)
            case runs.Failure():
                yield from text_notes("error", event.message)
            case runs.ToolCall():
                self._unanswered[event.id] = event.name
                if not desktop_tool(event.name):
                    yield _note("tool_call", None, {"id": event.id, "name": event.name, "arguments": event.arguments})
            case runs.ToolResult():
                name = self._unanswered.pop(event.id, "")
                own_name = desktop_tool(name)
                if event.is_error or not own_name:  # A call that the CLI refused has never reached the desktop.
                    facts = {"id": event.id, "name": own_name or name, "is_error": event.is_error}
                    yield _note("tool_result", Excerpts(withhold=False).text(event.text), facts | _images(event))
            case runs.Result():
                facts = {
                    name: value for name, value in event.to_wire().items() if name not in ("type", "text", "reason")
                }
                yield _note("result", event.reason and event.reason[:LARGEST_VALUE], facts)


def _images(result: runs.ToolResult) -> JsonObject:
    return {"images": len(result.images)} if result.images else {}


def _note(kind: NoteKind, text: str | None, data: JsonObject | None = None) -> NoteRequest:
    """Cut and cleaned here, since what an agent prints may be too large to send, or no valid JSON."""
    excerpts = Excerpts(withhold=False)
    return NoteRequest(kind=kind, text=text and excerpts.text(text, LARGEST_VALUE), data=data and excerpts.of(data))
