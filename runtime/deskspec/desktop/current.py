"""The machine in use, for the parts of a lease that outlast a change to the spare."""

import asyncio
from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing
from typing import Any, cast

from deskspec._util.listeners import registered
from deskspec.computer.driver import Driver, RecordedFrame, RecordedSegment, Recorder, RecordHints
from deskspec.desktop.machine import Machine
from deskspec.server.calls import Interrupted, Interruptible


class CurrentMachine:
    """Says which machine a lease is using. If that `may_change`, `driver` stands for whichever driver is running."""

    def __init__(self, machine: Machine, *, may_change: bool) -> None:
        self.machine, self.may_change = machine, may_change
        self.on_change: list[Callable[[], None]] = []
        self.driver = cast("Driver", _CurrentDriver(self)) if may_change else machine.driver

    def change_to(self, machine: Machine) -> None:
        self.machine = machine
        for listener in list(self.on_change):
            listener()


class _CurrentDriver:
    """Looks each member up in the current machine's driver, at each use."""

    def __init__(self, current: CurrentMachine) -> None:
        self._current = current
        self.recorder = _CurrentRecorder(current)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._current.machine.driver, name)


class _CurrentRecorder(Recorder):
    """Records the current machine's screen, and moves on to the next machine's without a break."""

    def __init__(self, current: CurrentMachine) -> None:
        self._current = current

    async def record(self, hints: RecordHints) -> AsyncGenerator[RecordedFrame | RecordedSegment, None]:
        current, waiting, changed = self._current, Interruptible(), asyncio.Event()
        with registered(waiting.interrupt, current.on_change), registered(changed.set, current.on_change):
            while recorder := current.machine.driver.recorder:
                changed.clear()
                async with aclosing(recorder.record(hints)) as frames:
                    while not changed.is_set():
                        try:
                            frame = await waiting.run(anext(frames))
                        except Interrupted:
                            break
                        except StopAsyncIteration:
                            return
                        yield frame
