"""Reading an episode's log a line at a time, and what must be known of the whole before its steps are read."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import pydantic_core

from deskspec.contract import JsonObject
from deskspec.export.errors import DamagedError
from deskspec.generated.episode_format import EVENTS_FILE, Summary

_GYMNASIUM_NOTES = {"prompt", "refusal", "grade"}


def logged(folder: Path) -> Iterator[JsonObject]:
    """In the order in which they were written. A finished episode has no torn line, unless it is damaged."""
    number = 0
    try:
        with (folder / EVENTS_FILE).open("rb") as log:
            for number, line in enumerate(log, 1):  # noqa: B007 - the error names it
                if not isinstance(event := pydantic_core.from_json(line), dict):
                    raise ValueError("not an object")
                yield event
    except OSError as error:
        raise DamagedError(f"can't read {EVENTS_FILE}: {error.strerror}") from None
    except ValueError:
        raise DamagedError(f"line {number} of {EVENTS_FILE} isn't an event") from None


@dataclass
class Outline:
    """What one pass over an episode's log finds."""

    folder: Path
    summary: Summary
    score: float | None
    prompt: str | None = None
    skill: str = ""
    formats: set[str] = field(default_factory=set)
    """Those of its replies."""
    marks_turns: bool = False
    has_crashed: bool = False
    is_unmarked_gymnasium: bool = False
    """It is Gymnasium's, from before replies were recorded, so only its pattern of calls tells the policy's apart."""


def outline_of(folder: Path, summary: Summary) -> Outline:
    outline, kinds, calls, grade = Outline(folder, summary, summary.score), set(), 0, {}
    if lost := next((fault for fault in summary.tolerated_faults or () if fault.part == "log"), None):
        raise DamagedError(lost.message)
    for event in logged(folder):
        match event:
            case {"type": "call"}:
                calls += event.get("outcome") == "running"
                outline.marks_turns |= "in_turn" in event
            case {"type": "reply", "reply": {"format": str(name)}}:
                outline.formats.add(name)
            case {"type": "reply"}:
                raise DamagedError(f"a reply wasn't recorded, as {event.get('lost')}")
            case {"type": "note", "kind": str(kind)}:
                kinds.add(kind)
                if kind == "prompt" and outline.prompt is None:
                    outline.prompt = str(event.get("text", ""))
                outline.skill += str(event.get("text", "")) if kind == "skill" else ""
                grade = event if kind == "grade" else grade
    if calls < summary.calls:
        raise DamagedError(f"{EVENTS_FILE} has {calls} of its {summary.calls} calls")
    outline.has_crashed = "agent_error" in kinds
    match grade:
        # Summaries had no score at first. An agent can add notes in its turn, so there they prove nothing.
        case {"data": {"score": int() | float() as score}} if not (summary.turn or summary.taken_over):
            outline.score = float(score) if summary.score is None else summary.score
            is_alike = kinds <= _GYMNASIUM_NOTES and "prompt" in kinds and grade.get("text") == f"{score:g}"
            outline.is_unmarked_gymnasium = summary.agent == "gymnasium" or (is_alike and summary.agent is None)
    return outline
