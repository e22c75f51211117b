"""A desktop in a worker, which passes from one holder to the next."""

import asyncio
import ctypes
import pickle
import shutil
import tempfile
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from pathlib import Path

from deskspec._util.concurrency import entered_in_thread, run_blocking
from deskspec.computer import Fault
from deskspec.contract import Context, UsageError
from deskspec.desktop.config import DesktopConfig
from deskspec.desktop.lease import Lease, open_lease
from deskspec.desktop.machine import Machine, open_machine
from deskspec.fleet.channel import Plan
from deskspec.fleet.errors import PoolError
from deskspec.generated import core, episodes
from deskspec.generated.launch import ServerInfo

_POOL = Context(core.DEFAULT_ROLE, "pool")


@asynccontextmanager
async def host_desktop(plan: Plan, on_fault: Callable[[], None]) -> AsyncIterator["Hosted"]:
    async with (
        entered_in_thread(tempfile.TemporaryDirectory(dir=plan.scratch, ignore_cleanup_errors=True)) as folder,
        open_machine(_load(plan.config)) as machine,
        AsyncExitStack() as lease_scope,
    ):
        machine.session.guardian.remove_on_abandon(machine.session.home)
        if plan.is_in_caller:
            machine.session.guardian.remove_on_abandon(plan.scratch)
        hosted = Hosted(machine, Path(folder, "snapshots"), lease_scope)
        await hosted.open_lease()
        with machine.driver.faults.listening(lambda fault: on_fault()):
            yield hosted


class Hosted:
    """A machine that serves one lease after another. `lease_scope` holds the current one."""

    _lease: Lease

    def __init__(self, machine: Machine, snapshots: Path, lease_scope: AsyncExitStack) -> None:
        self._machine, self._snapshots, self._lease_scope = machine, snapshots, lease_scope

    @property
    def info(self) -> ServerInfo:
        return self._lease.info

    @property
    def idle_s(self) -> float:
        """For how long no call, of any client, has been under way."""
        return self._lease.dispatcher.calls.idle_s

    def invalidate_episode(self) -> None:
        """An episode that is open when its lease expires was cut off, so it must not be scored."""
        message = "the lease expired, since the desktop had no call for the pool's idle_s"
        self._lease.activity.fault(Fault(part="lease", message=message))

    async def end_episode(self) -> None:
        """For a holder who left one open, which the hand-over would take for cut off."""
        root = self._lease.dispatcher
        with suppress(episodes.NoEpisodeError):
            await root.call(root.endpoints["method"][episodes.END.address], {}, _POOL)

    async def open_lease(self) -> None:
        await asyncio.to_thread(self._link_snapshots)
        self._lease = await self._lease_scope.enter_async_context(open_lease(self._machine, self._snapshots))

    async def hand_over(self) -> ServerInfo:
        """Shut the last holder out, undo all that they did, and serve on the same port with new tokens."""
        machine, last = self._machine, self._lease
        assert machine.fresh_home, "a pool's desktop has no home of the user's"
        if last.recordings:
            await last.recordings.reset()
        with machine.listener.kept_open(), machine.session.guardian.without_grace():
            await self._lease_scope.aclose()
        async with machine.stopped(gently=False):
            seed = machine.fresh_home.seed
            await run_blocking(machine.restore_home, machine.fresh_home, seed.image, seed.open)
        settings = last.computer.settings
        if (keyboard := machine.driver.keyboard) and settings.current.layout != settings.initial.layout:
            await keyboard.set_layout(settings.initial.layout)  # A driver keeps its layout through a reset.
        await self.open_lease()
        if problems := await self._lease.computer.readiness.problems():
            raise PoolError(f"the computer isn't ready after its reset ({problems})")
        await asyncio.to_thread(_release_memory)
        return self.info

    def _link_snapshots(self) -> None:
        """To those of the state folder. A store replaces its files, so nothing is written through the links."""
        with suppress(FileNotFoundError):
            shutil.rmtree(self._snapshots)
        if (shared := self._machine.state.snapshots).is_dir():
            shutil.copytree(shared, self._snapshots, copy_function=lambda source, link: Path(link).symlink_to(source))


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
