"""A page's dialogs, and HTTP sign-in prompts, both answered from the keyboard.

As in a browser's window, a request that needs a sign-in first fails, and is made again with the answer. Nothing waits.
"""

import json
from collections.abc import Sequence
from contextlib import suppress

from deskspec.browser import operations
from deskspec.browser.control import Browser
from deskspec.browser.devtools import DISCONNECTED, DevToolsError, Event
from deskspec.contract import JsonObject
from deskspec.generated.browser import Dialog
from deskspec.generated.core import InvalidArgumentError, UnsupportedError
from deskspec.headless.frames import FrameSessions
from deskspec.headless.page import Page

# Room for any real message, and little enough to repeat in every result.
_QUOTED_CHARACTERS = 500
_LABELS = ("User name", "Password")


class OpenDialog:
    """A page's alert, confirm or prompt. A prompt's default text starts out selected, so typing replaces it."""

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


class Login:
    """One tab's sign-in prompt. No picture or result shows the password."""

    title = "Sign in"
    keys = "Tab changes field. Enter signs in, Escape cancels"

    def __init__(self, logins: "Logins", tab: str, challenge: JsonObject, *, was_refused: bool) -> None:
        self.tab, self.frame, self.url = tab, challenge["frameId"], challenge["request"]["url"]
        self.asker = _asker(challenge)
        self.has_page = False
        """Whether the refusal's own page has arrived."""
        source, origin = self.asker
        self.message = f"{'The proxy ' * (source == 'Proxy')}{origin} asks for a user name and a password."
        self.message += " It refused the last ones." * was_refused
        self._logins, self._values, self._at, self._is_selected = logins, ["", ""], 0, False

    @property
    def fields(self) -> tuple[str, ...]:
        shown = self._values[0][-36:], "*" * min(len(self._values[1]), 36)
        return tuple(
            f"{label}: {value}{'_' * (index == self._at)}"
            for index, (label, value) in enumerate(zip(_LABELS, shown, strict=True))
        )

    def describe(self) -> str:
        return (
            f"A sign-in prompt is open: {self.message} The user name is {quoted(self._values[0])}, and typing goes to "
            f"the {_LABELS[self._at].lower()}. {self.keys}."
        )

    def refusal(self) -> UnsupportedError:
        hint = "type the user name, Tab, the password and Enter; Escape cancels"
        return UnsupportedError("a sign-in prompt blocks the page", hint=hint)

    async def press(self, keys: Sequence[str]) -> str | None:
        match list(keys):
            case ["Escape"]:
                self._logins.close(self)
                return "Cancelled the sign-in"
            case ["Enter"]:
                return await self.type_text("\n")
            case ["Tab"] | ["Shift", "Tab"]:
                await self.type_text("\t")
            case ["Backspace"]:
                self._values[self._at] = "" if self._is_selected else self._values[self._at][:-1]
                self._is_selected = False
            case ["Control" | "Meta", "a"]:
                self._is_selected = True
            case [character] if len(character) == 1:
                await self.type_text(character)
            case _:
                raise self.refusal()
        return None

    async def type_text(self, text: str) -> str | None:
        line, enter, rest = text.partition("\n")
        if rest:
            raise self.refusal()
        for character in line:
            if character == "\t":
                self._at = 1 - self._at
            else:
                self._values[self._at] = character if self._is_selected else self._values[self._at] + character
            self._is_selected = False
        if not enter:
            return None
        await self._logins.answer(self, *self._values)
        return "Sent the user name and the password"


class Logins:
    """The open prompts, by tab. Give `on_event` the browser's events."""

    def __init__(self, browser: Browser, frames: FrameSessions) -> None:
        self.open: dict[str, Login] = {}
        self.opened = 0
        """How many there have been."""
        self._browser, self._frames = browser, frames
        self._answers: dict[str, tuple[Login, JsonObject]] = {}  # By tab, until the request asks again.
        self._tried: dict[str, str] = {}  # By tab, the request that was last given an answer.

    def close(self, login: Login) -> None:
        if self.open.get(login.tab) is login:
            del self.open[login.tab]

    async def answer(self, login: Login, user: str, password: str) -> None:
        self.close(login)
        self._answers[login.tab] = login, {"response": "ProvideCredentials", "username": user, "password": password}
        try:
            with suppress(InvalidArgumentError, DevToolsError):  # The tab shows why, or the prompt is back.
                if login.frame == login.tab:
                    await operations.history(self._browser, "reload", tab=login.tab)
                elif session := self._frames.session_for(login.frame):
                    again = {"url": login.url, "frameId": login.frame}
                    await self._browser.devtools.call("Page.navigate", again, session=session)
        finally:
            self._answers.pop(login.tab, None)

    def on_event(self, event: Event) -> None:
        method, params = event.method, event.params
        if method == "Fetch.authRequired" and event.session is None:
            answer = {"requestId": params["requestId"], "authChallengeResponse": self._respond(params)}
            self._browser.devtools.send("Fetch.continueWithAuth", answer)
        elif method == "Page.frameNavigated" and (login := self.open.get(params["frame"]["id"])):
            if login.has_page or login.frame != login.tab:
                self.close(login)
            login.has_page = True
        elif method == "Target.targetDestroyed":
            self.open.pop(params["targetId"], None)
            self._tried.pop(params["targetId"], None)
        elif method == DISCONNECTED:
            self.open, self._tried = {}, {}

    def _respond(self, challenge: JsonObject) -> JsonObject:
        tab = self._frames.tab_of(challenge["frameId"])
        if tab and tab in self._answers and self._answers[tab][0].asker == _asker(challenge):
            self._tried[tab] = challenge["requestId"]
            return self._answers.pop(tab)[1]
        # A frame must not take the place of a prompt that is being filled in.
        if tab and self._browser.settings.dialogs == "agent" and (tab not in self.open or challenge["frameId"] == tab):
            self.opened += 1
            self.open[tab] = Login(self, tab, challenge, was_refused=self._tried.get(tab) == challenge["requestId"])
        return {"response": "CancelAuth"}


def _asker(challenge: JsonObject) -> tuple[str, str]:
    """An answer goes to nobody else. The realm is the site's own text, and is left out as browsers leave it out."""
    return challenge["authChallenge"].get("source", "Server"), challenge["authChallenge"]["origin"]
