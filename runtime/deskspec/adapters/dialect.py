"""The interface to one vendor's computer tool, and checks that all of them need."""

import reprlib
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Sequence
from typing import Annotated, Self

from pydantic import Field

from deskspec.adapters.actions import Action
from deskspec.adapters.errors import RefusalError
from deskspec.adapters.executor import ActionExecutor
from deskspec.adapters.plans import Plan
from deskspec.adapters.screenshots import Scale, ScreenshotTracker, Size
from deskspec.contract import JsonObject, UsageError

# An API that shrinks a picture itself leaves the model's points in a space that we don't know, so stay small.
DEFAULT_SIZE = (1280, 800)

Text = Annotated[str, Field(min_length=0)]
"""With a constraint, pydantic also refuses half of a surrogate pair, which couldn't be sent."""


class Dialect(ABC):
    """One vendor's message format. The adapters share everything else."""

    beta: str | None = None

    def for_conversation(self) -> Self:
        """The dialect that one adapter uses. One that learns about its desktop gives a copy."""
        return self

    def shown_size(self, screen_size: Size, limit: Size = DEFAULT_SIZE) -> Size:
        """The size of the picture that the model is shown of such a screen."""
        return Scale.within(screen_size, limit).shown

    def tool(self, tracker: ScreenshotTracker) -> Plan[JsonObject | None]:
        """The entry for a request's `tools`, if the format has one."""
        yield from ()
        return None

    def system_prompt(self, size: Size) -> str:
        """Tells the model its actions, for pictures of that size. It is empty if the vendor's API does that."""
        return ""

    def items(self, reply: Iterable[object]) -> Iterable[object]:
        """The items of what a caller gave as the model's reply."""
        return reply

    @abstractmethod
    def picture_message(self, png: str) -> JsonObject:
        """The user's message that shows a picture, which is in base64."""

    @abstractmethod
    def write(self, actions: Sequence[Action], size: Size, text: str = "", screen: Size | None = None) -> JsonObject:
        """The assistant's message that says those actions. Raises `RefusalError` if the format has no way to.

        `screen` is the screen's size, if it isn't the picture's. Formats that scroll by a distance need it.
        """

    @abstractmethod
    def respond(
        self, executor: ActionExecutor, items: Sequence[JsonObject], acknowledged: Collection[str]
    ) -> Plan[list[JsonObject]]:
        """Carry out the computer calls among a reply's items, and give their results."""


def require_ids(calls: Sequence[JsonObject], field: str) -> None:
    """Before anything is done, since a call without one could be carried out but never answered."""
    for call in calls:
        if field not in call:
            raise UsageError(
                f"a {call['type']} has no {field!r}, which its result must name; pass it as the model gave it"
            )


def known_action(name: object, actions: Collection[str]) -> str:
    if not isinstance(name, str) or name not in actions:
        raise RefusalError(f"{reprlib.repr(name)} is not an action. There are: {', '.join(actions)}")
    return name
