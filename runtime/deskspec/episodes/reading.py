"""Reading an episode's folder, also one that a killed server left."""

import json
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from deskspec.contract import UsageError
from deskspec.generated import episode_format as stored
from deskspec.generated.elements import ElementList
from deskspec.generated.episode_format import CallEvent, Event, Summary

_EVENT_MODELS: Mapping[str, type[Event]] = {
    "call": CallEvent,
    "browser": stored.BrowserEvent,
    "app": stored.AppEvent,
    "fault": stored.FaultEvent,
    "elements": stored.ElementsEvent,
    "note": stored.NoteEvent,
    "reply": stored.ReplyEvent,
}


@dataclass(frozen=True, kw_only=True)
class Episode:
    """An episode as it was read from its folder."""

    folder: Path
    summary: Summary
    events: Sequence[Event]
    """In the order of their `t`. Each call is there once, in its last state."""
    video: Path | None
    segments: Path | None
    """In place of `video` if the episode was never finished: a recording's folder, for `join_recording`."""

    @property
    def calls(self) -> list[CallEvent]:
        return [event for event in self.events if isinstance(event, CallEvent)]

    def elements(self, call: CallEvent | None = None) -> ElementList | None:
        """What was on the screen after a call, or else at the beginning, if the episode logged that."""
        lists = (event for event in self.events if isinstance(event, stored.ElementsEvent))
        return next((event.screen for event in lists if event.call == (call and call.call)), None)

    def frame(self, call: CallEvent) -> Path | None:
        """The picture that a call returned, if it is in the folder."""
        return None if call.frame is None else _inside(self.folder, self.folder / call.frame)


def read_episode(folder: str | os.PathLike[str]) -> Episode:
    """It blocks. Raise `UsageError` if the folder holds no episode that this version can read."""
    folder = Path(folder)
    summary = read_summary(folder)
    latest: dict[object, Event] = {}
    for line, event in enumerate(_logged(folder / stored.EVENTS_FILE)):
        latest[("call", event.call) if isinstance(event, CallEvent) else line] = event
    video = _inside(folder, folder / stored.VIDEO_FILE)
    return Episode(
        folder=folder,
        summary=summary,
        events=sorted(latest.values(), key=lambda event: event.t),
        video=video,
        segments=None if video else min(folder.glob(f"{stored.SEGMENTS_FOLDER}/rec-*"), default=None),
    )


def read_summary(folder: Path) -> Summary:
    path = folder / stored.SUMMARY_FILE
    try:
        fields = json.loads(path.read_bytes())
        if (version := fields["format"]) != stored.FORMAT:
            raise UsageError(f"{folder} has format {version!r}, and this deskspec reads {stored.FORMAT}; upgrade it")
        return Summary.from_wire(fields)
    except OSError as error:
        raise UsageError(f"can't read {path}: {error.strerror}; give the folder of one episode") from None
    except (ValueError, LookupError, TypeError, RecursionError):
        raise UsageError(f"{path} isn't an episode's summary; give the folder of one episode") from None


def _logged(path: Path) -> Iterator[Event]:
    try:
        with path.open("rb") as log:
            for line in log:
                with suppress(ValueError, LookupError, TypeError, RecursionError):  # Torn, or of a newer type.
                    fields = json.loads(line)
                    yield _EVENT_MODELS[fields["type"]].from_wire(fields)
    except FileNotFoundError:
        return
    except OSError as error:
        raise UsageError(f"can't read {path}: {error.strerror}") from None


def _inside(folder: Path, path: Path) -> Path | None:
    """An episode may come from a stranger, and must not lead a reader to other files."""
    with suppress(OSError, ValueError):
        if path.is_file() and path.resolve().is_relative_to(folder.resolve()):
            return path
    return None
