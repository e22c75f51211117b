"""Whether the desktop is asking for a password, so that what a person types must stay out of the log."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Literal, TypeAlias

from deskspec.contract import CodedError
from deskspec.generated.elements import ElementList
from deskspec.process import GuardianError, Session, SpawnError

Prompt: TypeAlias = Literal["none", "nearby", "focused"]
"""`nearby` is a password field without the focus. What can't be read counts as `focused`."""

# A password prompt turns the echo off, and leaves Enter a newline. Shells and editors also change what Enter sends.
_TERMINALS = """
for terminal in /dev/pts/[0-9]*; do
    case $(stty -a -F "$terminal") in *-inlcr*[!-]icrnl*'-echo '*) exit 1;; esac
done
"""
_TERMINALS_S = 5


@dataclass(frozen=True)
class PasswordPrompts:
    """Looks for password prompts among the elements and in the session's terminals. A driver may have neither."""

    list_elements: Callable[[], Awaitable[ElementList]] | None
    session: Callable[[], Session] | None

    async def find(self) -> Prompt:
        field = await self._field()  # It comes first, since a list waits until the last input has settled.
        return "focused" if field == "focused" or await self._is_in_terminal() else field

    async def _field(self) -> Prompt:
        if self.list_elements is None:
            return "none"
        try:
            listed = await self.list_elements()
        except CodedError:
            return "focused"
        fields = [element for element in listed.elements if "password" in element.states]
        # The browser's sign-in dialog has no elements, and makes the list incomplete.
        if not listed.complete or any("focused" in field.states for field in fields):
            return "focused"
        return "nearby" if fields else "none"

    async def _is_in_terminal(self) -> bool:
        if self.session is None:
            return False
        try:
            done = await self.session().run(["sh", "-c", _TERMINALS], timeout_s=_TERMINALS_S, output_limit=0)
        except (GuardianError, SpawnError, OSError):
            return True
        return done.exit_code != 0
