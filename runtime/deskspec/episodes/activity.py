"""Publishes what happens on one desktop, as an episode's events."""

import asyncio
import itertools
import logging
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar
from dataclasses import dataclass

from deskspec._util.listeners import registered
from deskspec.computer import Fault
from deskspec.computer.coordinates import noting_points
from deskspec.contract import CodedError, Image, JsonObject, ModelWithImage
from deskspec.episodes.excerpts import Excerpts
from deskspec.generated import core, disable_tool, enable_tool, episodes, snapshots, tokens
from deskspec.generated.episode_format import AppEvent, BrowserEvent, CallEvent, Event, FaultEvent, Point, Screen
from deskspec.server.dispatcher import WatchedCall

logger = logging.getLogger(__name__)

_LONGEST_NAME = 200  # A caller chooses its role, and the name of a tool that doesn't exist.
_OWN_METHODS = f"{episodes.EXTENSION.name}."
_PREPARATIONS = tuple(f"{module.EXTENSION.name}." for module in (tokens, enable_tool, disable_tool, snapshots))

current_call: ContextVar[int | None] = ContextVar("deskspec_call", default=None)
"""The number of the published call that this task answers."""


def could_be_agents(call: CallEvent) -> bool:
    """A harness may act for its agent with the control token, and through methods such as `computer-exec.run`."""
    return call.kind == "tool" or (call.kind == "method" and not call.name.startswith(_PREPARATIONS))


@dataclass(frozen=True, eq=False)
class _Listener:
    """A callback, and the monotonic time from which its events are timed."""

    on_event: Callable[[Event, Image | None], None]
    zero: float


class Activity:
    """A desktop's stream of events. Use it on the event loop. A listener must not block, or change an event."""

    def __init__(self) -> None:
        self._listeners: list[_Listener] = []
        self._call_numbers = itertools.count(1)
        self.agent_has_begun = False
        """In the running episode, which keeps this up to date."""
        self.person_has_control = False
        self.takeovers = 0

    def listening(self, on_event: Callable[[Event, Image | None], None], zero: float) -> AbstractContextManager[None]:
        """Receive each event, with `t` counted from the monotonic time `zero`, and the picture that a call returned.

        A call comes as `running`, and again when it is over.
        """
        return registered(_Listener(on_event, zero), self._listeners)

    def publish(self, event: Event, image: Image | None = None) -> None:
        """`event.t` is a monotonic time. A listener doesn't get the end of a call that began before it listened."""
        for listener in list(self._listeners):
            if event.t >= listener.zero:
                try:
                    listener.on_event(event.model_copy(update={"t": round(event.t - listener.zero, 4)}), image)
                except Exception:  # The call must go ahead.
                    logger.exception("a listener to the desktop's activity failed")

    def next_call_number(self) -> int:
        return next(self._call_numbers)

    def set_person_in_control(self, has_control: bool) -> None:
        self.person_has_control = has_control
        self.takeovers += has_control

    def tolerates(self, fault: Fault) -> bool:
        """Whether it leaves the running episode valid. Otherwise an agent could cause it to escape a bad score."""
        return fault.agent_could_cause and self.agent_has_begun

    def fault(self, fault: Fault) -> None:
        if self._listeners:
            message = Excerpts(withhold=False).text(fault.message)
            tolerated = self.tolerates(fault) or None
            self.publish(FaultEvent(t=time.monotonic(), part=fault.part, message=message, tolerated=tolerated))

    def app_event(self, app: str, fields: JsonObject) -> None:
        """`fields` are those of an `AppEvent` or a `BrowserEvent`, less `t` and `app`."""
        if self._listeners:
            model = BrowserEvent if fields["type"] == "browser" else AppEvent
            self.publish(model.from_wire({**fields, "t": time.monotonic(), "app": app}))

    def watch(self, call: WatchedCall) -> AbstractContextManager[None]:
        """A dispatcher's watcher."""
        if not self._listeners:
            return nullcontext()
        is_published = call.kind == "tool" or not (call.only_reads or call.name.startswith(_OWN_METHODS))
        return self._publishing(call) if is_published else nullcontext()

    @contextmanager
    def _publishing(self, call: WatchedCall) -> Iterator[None]:
        excerpts = Excerpts(withhold=call.kind != "tool", secret_fields=call.secret_fields)
        begun = CallEvent(
            t=time.monotonic(),
            call=self.next_call_number(),
            correlation_id=call.context.correlation_id,
            role=excerpts.text(call.context.role, _LONGEST_NAME),
            in_turn=call.context.turn is not None or None,
            kind=call.kind,
            name=excerpts.text(call.name, _LONGEST_NAME),
            app=call.app,
            arguments=excerpts.of(call.arguments),
            outcome="running",
            truncated=excerpts.is_truncated or None,
        )
        self.publish(begun)
        ending: dict[str, object] = {"outcome": "error"}
        token = current_call.set(begun.call)
        with noting_points() as points:
            try:
                yield
                ending = {"outcome": "ok", "result": excerpts.of(call.response.to_wire() if call.response else {})}
            except CodedError as error:
                ending["error"] = core.Error.from_wire(excerpts.of(error.to_wire()))
                raise
            except asyncio.CancelledError:
                ending["outcome"] = "cancelled"
                raise
            finally:
                current_call.reset(token)
                if points:
                    display = points[0][1]
                    ending["points"] = [Point(x=point.x, y=point.y) for point, _ in points]
                    ending["screen"] = Screen(width=display.width, height=display.height)
                ending["duration_s"] = round(time.monotonic() - begun.t, 4)
                ending["truncated"] = excerpts.is_truncated or None
                image = call.response.image if isinstance(call.response, ModelWithImage) else None
                self.publish(begun.model_copy(update=ending), image)
