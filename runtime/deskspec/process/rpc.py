"""Calls in both directions over a Unix socket, with descriptors, cancellation and errors.

The guardian, isolated apps and pool workers are all reached this way. A message is `(kind, id, body)`. The kinds are
`call`, `cancel`, `result`, `error` and `notify`.
"""

import asyncio
import itertools
import logging
import socket
from collections.abc import Awaitable, Callable, Mapping, Sequence
from typing import Any

from deskspec._util.concurrency import TaskScope
from deskspec.contract import CodedError, UsageError
from deskspec.generated import core
from deskspec.process.daemon.channel import Channel, close_all
from deskspec.process.errors import SpawnError

logger = logging.getLogger(__name__)

Method = Callable[..., Awaitable[object]]
"""Takes and gives plain values. If descriptors were sent, their list is its last argument, and is closed after it."""


class PeerLostError(ConnectionError):
    """The other process has gone."""


class RemoteError(Exception):
    """An uncoded failure in the other process, which has logged its traceback."""


class Peer:
    """One end of an RPC connection, which both makes calls and serves them.

    Each call of one of its `methods` runs in a task. `listeners` take notifications at once, so before any later
    message. `on_lost` is called once, when either end has hung up.
    """

    def __init__(
        self,
        connection: socket.socket,
        methods: Mapping[str, Method] | None = None,
        listeners: Mapping[str, Callable[..., None]] | None = None,
        on_lost: Callable[[], None] = lambda: None,
    ) -> None:
        self._loop = asyncio.get_running_loop()
        self._channel = Channel(connection)
        self._methods, self._listeners, self._on_lost = methods or {}, listeners or {}, on_lost
        self._ids = itertools.count()
        self._replies: dict[int, asyncio.Future[Any]] = {}
        self._serving: dict[int, asyncio.Task[None]] = {}
        self._tasks = TaskScope("serving a call")
        self.lost = asyncio.Event()
        self._loop.add_reader(self._channel.fileno(), self._receive)

    async def call(self, method: str, *arguments: object, fds: Sequence[int] = (), join: bool = False) -> Any:
        """Cancelling this cancels the other side's work. With `join`, it then waits until that has unwound."""
        number, reply = self.request(method, *arguments, fds=fds)
        try:
            return await asyncio.shield(reply)
        except asyncio.CancelledError:
            self._send(("cancel", number, None))
            if join:
                await asyncio.wait([reply])
            raise

    def request(self, method: str, *arguments: object, fds: Sequence[int] = ()) -> tuple[int, asyncio.Future[Any]]:
        """Send a call now. Give its id and its reply, which may be ignored or cancelled without stopping the work."""
        number, reply = next(self._ids), self._loop.create_future()
        reply.add_done_callback(lambda _: reply.cancelled() or reply.exception())  # Marks a failure as seen.
        if self.lost.is_set():
            reply.set_exception(PeerLostError())
        else:
            self._send(("call", number, (method, arguments)), fds)
            self._replies[number] = reply
        return number, reply

    def notify(self, listener: str, *arguments: object, fds: Sequence[int] = ()) -> None:
        """Send a message that has no reply."""
        self._send(("notify", None, (listener, arguments)), fds)

    async def close(self) -> None:
        """Hang up, and wait for the other side's calls to unwind."""
        self._lose()
        await self._tasks.join()

    def _send(self, message: tuple[object, ...], fds: Sequence[int] = ()) -> None:
        if not self.lost.is_set():
            self._channel.queue(message, fds)
            self._flush()

    def _flush(self) -> None:
        if self._channel.flush():
            self._loop.remove_writer(self._channel.fileno())
        else:
            self._loop.add_writer(self._channel.fileno(), self._flush)

    def _receive(self) -> None:
        try:
            for (kind, number, body), fds in self._channel.receive():
                self._handle(kind, number, body, fds)
        except EOFError:
            self._lose()

    def _handle(self, kind: str, number: int, body: Any, fds: list[int]) -> None:
        if kind == "call":
            method, arguments = body
            self._serving[number] = task = self._tasks.start(self._serve(number, method, arguments, fds))
            task.add_done_callback(lambda _: self._finish(number, fds))
        elif kind == "notify":
            listener, arguments = body
            try:
                self._listeners[listener](*arguments)
            except Exception:  # The messages behind it must still be handled.
                logger.exception("%s failed", listener)
        elif kind == "cancel":
            if number in self._serving:
                self._serving[number].cancel()
        elif not (reply := self._replies.pop(number)).cancelled():
            if kind == "result":
                reply.set_result(body)
            else:
                reply.set_exception(_decode_error(*body))

    async def _serve(self, number: int, method: str, arguments: Sequence[object], fds: list[int]) -> None:
        try:
            self._send(("result", number, await self._methods[method](*arguments, *([fds] if fds else []))))
        except Exception as error:
            self._send(("error", number, _encode_error(error, method)))

    def _finish(self, number: int, fds: list[int]) -> None:
        close_all(fds)
        if self._serving.pop(number).cancelled():
            self._send(("error", number, ("other", "the call was cancelled")))

    def _lose(self) -> None:
        if self.lost.is_set():
            return
        self.lost.set()
        self._loop.remove_reader(self._channel.fileno())
        self._loop.remove_writer(self._channel.fileno())
        self._channel.close()
        while self._replies:
            if not (reply := self._replies.popitem()[1]).cancelled():
                reply.set_exception(PeerLostError())
        for task in self._serving.values():
            task.cancel()
        self._on_lost()


def coded_class(code: str, status: int) -> type[CodedError]:
    """The class of a code that may come from a spec which this process hasn't loaded."""
    return core.ERRORS.get(code) or type("AppError", (CodedError,), {"code": code, "status": status})


def _encode_error(error: Exception, method: str) -> tuple[str, object]:
    if isinstance(error, CodedError):
        return "coded", {**error.to_wire(), "status": error.status}
    if isinstance(error, SpawnError):
        return "spawn", (error.field, str(error))
    if isinstance(error, UsageError):
        return "usage", str(error)
    if isinstance(error, RemoteError):  # It was logged where it arose.
        return "other", str(error)
    if not isinstance(error, PeerLostError):
        logger.error("%s failed", method, exc_info=error)
    return "other", f"{type(error).__name__}: {error}"


def _decode_error(kind: str, detail: Any) -> Exception:
    if kind == "coded":
        return coded_class(detail.pop("code"), detail.pop("status"))(**detail)
    if kind == "spawn":
        return SpawnError(*detail)
    return UsageError(detail) if kind == "usage" else RemoteError(detail)
