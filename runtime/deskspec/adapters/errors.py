"""What stops an action: the model's mistake, or a question for a person."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from pydantic import ValidationError

from deskspec.contract import CodedError, JsonObject
from deskspec.generated import core

_ABOUT_THE_REQUEST = (
    core.InvalidArgumentError,
    core.OutOfBoundsError,
    core.RequestTooLargeError,
    core.TargetUnavailableError,
    core.UnsupportedError,
)
_TOOL_NAME = re.compile("computer_|browser_")
_NO_SUCH_DEVICE = "this computer can only click, scroll, type, press keys and drag through a few points"


class RefusalError(Exception):
    """An action can't be done as it was asked for. The text is for the model, and never reaches the caller."""


class CountedRefusalError(RefusalError):
    """A refusal by one of the server's tools, which has counted the call as a step."""


class SafetyCheckError(Exception):
    """The model's API wants a person's consent, and nothing was done. Each check has an `id`, and may say why."""

    def __init__(self, checks: Sequence[JsonObject]) -> None:
        super().__init__(checks)
        self.checks = list(checks)

    def __str__(self) -> str:
        listed = "; ".join(f"{check['id']}: {check.get('message') or check.get('code')}" for check in self.checks)
        return f"safety checks are pending ({listed}); to go on, pass their ids as `acknowledged`"


@contextmanager
def refusing(forget_picture: Callable[[], None]) -> Iterator[None]:
    """Turn what the model got wrong into a refusal. The environment's faults pass through."""
    try:
        yield
    except CodedError as error:
        if not isinstance(error, _ABOUT_THE_REQUEST):
            raise
        if error.applied != "no":  # As with a shortcut that the page saw, and that the browser then turned out to lack.
            forget_picture()
        # Words that name one of the server's tools would send the model after a tool that it doesn't have.
        if "computer_" in error.message:
            raise RefusalError(_NO_SUCH_DEVICE) from error
        hint = f" ({error.hint})" if error.hint and not _TOOL_NAME.search(error.hint) else ""
        if error.applied != "no":
            hint += "; some of the input may have arrived"
        is_counted = not isinstance(error, core.RequestTooLargeError)
        raise (CountedRefusalError if is_counted else RefusalError)(error.message + hint) from error


@contextmanager
def reading_arguments() -> Iterator[None]:
    try:
        yield
    except ValidationError as error:
        faults = (f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}" for fault in error.errors()[:3])
        raise RefusalError("; ".join(faults)) from error
