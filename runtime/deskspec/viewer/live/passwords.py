"""Whether the desktop may be asking for a password, so that what a person types must stay out of the log."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Literal, TypeAlias

from deskspec.computer import Driver
from deskspec.contract import CodedError
from deskspec.generated.elements import ElementList
from deskspec.process import GuardianError, Session, SpawnError

Prompt: TypeAlias = Literal["none", "nearby", "focused"]
"""`nearby` is a password field without the focus. What can't be inspected counts as `focused`."""

# A password prompt turns the echo off, and leaves Enter a newline. Shells and editors also change what Enter sends.
# A program that relays another terminal, as ssh does, turns off the processing of output, and hides the prompt's mode.
_CHECK_TERMINALS = """
for terminal in /dev/pts/[0-9]*; do
    case $(stty -a -F "$terminal") in *-inlcr*[!-]icrnl*'-echo '* | *-opost*) exit 1;; esac
done
"""
_CHECK_TIMEOUT_S = 5
_TERMINAL_CLASS = "XTerm"  # It has no elements.


@dataclass(frozen=True)
class PasswordPrompts:
    """Looks for password prompts among the elements and in the session's terminals."""

    driver: Driver
    list_elements: Callable[[], Awaitable[ElementList]]
    session: Callable[[], Session]

    async def find(self) -> Prompt:
        try:
            # The elements come first, since a list waits until the last input has settled.
            prompt = await self._among_elements() if self.driver.has_elements else "focused"
            return "focused" if prompt == "focused" or await self._is_terminal_asking() else prompt
        except (CodedError, GuardianError, SpawnError, OSError):
            return "focused"

    async def _among_elements(self) -> Prompt:
        listed = await self.list_elements()
        fields = [element for element in listed.elements if "password" in element.states]
        if any("focused" in field.states for field in fields) or await self._may_hide_a_field(listed):
            return "focused"
        return "nearby" if fields else "none"

    async def _may_hide_a_field(self, listed: ElementList) -> bool:
        """The browser's sign-in dialog makes a list incomplete, and an app such as Tk's has no elements at all."""
        if not listed.complete:
            return True
        windows = await self.driver.windows.list() if self.driver.windows else ()
        active = next((window for window in windows if window.active), None)
        if active is None or (active.class_ == _TERMINAL_CLASS and self.driver.runs_in_session):
            return False
        return any(window.id == active.id and window.tree == "none" for window in listed.windows)

    async def _is_terminal_asking(self) -> bool:
        if not self.driver.runs_in_session:
            return False
        done = await self.session().run(["sh", "-c", _CHECK_TERMINALS], timeout_s=_CHECK_TIMEOUT_S, output_limit=0)
        return done.exit_code != 0
