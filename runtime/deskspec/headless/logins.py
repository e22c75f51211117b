"""A site's or a proxy's demand for a user name and a password, as a prompt that is answered from the keyboard.

As in a browser's window, the request is first let fail, and it is made again with the answer. So nothing waits.
"""

from collections.abc import Sequence
from contextlib import suppress

from deskspec.browser import operations
from deskspec.browser.control import Browser
from deskspec.browser.devtools import DISCONNECTED, DevToolsError, Event
from deskspec.contract import JsonObject
from deskspec.generated.core import InvalidArgumentError, UnsupportedError
from deskspec.headless.dialogs import quoted
from deskspec.headless.frames import Frames

_LABELS = ("User name", "Password")


class Login:
    """One tab's prompt. No picture or result shows the password."""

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

    def __init__(self, browser: Browser, frames: Frames) -> None:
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
