"""An environment's desktop, as its own process sees it."""

import asyncio
import multiprocessing
import signal
import threading
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager

from deskspec.computer import Fault
from deskspec.desktop.config import DesktopConfig
from deskspec.desktop.lease import run_desktop
from deskspec.generated.episode_format import Cause
from deskspec.generated.launch import ServerInfo

Invalidate = Callable[[Cause], None]
"""Makes the running episode invalid, ahead of any later call. Any thread may call it."""


@asynccontextmanager
async def host_desktop(config: DesktopConfig) -> AsyncIterator[tuple[ServerInfo, Invalidate]]:
    loop = asyncio.get_running_loop()
    async with run_desktop(config) as running:

        def invalidate(cause: Cause) -> None:
            loop.call_soon_threadsafe(running.activity.fault, Fault(part=cause.part, message=cause.message))

        yield running.info, invalidate


@contextmanager
def unwinding_if_terminated(is_closing: Callable[[], bool]) -> Iterator[None]:
    """A vector's worker gets SIGTERM when its script exits. As an exception, that lets it close its environment."""
    is_worker = multiprocessing.current_process().daemon and threading.current_thread() is threading.main_thread()
    if not is_worker or signal.getsignal(signal.SIGTERM) != signal.SIG_DFL:
        yield
        return

    def unwind(number: int, frame: object) -> None:
        signal.signal(number, lambda *_: None)  # A second one would cut the closing short.
        if not is_closing():  # As it is after Ctrl-C, which reaches the worker and its script alike.
            raise SystemExit(128 + number)

    signal.signal(signal.SIGTERM, unwind)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
