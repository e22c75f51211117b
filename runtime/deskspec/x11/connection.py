"""One python-xlib connection, used from asyncio through a thread of its own."""

import asyncio
import logging
import queue
import select
import socket
import threading
import traceback
import weakref
from collections.abc import AsyncIterator, Callable
from concurrent.futures import Future
from contextlib import AbstractContextManager, ExitStack, asynccontextmanager, suppress
from typing import Any, Self, TypeAlias, TypeVar

from Xlib import error as xlib_error
from Xlib.display import Display as XlibDisplay
from Xlib.protocol import event as xlib_event
from Xlib.protocol.display import Display as ProtocolDisplay

from deskspec._util.concurrency import until_readable
from deskspec.generated.core import DeviceUnavailableError
from deskspec.x11.address import DisplayAddress, connecting_to

logger = logging.getLogger(__name__)

__all__ = ["Connection", "DisplayAddress", "XlibDisplay"]

T = TypeVar("T")

OnStall: TypeAlias = Callable[[str], None]
"""Is told why, on the event loop, each time that a call runs out of time, and before its caller is."""

# A healthy server answers within milliseconds. This outlasts a machine that is merely overloaded.
STALL_TIMEOUT_S = 10.0
# Once it has stalled, later calls wait only this long for it to resume, so that their timeouts don't add up.
_RESUME_TIMEOUT_S = 1.0

_USED_EXTENSIONS = ("DAMAGE", "RANDR", "X-Resource", "XFIXES", "XTEST")


class _LeanDisplay(XlibDisplay):
    """Sets up only the extensions that we use. Each costs a round trip, at every connection."""

    def __init__(self, name: str) -> None:
        try:
            super().__init__(name)
        except xlib_error.DisplayConnectionError as error:
            _close_abandoned_socket(error)
            raise

    def list_extensions(self) -> list[str]:
        return [name for name in super().list_extensions() if name in _USED_EXTENSIONS]


