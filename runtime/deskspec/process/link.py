"""The owner's line to the guardian's process."""

import asyncio
import itertools
import os
import signal
import socket
import subprocess
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from deskspec.process.daemon.channel import Channel
from deskspec.process.daemon.sweep import PATIENCE_S
from deskspec.process.errors import GuardianError

# `daemon` is imported as a package of its own, because importing ours would bring in asyncio and pydantic.
_BOOT = "import sys; sys.path.append(sys.argv[2]); from daemon.main import main; main(*sys.argv[3:])"
_LOADER_VARIABLES = ("LD_LIBRARY_PATH", "DYLD_LIBRARY_PATH")  # The interpreter may need these to start at all.


class Link:
    """Starts the guardian, and matches its replies to requests. `on_lost` is called once, when it is gone."""

    def __init__(self, grace_s: float, on_exit: Callable[[int, int], None], on_lost: Callable[[], None]) -> None:
        self._loop = asyncio.get_running_loop()
        self._grace_s, self._on_exit, self._on_lost = grace_s, on_exit, on_lost
        self._ids = itertools.count(1)
        self.gives_grace = True
        self._replies: dict[int, asyncio.Future[Any]] = {0: self._loop.create_future()}
        self.ready = self._replies[0]
        self._closing = False
        self._lost = asyncio.Event()
        self._process, self._channel = _start(grace_s)
        self.pid = self._process.pid
        self._loop.add_reader(self._channel.fileno(), self._on_readable)

    @property
    def is_open(self) -> bool:
        return not (self._closing or self._lost.is_set())

    def error(self) -> GuardianError:
        if self._closing:
            return GuardianError("the process guardian has been closed")
        return GuardianError(f"the process guardian (pid {self.pid}) has died")

    def tell(self, *message: object, fds: Sequence[int] = ()) -> None:
        if not self.is_open:
            raise self.error()
        self._channel.queue(message, fds)
        self._flush()

    def ask(self, verb: str, *arguments: object, fds: Sequence[int] = ()) -> tuple[int, asyncio.Future[Any]]:
        """Send a request now. Return its id, and the future of its reply."""
        request = next(self._ids)
        self.tell(verb, request, *arguments, fds=fds)
        self._replies[request] = self._loop.create_future()
        return request, self._replies[request]

    async def close(self) -> None:
        """Have the guardian end everything, then reap it."""
        if self.is_open:
            self.tell("close")
        self._closing = True
        self._process.send_signal(signal.SIGCONT)  # In case a child stopped it.
        try:
            async with asyncio.timeout(self._grace_s + 2 * PATIENCE_S):
                await self._lost.wait()
        except TimeoutError:
            self._process.kill()
            await self._lost.wait()
        await asyncio.to_thread(self._process.wait)

    def _flush(self) -> None:
        if self._channel.flush():
            self._loop.remove_writer(self._channel.fileno())
        else:
            self._loop.add_writer(self._channel.fileno(), self._flush)

    def _on_readable(self) -> None:
        try:
            for (kind, request, value), _ in self._channel.receive():
                if kind == "exit":
                    self._on_exit(request, value)
                elif (reply := self._replies.pop(request, None)) and not reply.done():
                    reply.set_result(value)
        except EOFError:
            self._lose()

    def _lose(self) -> None:
        self._loop.remove_reader(self._channel.fileno())
        self._loop.remove_writer(self._channel.fileno())
        self._channel.close()
        self._lost.set()
        while self._replies:
            if not (reply := self._replies.popitem()[1]).done():
                reply.set_exception(self.error())
        self._on_lost()


def _start(grace_s: float) -> tuple[subprocess.Popen[bytes], Channel]:
    ours, theirs = socket.socketpair()
    arguments = ("deskspec-guardian", Path(__file__).parent, theirs.fileno(), os.getpid(), grace_s)
    with theirs:
        try:
            process = subprocess.Popen(
                [sys.executable, "-I", "-S", "-c", _BOOT, *map(str, arguments)],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
                cwd="/",
                env={name: os.environ[name] for name in _LOADER_VARIABLES if name in os.environ},
                start_new_session=True,  # Out of reach of the terminal's Ctrl-C.
            )
        except OSError as error:
            ours.close()
            raise GuardianError(f"the process guardian could not be started: {error}") from error
    return process, Channel(ours)
