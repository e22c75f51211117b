"""A driver that a test can steer from outside its worker."""

from contextlib import asynccontextmanager

from deskspec.computer import Fault
from deskspec.contract import UsageError
from tests.support.fake_driver import FakeDriver


class FaultyDriver(FakeDriver):
    """Typing "break" is a fault, and "crash" one that an agent could cause.

    The files `no-start` and `no-reset` in `switches` make those fail.
    """

    def __init__(self, switches):
        super().__init__(64, 48, without=("changes",))
        self.switches = switches

    def __reduce__(self):
        return FaultyDriver, (self.switches,)

    @asynccontextmanager
    async def running(self, session):
        if (self.switches / "no-start").exists():
            raise UsageError("the switch is off")
        yield

    @asynccontextmanager
    async def resetting(self):
        if (self.switches / "no-reset").exists():
            (self.switches / "no-reset").unlink()
            raise UsageError("the reset is stuck")
        yield []

    async def type_text(self, text, timing):
        if text == "break":
            self.faults.report(Fault(part="display", message="it broke"))
        if text == "crash":
            self.faults.report(Fault(part="app editor", message="it crashed", agent_could_cause=True))
