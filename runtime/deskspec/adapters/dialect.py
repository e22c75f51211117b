"""The interface to one vendor's computer tool, and checks that all of them need."""

import reprlib
from collections.abc import Collection, Sequence
from typing import Annotated, Protocol

from pydantic import Field

from deskspec.adapters.errors import RefusalError
from deskspec.adapters.executor import ActionExecutor
from deskspec.adapters.plans import Plan
from deskspec.adapters.screenshots import ScreenshotTracker
from deskspec.contract import JsonObject, UsageError

Text = Annotated[str, Field(min_length=0)]
"""With a constraint, pydantic also refuses half of a surrogate pair, which couldn't be sent."""


class Dialect(Protocol):
    """One vendor's message format. The adapters share everything else."""

    @property
    def beta(self) -> str | None: ...

    def tool(self, tracker: ScreenshotTracker) -> Plan[JsonObject]:
        """The entry for a request's `tools`."""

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
