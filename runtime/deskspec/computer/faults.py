"""Failures of the environment, which must not be scored as the agent's."""

import logging
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass

from deskspec._util.listeners import registered

logger = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True)
class Fault:
    """One failure of the environment, such as the death of the X server or of an app."""

    part: str
    """What failed, by the name of its ready check."""
    message: str
    spoils_frames: bool = False
    """Whether earlier pictures no longer say where things are."""
    drops_input: bool = False
    """Whether held keys and buttons went with it."""
    agent_could_cause: bool = False
    """Whether an agent's input or programs can bring it about. If the agent has begun, its episode stays valid."""


class Faults:
    """Logs each fault, and tells the listeners before anything else can run. Use it on the event loop."""

    def __init__(self) -> None:
        self._listeners: list[Callable[[Fault], None]] = []
        self.is_logged = True
        """Those of a spare aren't, since they harm no episode."""

    def listening(self, listener: Callable[[Fault], None]) -> AbstractContextManager[None]:
        return registered(listener, self._listeners)

    def report(self, fault: Fault) -> None:
        if self.is_logged:
            logger.warning("environment fault: %s", fault.message)
        for listener in list(self._listeners):
            try:
                listener(fault)
            except Exception:  # The repair must go ahead.
                logger.exception("a listener to faults failed")
