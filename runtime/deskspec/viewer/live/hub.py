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


class Guest(Protocol):
    def hear(self, company: Company) -> None: ...

    def lose_control(self) -> None: ...


class ViewerHub:
    """Tracks live viewers. Capture runs only while one is connected."""

    def __init__(self, name: str, computer: Computer, activity: Activity, history: History) -> None:
        self.name = name
        self.computer = computer
        self.activity = activity
        self.history = history
        self.in_control: Guest | None = None
        self._guests: set[Guest] = set()
        self._takeover = ExitStack()
        self._camera: SharedCapture | None = None

    @property
    def is_full(self) -> bool:
        return len(self._guests) >= MAX_VIEWERS

    @asynccontextmanager
    async def visited_by(self, guest: Guest) -> AsyncIterator[SharedCapture]:
        camera = self._camera = self._camera or SharedCapture(self.computer)
        self._guests.add(guest)
        self._announce()
        try:
            yield camera
        finally:
            self._guests.remove(guest)
            self.hand_to(None if self.in_control is guest else self.in_control)
            if not self._guests:
                self._camera = None
                await run_shielded(camera.close())

    def hand_to(self, guest: Guest | None) -> None:
        if self.in_control and guest and guest is not self.in_control:
            self.in_control.lose_control()
        if guest and not self.in_control:
            self._takeover.enter_context(self.computer.queue.reserved_for_person())
            self.computer.context.holding.abandon_all()  # An agent's held Shift would change what the person types.
        elif not guest:
            self._takeover.close()
        self.activity.set_person_in_control(guest is not None)
        self.in_control = guest
        self._announce()

    def _announce(self) -> None:
        others: Literal["another", "nobody"] = "another" if self.in_control else "nobody"
        for guest in self._guests:
            guest.hear(Company(viewers=len(self._guests), control="you" if guest is self.in_control else others))
