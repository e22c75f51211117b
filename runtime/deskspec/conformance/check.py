"""A check, and the ways in which it ends."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal
from unittest import SkipTest

import pydantic

from deskspec.conformance.subject import Subject
from deskspec.contract import CodedError

Level = Literal["basic", "full"]
Status = Literal["passed", "failed", "unverified", "not_applicable"]


class Failed(Exception):  # noqa: N818 - a verdict
    """The server broke the protocol. The text says what was sent, and what came back."""


class Unverified(Exception):  # noqa: N818
    """The check couldn't run. The text says what it lacked."""


class NotApplicable(Exception):  # noqa: N818
    """The server doesn't claim the feature."""


def expect(condition: object, otherwise: str) -> None:
    if not condition:
        raise Failed(otherwise)


@dataclass(frozen=True)
class Check:
    """One conformance check: its name, its function, and when it applies."""

    id: str
    name: str
    """What must hold, in one line."""
    run: Callable[[Subject], str | None]
    level: Level = "basic"
    credits: tuple[str, ...] = ()
    """The URIs of the extensions whose verdict this counts towards, where they are declared."""
    needs: tuple[str, ...] = ()
    """The URIs without which it is not applicable."""

    def __str__(self) -> str:
        return self.id

    def verify(self, subject: Subject) -> None:
        """Run it as a test: one that isn't applicable is skipped, and one that is unverified fails."""
        status, detail = self.outcome(subject)
        if status == "not_applicable":
            raise SkipTest(detail)
        if status != "passed":
            raise AssertionError(f"{self.id} ({self.name}) is {status}: {detail}")

    def outcome(self, subject: Subject) -> tuple[Status, str]:
        """Run it, and give its status and detail."""
        if missing := [uri for uri in self.needs if not subject.declares(uri)]:
            return "not_applicable", f"the card doesn't declare {', '.join(missing)}"
        try:
            return "passed", self.run(subject) or ""
        except NotApplicable as reason:
            return "not_applicable", str(reason)
        except Unverified as reason:
            return "unverified", str(reason)
        except Failed as fault:
            return "failed", str(fault)
        except CodedError as error:
            if error.code == "unauthorized":
                return "unverified", "the server wants its control token, and got none or a wrong one; use --token"
            return "failed", f"a call ended in {error}"
        except pydantic.ValidationError as error:
            first = error.errors()[0]
            return "failed", f"a reply doesn't fit {error.title}: {'.'.join(map(str, first['loc']))}: {first['msg']}"
        except Exception as error:
            return "unverified", f"the check itself broke: {error!r}"
