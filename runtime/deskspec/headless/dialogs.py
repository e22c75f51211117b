"""A page's dialog, answered from the keyboard."""

import json
from collections.abc import Sequence

from deskspec.generated.browser import Dialog
from deskspec.generated.core import UnsupportedError
from deskspec.headless.page import Page

# Room for any real message, and little enough to repeat in every result.
_QUOTED_CHARACTERS = 500


class OpenDialog:
    """A prompt's offered text starts out selected, so typing replaces it."""

    def __init__(self, page: Page, dialog: Dialog) -> None:
        self.dialog = dialog
        self.field = (dialog.default_text or "") if dialog.type == "prompt" else None
        self.message = "Leave this page? Changes may not be saved." if dialog.type == "beforeunload" else dialog.message
        self.title = f"Dialog ({dialog.type})"
        self._page = page
        self._is_selected = True

    @property
    def fields(self) -> tuple[str, ...]:
        """The lines that its picture shows for what is typed."""
        return () if self.field is None else (f"> {self.field[-50:]}_",)

    @property
    def keys(self) -> str:
        if self.dialog.type == "alert":
            return "Press Enter to close it"
        return f"{'Press' if self.field is None else 'Type, then press'} Enter to accept, or Escape to cancel"

    def describe(self) -> str:
        field = "" if self.field is None else f" Its field holds {quoted(self.field)}."
        return f"A dialog ({self.dialog.type}) is open: {quoted(self.message)}.{field} {self.keys}."

    def refusal(self) -> UnsupportedError:
        return UnsupportedError(
            f"a dialog ({self.dialog.type}) blocks the page: {quoted(self.message)}", hint=f"{self.keys}: computer_key"
        )

    async def press(self, keys: Sequence[str]) -> str | None:
        match list(keys):
            case ["Enter" | "Escape" as key]:
                return await self._answer(accept=key == "Enter")
            case ["Backspace"] if self.field is not None:
                self.field, self._is_selected = "" if self._is_selected else self.field[:-1], False
            case ["Control" | "Meta", "a"] if self.field is not None:
                self._is_selected = True
            case [character] if len(character) == 1:
                return await self.type_text(character)
            case _:
                raise self.refusal()
        return None

    async def type_text(self, text: str) -> str | None:
        line, enter, rest = text.partition("\n")
        if rest or "\t" in line or (line and self.field is None):
            raise self.refusal()
        if line:
            self.field, self._is_selected = line if self._is_selected else f"{self.field}{line}", False
        return await self._answer(accept=True) if enter else None

    async def _answer(self, *, accept: bool) -> str:
        await self._page.browser.answer_dialog(self._page.tab, accept=accept, text=self.field)
        return f"{'Accepted' if accept else 'Cancelled'} the dialog"


def quoted(text: str) -> str:
    """A page's words, on one line and plainly not ours."""
    return json.dumps(
        text if len(text) <= _QUOTED_CHARACTERS else f"{text[:_QUOTED_CHARACTERS]}...", ensure_ascii=False
    )
