"""Assertions on values, conditions and refusals, whose failures say what was expected and what was seen."""

import time
from collections.abc import Callable
from typing import TypeVar

from deskspec.conformance.check import Failed, expect
from deskspec.conformance.subject import Subject
from deskspec.contract import CodedError
from deskspec.generated import computer, core

_T = TypeVar("_T")

EFFECT_S = 5  # The protocol's limit on how long an effect may take to show.
_POLL_S = 0.02
_SHOWN_CHARACTERS = 400


def features_of(subject: Subject) -> computer.Params:
    """What the card says that the computer can do."""
    return computer.Params.from_wire(subject.params(computer.URI))


def same(what: str, seen: object, expected: object) -> None:
    expect(seen == expected, f"{what}: expected {_short(expected)}, saw {_short(seen)}")


def poll(look: Callable[[], _T], is_done: Callable[[_T], object], timeout_s: float = EFFECT_S) -> _T:
    """The first look that is done, or else the last one, for the caller to judge."""
    deadline = time.monotonic() + timeout_s
    while not is_done(seen := look()) and time.monotonic() < deadline:
        time.sleep(_POLL_S)
    return seen


def refusal(what: str, call: Callable[[], object]) -> CodedError:
    try:
        call()
    except (core.UnauthorizedError, core.UnreachableError):
        raise
    except CodedError as error:
        return error
    raise Failed(f"{what}: expected a refusal, saw a success")


def refused(what: str, kind: type[CodedError], call: Callable[[], object]) -> None:
    error = refusal(what, call)
    expect(error.code == kind.code, f"{what}: expected {kind.code}, saw {error}")
    same(f"`applied` of {what}", error.applied, "no")


def _short(value: object) -> str:
    text = repr(value)
    return text if len(text) <= _SHOWN_CHARACTERS else f"{text[:_SHOWN_CHARACTERS]}..."
