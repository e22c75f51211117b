"""How much of the desktop's activity a viewer sees. The view token is less than the control token."""

from deskspec.generated import core
from deskspec.generated.episode_format import WITHHELD, CallEvent, Event, NoteEvent


def shown_to_viewers(event: Event) -> Event | None:
    """Notes may hold a grade, results a file, and the controller's arguments and messages a task's secrets."""
    if isinstance(event, NoteEvent):
        return None
    if not isinstance(event, CallEvent):
        return event
    if event.kind == "tool":
        return event.model_copy(update={"result": None})
    error = event.error and core.Error(code=event.error.code, message=WITHHELD)
    return event.model_copy(update={"result": None, "arguments": {}, "error": error})
