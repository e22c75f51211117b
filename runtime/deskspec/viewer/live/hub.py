"""Who is watching one desktop, and who of them has the mouse and keyboard."""

from collections.abc import AsyncIterator
from contextlib import ExitStack, asynccontextmanager
from typing import Literal, Protocol

from deskspec._util.concurrency import run_shielded
from deskspec.computer.computer import Computer
from deskspec.episodes.activity import Activity
from deskspec.generated.view import MAX_VIEWERS
from deskspec.generated.view_messages import Company
from deskspec.viewer.live.capture import SharedCapture
from deskspec.viewer.live.history import History
from deskspec.viewer.live.passwords import PasswordPrompts


class Viewer(Protocol):
    """A connected viewer, as the hub sees it."""

    def on_viewers_changed(self, company: Company) -> None: ...

    def lose_control(self) -> None: ...


class ViewerHub:
    """Tracks live viewers. Capture runs only while one is connected."""

    def __init__(
        self, name: str, computer: Computer, activity: Activity, history: History, prompts: PasswordPrompts
    ) -> None:
        self.name = name
        self.computer = computer
        self.activity = activity
        self.history = history
        self.prompts = prompts
        self.in_control: Viewer | None = None
        self._viewers: set[Viewer] = set()
        self._takeover = ExitStack()
        self._capture: SharedCapture | None = None

    @property
    def is_full(self) -> bool:
        return len(self._viewers) >= MAX_VIEWERS

    @asynccontextmanager
    async def connected(self, viewer: Viewer) -> AsyncIterator[SharedCapture]:
        capture = self._capture = self._capture or SharedCapture(self.computer)
        self._viewers.add(viewer)
        self._announce()
        try:
            yield capture
        finally:
            self._viewers.remove(viewer)
            self.give_control(None if self.in_control is viewer else self.in_control)
            if not self._viewers:
                self._capture = None
                await run_shielded(capture.close())

    def give_control(self, viewer: Viewer | None) -> None:
        if self.in_control and viewer and viewer is not self.in_control:
            self.in_control.lose_control()
        if viewer and not self.in_control:
            self._takeover.enter_context(self.computer.queue.reserved_for_person())
            self.computer.context.holding.abandon_all()  # An agent's held Shift would change what the person types.
        elif not viewer:
            self._takeover.close()
        self.activity.set_person_in_control(viewer is not None)
        self.in_control = viewer
        self._announce()

    def _announce(self) -> None:
        others: Literal["another", "nobody"] = "another" if self.in_control else "nobody"
        for viewer in self._viewers:
            viewer.on_viewers_changed(
                Company(viewers=len(self._viewers), control="you" if viewer is self.in_control else others)
            )
