"""A desktop in a worker, which passes from one holder to the next."""

import asyncio
import ctypes
import pickle
import shutil
import tempfile
import time
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from pathlib import Path

from deskspec._util.concurrency import entered_in_thread
from deskspec.computer import Fault
from deskspec.contract import Context, UsageError
from deskspec.desktop.assembly import RunningDesktop, run_desktop
from deskspec.desktop.config import DesktopConfig
from deskspec.fleet.channel import Plan
from deskspec.generated import core, enable_tool, episodes
from deskspec.generated.launch import ServerInfo
from deskspec.server.watching import WatchedCall

_POOL = Context(core.DEFAULT_ROLE, "pool")


@asynccontextmanager
async def host_desktop(plan: Plan, on_fault: Callable[[], None]) -> AsyncIterator["Hosted"]:
    async with entered_in_thread(tempfile.TemporaryDirectory(dir=plan.scratch, ignore_cleanup_errors=True)) as folder:
        snapshots = Path(folder, "snapshots")
        async with run_desktop(_load(plan.config), snapshots=snapshots) as running:
            running.session.guardian.remove_on_abandon(running.session.home)
            if plan.is_in_caller:
                running.session.guardian.remove_on_abandon(plan.scratch)
            hosted = Hosted(running, snapshots)
            await asyncio.to_thread(hosted.renew_snapshots)
            with running.parts.driver.faults.listening(lambda fault: on_fault()):
                yield hosted


class Hosted:
    def __init__(self, running: RunningDesktop, snapshots: Path) -> None:
        self.info = running.info
        self._running, self._snapshots = running, snapshots
        self._first_settings = running.parts.settings.current
        self._dispatchers = [running.dispatcher, *running.dispatcher.children.values()]
        self._calls = 0
        self._last_call = time.monotonic()
        for dispatcher in self._dispatchers:
            dispatcher.watch_with(self._watch)

    @property
    def idle_s(self) -> float:
        """For how long no call, of any client, has been under way."""
        return 0 if self._calls else time.monotonic() - self._last_call

    def invalidate_episode(self) -> None:
        """An episode that is open when its lease expires was cut off, so it must not be scored."""
        message = "the lease expired, since the desktop had no call for the pool's idle_s"
        self._running.activity.fault(Fault(part="lease", message=message))

    async def end_episode(self) -> None:
        """For a holder who left one open, which the hand-over would take for cut off."""
        root = self._running.dispatcher
        with suppress(episodes.NoEpisodeError):
            await root.call(root.endpoints["method"][episodes.END.address], {}, _POOL)

    async def hand_over(self) -> ServerInfo:
        """Shut the last holder out, and undo all that they did."""
        self.info = await self._running.front.reopen(self._restore)
        await asyncio.to_thread(_release_memory)
        return self.info

    def renew_snapshots(self) -> None:
        """Link to those of the state folder. A store replaces its files, so nothing is written through the links."""
        with suppress(FileNotFoundError):
            shutil.rmtree(self._snapshots)
        if (shared := self._running.state.snapshots).is_dir():
            shutil.copytree(shared, self._snapshots, copy_function=lambda source, link: Path(link).symlink_to(source))

    async def _restore(self) -> None:
        parts, root = self._running.parts, self._running.dispatcher
        await root.call(root.endpoints["rpc"][core.DATA_RESET.name], {}, _POOL)
        if parts.driver.keyboard and parts.settings.current.layout != self._first_settings.layout:
            await parts.driver.keyboard.set_layout(self._first_settings.layout)
        parts.settings.current = self._first_settings
        # This drops every other rule, and leaves hidden tools hidden.
        everything = {"role": core.WILDCARD, "tools": core.WILDCARD}
        for dispatcher in self._dispatchers:
            await dispatcher.call(dispatcher.endpoints["method"][enable_tool.ENABLE.address], everything, _POOL)
        await asyncio.to_thread(self.renew_snapshots)

    @contextmanager
    def _watch(self, call: WatchedCall) -> Iterator[None]:
        self._calls += 1
        try:
            with self._running.activity.watch(call):
                yield
        finally:
            self._calls -= 1
            self._last_call = time.monotonic()


def _load(pickled: bytes) -> DesktopConfig:
    try:
        config: DesktopConfig = pickle.loads(pickled)
    except (AttributeError, ImportError) as error:
        raise UsageError(
            f"a worker can't import the desktop's driver or handlers ({error}); move them to a module, or "
            "give the pool processes=0"
        ) from None
    return config


def _release_memory() -> None:
    """glibc would keep what the pictures and the video took."""
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        trim(0)