class Connection:
    """A connection on a thread of its own: python-xlib blocks, and is not thread-safe."""

    def __init__(self, address: DisplayAddress, on_stall: OnStall | None = None) -> None:
        self.address = address
        self._is_closed = False
        self._on_reconnect: list[Callable[[XlibDisplay], None]] = []
        self._thread = _ConnectionThread(address.name, on_stall)
        self._display: XlibDisplay | None = None
        self._clean_up = ExitStack()
        self._on_event: Callable[[object], None] | None = None

    @classmethod
    @asynccontextmanager
    async def open(cls, address: DisplayAddress, on_stall: OnStall | None = None) -> AsyncIterator[Self]:
        """Raise `DeviceUnavailableError` if the server is absent, stalled, or won't have us."""
        connection = cls(address, on_stall)
        try:
            await connection._thread.run(connection._connect)
            yield connection
        finally:
            connection._disconnect()

    async def call(self, function: Callable[[XlibDisplay], T], *, timeout_s: float | None = None) -> T:
        """Run `function(display)` on the connection's thread, after all earlier calls. It must flush or sync itself.

        A lost connection, or no result within `timeout_s` (by default `STALL_TIMEOUT_S`), is a
        `DeviceUnavailableError`. Cancellation doesn't interrupt a function that has started.
        """
        return await self._thread.run(lambda: self._call(function), timeout_s)

    async def read(self, function: Callable[[XlibDisplay], T]) -> T:
        """`call` a function that changes nothing, so that a failure has applied nothing.

        If the connection is dropped under it, it runs once more on a new one.
        """

        def persist(display: XlibDisplay) -> T:
            try:
                return function(display)
            except (xlib_error.ConnectionClosedError, ConnectionError, DeviceUnavailableError):
                if not self._needs_reconnect():
                    raise
            return self._call(function)

        try:
            return await self.call(persist)
        except DeviceUnavailableError as error:
            error.applied = "no"
            raise

    async def undo(self, function: Callable[[XlibDisplay], None]) -> None:
        """`call` a clean-up. On a stalled server it runs when that resumes. It hides no error with its own."""
        with suppress(DeviceUnavailableError):
            await self._thread.run(lambda: self._call(function), must_run=True)

    def ignore_events(self) -> None:
        """For a connection whose events nobody reads. X tells every client of each keymap change, unasked."""
        self.on_event(lambda event: None)

    def on_event(self, listener: Callable[[object], None]) -> None:
        """Have `listener` take the events that have been read, on the connection's thread, before each call."""
        self._on_event = listener

    def take_events(self) -> None:
        """Hand them over now, from within a call."""
        events = self._live_display().display.event_queue
        while events and self._on_event:
            self._on_event(events.pop(0))

    def on_reconnect(self, function: Callable[[XlibDisplay], None]) -> None:
        """Have `function` make anew what the server frees with a connection. It runs on the connection's thread.

        Any client can have the server drop another. From now on, the next call after that connects again, if the
        server is ours.
        """
        self._on_reconnect.append(function)

    def on_close(self, function: Callable[[], None]) -> None:
        """Have `function` run on the connection's thread at its end, after the last call."""
        self._clean_up.callback(function)

    async def readable(self) -> None:
        """Wait until the server sends something or hangs up. For a task that has the connection to itself."""
        await until_readable(self._live_display().fileno())

    def connecting(self) -> AbstractContextManager[str]:
        """Give the name by which a library can connect to the same server in this block. It blocks."""
        return connecting_to(self.address, STALL_TIMEOUT_S)

    def _connect(self) -> None:
        try:
            with self.connecting() as name:
                self._display = _LeanDisplay(name)
                _unshare_tables(self._display)
        except (xlib_error.DisplayError, xlib_error.ConnectionClosedError, OSError) as error:
            raise DeviceUnavailableError(f"the X server on {self.address.name} refused the connection") from error
        self._display.set_error_handler(lambda error, _request: logger.debug("X error: %s", error))

    def _live_display(self) -> XlibDisplay:
        if self._display is None or self._display.display.socket_error:
            raise DeviceUnavailableError(f"the X server on {self.address.name} is gone")
        return self._display

    def _needs_reconnect(self) -> bool:
        if self._is_closed or not (self._on_reconnect and self.address.is_ours):
            return False
        if self._display is None or self._display.display.socket_error:
            return True
        hang_ups = select.poll()
        hang_ups.register(self._display, select.POLLHUP)
        return bool(hang_ups.poll(0))

    def _reconnect(self) -> None:
        self._close_socket()
        self._display = None
        try:
            self._connect()
            for function in self._on_reconnect:
                function(self._live_display())
        except (DeviceUnavailableError, xlib_error.ConnectionClosedError, ConnectionError) as error:
            raise DeviceUnavailableError(f"the X server on {self.address.name} is gone") from error
        logger.warning("a program closed one of our connections to the X server, which is open again")

    def _call(self, function: Callable[[XlibDisplay], T]) -> T:
        if self._needs_reconnect():
            self._reconnect()
        display = self._live_display()
        self.take_events()
        try:
            return function(display)
        except (xlib_error.ConnectionClosedError, ConnectionError) as error:
            raise DeviceUnavailableError(f"the X server on {self.address.name} is gone", applied="unknown") from error

    def _disconnect(self) -> None:
        self._is_closed = True
        if (display := self._display) is not None:
            with suppress(OSError):  # Wakes the thread if a stalled server holds it.
                display.display.socket.shutdown(socket.SHUT_RDWR)
        self._thread.stop(self._close)

    def _close_socket(self) -> None:
        if self._display is not None:
            self._display.display.socket.close()

    def _close(self) -> None:
        self._close_socket()
        self._clean_up.close()


