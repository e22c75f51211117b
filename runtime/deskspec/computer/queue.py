"""The queue in which calls wait for their turn to send input."""

import asyncio
from collections.abc import AsyncIterator, Iterator, Mapping
from contextlib import asynccontextmanager, contextmanager

from deskspec.generated.core import DeviceUnavailableError, InputBusyError
from deskspec.generated.view import PERSON_ROLE

# Far more than any team of agents has in flight. Each waiter keeps its request in memory.
MAX_WAITING = 256


class InputQueue:
    """A FIFO lock that keeps calls from interleaving their input. A turn has no time limit; the wait for one has."""

    def __init__(self, wait_s: float) -> None:
        self._wait_s = wait_s
        self._lock = asyncio.Lock()
        self._waiting = 0
        self._dismissals = 0
        self._reservations = 0
        self._unreserved = asyncio.Event()
        self.turns_ended = 0
        # Replaced and never changed, so a frame can keep it as it is.
        self.inputs: Mapping[str, int] = {}

    @asynccontextmanager
    async def turn(self, role: str | None = None) -> AsyncIterator[None]:
        """A turn for a caller, or `input_busy`. Input gives its `role`; a change of settings has none."""
        if self._waiting >= MAX_WAITING and role != PERSON_ROLE:  # Who has one input waiting at most.
            raise InputBusyError(f"{MAX_WAITING} calls are already waiting to send input", hint="try again")
        self._waiting += 1
        dismissals = self._dismissals
        try:
            async with asyncio.timeout(self._wait_s):
                await self._lock.acquire()
                while self._is_locked_out(role):
                    self._lock.release()
                    await self._unreserved.wait()
                    await self._lock.acquire()
        except TimeoutError:
            if self._is_locked_out(role):
                raise InputBusyError(
                    f"a person has taken over the mouse and keyboard, and didn't give them back in {self._wait_s:g} s",
                    hint="try again, after a new screenshot",
                ) from None
            raise InputBusyError(
                f"other input kept the computer busy for {self._wait_s:g} s", hint="try again"
            ) from None
        finally:
            self._waiting -= 1
        try:
            if dismissals != self._dismissals:
                raise DeviceUnavailableError("the computer was reset while this input waited for its turn")
            yield
        finally:
            self._end_turn()

    @asynccontextmanager
    async def untimed_turn(self) -> AsyncIterator[None]:
        """A turn for the computer's own work, such as a reset. The wait for it has no limit."""
        await self._lock.acquire()
        try:
            yield
        finally:
            self._end_turn()

    @contextmanager
    def reserved_for_person(self) -> Iterator[None]:
        """In this block, the input of every other role waits. One that has its turn already is finished."""
        self._reservations += 1
        self._unreserved.clear()
        try:
            yield
        finally:
            self._reservations -= 1
            if not self._reservations:
                self._unreserved.set()

    def dismiss_waiting(self) -> None:
        """Refuse the callers that are waiting now, whose input was meant for a desktop that is gone."""
        self._dismissals += 1

    def count_input(self, caller: str) -> None:
        self.inputs = {**self.inputs, caller: self.inputs.get(caller, 0) + 1}

    def others_since(self, earlier: Mapping[str, int], caller: str) -> int:
        """How many inputs other callers have delivered since `inputs` was `earlier`."""
        return sum(count - earlier.get(other, 0) for other, count in self.inputs.items() if other != caller)

    def _is_locked_out(self, role: str | None) -> bool:
        return self._reservations > 0 and role not in (None, PERSON_ROLE)

    def _end_turn(self) -> None:
        self.turns_ended += 1
        self._lock.release()