def _close_abandoned_socket(error: xlib_error.DisplayConnectionError) -> None:
    """python-xlib leaves its socket open if the server is gone or refuses it. Only the traceback leads to it."""
    for raised in filter(None, (error, error.__context__)):
        for frame, _ in traceback.walk_tb(raised.__traceback__):
            if frame.f_globals["__name__"].startswith("Xlib."):
                for value in frame.f_locals.values():
                    held = getattr(value, "socket", None) if isinstance(value, ProtocolDisplay) else value
                    if isinstance(held, socket.socket):
                        held.close()


def _unshare_tables(display: XlibDisplay) -> None:
    """Give a new connection its own tables of codes, and leave clean ones for the next.

    python-xlib keeps them on a class, though servers number their extensions differently. Its RandR module also
    registers errors over the core's BadRequest and BadValue, which then crash the parser.
    """
    protocol = display.display
    for name, core in (("event_classes", xlib_event.event_class), ("error_classes", xlib_error.xerror_class)):
        shared = getattr(protocol, name)
        setattr(protocol, name, {**shared, **core})
        shared.clear()
        shared.update(core)
    protocol.extension_major_opcodes = dict(protocol.extension_major_opcodes)


class _ConnectionThread:
    """Runs blocking calls in order. Unlike an executor's thread, it can't delay our exit if the server stalls."""

    def __init__(self, display_name: str, on_stall: OnStall | None = None) -> None:
        self._display_name = display_name
        self._on_stall = on_stall or (lambda _: None)
        self._jobs: queue.SimpleQueue[tuple[Callable[[], Any], Future[Any]] | None] = queue.SimpleQueue()
        self._stopped = False
        self._overdue: Future[Any] | None = None
        threading.Thread(target=self._serve, name=f"x11 {display_name}", daemon=True).start()

    async def run(self, function: Callable[[], T], timeout_s: float | None = None, *, must_run: bool = False) -> T:
        """If the caller gives up, a function that has started runs on. One that hasn't runs only if it `must_run`."""
        if self._stopped:
            raise DeviceUnavailableError(f"the connection to the X server on {self._display_name} is closed")
        timeout_s = timeout_s or STALL_TIMEOUT_S
        loop = asyncio.get_running_loop()
        deadline = loop.time() + timeout_s
        message = f"the X server on {self._display_name} did not answer within {timeout_s:g} s"
        job: Future[T] = Future()
        if must_run:
            job.set_running_or_notify_cancel()  # From here on it can't be cancelled.
        self._jobs.put((function, job))
        result = asyncio.wrap_future(job)
        try:
            if (overdue := self._overdue) and not overdue.done():
                await asyncio.wait([result], timeout=min(timeout_s, _RESUME_TIMEOUT_S))
                if not overdue.done():
                    raise TimeoutError
            self._overdue = None
            async with asyncio.timeout(timeout_s):
                return await result
        except TimeoutError:
            is_withdrawn = job.cancel()
            if not (is_withdrawn or self._overdue):
                self._overdue = job
            self._on_stall(message)
            raise DeviceUnavailableError(message, applied="no" if is_withdrawn else "unknown") from None
        except asyncio.CancelledError:
            if job.running():  # A stall is one even if the caller gives up before our timeout.
                loop.call_at(deadline, self._tell_if_unfinished, weakref.ref(job), message)
            raise
        finally:
            result.cancel()

    def stop(self, clean_up: Callable[[], None]) -> None:
        """End the thread once it has run what is queued, and then `clean_up`."""
        self._stopped = True
        self._jobs.put((clean_up, Future()))
        self._jobs.put(None)

    def _tell_if_unfinished(self, job: weakref.ref[Future[Any]], message: str) -> None:
        """The reference is weak, or a finished job's result would be kept until now."""
        if (unfinished := job()) and not unfinished.done():
            self._on_stall(message)

    def _serve(self) -> None:
        while item := self._jobs.get():
            _run_job(*item)
            del item  # An idle thread must not keep its last result, which may be a whole screen.


def _run_job(function: Callable[[], T], job: Future[T]) -> None:
    if job.running() or job.set_running_or_notify_cancel():
        try:
            job.set_result(function())
        except BaseException as error:
            job.set_exception(error)
